// Another library's side of DLPack: a struct that is filled in by hand, and counts the calls of its deleter.
#pragma once

#include <haft/interop/dlpack.hpp>

#include <atomic>
#include <tuple>
#include <vector>

namespace haft::test {

using longs = std::vector<std::int64_t>;
using floats = std::vector<float>;

#if HAFT_DLPACK_VERSIONED
using dlpack_structs = std::tuple<DLManagedTensor, DLManagedTensorVersioned>;
#else
using dlpack_structs = std::tuple<DLManagedTensor>;
#endif

/// Of f32 on the CPU, until `tensor` is changed. No strides give a null pointer.
template <class Managed = DLManagedTensor>
struct producer {
  longs shape;
  longs strides;
  Managed managed{};
  DLTensor& tensor = managed.dl_tensor;
  std::atomic<int> deleted = 0;

  producer(void* data, longs lengths, longs steps = {}, std::uint64_t byte_offset = 0)
      : shape(std::move(lengths)), strides(std::move(steps)) {
    tensor = {data,
              {kDLCPU, 0},
              static_cast<int>(shape.size()),
              {kDLFloat, 32, 1},
              shape.empty() ? nullptr : shape.data(),
              strides.empty() ? nullptr : strides.data(),
              byte_offset};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<producer*>(self->manager_ctx)->deleted; };
    if constexpr (!std::same_as<Managed, DLManagedTensor>) managed.version = {1, 0};
  }
};

/// Exports through the struct that a test is run for.
template <class Managed, class Source>
auto exported(Source&& source) {
  if constexpr (std::same_as<Managed, DLManagedTensor>) {
    return to_dlpack(std::forward<Source>(source));
  } else {
    return to_dlpack_versioned(std::forward<Source>(source));
  }
}

inline longs shape_of(const DLTensor& of) { return {of.shape, of.shape + of.ndim}; }
inline longs strides_of(const DLTensor& of) { return {of.strides, of.strides + of.ndim}; }

}  // namespace haft::test
