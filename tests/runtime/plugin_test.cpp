#include "runtime/plugins/folder.hpp"
#include "runtime/support.hpp"

#include <haft/runtime/loader.hpp>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>

namespace runtime_plugin_test {
namespace {

using namespace haft;
using namespace haft::test;
namespace fs = std::filesystem;

TEST_CASE_METHOD(plugin_folder, "types are the same on both sides of a plug-in with hidden symbols") {
  const plugin loaded = loader.load(working).value();
  CHECK(loaded.id == "working");
  CHECK(loaded.version == plugin_version{2, 1});
  const any_tensor theirs = loaded.factories.at(1).allocate(f32_info({3})).value();
  CHECK(theirs.is_on<plain_device<0>>());
  CHECK_FALSE(theirs.is_on<plain_device<1>>());
  REQUIRE(succeeds(copy(ramp_of({3}), theirs)));
  CHECK(values_of(theirs.as<tensor<float, dense<3>, owned, plain_device<0>>>().value()) == floats{0, 1, 2});
  CHECK(loaded.factories.at(0).is_home_of(ramp_of({1})));
  CHECK(fails(loaded.object.as<calls>(), errc::unsupported, {"plugin_services", "vector"}));
}

TEST_CASE_METHOD(plugin_folder, "a library stays loaded exactly as long as anything of it lives") {
  using kept = std::shared_ptr<const void>;
  const auto hold = []<class T>(T&& value) -> kept {
    return std::make_shared<std::decay_t<T>>(std::forward<T>(value));
  };
  const auto tensor_of = [](const plugin& from) { return from.factories.at(0).allocate(f32_info({4})).value(); };
  const std::map<std::string, std::function<kept(const plugin&)>> holders{
      {"a factory", [&](const plugin& from) { return hold(from.factories.at(1)); }},
      {"a new group", [&](const plugin& from) { return hold(from.factories.at(0).with_new_group().group().value()); }},
      {"the object", [&](const plugin& from) { return from.object.as<plugin_services>().value(); }},
      {"a tensor", [&](const plugin& from) { return hold(tensor_of(from)); }},
      {"a view", [&](const plugin& from) { return hold(flip(tensor_of(from), 0).value()); }},
      {"a clone", [&](const plugin& from) { return hold(clone(tensor_of(from)).value()); }},
      {"a tensor that has grown and moved",
       [&](const plugin& from) {
         any_tensor cache = from.factories.at(0).allocate(f32_info({2, 2})).value();
         grow(cache, 1, 9).value();
         return hold(map(cache, access::read).value());
       }},
      {"a mapping", [&](const plugin& from) { return hold(map(tensor_of(from), access::read).value()); }},
      {"a typed root", [&](const plugin& from) { return hold(tensor_of(from).as<tensor<float, dense<4>>>().value()); }},
      {"a typed mapping",
       [&](const plugin& from) {
         return hold(map(tensor_of(from).as<tensor<float, dense<4>>>().value(), access::read).value());
       }},
      {"memory that a queued copy shares",
       [&](const plugin& from) {
         const auto typed = tensor_of(from).as<tensor<float, dense<4>>>().value();
         return detail::handles::holder(typed).block->share_memory(nullptr);
       }},
      {"a pooled tensor",
       [&](const plugin& from) {
         const any_tensor member = from.factories.at(0).pooled(f32_info({4}), lifetime{0, 1}).value();
         from.factories.at(0).group()->acquire().value();
         return hold(member);
       }},
      {"a tensor from the object",
       [&](const plugin& from) {
         const auto services = from.object.as<plugin_services>().value();
         return hold(services->make_tensor(services->code));
       }},
  };
  for (const auto& [name, make] : holders) {
    INFO(name);
    kept last = make(loader.load(working).value());
    CHECK(is_loaded());
    last.reset();
    CHECK_FALSE(is_loaded());
  }
}

TEST_CASE_METHOD(plugin_folder, "a view from before keep holds the memory and the library") {
  auto [root, earlier] = [&] {
    const auto services = loader.load(working)->object.as<plugin_services>().value();
    return services->make_with_view(services->code);
  }();
  holding(root, floats{1, 2, 3, 4});
  CHECK_FALSE(root.release_if_unused().value());

  SECTION("until it goes") {
    earlier = {};
    CHECK(root.release_if_unused().value());
    root = {};
  }
  SECTION("after the root, and then the library is only retired") {
    root = {};
    CHECK(loader.unload_retired() == 0);
    CHECK(read(earlier) == floats{1, 2, 3, 4});
    earlier = {};
    CHECK(loader.unload_retired() == 1);
  }
  SECTION("and so does its clone") {
    const any_tensor cloned = clone(earlier).value();
    earlier = {};
    root = {};
    REQUIRE(is_loaded());
    CHECK(read(cloned) == floats{1, 2, 3, 4});
  }
  CHECK_FALSE(is_loaded());
}

TEST_CASE_METHOD(plugin_folder, "infos and errors outlive the library") {
  const auto [info, refusal] = [&] {
    const auto steps =
        tensor_info::make(dtype::u8, {2}).value().with_quantization({.axis = 0, .scales = {1, 2}}).value();
    const any_tensor empty = loader.load(working)->factories.at(1).unallocated(steps).value();
    return std::pair{empty.info(), empty.memory_info().error()};
  }();
  CHECK_FALSE(is_loaded());
  CHECK(info.quantization()->scales == floats{1, 2});
  CHECK(is_error(refusal, errc::unbound, {"allocate()"}));
}

TEST_CASE_METHOD(plugin_folder, "a pending callback keeps the library, which is never unloaded under it") {
  std::vector<release_callback> queue;
  floats memory(4);
  int released = 0;
  {
    const auto services = loader.load(working)->object.as<plugin_services>().value();
    const any_tensor frame = services->make_deferring(services->code, queue).unbound(f32_info({4})).value();
    frame.bind(memory, {.on_release = [&] { ++released; }}).value();
  }
  CHECK(loader.unload_retired() == 0);
  CHECK(is_loaded());
  queue.at(0).run_once();
  CHECK(released == 1);
  CHECK(loader.unload_retired() == 1);
  CHECK_FALSE(is_loaded());
}

TEST_CASE_METHOD(plugin_folder, "a library that had tensors on a device with events is unloaded only when asked") {
  REQUIRE(succeeds(loader.load(working)->factories.at(2).allocate(f32_info({4}))));
  CHECK(is_loaded());
  CHECK(loader.unload_retired() == 1);
  CHECK_FALSE(is_loaded());
}

TEST_CASE_METHOD(plugin_folder, "a callback that runs with its handle does not delay the unloading") {
  alignas(256) std::array<float, 4> memory{};
  int released = 0;
  loader.load(working)
      ->factories.at(1)
      .unbound(f32_info({4}))
      ->bind(memory, {.on_release = [&] { ++released; }})
      .value();
  CHECK(released == 1);
  CHECK_FALSE(is_loaded());
}

TEST_CASE_METHOD(plugin_folder, "a plug-in loads if its major version is equal and its minor no newer") {
  CHECK(succeeds(plugin_loader({2, 5}).load(working)));
  CHECK(fails(plugin_loader({2, 0}).load(working), errc::unsupported, {"a.so", "version 2.1", "2.0"}));
  CHECK(fails(plugin_loader({3, 1}).load(working), errc::unsupported));
  CHECK(fails(plugin_loader({1, 9}).load(working), errc::unsupported));
  CHECK_FALSE(is_loaded());
}

TEST_CASE_METHOD(plugin_folder, "a plug-in that fails or throws is reported and unloaded") {
  setenv("HAFT_TEST_PLUGIN_FAULT", "fail", 1);
  CHECK(fails(loader.load(working), errc::no_device, {"no such accelerator"}));
#ifdef __cpp_exceptions
  setenv("HAFT_TEST_PLUGIN_FAULT", "throw", 1);
  CHECK(fails(loader.load(working), errc::driver, {"the firmware is missing"}));
  setenv("HAFT_TEST_PLUGIN_FAULT", "value", 1);
  CHECK(fails(loader.load(working), errc::invalid_argument, {"id"}));
  setenv("HAFT_TEST_PLUGIN_FAULT", "number", 1);
  CHECK(fails(loader.load(working), errc::driver, {"threw an exception"}));
#endif
  unsetenv("HAFT_TEST_PLUGIN_FAULT");
  CHECK_FALSE(is_loaded());
}

TEST_CASE_METHOD(plugin_folder, "a relative path is one in the present working directory") {
  put("no_entry", "other/a.so");
  const fs::path before = fs::current_path();
  fs::current_path(folder);
  const auto first = loader.load("a.so");
  fs::current_path(folder / "other");
  const auto second = loader.load("a.so");
  fs::current_path(before);
  CHECK(succeeds(first));
  CHECK(fails(second, errc::unsupported, {"HAFT_PLUGIN"}));
  CHECK(fails(loader.load(""), errc::invalid_argument));
}

TEST_CASE_METHOD(plugin_folder, "a library that only links to a plug-in is none itself") {
  CHECK(fails(loader.load(built_file("links_to_plugin")), errc::unsupported, {"HAFT_PLUGIN"}));
}

TEST_CASE_METHOD(plugin_folder, "a search loads the first of an id, and reports all that it skips") {
  const fs::path first = put("working", "first/z.so.1.2");
  put("no_entry", "no_entry.so");
  put("other_abi", "other_abi.so");
  put("without_kernels", "without_kernels.so");
  put("working", "ignored.so.bak");
  fs::resize_file(put("working", "truncated.so"), 8192);
  fs::resize_file(put("working", "empty.so"), 0);
  std::ofstream(folder / "text.so") << std::string(200, 'x');
  fs::create_directory(folder / "folder.so");
  REQUIRE(mkfifo((folder / "pipe.so").c_str(), 0600) == 0);
  fs::create_symlink(first, folder / "link.so");
  fs::create_symlink("nowhere", folder / "dangling.so");
  fs::create_symlink("loop.so", folder / "loop.so");

  const plugin_search found = loader.search({folder / "missing", folder / "first", folder, folder / "text.so" / "."});
  REQUIRE(found.plugins.size() == 1);
  CHECK(found.plugins[0].path == first);

  const std::map<std::string, std::string> expected{
      {"missing", "folder cannot be read"},
      {".", "folder cannot be read"},
      {"a.so", "\"working\" was loaded already"},
      {"no_entry.so", "HAFT_PLUGIN"},
      {"other_abi.so", "built with haft 0.0.1"},
      {"without_kernels.so", "include_haft_runtime_kernels_hpp_in_one_source_file"},
      {"truncated.so", "truncated"},
      {"empty.so", "0 bytes"},
      {"text.so", "no shared library"},
      {"folder.so", "not a regular file"},
      {"pipe.so", "not a regular file"},
      {"link.so", "same file"},
      {"dangling.so", std::strerror(ENOENT)},
      {"loop.so", std::strerror(ELOOP)}};
  CHECK(found.skipped.size() == expected.size());
  for (const skipped_file& one : found.skipped) {
    INFO(one.path << ": " << one.reason.message());
    CHECK(one.reason.message().find(expected.at(one.path.filename())) != std::string::npos);
  }
  CHECK_FALSE(is_loaded());
}

void edit_header(const fs::path& library, void (*edit)(ElfW(Ehdr) &)) {
  std::fstream file(library, std::ios::in | std::ios::out | std::ios::binary);
  ElfW(Ehdr) header{};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  edit(header);
  file.seekp(0).write(reinterpret_cast<const char*>(&header), sizeof header);
}

TEST_CASE_METHOD(plugin_folder, "a library for another word size is refused as that") {
  edit_header(working, [](auto& header) { header.e_ident[EI_CLASS] = sizeof(void*) == 8 ? ELFCLASS32 : ELFCLASS64; });
  CHECK(fails(loader.load(working), errc::unsupported, {"another kind of processor"}));
}

TEST_CASE_METHOD(plugin_folder, "a library without section headers is still found to be truncated") {
  edit_header(working, [](auto& header) {
    header.e_shoff = 0;
    header.e_shnum = 0;
  });
  fs::resize_file(working, 8192);
  CHECK(fails(loader.load(working), errc::too_small, {"truncated", "8192"}));
}

}  // namespace
}  // namespace runtime_plugin_test
