// The kernels' tests on OpenCL.
#pragma once

#include "device.hpp"
#include "support/opencl.hpp"

#include <haft/opencl/driver/programs.hpp>

#include <cstring>

namespace haft::test {

class raw_opencl_buffer final : public raw_buffer {
 public:
  /// One that is to be poorly aligned uses the host's memory.
  raw_opencl_buffer(const opencl::context& gpu, const raw_bytes& contents, std::size_t alignment)
      : gpu_(gpu), size_(contents.size()), host_(size_ + 16) {
    std::byte* const start = host_.data() + (alignment - reinterpret_cast<std::uintptr_t>(host_.data())) % 16;
    std::memcpy(start, contents.data(), size_);
    const cl_mem_flags flags = alignment < 16 ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR;
    buffer_ =
        opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(), flags, size_, start).value();
    id = detail::cl::id_of(buffer_.get());
  }
  ~raw_opencl_buffer() override {
    if (forbidden_ != nullptr) clEnqueueUnmapMemObject(gpu_.queue(), buffer_.get(), forbidden_, 0, nullptr, nullptr);
    clFinish(gpu_.queue());
  }

  raw_bytes read() const override {
    raw_bytes contents(size_);
    const cl_int status =
        clEnqueueReadBuffer(gpu_.queue(), buffer_.get(), CL_TRUE, 0, size_, contents.data(), 0, nullptr, nullptr);
    opencl::check(status, "clEnqueueReadBuffer").value();
    return contents;
  }

  /// Oclgrind reports a read of bytes that are mapped.
  void forbid_reading(std::size_t length) override {
    if (length == 0 || gpu_.device().platform_name != "Oclgrind") return;
    forbidden_ =
        clEnqueueMapBuffer(gpu_.queue(), buffer_.get(), CL_TRUE, CL_MAP_WRITE, 0, length, 0, nullptr, nullptr, nullptr);
  }

 private:
  opencl::context gpu_;
  std::size_t size_;
  raw_bytes host_;
  opencl::object<cl_mem> buffer_;
  void* forbidden_ = nullptr;
};

class opencl_kernels : public opencl_fixture, public kernel_device {
 public:
  kernels::kernel_driver& driver() override { return programs_; }
  std::unique_ptr<raw_buffer> make_buffer(const raw_bytes& contents, std::size_t alignment) override {
    return std::make_unique<raw_opencl_buffer>(gpu, contents, alignment);
  }

 private:
  detail::cl::programs programs_{gpu.native(), gpu.device(), gpu.queue()};
};

inline const bool has_opencl_kernels = add_kernel_api<opencl_kernels>("opencl");

}  // namespace haft::test
