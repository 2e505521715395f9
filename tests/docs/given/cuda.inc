#include <haft/cuda/cuda.hpp>

const auto gpu = haft::cuda::context::open().value();
const auto other = haft::cuda::context::open().value();
CUstream your_stream = other.stream();

const haft::dense<8, 8> layout;
const auto pixels = haft::allocate<std::uint8_t, haft::cuda::buffer>(gpu, layout).value();
const auto output = haft::allocate<float, haft::cuda::buffer>(gpu, layout).value();
float* const pointer = haft::cuda::data(haft::use(output, haft::access::read_write).value());
const auto cuda_malloc = [&gpu] {
  CUdeviceptr made = 0;
  shared_state(gpu).cu.context->call("cuMemAlloc", haft::detail::cu::cuMemAlloc, &made, 256U).value();
  return reinterpret_cast<void*>(made);
};
