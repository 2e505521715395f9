// The raw OpenCL calls that the benchmark of kernels measures against.
#pragma once

#include <haft/opencl/opencl.hpp>

#include <array>
#include <span>
#include <vector>

namespace kernel_bench {

class opencl_device {
 public:
  static constexpr const char* api = "opencl";
  using memory = haft::opencl::buffer;
  using buffer = cl_mem;
  const haft::opencl::context gpu;

  explicit opencl_device(const char* name) : gpu(haft::opencl::context::open(name).value()) {}

  std::size_t largest_buffer() const { return gpu.device().max_allocation; }

  buffer make_buffer(std::size_t bytes) {
    return buffers_
        .emplace_back(make<cl_mem>(clCreateBuffer, gpu.native(), cl_mem_flags{CL_MEM_READ_WRITE}, bytes, nullptr))
        .get();
  }

  void write(buffer to, std::size_t offset, std::span<const std::byte> bytes) const {
    must(clEnqueueWriteBuffer(gpu.queue(), to, CL_TRUE, offset, bytes.size(), bytes.data(), 0, nullptr, nullptr));
  }
  void read(buffer from, std::span<std::byte> bytes) const {
    must(clEnqueueReadBuffer(gpu.queue(), from, CL_TRUE, 0, bytes.size(), bytes.data(), 0, nullptr, nullptr));
  }
  void copy(buffer from, buffer to, std::size_t bytes) const {
    must(clEnqueueCopyBuffer(gpu.queue(), from, to, 0, 0, bytes, 0, nullptr, nullptr));
  }
  void finish() const { must(clFinish(gpu.queue())); }

  /// Launches a kernel that does nothing with its two buffers.
  void launch_nothing(buffer from, buffer to) {
    if (!nothing_) {
      const char* text = "kernel void nothing(global const char* from, global char* to) {}";
      const auto program = make<cl_program>(clCreateProgramWithSource, gpu.native(), 1U, &text, nullptr);
      must(clBuildProgram(program.get(), 0, nullptr, "", nullptr, nullptr));
      nothing_ = make<cl_kernel>(clCreateKernel, program.get(), "nothing");
    }
    const std::array both{from, to};
    for (cl_uint i = 0; i < 2; ++i)
      clSetKernelArg(nothing_.get(), i, sizeof(cl_mem), static_cast<const void*>(&both[i]));
    const std::size_t items = 768;
    must(clEnqueueNDRangeKernel(gpu.queue(), nothing_.get(), 1, nullptr, &items, nullptr, 0, nullptr, nullptr));
  }

 private:
  static void must(cl_int status) { haft::opencl::check(status, "a raw call").value(); }

  template <class Handle, class... Arguments>
  static haft::opencl::object<Handle> make(Arguments... arguments) {
    return haft::opencl::object<Handle>::create("a raw call", arguments...).value();
  }

  std::vector<haft::opencl::object<cl_mem>> buffers_;
  haft::opencl::object<cl_kernel> nothing_;
};

}  // namespace kernel_bench
