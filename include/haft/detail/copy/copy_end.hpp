// The source or the destination of a copy, with nothing left of its type but the device.
#pragma once

#include <haft/access/scope.hpp>

#include <cstddef>

namespace haft::detail {

/// It borrows the handle and the layout. The memory is leased only once the copy has been checked.
template <class Device>
class copy_end {
 public:
  /// `of` is the tensor's own layout.
  template <handle Tensor>
  copy_end(const Tensor& tensor, geometry of) noexcept
      : layout(of),
        element_bytes_(sizeof(typename Tensor::element_type)),
        element_alignment_(alignof(typename Tensor::element_type)) {
    using view_holder = typename Tensor::storage_type::view::template holder<Device>;
    const view_holder& holder = handles::holder(tensor);
    holder_ = &holder;
    lease_ = lease_from<view_holder>;
  }

  geometry layout;

  result<leased_region<Device>> lease(access_mode mode) const { return lease_(*this, mode); }

 private:
  template <class Holder>
  static result<leased_region<Device>> lease_from(const copy_end& end, access_mode mode) {
    return lease_region<Device>(*static_cast<const Holder*>(end.holder_), end.layout, end.element_bytes_,
                                end.element_alignment_, mode);
  }

  std::size_t element_bytes_;
  std::size_t element_alignment_;
  const void* holder_ = nullptr;
  result<leased_region<Device>> (*lease_)(const copy_end&, access_mode) = nullptr;
};

/// The element at (0, ..., 0).
inline std::byte* first_element(const leased_region<host>& of) noexcept { return of.memory().data + of.held.offset; }

template <handle Tensor>
copy_end<typename Tensor::device_type> end_of(const Tensor& tensor, geometry layout) noexcept {
  return {tensor, layout};
}

}  // namespace haft::detail
