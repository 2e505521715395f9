#include "files.hpp"

#include <fcntl.h>

namespace haft::test::faults::on_dma_buf {
namespace {

void sweep_heap(const std::function<void(trial&)>& scenario) {
  sweep(heap_fault(), scenario, {.afterwards = require_no_memfd});
}

TEST_CASE("dma-buf tensors survive each failure", "[host]") {
  using dma_buf::memory;
  const auto heap = dma_buf::heap::memfd();
  sweep_heap([&](trial& t) { roots<any>(t, erased<memory>(t, heap)); });
  sweep_heap([&](trial& t) { groups<any>(t, erased<memory>(t, heap)); });
  sweep_heap([&](trial& t) { dma_buf_imports<memory>(t, heap); });
  sweep_heap([&](trial& t) { frame_crop<memory, host>(t, heap, {}); });
}

TEST_CASE("an fd that fails to be adopted is still the caller's", "[host]") {
  sweep_heap([](trial& t) {
    const int fd = dup(t.step([] { return dma_buf::heap::memfd().allocate(64); }).fd());
    t.step([&] { return dma_buf::buffer::adopt(fd); }, [&] { t.expect(fcntl(fd, F_GETFD) >= 0); });
  });
}

}  // namespace
}  // namespace haft::test::faults::on_dma_buf
