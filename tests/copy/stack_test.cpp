// How much stack a copy takes, and the buffers that it keeps off the stack.
#include <haft/detail/host_copy/kernels/vectors.hpp>
#include <haft/detail/host_copy/scratch.hpp>
#include <haft/haft.hpp>

#include <pthread.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <vector>

#include "support/allocation_count.hpp"
#include "support/test.hpp"

namespace stack_test {

using namespace haft;

// The sanitizers put a red zone around every variable, and ThreadSanitizer keeps its own data in a thread's stack.
// Windows lets no thread have a stack of the caller's.
#if !defined(_WIN32) && !defined(__SANITIZE_ADDRESS__) && !HAFT_DETAIL_HAS_FEATURE(address_sanitizer) && \
    !HAFT_DETAIL_THREAD_SANITIZER

namespace {

/// Runs `work` on a stack that is full of a pattern, and finds how far below its caller it has changed that.
std::size_t stack_taken_by(const std::function<void()>& work) {
  constexpr unsigned char untouched = 0xa5;
  std::vector<unsigned char> stack(std::size_t{1} << 20, untouched);
  const auto start = [](void* given) -> void* {
    (*static_cast<const std::function<void()>*>(given))();
    return __builtin_frame_address(0);
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread{};
  void* top = nullptr;
  REQUIRE(pthread_create(&thread, &attributes, start, const_cast<std::function<void()>*>(&work)) == 0);
  pthread_join(thread, &top);
  pthread_attr_destroy(&attributes);
  const auto lowest = std::find_if(stack.begin(), stack.end(), [](unsigned char byte) { return byte != untouched; });
  return static_cast<std::size_t>(static_cast<unsigned char*>(top) - &*lowest);
}

}  // namespace

TEST_CASE("no route of a copy takes more than 40 KiB of stack") {
  std::vector<std::uint8_t> bytes(std::size_t{1} << 20);
  std::vector<std::uint8_t> other(bytes.size());
  std::vector<float> floats(bytes.size());
  std::vector<std::int16_t> shorts(bytes.size());
  const std::vector<float> scales(4, 2);
  const auto view = [](auto& memory, std::array<std::int64_t, 3> strides) {
    return borrow(memory, strided_nd<3>{{256, 512, 4}, strides}).value();
  };
  // Pixels, planes, rows that collide in the cache, and elements with gaps between them.
  const std::array<std::array<std::int64_t, 3>, 4> layouts{
      {{2048, 4, 1}, {512, 1, 131072}, {1, 1024, 256}, {2, 2048, 512}}};
  const affine scaled{.axis = 2, .scale = scales};
  const std::size_t taken = stack_taken_by([&] {
    for (const auto& from : layouts) {
      for (const auto& to : layouts) {
        copy(view(bytes, from), view(other, to)).value();
        copy(view(bytes, from), view(floats, to), scaled).value();
        copy(view(bytes, from), view(shorts, to), scaled).value();  // in several steps
      }
      copy(view(floats, from), view(floats, layouts[0]), scaled).value();
    }
  });
  CHECK(taken > 1024);
  CHECK(taken < 40 * std::size_t{1024});
}

#endif

TEST_CASE("copies that run at once have buffers of their own, from the heap only when the static ones are all taken") {
  using detail::engine::scratch;
  for (int round = 0; round < 2; ++round) {
    std::array<scratch, scratch::static_sets + 2> rooms;
    std::array<const void*, scratch::static_sets + 2> places{};
    const std::size_t allocations = test::allocations_in([&] {
      for (std::size_t k = 0; k < rooms.size(); ++k) places[k] = &rooms[k]->staged;
    });
    CHECK(allocations == 2);
    CHECK(std::set(places.begin(), places.end()).size() == places.size());
  }
}

}  // namespace stack_test
