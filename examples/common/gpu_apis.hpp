// A context on each GPU API that the program was built with, behind one type.
#pragma once

#include "built_apis.hpp"

#include <haft/runtime/runtime.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace example {

struct gpu {
  std::string device;
  std::function<haft::result<haft::any_tensor>(const haft::tensor_info&, const haft::allocator&)> allocate;
  std::function<haft::result<haft::any_tensor>(const haft::any_tensor&)> import_tensor;
  std::function<haft::result<haft::any_tensor>(const haft::shareable_memory&, const haft::tensor_info&)> import_memory;
  std::function<haft::result<void>()> finish;
  std::optional<haft::allocator> shareable{};  ///< Only CUDA and Vulkan have one.
  std::shared_ptr<void> current{};             ///< Keeps an OpenGL ES context current on this thread.

  template <class Buffer>
  static gpu on(const typename Buffer::context& in) {
    return {in.device().name,
            [in](const auto& info, const auto& from) { return haft::allocate<Buffer>(in, info, {.allocator = from}); },
            [in](const haft::any_tensor& from) { return haft::import_memory<Buffer>(in, from); },
            [in](const auto& memory, const auto& info) { return haft::import_memory<Buffer>(in, memory, info); },
            [in] { return in.finish(); }};
  }
};

struct gpu_api {
  std::string name;
  /// Takes a part of a device's name, or nothing for the best device.
  haft::result<gpu> (*open)(const std::string& device);
};

/// Vulkan is first, since its memory is the best to share: it comes with semaphores.
inline std::vector<gpu_api> gpu_apis() {
  std::vector<gpu_api> all;
#ifdef EXAMPLE_HAS_VULKAN
  all.push_back({"Vulkan", [](const std::string& device) {
                   return haft::vulkan::context::open(device).transform([](const auto& in) {
                     gpu made = gpu::on<haft::vulkan::buffer>(in);
                     made.shareable = haft::vulkan::shareable(in);
                     return made;
                   });
                 }});
#endif
#ifdef EXAMPLE_HAS_CUDA
  all.push_back({"CUDA", [](const std::string& device) {
                   return haft::cuda::context::open(device).transform([](const auto& in) {
                     gpu made = gpu::on<haft::cuda::buffer>(in);
                     made.shareable = haft::cuda::shareable(in);
                     return made;
                   });
                 }});
#endif
#ifdef EXAMPLE_HAS_OPENCL
  all.push_back({"OpenCL", [](const std::string& device) {
                   return haft::opencl::context::open(device).transform(gpu::on<haft::opencl::buffer>);
                 }});
#endif
#ifdef EXAMPLE_HAS_GLES
  all.push_back({"OpenGL ES", [](const std::string& device) -> haft::result<gpu> {
                   HAFT_TRY_ASSIGN(const auto in, haft::gles::context::open(device));
                   HAFT_TRY_ASSIGN(auto current, in.make_current());
                   gpu made = gpu::on<haft::gles::buffer>(in);
                   made.current = std::make_shared<haft::gles::current_scope>(std::move(current));
                   return made;
                 }});
#endif
  return all;
}

}  // namespace example
