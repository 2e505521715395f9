// Shareable memory on the machine's own drivers: every pair of APIs, and another process.
//
// Two contexts of an API that exports memory always share it, and so do Mesa's Vulkan and OpenGL ES. With
// HAFT_TEST_DEVICE naming a GPU that has all the APIs, every pair has to. Otherwise the drivers are different devices,
// and have to say so.
#include "common/gpu_apis.hpp"
#include "support/test.hpp"

#ifdef EXAMPLE_HAS_CUDA
#include "cuda/fixture.hpp"  // which loads the stand-in for the driver
#endif

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace haft::test::sharing_pairs_test {
namespace {

std::string wanted_device() {
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  return name != nullptr ? name : "";
}

bool is_one_gpu() { return wanted_device() == "NVIDIA"; }

bool has_to_share(const std::string& maker, const std::string& importer) {
  return is_one_gpu() || importer == maker || (maker == "Vulkan" && importer == "OpenGL ES");
}

tensor_info ints(const axis_list& lengths) { return tensor_info::make(dtype::i32, lengths).value(); }

std::vector<int> values_of(const any_tensor& given) {
  std::vector<int> found(static_cast<std::size_t>(given.size()));
  copy(given, borrow(found, given.info().as_dense()).value()).value();
  return found;
}

/// The writer runs ahead with no wait. Each read has to follow its own fill, and to end before the next one begins.
void check_order(const any_tensor& written, const any_tensor& read, const example::gpu& reader) {
  constexpr int rounds = 24;
  const any_tensor whole = reader.allocate(read.info(), {}).value();
  const any_tensor seen = reader.allocate(ints({rounds, 2}), {}).value();
  std::vector<int> expected;
  for (int round = 0; round < rounds; ++round) {
    REQUIRE(succeeds(fill(written, round + 1)));
    REQUIRE(succeeds(copy(read, whole)));
    REQUIRE(succeeds(copy(slice(whole, 0, 0, 2, whole.size() - 1).value(), index(seen, 0, round).value())));
    expected.insert(expected.end(), 2, round + 1);
  }
  CHECK(values_of(seen) == expected);
}

TEST_CASE("each pair of APIs shares memory in order, or says why it cannot") {
  std::vector<std::pair<std::string, example::gpu>> all;
  for (const example::gpu_api& api : example::gpu_apis()) {
    all.emplace_back(api.name, api.open(wanted_device()).value());
    if (all.back().second.shareable) all.emplace_back(api.name, api.open(wanted_device()).value());
  }
  const tensor_info info = ints({is_one_gpu() ? 16 << 20 : 4096});
  for (const auto& maker : all) {
    for (const auto& writer : all) {
      for (const auto& reader : all) {
        if (!maker.second.shareable || &writer == &reader) continue;
        INFO("memory from " << maker.first << ", " << writer.first << " to " << reader.first);
        const auto written = writer.second.allocate(info, *maker.second.shareable);
        const auto read = written.and_then(reader.second.import_tensor);
        if (read || (has_to_share(maker.first, writer.first) && has_to_share(maker.first, reader.first))) {
          REQUIRE(succeeds(read));
          check_order(*written, *read, reader.second);
        } else {
          CHECK(fails(read, errc::unsupported));
        }
      }
    }
  }
}

TEST_CASE("memory and its values outlive the context that made and wrote it") {
  for (const example::gpu_api& maker : example::gpu_apis()) {
    for (const example::gpu_api& api : example::gpu_apis()) {
      std::optional<example::gpu> first = maker.open(wanted_device()).value();
      if (!first->shareable || !has_to_share(maker.name, api.name)) continue;
      INFO(maker.name << " to " << api.name);
      const example::gpu second = api.open(wanted_device()).value();
      any_tensor written = first->allocate(ints({5}), *first->shareable).value();
      const any_tensor read = second.import_tensor(written).value();
      REQUIRE(succeeds(fill(read, 1)));
      REQUIRE(succeeds(fill(slice(written, 0, 1, 3).value(), 2)));
      written = {};
      first.reset();
      CHECK(values_of(read) == std::vector{1, 2, 2, 2, 1});
    }
  }
}

/// What the other process reads from its standard input. The memory's fd is inherited.
struct message {
  shareable_memory::description memory;
  std::int64_t fd;
  std::uint64_t api;
};

TEST_CASE("the other process doubles what it is sent", "[.child]") {
  message sent{};
  REQUIRE(::read(STDIN_FILENO, &sent, sizeof sent) == sizeof sent);
  const example::gpu gpu = example::gpu_apis().at(static_cast<std::size_t>(sent.api)).open(wanted_device()).value();
  const shareable_memory memory = shareable_memory::share(static_cast<int>(sent.fd), sent.memory).value();
  const any_tensor shared = gpu.import_memory(memory, ints({2})).value();
  REQUIRE(succeeds(fill(shared, 2 * values_of(shared).at(0))));
  REQUIRE(succeeds(gpu.finish()));
}

/// As the program started. Khronos' OpenCL loader cuts the list in OCL_ICD_FILENAMES short when it reads it.
const std::vector<std::string> first_environment = [] {
  std::vector<std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) all.emplace_back(*entry);
  return all;
}();

/// Gives the status of the process.
int send_to_child(const shareable_memory& memory, std::size_t api) {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
  const detail::sys::unique_fd input(ends[0]);
  const detail::sys::unique_fd output(ends[1]);
  const detail::sys::unique_fd inherited(::fcntl(memory.fd(), F_DUPFD, 3));
  const message sent{memory.describe(), inherited.get(), api};
  REQUIRE(::write(output.get(), &sent, sizeof sent) == sizeof sent);

  std::string program = "/proc/self/exe";
  std::string filter = "the other process doubles what it is sent";
  const std::array<char*, 3> arguments{program.data(), filter.data(), nullptr};
  std::vector<std::string> texts = first_environment;
  std::vector<char*> environment(texts.size() + 1);
  std::ranges::transform(texts, environment.begin(), [](std::string& text) { return text.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  pid_t child = 0;
  int status = posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (status == 0) ::waitpid(child, &status, 0);
  return status;
}

TEST_CASE("another process reads and writes a view through its exported fd") {
  const std::vector<example::gpu_api> apis = example::gpu_apis();
  for (const example::gpu_api& maker : apis) {
    const example::gpu gpu = maker.open(wanted_device()).value();
    for (std::size_t api = 0; api < apis.size() && gpu.shareable; ++api) {
      if (!has_to_share(maker.name, apis[api].name)) continue;
      INFO(maker.name << " to " << apis[api].name);
      const any_tensor whole = gpu.allocate(ints({4}), *gpu.shareable).value();
      REQUIRE(succeeds(fill(whole, 21)));
      REQUIRE(succeeds(gpu.finish()));
      CHECK(send_to_child(export_memory(slice(whole, 0, 1, 2).value()).value(), api) == 0);
      CHECK(values_of(whole) == std::vector{21, 42, 42, 21});
    }
  }
}

}  // namespace
}  // namespace haft::test::sharing_pairs_test
