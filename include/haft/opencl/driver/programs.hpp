// Builds each variant of the copy kernels once, and keeps it.
#pragma once

#include <haft/detail/gpu_kernels/program_text.hpp>
#include <haft/opencl/callback_scope.hpp>
#include <haft/opencl/object.hpp>

#include <algorithm>
#include <forward_list>
#include <mutex>
#include <string>

namespace haft::detail::cl {

struct built_kernel {
  kernel_variant variant;
  std::mutex mutex;  ///< Held while it is built, and from setting its arguments until it is queued.
  opencl::object<cl_kernel> kernel;
  std::size_t group_size = 1;
  std::size_t own_local_bytes = 0;  ///< What the driver takes of the local memory.

  explicit built_kernel(const kernel_variant& of) noexcept : variant(of) {}
};

class program_store {
 public:
  program_store(cl_context context, cl_device_id device) noexcept : context_(context), device_(device) {}

  /// A build holds up only the threads that need the same variant. One that failed is tried again.
  result<built_kernel*> get(const kernel_variant& variant, const kernel_limits& limits) {
    built_kernel& entry = entry_for(variant);
    const std::lock_guard lock(entry.mutex);
    if (!entry.kernel) HAFT_TRY(build(entry, limits));
    return &entry;
  }

 private:
  built_kernel& entry_for(const kernel_variant& variant) {
    const std::lock_guard lock(mutex_);
    for (built_kernel& entry : entries_) {
      if (entry.variant == variant) return entry;
    }
    return entries_.emplace_front(variant);
  }

  result<void> build(built_kernel& entry, const kernel_limits& limits) const {
    HAFT_TRY(check_may_wait());
    const std::string source = source_of(entry.variant, limits);
    const char* text = source.c_str();
    const auto program = opencl::object<cl_program>::create("clCreateProgramWithSource", clCreateProgramWithSource,
                                                            context_, 1U, &text, nullptr);
    HAFT_TRY(program);
    const std::string options = join("-w", limits.exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
                                     limits.optimises ? "" : " -cl-opt-disable");
    const cl_int status = clBuildProgram(program->get(), 1, &device_, options.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      return error(errc::driver, join("the driver could not build a copy kernel: ", log_of(program->get())), status);
    }
    HAFT_TRY(check(status, "clBuildProgram"));
    auto kernel = opencl::object<cl_kernel>::create("clCreateKernel", clCreateKernel, program->get(), "copy");
    HAFT_TRY(kernel);

    const auto ask = [&](cl_kernel_work_group_info question, auto& answer) {
      return check(clGetKernelWorkGroupInfo(kernel->get(), device_, question, sizeof answer, &answer, nullptr),
                   "clGetKernelWorkGroupInfo");
    };
    std::size_t largest_group = 1;
    cl_ulong own_local_bytes = 0;
    HAFT_TRY(ask(CL_KERNEL_WORK_GROUP_SIZE, largest_group));
    HAFT_TRY(ask(CL_KERNEL_LOCAL_MEM_SIZE, own_local_bytes));
    entry.group_size = std::min(largest_group, limits.group_size);
    entry.own_local_bytes = static_cast<std::size_t>(own_local_bytes);
    entry.kernel = std::move(*kernel);
    return {};
  }

  /// On one line.
  std::string log_of(cl_program program) const {
    std::size_t length = 0;
    clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &length);
    std::string log(length + 1, '\0');
    clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, length, log.data(), nullptr);
    log.resize(log.find('\0'));
    std::replace(log.begin(), log.end(), '\n', ' ');
    return log;
  }

  cl_context context_;
  cl_device_id device_;
  std::mutex mutex_;
  std::forward_list<built_kernel> entries_;
};

}  // namespace haft::detail::cl
