// The way in to an `any_tensor`, for haft's own functions that make and take apart handles.
#pragma once

#include <haft/detail/erased/any_device.hpp>
#include <haft/runtime/any_tensor.hpp>

namespace haft::detail {

struct any_handles {
  static const device_table& table(const any_tensor& of) noexcept { return *of.table_; }
  static const any_holder& holder(const any_tensor& of) noexcept { return of.holder_; }
  static library code(const any_tensor& of) { return of.plugin_code(); }
  static result<void> check_live(const any_tensor& of) { return of.check_live(); }
  template <device Device>
  static result<void> check_on(const any_tensor& of) {
    return of.check_on<Device>();
  }

  static any_tensor make(const device_table& table, any_holder holder, tensor_info info, bool writable,
                         library_tie tie) noexcept {
    any_tensor made;
    made.table_ = &table;
    made.holder_ = std::move(holder);
    made.info_ = std::move(info);
    made.writable_ = writable;
    made.tie_to(std::move(tie));
    return made;
  }

  /// Gives a root another place and info. `tie` has the plug-in's code if the block is a new one.
  static void replace(any_tensor& root, any_holder holder, tensor_info info, library_tie tie = {}) noexcept {
    root.holder_ = std::move(holder);
    root.info_ = std::move(info);
    root.tie_to(std::move(tie));
  }

  /// `first` is the offset of the view's element at (0, ..., 0), in the parent's elements.
  static any_tensor make_view(const any_tensor& parent, tensor_info info, std::int64_t first = 0,
                              bool may_write = true) {
    any_tensor made;
    made.library_ = parent.library_;
    made.table_ = parent.table_;
    made.holder_ = parent.holder_;
    made.info_ = std::move(info);
    made.writable_ = parent.writable_ && may_write;
    made.inherited_ = border_of_view(margin(parent), parent.info_, made.info_);
    if (made.holder_.is_root()) made.holder_.kind = storage_kind::sub_view;
    if (!made.empty()) made.holder_.offset += width_of(parent.type()).byte_of(first);
    return made;
  }

  /// The border that is known to be there: the tensor's own padding, or for a view its root's.
  static border margin(const any_tensor& of) noexcept {
    return of.info_.is_padded() ? border_of(of.info_) : of.inherited_;
  }

  /// The present memory of a live tensor, which this does not hold in place.
  static result<detail::lease<any_memory>> look(const any_tensor& of) {
    return of.table_->take_lease(*of.table_, of.holder_, hold::look);
  }

  static result<void> bind(const any_tensor& root, any_source source, import_options options,
                           const std::shared_ptr<const void>& kept) {
    return root.bind_source(source, root.writable_, std::move(options), kept);
  }

  /// Refuses a write to a read-only tensor, which for a typed handle does not compile.
  static result<void> check_mode(const any_tensor& of, access_mode mode) {
    HAFT_TRY(of.check_live());
    if (!writes(mode) || of.writable_) return {};
    return fail(errc::read_only, "the tensor is read-only: (", of.to_string(), ")");
  }

  static result<void> check_host_access(const any_tensor& of, access_mode mode) {
    HAFT_TRY(check_mode(of, mode));
    if (of.table_->capabilities.maps) return {};
    return fail(errc::unsupported, "the host cannot reach the memory of ", of.table_->name,
                ", so it cannot be mapped, copied or filled; hand it to a kernel with haft::use");
  }

  /// Of a live tensor that is not empty. The region borrows the tensor's `device_layout`.
  static result<leased_region<any_memory>> lease(const any_tensor& of, access_mode mode) {
    struct leasing {
      const any_tensor& of;
      const std::shared_ptr<root_state>& block;
      auto take_lease(reach /*span*/, hold how) const { return of.table_->take_lease(*of.table_, of.holder_, how); }
    };
    return lease_region<any_memory>(leasing{of, of.holder_.block}, infos::device_layout(of.info_), size_of(of.type()),
                                    facts_of(of.type()).alignment, mode);
  }
};

}  // namespace haft::detail
