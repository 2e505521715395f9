// To and from DLPack, for CUDA: `data` is a device pointer, and `device_id` the device's ordinal.
//
// An import takes device or managed memory, and checks the pointer's device and the layout against what the driver
// knows of the allocation. The end of its binding waits on the host for the context's stream, and then runs the
// deleter. To avoid that wait, keep the tensor until its commands have run. What is busy during an export is as in
// dlpack_opencl.hpp.
#pragma once

#include <haft/cuda/buffer.hpp>
#include <haft/detail/interop/dlpack_gpu.hpp>

#include <memory>

namespace haft {
namespace detail::dl {

template <>
struct import_rules<cuda::event> {
  using device = cuda::buffer;

  /// The driver tells which device the pointer is of, so `device_id` is not needed.
  static result<located<device::source>> find(const description& given) {
    if (given.device_type != kDLCUDA && given.device_type != kDLCUDAManaged) {
      return fail(errc::unsupported, "DLPack's device type ", given.device_type, " is not CUDA's, ", int{kDLCUDA});
    }
    HAFT_TRY_ASSIGN(const foreign_memory memory,
                    memory_around(given.data, given.layout(), width_of(given.type), given.byte_offset));
    return located<device::source>{static_cast<void*>(memory.bytes.data()), memory.origin};
  }
};

template <std::derived_from<cu::device_base> Device>
struct device_rules<Device> : gpu_rules<Device, cuda::buffer> {
  /// The offset goes into the pointer, since some consumers ignore `byte_offset`.
  static void locate(const result<cuda::context>& context, description& made) noexcept {
    made.data = static_cast<std::byte*>(made.data) + std::exchange(made.byte_offset, 0);
    made.device_type = kDLCUDA;
    made.device_id = context ? context->device().ordinal : 0;
  }
};

/// Takes the place of an exported struct's deleter, and runs that once the context's stream follows the consumer's.
template <managed Managed>
struct consumer_stream {
  cuda::context context;
  CUstream stream;
  void* manager_ctx;
  void (*deleter)(Managed*);

  static void follow_and_delete(Managed* managed) noexcept {
    const std::unique_ptr<consumer_stream> self(static_cast<consumer_stream*>(managed->manager_ctx));
    cu::driver& driver = shared_state(self->context).cu;
    const result<void> followed = driver.marker_in(self->stream).and_then([&](const gpu::event& done) {
      return driver.follow(std::array{done.get()});
    });
    if (!followed && !driver.stream.is_captured(self->stream)) {
      driver.context->status_of(cu::cuStreamSynchronize, self->stream);
    }
    managed->manager_ctx = self->manager_ctx;
    self->deleter(managed);
  }
};

}  // namespace detail::dl

namespace cuda {

/// For a struct from `to_dlpack` whose consumer works on another stream, as Python's `__dlpack__(stream=...)` says.
/// That stream now waits for all that the context has queued, and when the deleter runs the context waits for that
/// stream, so the memory is not reused too early. Neither blocks the host. The stream must outlive the struct. If this
/// fails, the struct is as it was. Do not call it if Python gives the stream -1. To touch the tensor again while the
/// consumer has it, first call `from.barrier(from.mark(stream).value())`.
template <detail::dl::managed Managed>
result<void> hand_over(const context& from, Managed& exported, CUstream consumer) {
  if (exported.deleter == nullptr) return detail::fail(errc::invalid_argument, "the struct is not one from to_dlpack");
  using wrapper = detail::dl::consumer_stream<Managed>;
  // The deleter may run on another thread, and the legacy stream follows every thread's default one.
  auto made = std::make_unique<wrapper>(wrapper{from, consumer == CU_STREAM_PER_THREAD ? CU_STREAM_LEGACY : consumer,
                                                exported.manager_ctx, exported.deleter});
  HAFT_TRY(from.hold_back(consumer));
  exported.manager_ctx = made.release();
  exported.deleter = wrapper::follow_and_delete;
  return {};
}

}  // namespace cuda
}  // namespace haft
