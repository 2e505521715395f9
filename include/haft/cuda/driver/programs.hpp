// Builds and launches the copy kernels on a CUDA device.
#pragma once

#include <haft/cuda/driver/compiler.hpp>
#include <haft/cuda/driver/memory.hpp>
#include <haft/cuda/driver/prelude.hpp>
#include <haft/detail/gpu_kernels/program_text.hpp>

#include <array>
#include <memory>
#include <string>

namespace haft::detail::cu {

/// These hold on every device that has a driver for CUDA 11.
inline constexpr gpu::kernel_limits device_limits{.group_size = 256,
                                                  .local_bytes = std::size_t{48} * 1024,
                                                  .floats = gpu::float_quality::ieee,
                                                  .doubles = true,
                                                  .exact_halves = true,
                                                  .read_buffers = 193};

/// A kernel that has been compiled and loaded. The context outlives it.
struct loaded_kernel {
  mutable object<CUmodule, &function_table::cuModuleUnload> code;
  CUfunction function = nullptr;

  static result<loaded_kernel> build(const native_context& in, const std::string& source, const char* name) {
    HAFT_TRY_ASSIGN(const std::string image, compile(source, in.device));
    loaded_kernel made;
    HAFT_TRY_ASSIGN(made.code, decltype(code)::create(in, "cuModuleLoadData", cuModuleLoadData, image.c_str()));
    HAFT_TRY(in.call("cuModuleGetFunction", cuModuleGetFunction, &made.function, made.code.get(), name));
    return made;
  }

  /// On a grid of one dimension.
  template <class... Arguments>
  result<void> launch(const native_context& in, CUstream stream, std::size_t groups, std::size_t group_size,
                      std::size_t shared_bytes, const Arguments&... arguments) const {
    std::array<void*, sizeof...(Arguments)> places{const_cast<void*>(static_cast<const void*>(&arguments))...};
    return check(call_in(in.get(), cuLaunchKernel, function, static_cast<unsigned>(groups), 1U, 1U,
                         static_cast<unsigned>(group_size), 1U, 1U, static_cast<unsigned>(shared_bytes), stream,
                         places.data(), nullptr),
                 "cuLaunchKernel");
  }
};

/// A graph may be launched for as long as its owner likes. So a kernel or a list that has been captured in one is left
/// to the driver, and outlives haft's context.
class programs final : public gpu::kernel_driver {
 public:
  /// Makes no driver call. All three outlive it.
  programs(queue& on, buffer_table& buffers, CUstream aside) noexcept
      : queue_(on), context_(*on.context), buffers_(buffers), aside_(aside) {}

  result<gpu::kernel_limits> limits() override { return device_limits; }

  result<std::unique_ptr<gpu::kernel_program>> build(const gpu::kernel_variant& variant,
                                                     const gpu::kernel_limits& limits) override {
    auto made = std::make_unique<built_kernel>();
    made->group_size = limits.group_size;
    HAFT_TRY_ASSIGN(made->kernel, loaded_kernel::build(context_, gpu::source_of(variant, limits, prelude), "copy"));
    return std::unique_ptr<gpu::kernel_program>(std::move(made));
  }

  result<void> launch(const gpu::kernel_program& program, const gpu::kernel_plan& plan,
                      const gpu::kernel_buffers& buffers) override {
    const loaded_kernel& kernel = static_cast<const built_kernel&>(program).kernel;
    const buffer_id table = buffers.table ? *buffers.table : buffer_id::none;
    if (queue_.stream.is_captured()) {
      kernel.code.release();
      if (buffers.table) buffers_.leave_allocated(table);
    }
    const auto launch_with = [&](const auto&... sources) {
      return kernel.launch(context_, queue_.stream.get(), plan.groups(program.group_size), program.group_size,
                           plan.local_bytes, address_of(buffers.source), address_of(buffers.destination),
                           address_of(table), plan.block, sources...);
    };
    if (!plan.variant.has_source_list()) return launch_with();
    std::array<CUdeviceptr, device_limits.read_buffers> sources{address_of(buffers.source)};
    for (std::size_t k = 0; k < buffers.more_sources.size(); ++k)
      sources[1 + k] = address_of(buffers.more_sources[k].buffer);
    return launch_with(sources);
  }

  /// It goes by another stream, so that it neither waits for the queue nor becomes part of a graph.
  result<gpu::constant_buffer> make_constants(std::span<const std::byte> contents) override {
    HAFT_TRY_ASSIGN(gpu::buffer made, buffers_.allocate_in(aside_, contents.size()));
    const buffer_id id = made.get();
    const result<void> sent =
        context_.call("cuMemcpyHtoDAsync", cuMemcpyHtoDAsync, address_of(id), contents.data(), contents.size(), aside_);
    HAFT_TRY(first_error(sent, context_.call("cuStreamSynchronize", cuStreamSynchronize, aside_)));
    return gpu::share_constants(id, std::move(made));
  }

 private:
  struct built_kernel : gpu::kernel_program {
    loaded_kernel kernel;
  };

  queue& queue_;
  const native_context& context_;
  buffer_table& buffers_;
  CUstream aside_;
};

}  // namespace haft::detail::cu
