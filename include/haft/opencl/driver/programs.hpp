// Builds and launches the copy kernels on an OpenCL device.
#pragma once

#include <haft/detail/gpu/callback_scope.hpp>
#include <haft/detail/gpu_kernels/kernel_driver.hpp>
#include <haft/detail/gpu_kernels/program_text.hpp>
#include <haft/opencl/devices.hpp>
#include <haft/opencl/object.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <string>

namespace haft::detail::cl {

inline gpu::buffer_id id_of(cl_mem buffer) noexcept { return gpu::buffer_id{std::bit_cast<std::uintptr_t>(buffer)}; }
inline cl_mem buffer_of(gpu::buffer_id id) noexcept { return std::bit_cast<cl_mem>(static_cast<std::uintptr_t>(id)); }

inline result<gpu::kernel_limits> limits_of(const opencl::device_info& device) {
  constexpr std::size_t largest_useful_group = 256;
  constexpr std::size_t most_argument_bytes = sizeof(gpu::kernel_plan::block) + 6 * sizeof(cl_ulong);
  inquiry ask(clGetDeviceInfo, device.id);
  const auto item_sizes = ask.list<std::size_t>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  const auto floats = ask.value<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  gpu::kernel_limits found;
  found.group_size = std::min({largest_useful_group, ask.value<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
                               item_sizes.empty() ? std::size_t{1} : item_sizes.front()});
  found.local_bytes = static_cast<std::size_t>(ask.value<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE));
  const auto has = [floats](cl_device_fp_config all) { return (floats & all) == all; };
  if (has(CL_FP_DENORM | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)) found.floats = gpu::float_quality::ieee;
  if (!has(CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN)) found.floats = gpu::float_quality::rough;
  found.doubles = found.floats == gpu::float_quality::ieee && device.has_extension("cl_khr_fp64");
  const bool is_full_profile = ask.text(CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE";
  found.exact_halves = is_full_profile;
  found.wide_integers = is_full_profile || device.has_extension("cles_khr_int64");
  // Arguments may take 1024 bytes or more, or 256 in the embedded profile. Further sources get what is left.
  const auto room = std::max<std::size_t>(ask.value<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE), 256);
  found.blocks_fit = room >= most_argument_bytes;
  const std::size_t taken = found.blocks_fit ? most_argument_bytes : 7 * sizeof(cl_ulong);
  found.read_buffers = std::min<std::size_t>(found.read_buffers + (room - taken) / sizeof(cl_ulong), 97);
  found.optimises = device.platform_name != "Oclgrind";
  HAFT_TRY(ask.outcome("clGetDeviceInfo"));
  return found;
}

class programs final : public gpu::kernel_driver {
 public:
  /// Makes no driver call. All three outlive it.
  programs(cl_context context, const opencl::device_info& device, cl_command_queue queue) noexcept
      : context_(context), device_(&device), queue_(queue) {}

  result<gpu::kernel_limits> limits() override { return limits_of(*device_); }

  result<std::unique_ptr<gpu::kernel_program>> build(const gpu::kernel_variant& variant,
                                                     const gpu::kernel_limits& limits) override {
    HAFT_TRY(gpu::check_may_wait());
    const std::string source = gpu::source_of(variant, limits, gpu::opencl_prelude);
    const char* text = source.c_str();
    const auto program = opencl::object<cl_program>::create("clCreateProgramWithSource", clCreateProgramWithSource,
                                                            context_, 1U, &text, nullptr);
    HAFT_TRY(program);
    const std::string options =
        join("-w", limits.floats == gpu::float_quality::ieee ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             limits.optimises ? "" : " -cl-opt-disable");
    const cl_int status = clBuildProgram(program->get(), 1, &device_->id, options.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      std::string log = inquiry(clGetProgramBuildInfo, program->get(), device_->id).text(CL_PROGRAM_BUILD_LOG);
      std::replace(log.begin(), log.end(), '\n', ' ');
      return error(errc::driver, join("the driver could not build a copy kernel: ", log), status);
    }
    HAFT_TRY(check(status, "clBuildProgram"));
    auto made = std::make_unique<built_kernel>();
    HAFT_TRY_ASSIGN(made->kernel,
                    opencl::object<cl_kernel>::create("clCreateKernel", clCreateKernel, program->get(), "copy"));
    inquiry ask(clGetKernelWorkGroupInfo, made->kernel.get(), device_->id);
    made->group_size = std::min(ask.value<std::size_t>(CL_KERNEL_WORK_GROUP_SIZE), limits.group_size);
    made->own_local_bytes = static_cast<std::size_t>(ask.value<cl_ulong>(CL_KERNEL_LOCAL_MEM_SIZE));
    HAFT_TRY(ask.outcome("clGetKernelWorkGroupInfo"));
    made->blocks_fit = limits.blocks_fit;
    return std::unique_ptr<gpu::kernel_program>(std::move(made));
  }

  result<void> launch(const gpu::kernel_program& program, const gpu::kernel_plan& plan,
                      const gpu::kernel_buffers& buffers) override {
    const auto& built = static_cast<const built_kernel&>(program);
    const auto set = [&built](cl_uint index, std::size_t bytes, const void* value) {
      return check(clSetKernelArg(built.kernel.get(), index, bytes, value), "clSetKernelArg");
    };
    const auto set_buffer = [&set](cl_uint index, gpu::buffer_id buffer) { return set(index, sizeof buffer, &buffer); };
    HAFT_TRY(set_buffer(0, buffers.source));
    HAFT_TRY(set_buffer(1, buffers.destination));
    HAFT_TRY(set_buffer(2, buffers.table ? *buffers.table : gpu::buffer_id::none));
    HAFT_TRY(set(3, std::max<std::size_t>(plan.local_bytes, gpu::vector_bytes), nullptr));
    gpu::constant_buffer block;  // for a device that takes too few bytes of arguments
    if (!built.blocks_fit) {
      HAFT_TRY_ASSIGN(block, make_constants(plan.arguments()));
    }
    HAFT_TRY(block ? set_buffer(4, *block) : set(4, plan.arguments().size(), plan.arguments().data()));
    for (cl_uint k = 0; k + 1 < plan.variant.sources; ++k) {
      HAFT_TRY(
          set_buffer(5 + k, k < buffers.more_sources.size() ? buffers.more_sources[k].buffer : gpu::buffer_id::none));
    }
    const std::size_t group = built.group_size;
    const std::size_t items = plan.groups(group) * group;
    return check(clEnqueueNDRangeKernel(queue_, built.kernel.get(), 1, nullptr, &items, &group, 0, nullptr, nullptr),
                 "clEnqueueNDRangeKernel");
  }

  result<gpu::constant_buffer> make_constants(std::span<const std::byte> contents) override {
    HAFT_TRY_ASSIGN(auto made,
                    opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, context_,
                                                   cl_mem_flags{CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR},
                                                   contents.size(), const_cast<std::byte*>(contents.data())));
    const gpu::buffer_id id = id_of(made.get());
    return gpu::share_constants(id, std::move(made));
  }

 private:
  struct built_kernel : gpu::kernel_program {
    opencl::object<cl_kernel> kernel;
    bool blocks_fit = true;
  };

  cl_context context_;
  const opencl::device_info* device_;
  cl_command_queue queue_;
};

}  // namespace haft::detail::cl
