// Chooses the device for the work, among the APIs that the program was built with.
#pragma once

#include "common/built_apis.hpp"

#include <haft/haft.hpp>

#include <string>
#include <type_traits>

namespace example {

/// Runs `work` and says so if `wanted` names this API or one of its devices, or is empty and the API has a GPU.
template <class Device>
bool try_api(const std::string& api, const std::string& wanted, const auto& work) {
  const auto opened = Device::context::open(wanted == api ? "" : wanted);
  if (wanted != api && (!opened || (wanted.empty() && !opened->device().is_gpu()))) return false;
  const typename Device::context& gpu = opened.value();
  const auto run = [&] { work(std::type_identity<Device>{}, gpu, api + ", " + gpu.device().name); };
  if constexpr (requires { gpu.make_current(); }) {
    const auto current = gpu.make_current().value();
    run();
  } else {
    run();
  }
  return true;
}

/// Calls `work(device type, context, description)`. With no name it takes a GPU, or else the host, whose kernels are
/// much faster than a driver that runs on the CPU. It gives false if nothing has the name.
bool on_device(const std::string& wanted, const auto& work) {
  if (wanted != "host") {
#ifdef EXAMPLE_HAS_CUDA
    if (try_api<haft::cuda::buffer>("cuda", wanted, work)) return true;
#endif
#ifdef EXAMPLE_HAS_OPENCL
    if (try_api<haft::opencl::buffer>("opencl", wanted, work)) return true;
#endif
#ifdef EXAMPLE_HAS_VULKAN
    if (try_api<haft::vulkan::buffer>("vulkan", wanted, work)) return true;
#endif
#ifdef EXAMPLE_HAS_GLES
    if (try_api<haft::gles::buffer>("gles", wanted, work)) return true;
#endif
    if (!wanted.empty()) return false;
  }
  work(std::type_identity<haft::host>{}, haft::host::context{}, "host");
  return true;
}

}  // namespace example
