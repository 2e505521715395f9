// The test's side of the OpenCL devices. subject_on.hpp says what a kit is.
#pragma once

#include "common/kernel.hpp"
#include "kits.hpp"
#include "support/opencl.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

namespace haft::test::model {

/// One context for all the devices, so that they copy to each other on it, with the test's own kernels.
class opencl_rig : public layer_watch {
 public:
  const opencl::context gpu = open_device();

  opencl_rig() = default;
  opencl_rig(const opencl_rig&) = delete;
  opencl_rig& operator=(const opencl_rig&) = delete;
  ~opencl_rig() { CHECK(succeeds(gpu.finish())); }

  opencl::object<cl_mem> make_buffer(std::span<const value> contents) const {
    return opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                          cl_mem_flags{CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR}, contents.size_bytes(),
                                          const_cast<value*>(contents.data()))
        .value();
  }

  void download(cl_mem from, std::span<value> to) const {
    const cl_int status =
        clEnqueueReadBuffer(gpu.queue(), from, CL_TRUE, 0, to.size_bytes(), to.data(), 0, nullptr, nullptr);
    opencl::check(status, "clEnqueueReadBuffer").value();
  }

  std::vector<value> read(const auto& used) const {
    std::vector<value> found(static_cast<std::size_t>(used.extent(0) * used.extent(1) * used.extent(2)));
    const auto out = make_buffer(found);
    run(gather_, used, out.get());
    download(out.get(), found);
    return found;
  }

  /// It does not wait.
  void write(const auto& used, value first) const { run(scatter_, used, first); }

 private:
  // One work-item does it all, so the driver compiles each kernel once whatever the extents.
  static constexpr const char* source = R"(
    #define PLACE long origin, long4 extents, long4 strides
    #define EACH for (long i = 0; i < extents.x; ++i) for (long j = 0; j < extents.y; ++j) \
                 for (long k = 0; k < extents.z; ++k)
    #define ELEMENT data[origin + i * strides.x + j * strides.y + k * strides.z]
    kernel void gather(global const ushort* data, PLACE, global ushort* out) { EACH *out++ = ELEMENT; }
    kernel void scatter(global ushort* data, PLACE, ushort first) { EACH ELEMENT = first++; })";

  void run(const example::kernel& kernel, const auto& used, const auto& last) const {
    const cl_long4 extents{{used.extent(0), used.extent(1), used.extent(2), 0}};
    const cl_long4 strides{{used.stride(0), used.stride(1), used.stride(2), 0}};
    kernel.run(gpu.queue(), std::array<std::int64_t, 1>{1}, used.native(), used.offset(), extents, strides, last)
        .value();
  }

  example::kernel gather_ = example::kernel::build(gpu, source, "gather").value();
  example::kernel scatter_ = example::kernel::build(gpu, source, "scatter").value();
};

class on_rig {
 public:
  explicit on_rig(const std::shared_ptr<const opencl_rig>& shared) : rig(shared) {}

  const std::shared_ptr<const opencl_rig> rig;

  std::vector<value> read(const auto& used) const { return rig->read(used); }
  void write(const auto& used, value first) const { rig->write(used, first); }
  void allow_sharing(bool allowed) const { rig->gpu.allow_sources(allowed ? memory_source::all : memory_source::none); }

  /// Under the layer, a rule of OpenCL that was broken since the last time is its error.
  result<void> finish() const {
    HAFT_TRY(rig->gpu.finish());
    if (rig->layer == nullptr) return {};
    rig->layer->forget_calls();
    const std::vector<std::string> broken = rig->layer->take_violations();
    return broken.empty() ? result<void>{} : error(errc::driver, broken.front());
  }
};

class opencl_buffer_kit : public on_rig {
 public:
  using on_rig::on_rig;
  using device = opencl::buffer;
  opencl::context context = rig->gpu;

  void add_foreign(std::span<const value> contents) { buffers_.push_back(rig->make_buffer(contents)); }
  cl_mem source(int foreign) const { return nth(buffers_, foreign).get(); }
  cl_mem native(int foreign) const { return source(foreign); }
  void peek(int foreign, std::span<value> start) const { rig->download(source(foreign), start); }

 private:
  std::vector<opencl::object<cl_mem>> buffers_;
};

struct imported_host_kit : on_rig, foreign_pages {
  using on_rig::on_rig;
  using device = opencl::imported_host;
  opencl::context context = rig->gpu;
};

struct imported_dma_buf_kit : on_rig, foreign_memfds {
  using on_rig::on_rig;
  using device = opencl::imported_dma_buf;
  device::context context{rig->gpu, dma_buf::heap::memfd()};
};

struct protected_dma_buf_kit : on_rig, foreign_memfds {
  using on_rig::on_rig;
  using device = opencl::protected_dma_buf;
  opencl::context context = rig->gpu;
};

}  // namespace haft::test::model
