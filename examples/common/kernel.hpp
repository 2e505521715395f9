// Builds and runs an OpenCL kernel. haft leaves this to its user, so the examples and tests share one small helper.
#pragma once

#include <haft/opencl/opencl.hpp>

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace example {

class kernel {
 public:
  static haft::result<kernel> build(const haft::opencl::context& gpu, std::string_view source, const char* name) {
    const char* text = source.data();
    const std::size_t length = source.size();
    const auto program = haft::opencl::object<cl_program>::create(
        "clCreateProgramWithSource", clCreateProgramWithSource, gpu.native(), 1U, &text, &length);
    HAFT_TRY(program);
    const cl_int status = clBuildProgram(program->get(), 1, &gpu.device().id, "", nullptr, nullptr);
    if (status != CL_SUCCESS)
      return haft::error(haft::errc::driver, build_log(program->get(), gpu.device().id), status);
    auto made = haft::opencl::object<cl_kernel>::create("clCreateKernel", clCreateKernel, program->get(), name);
    HAFT_TRY(made);
    return kernel(std::move(*made));
  }

  /// Queues it over a grid whose first axis is the fastest, and does not wait. Each argument has the size of the
  /// kernel's parameter: haft's offsets, extents and strides are a `long` there.
  template <std::size_t Axes, class... Arguments>
  haft::result<haft::opencl::event> run(cl_command_queue queue, const std::array<std::int64_t, Axes>& grid,
                                        const Arguments&... arguments) const {
    cl_uint position = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is passed by the size of the handle
    for (const auto& [bytes, value] : {std::pair<std::size_t, const void*>(sizeof(Arguments), &arguments)...}) {
      HAFT_TRY(haft::opencl::check(clSetKernelArg(kernel_.get(), position++, bytes, value), "clSetKernelArg"));
    }
    std::array<std::size_t, Axes> sizes{};
    for (std::size_t axis = 0; axis < Axes; ++axis) sizes[axis] = static_cast<std::size_t>(grid[axis]);
    cl_event done = nullptr;
    HAFT_TRY(haft::opencl::check(
        clEnqueueNDRangeKernel(queue, kernel_.get(), Axes, nullptr, sizes.data(), nullptr, 0, nullptr, &done),
        "clEnqueueNDRangeKernel"));
    return haft::opencl::event::adopt(done);
  }

 private:
  explicit kernel(haft::opencl::object<cl_kernel> built) : kernel_(std::move(built)) {}

  static std::string build_log(cl_program program, cl_device_id device) {
    std::size_t length = 0;
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &length);
    std::string log(length + 1, '\0');
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, length, log.data(), nullptr);
    return "the kernel did not build: " + log.substr(0, log.find('\0'));
  }

  haft::opencl::object<cl_kernel> kernel_;
};

}  // namespace example
