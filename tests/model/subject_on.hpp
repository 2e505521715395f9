// Puts haft's handles, scopes and groups behind the interfaces of subject.hpp.
//
// A `Kit` is the test's side of one device. It has the type `device`, a `context`, and
//   add_foreign(contents), source(foreign), peek(foreign, start)   memory to import
//   read(use), write(use, first)                                   the work of a kernel
//   allow_sharing(bool), finish()
#pragma once

#include "subject.hpp"

#include <haft/haft.hpp>
#include <haft/memory/group.hpp>

#include <cstdlib>
#include <variant>

namespace haft::test::model {

using any_layout = strided_nd<3>;
template <class Storage, class Device>
using tensor_on = tensor<value, any_layout, Storage, Device>;

inline per_axis<3> listed(const auto& three) { return {three[0], three[1], three[2]}; }
inline any_layout layout_of(const shape& root) { return {listed(root.extents), listed(root.strides)}; }

/// Calls `visit(offset)` for each element, in row-major order.
template <class Visit>
void for_each_offset(const any_layout& of, Visit visit) {
  const auto [planes, rows, columns] = of.extents();
  const auto [plane, row, column] = of.strides();
  for (std::int64_t i = 0; i < planes; ++i) {
    for (std::int64_t j = 0; j < rows; ++j) {
      for (std::int64_t k = 0; k < columns; ++k) visit((i * plane) + (j * row) + (k * column));
    }
  }
}

inline std::vector<value> gather(const value* origin, const any_layout& of) {
  std::vector<value> found(static_cast<std::size_t>(of.extents()[0] * of.extents()[1] * of.extents()[2]));
  value* next = found.data();
  for_each_offset(of, [&](std::int64_t offset) { *next++ = origin[offset]; });
  return found;
}

inline void scatter(value* origin, const any_layout& of, value first) {
  for_each_offset(of, [&](std::int64_t offset) { origin[offset] = first++; });
}

/// `Scope` is a `mapping` or a `device_use`.
template <class Kit, class Scope, bool IsMapping, bool Writes>
class scope_on final : public real_scope {
 public:
  scope_on(Kit& kit, Scope held) : kit_(kit), held_(std::move(held)) {}

  std::vector<value> read() const override {
    if constexpr (IsMapping) {
      return gather(held_.data(), held_.layout());
    } else {
      return kit_.read(held_);
    }
  }
  void write([[maybe_unused]] value first) const override {
    if constexpr (Writes && IsMapping) scatter(held_.data(), held_.layout(), first);
    if constexpr (Writes && !IsMapping) kit_.write(held_, first);
  }
  result<void> end() override { return held_.end(); }
  std::unique_ptr<real_scope> move_construct() override {
    return std::unique_ptr<real_scope>(new scope_on(kit_, std::move(held_)));
  }
  void move_assign(real_scope& from) override { held_ = std::move(static_cast<scope_on&>(from).held_); }

 private:
  Kit& kit_;
  Scope held_;
};

/// `Views` is a variant of pointers to the views of all devices that can be copied.
template <class Views>
struct copyable_handle : real_handle {
  virtual Views as_view() const = 0;
};

template <class Views, class Kit, class Storage>
class handle_on final : public copyable_handle<Views> {
  using device = typename Kit::device;
  static constexpr bool is_owned = std::same_as<Storage, owned>;
  static constexpr bool is_imported = std::same_as<Storage, imported>;
  static constexpr bool maps = device::capabilities.maps;

 public:
  handle_on(Kit& kit, tensor_on<Storage, device> made) : held(std::move(made)), kit_(kit) {}

  tensor_on<Storage, device> held;

  bool has_memory() const override { return held.has_memory(); }
  std::uintptr_t root() const override {
    if constexpr (!std::same_as<Storage, passthrough>) return static_cast<std::uintptr_t>(held.root());
    std::abort();
  }

  handle_ptr move_construct() override { return handle_ptr(new handle_on(kit_, std::move(held))); }
  void move_assign(real_handle& from) override { held = std::move(static_cast<handle_on&>(from).held); }

  handle_ptr view() const override { return wrapped(held); }
  result<handle_ptr> slice(const cut& by) const override {
    const auto made = haft::slice(held, listed(by.origin), listed(by.extents), listed(by.steps));
    HAFT_TRY(made);
    return wrapped(*made);
  }
  handle_ptr flip(std::size_t axis) const override {
    if (axis == 0) return wrapped(haft::flip<0>(held));
    return axis == 1 ? wrapped(haft::flip<1>(held)) : wrapped(haft::flip<2>(held));
  }
  handle_ptr permute(const permutation& order) const override {
    return wrapped(haft::permute(held, listed(order)).value());
  }

  result<void> allocate() override {
    if constexpr (is_owned) return held.allocate();
    std::abort();
  }
  result<void> bind([[maybe_unused]] bind_request request) override {
    if constexpr (is_imported) {
      return with_import(kit_, std::move(request), [&](const auto& source, import_options options) {
        return held.bind(source, std::move(options));
      });
    }
    std::abort();
  }
  result<void> drop_memory() override {
    if constexpr (is_owned) return held.free();
    if constexpr (is_imported) return held.unbind();
    std::abort();
  }
  result<bool> release_if_unused() override {
    if constexpr (is_owned || is_imported) return held.release_if_unused();
    std::abort();
  }

  result<std::unique_ptr<real_scope>> open(bool is_mapping, access_mode mode) const override {
    if (mode == access_mode::read) return open(is_mapping, access::read);
    return mode == access_mode::write ? open(is_mapping, access::write) : open(is_mapping, access::read_write);
  }
  result<void> fill([[maybe_unused]] value with) const override {
    if constexpr (maps) return haft::fill(held, with);
    std::abort();
  }
  result<void> copy_from([[maybe_unused]] const real_handle& source) const override {
    if constexpr (maps && !Storage::is_root) {
      return std::visit([&](const auto* from) { return haft::copy(*from, held); },
                        static_cast<const copyable_handle<Views>&>(source).as_view());
    }
    std::abort();
  }
  Views as_view() const override {
    if constexpr (maps && !Storage::is_root) return &held;
    std::abort();
  }

  /// Calls `import(source, options)`.
  static auto with_import(Kit& kit, bind_request request, auto import) {
    kit.allow_sharing(request.may_share);
    auto outcome = import(kit.source(request.foreign), {.origin = request.origin,
                                                        .allow_snapshot = request.allow_snapshot,
                                                        .on_release = std::move(request.on_release)});
    kit.allow_sharing(true);
    return outcome;
  }

 private:
  handle_ptr wrapped(const tensor_on<typename Storage::view, device>& made) const {
    return handle_ptr(new handle_on<Views, Kit, typename Storage::view>(kit_, made));
  }

  template <access_mode Mode>
  result<std::unique_ptr<real_scope>> open([[maybe_unused]] bool is_mapping, access_tag<Mode> mode) const {
    if constexpr (maps) {
      if (is_mapping) return opened<true, writes(Mode)>(haft::map(held, mode));
    }
    return opened<false, writes(Mode)>(haft::use(held, mode));
  }

  template <bool IsMapping, bool Writes, class Scope>
  result<std::unique_ptr<real_scope>> opened(result<Scope> made) const {
    HAFT_TRY(made);
    return std::unique_ptr<real_scope>(new scope_on<Kit, Scope, IsMapping, Writes>(kit_, std::move(*made)));
  }

  Kit& kit_;
};

template <class Views, class Kit>
class group_on final : public real_group {
 public:
  explicit group_on(Kit& kit) : kit_(kit), held_(kit.context) {}

  handle_ptr add(const shape& layout, int first_step, int end_step) override {
    auto made = held_.template add<value>(layout_of(layout), lifetime{first_step, end_step});
    return handle_ptr(new handle_on<Views, Kit, pooled>(kit_, std::move(made).value()));
  }
  arena_plan plan() override { return held_.plan().value(); }
  result<void> acquire(const real_handle* arena) override {
    if (arena == nullptr) return held_.acquire();
    return held_.acquire(static_cast<const handle_on<Views, Kit, sub_view>*>(arena)->held);
  }
  result<void> release() override { return held_.release(); }
  bool is_acquired() const override { return held_.is_acquired(); }

 private:
  Kit& kit_;
  memory_group<typename Kit::device> held_;
};

template <class Views, class Kit>
class device_on final : public real_device {
  using device = typename Kit::device;

 public:
  explicit device_on(const auto&... arguments) : kit_(arguments...) {}

  handle_ptr unallocated([[maybe_unused]] const shape& layout) override {
    if constexpr (device::capabilities.allocates) {
      return wrapped(haft::unallocated<value, device>(kit_.context, layout_of(layout))).value();
    }
    std::abort();
  }
  handle_ptr unbound(const shape& layout) override {
    return wrapped(haft::unbound<value, device>(kit_.context, layout_of(layout))).value();
  }
  result<handle_ptr> import(const shape& layout, bind_request request) override {
    const auto make = [&](const auto& source, import_options options) {
      return import_memory<value, device>(kit_.context, source, layout_of(layout), std::move(options));
    };
    return wrapped(handle_on<Views, Kit, imported>::with_import(kit_, std::move(request), make));
  }
  result<handle_ptr> borrow([[maybe_unused]] const shape& layout, [[maybe_unused]] int foreign,
                            [[maybe_unused]] int origin) override {
    if constexpr (device::capabilities.addressable) {
      return wrapped(haft::borrow(kit_.source(foreign), layout_of(layout), origin));
    } else if constexpr (device::capabilities.borrows) {
      return wrapped(haft::borrow<value, device>(kit_.context, kit_.native(foreign), layout_of(layout), origin));
    }
    std::abort();
  }
  std::unique_ptr<real_group> group() override {
    if constexpr (device::capabilities.allocates) return std::unique_ptr<real_group>(new group_on<Views, Kit>(kit_));
    std::abort();
  }
  result<void> finish() override { return kit_.finish(); }
  void add_foreign(std::span<const value> contents) override { kit_.add_foreign(contents); }
  void peek(int foreign, std::span<value> start) const override { kit_.peek(foreign, start); }

 private:
  template <class Storage>
  result<handle_ptr> wrapped(result<tensor_on<Storage, device>> made) {
    HAFT_TRY(made);
    return handle_ptr(new handle_on<Views, Kit, Storage>(kit_, std::move(*made)));
  }

  Kit kit_;
};

}  // namespace haft::test::model
