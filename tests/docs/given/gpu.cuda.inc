#include <haft/cuda/cuda.hpp>

const auto gpu = haft::cuda::context::open().value();
const auto input = haft::allocate<float, haft::cuda::buffer>(gpu, haft::dense<480, 640>{}).value();
