// The memory manager of examples/sample_backend.
#include "sample_backend/memory_manager.hpp"
#include "support/test.hpp"

namespace runtime_sample_memory_test {
namespace {

/// A system that has only so many bytes.
struct limited_system {
  std::size_t limit = SIZE_MAX;
  std::size_t held = 0;

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    if (bytes > limit - held) return nullptr;
    held += bytes;
    return haft::allocator().allocate(bytes, alignment);
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    held -= bytes;
    haft::allocator().deallocate(memory, bytes, alignment);
  }
};

TEST_CASE("the sample backend reuses blocks, and keeps only so many") {
  limited_system system;
  {
    sample::memory_manager manager(1000, system);
    const auto cycle = [&](std::size_t bytes) {
      void* const memory = manager.allocate(bytes, 8);
      REQUIRE(memory != nullptr);
      manager.deallocate(memory, bytes, 8);
      return system.held;
    };
    CHECK(cycle(400) == 400);
    CHECK(cycle(400) == 400);
    CHECK(cycle(500) == 900);
    CHECK(cycle(300) == 800);   // the oldest has gone
    CHECK(cycle(1001) == 800);  // too large to keep
    system.limit = 1000;
    CHECK(cycle(700) == 700);

    std::vector<void*> blocks(sample::memory_manager::max_spare_blocks + 1);
    for (void*& one : blocks) one = manager.allocate(1, 8);
    for (void* const one : blocks) manager.deallocate(one, 1, 8);
    CHECK(system.held == sample::memory_manager::max_spare_blocks);
  }
  CHECK(system.held == 0);
}

}  // namespace
}  // namespace runtime_sample_memory_test
