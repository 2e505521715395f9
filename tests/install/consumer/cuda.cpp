#include <haft/cuda/cuda.hpp>

// On a machine without the driver, the program still starts and is told so.
int main() {
  const auto gpu = haft::cuda::context::open();
  return gpu || gpu.error().code() == haft::errc::no_device ? 0 : 1;
}
