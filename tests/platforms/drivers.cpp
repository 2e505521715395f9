// The four backends on a system that has no GPU driver for them. tools/test-platform builds and runs it.
//
// With no argument, each must say that there is no device. With "stand-ins", the program's folder has a library under
// each driver's Windows name, and each must have been loaded. With "opencl", a tensor goes through that API's device.
#include <haft/cuda/cuda.hpp>
#include <haft/gles/gles.hpp>
#include <haft/opencl/opencl.hpp>
#include <haft/vulkan/vulkan.hpp>

#include <array>
#include <cstdio>
#include <string_view>

namespace {

template <class Context>
bool has_no_device() {
  const auto opened = Context::open();
  std::puts(opened ? "a context has opened" : opened.error().message().c_str());
  return !opened && opened.error().code() == haft::errc::no_device;
}

bool are_loaded() {
  bool all = true;  // NOLINT(misc-const-correctness): it changes on Windows
#if defined(_WIN32)
  static_cast<void>(haft::detail::cu::nvrtc(12000));
  for (const char* name :
       {"nvcuda.dll", "nvrtc64_120_0.dll", "vulkan-1.dll", "OpenCL.dll", "libEGL.dll", "libGLESv2.dll"}) {
    if (GetModuleHandleA(name) != nullptr) continue;
    std::printf("%s was not loaded\n", name);
    all = false;
  }
#endif
  return all;
}

bool transposes_on_opencl() {
  const auto gpu = haft::opencl::context::open().value();
  const std::array<float, 6> given{1, 2, 3, 4, 5, 6};
  std::array<int, 6> returned{};
  const auto rows = haft::allocate<float, haft::opencl::buffer>(gpu, haft::dense_nd<2>{2, 3}).value();
  const auto columns = haft::allocate<int, haft::opencl::buffer>(gpu, haft::dense_nd<2>{3, 2}).value();
  haft::copy(haft::borrow(given, haft::dense_nd<2>{2, 3}).value(), rows).value();
  haft::copy(haft::permute<1, 0>(rows), columns).value();
  haft::copy(columns, haft::borrow(returned, haft::dense_nd<2>{3, 2}).value()).value();
  std::puts(gpu.device().name.c_str());
  return returned == std::array{1, 4, 2, 5, 3, 6};
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view wanted = argc > 1 ? argv[1] : "";
  if (wanted == "opencl") return transposes_on_opencl() ? 0 : 1;
  const bool are_refused = has_no_device<haft::cuda::context>() && has_no_device<haft::vulkan::context>() &&
                           has_no_device<haft::opencl::context>() && has_no_device<haft::gles::context>();
  return are_refused && (wanted != "stand-ins" || are_loaded()) ? 0 : 1;
}
