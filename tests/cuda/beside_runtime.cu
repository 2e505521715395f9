// haft in a .cu file, beside the CUDA runtime: it works in the runtime's stream, on the runtime's memory, with a kernel
// that nvcc has compiled. It exits with 77 where there is no GPU.
#include <haft/cuda/cuda.hpp>

#include <cstdio>
#include <vector>

namespace {

__global__ void add(float* values, float more) { values[threadIdx.x] += more; }

haft::result<std::vector<float>> transpose_and_add(cudaStream_t stream, float* memory) {
  const std::vector<float> given{1, 2, 3, 4, 5, 6};
  std::vector<float> found(6);
  HAFT_TRY_ASSIGN(const auto gpu, haft::cuda::context::share(stream));
  HAFT_TRY_ASSIGN(const auto rows, haft::import_memory<float, haft::cuda::buffer>(gpu, haft::cuda::adopted{memory},
                                                                                  haft::dense<2, 3>{}));
  HAFT_TRY_ASSIGN(const auto columns, haft::allocate<float, haft::cuda::buffer>(gpu, haft::dense<3, 2>{}));
  HAFT_TRY(haft::copy(haft::borrow(given, haft::dense<2, 3>{}).value(), rows));
  HAFT_TRY(haft::copy(haft::permute<1, 0>(rows), columns));
  HAFT_TRY_ASSIGN(auto used, haft::use(columns, haft::access::read_write));
  add<<<1, 6, 0, stream>>>(haft::cuda::data(used), 10);
  HAFT_TRY(used.end());
  HAFT_TRY_ASSIGN(const auto done, haft::cuda::copy_async(columns, haft::borrow(found, haft::dense<3, 2>{}).value()));
  if (cudaEventSynchronize(done.get()) != cudaSuccess) found.clear();
  return found;
}

}  // namespace

int main() {
  cudaStream_t own = nullptr;
  if (cudaStreamCreate(&own) != cudaSuccess) return 77;
  for (cudaStream_t stream : {own, cudaStream_t{}, cudaStreamPerThread}) {
    float* memory = nullptr;
    if (cudaMalloc(&memory, 6 * sizeof(float)) != cudaSuccess) return 1;
    const auto found = transpose_and_add(stream, memory);
    if (!found) std::fprintf(stderr, "%s\n", found.error().message().c_str());
    if (!found || *found != std::vector<float>{11, 14, 12, 15, 13, 16}) return 1;
  }
  return cudaStreamDestroy(own) == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
