// What could hang, or give old values with no error: callbacks that call back in, open readers, and a reset of the GPU.
#include "fixture.hpp"
#include "support/values.hpp"

#include <optional>
#include <thread>

namespace haft::test::mishap_test {
namespace {

using floats = std::vector<float>;
using row = dense<4>;

auto import_row(const gles::context& gpu, release_callback on_release) {
  return import_memory<float, gles::buffer>(gpu, make_buffer(16), row{}, {.on_release = std::move(on_release)}).value();
}

void drop_on_another_thread(auto& handle) {
  std::thread([&] { handle = {}; }).join();
}

TEST_CASE("a release callback may own another import, and copy, map and finish") {
  const gles_fixture gl;
  const bool is_put_off = GENERATE(false, true);
  const auto out = gl.make<float>(row{});
  int released = 0;
  floats seen;
  auto chroma = import_row(gl.context, [&] { released += gl.context.finish() ? 1 : 0; });
  write_ramp(chroma);
  auto luma = import_row(gl.context, [&, kept = std::move(chroma)] {
    if (copy(flip<0>(kept), out) && gl.context.finish()) seen = values_of(out);
  });

  if (is_put_off) drop_on_another_thread(luma);
  luma = {};
  CHECK(succeeds(gl.context.finish()));
  CHECK(seen == floats{3, 2, 1, 0});
  CHECK(released == 1);
}

TEST_CASE("a waiting callback that owns its context runs when the context stops being current") {
  const strict_watch watch;
  bool has_run = false;
  {
    const gles::context gpu = open_gles();
    const auto current = gpu.make_current().value();
    auto frame = import_row(gpu, [&has_run, gpu] { has_run = gpu.finish().has_value(); });
    drop_on_another_thread(frame);
    CHECK_FALSE(has_run);
  }
  CHECK(has_run);
}

TEST_CASE("a call fails, and loses no write, if a callback that it runs ends the context's scope") {
  const strict_watch watch;
  const gles::context gpu = open_gles();
  std::optional current = gpu.make_current().value();
  const auto out = allocate<float, gles::buffer>(gpu, row{}).value();
  auto frame = import_row(gpu, [&] { current.reset(); });
  drop_on_another_thread(frame);
  CHECK(fails(fill(out, 1), errc::invalid_state, {"current"}));
}

TEST_CASE("an open read mapping sees each later write, or the write is busy") {
  const gles_fixture gl;
  const auto root = gl.make<float>(row{});
  const auto other = gl.make<float>(row{});
  write_ramp(other);
  REQUIRE(succeeds(fill(root, 5)));
  const auto reader = map(root, access::read).value();

  map(slice<0>(root, 3, 1).value(), access::write).value()(0) = 9;
  CHECK(values_of(reader.view()) == floats{5, 5, 5, 9});
  REQUIRE(succeeds(fill(root, 7)));
  CHECK(values_of(reader.view()) == floats(4, 7));
  REQUIRE(succeeds(copy(other, root)));
  CHECK(values_of(reader.view()) == floats{0, 1, 2, 3});

  const floats sent{4, 3, 2, 1};
  const GLuint name = use(root, access::read).value().native();
  REQUIRE(succeeds(copy(borrow(sent, row{}).value(), borrow<float, gles::buffer>(gl.context, name, row{}).value())));
  CHECK(values_of(reader.view()) == sent);
  CHECK(fails(use(root, access::write), errc::busy));
}

TEST_CASE("a reset of the GPU fails the call that waited for it, and all that follow") {
  strict_watch watch;
  watch.resets = gl_watch::robustness::played;
  const gles::context gpu = open_gles();
  const auto current = gpu.make_current().value();
  const auto root = allocate<float, gles::buffer>(gpu, row{}).value();
  const gles::fence done = gpu.mark().value();
  const auto here = allocate<float>(row{}).value();
  REQUIRE(succeeds(gpu.finish()));

  watch.is_reset = true;
  const auto is_lost = [](const auto& outcome) { return fails(outcome, errc::driver, {"reset"}); };
  SECTION("finish") { CHECK(is_lost(gpu.finish())); }
  SECTION("a fence") { CHECK(is_lost(done.wait())); }
  SECTION("a mapping") { CHECK(is_lost(map(root, access::read))); }
  SECTION("a copy to the host") { CHECK(is_lost(copy(root, here))); }
  CHECK(is_lost(fill(root, 1)));
  CHECK(gpu.finish().error().driver_code() == 0x0507);  // GL_CONTEXT_LOST
}

TEST_CASE("a context opens on a driver that lists reset notification and then refuses it") {
  strict_watch watch;
  watch.resets = gl_watch::robustness::refused;
  const gles::context gpu = open_gles();
  const auto current = gpu.make_current().value();
  CHECK(succeeds(gpu.finish()));
}

TEST_CASE("the GPU's floats convert only if they round to nearest") {
  strict_watch watch;
  const bool truncates = GENERATE(false, true);
  // The first makes the probe's sum round down. The second does that to the kernels' floats, which shows if they are
  // used.
  if (truncates) watch.rewrites.emplace_back("1.0 + given.x", "1.0");
  watch.rewrites.emplace_back("(invalid ? 0.0f : near)", "floor(near)");
  const gles::context gpu = open_gles();
  const auto current = gpu.make_current().value();
  const auto wide = allocate<float, gles::buffer>(gpu, row{}).value();
  const auto narrow = allocate<std::uint8_t, gles::buffer>(gpu, row{}).value();
  REQUIRE(succeeds(fill(wide, 2.7F)));
  REQUIRE(succeeds(copy(wide, narrow)));
  CHECK(values_of(narrow).front() == (truncates ? 3 : 2));
}

}  // namespace
}  // namespace haft::test::mishap_test
