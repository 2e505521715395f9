// The real thing, with its types hidden, so that one sequence serves every device.
#pragma once

#include "state.hpp"

#include <haft/core/release_callback.hpp>
#include <haft/core/result.hpp>
#include <haft/memory/plan_types.hpp>

#include <memory>
#include <optional>
#include <span>

namespace haft::test::model {

struct interface {
  interface() = default;
  interface(const interface&) = delete;
  interface& operator=(const interface&) = delete;
  virtual ~interface() = default;
};

/// A mapping, or a use with the device's own way to the elements.
struct real_scope : interface {
  /// In row-major order.
  virtual std::vector<value> read() const = 0;
  /// The elements become `first`, `first + 1` and so on.
  virtual void write(value first) const = 0;
  virtual result<void> end() = 0;
  virtual std::unique_ptr<real_scope> move_construct() = 0;
  /// From a scope of the same type.
  virtual void move_assign(real_scope& from) = 0;
};

struct bind_request {
  int foreign;
  int origin;
  bool may_share;
  bool allow_snapshot;
  release_callback on_release;
};

struct real_handle;
using handle_ptr = std::unique_ptr<real_handle>;

/// A `tensor`. Only what its storage has is called.
struct real_handle : interface {
  virtual bool has_memory() const = 0;
  virtual std::uintptr_t root() const = 0;

  virtual handle_ptr move_construct() = 0;
  /// From a handle of the same type.
  virtual void move_assign(real_handle& from) = 0;

  virtual handle_ptr view() const = 0;
  virtual result<handle_ptr> slice(const cut& by) const = 0;
  virtual handle_ptr flip(std::size_t axis) const = 0;
  virtual handle_ptr permute(const permutation& order) const = 0;

  virtual result<void> allocate() = 0;
  virtual result<void> bind(bind_request request) = 0;
  /// `free` or `unbind`.
  virtual result<void> drop_memory() = 0;
  virtual result<bool> release_if_unused() = 0;

  virtual result<std::unique_ptr<real_scope>> open(bool is_mapping, access_mode mode) const = 0;
  virtual result<void> fill(value with) const = 0;
  /// Both are views, of any two devices.
  virtual result<void> copy_from(const real_handle& source) const = 0;
};

struct real_group : interface {
  virtual handle_ptr add(const shape& layout, int first_step, int end_step) = 0;
  virtual arena_plan plan() = 0;
  /// `arena` is null, or a view.
  virtual result<void> acquire(const real_handle* arena) = 0;
  virtual result<void> release() = 0;
  virtual bool is_acquired() const = 0;
};

struct real_device : interface {
  virtual handle_ptr unallocated(const shape& layout) = 0;
  virtual handle_ptr unbound(const shape& layout) = 0;
  virtual result<handle_ptr> import(const shape& layout, bind_request request) = 0;
  virtual result<handle_ptr> borrow(const shape& layout, int foreign, int origin) = 0;
  virtual std::unique_ptr<real_group> group() = 0;
  virtual result<void> finish() = 0;

  /// Makes memory of the kind that it imports. These are numbered from 0.
  virtual void add_foreign(std::span<const value> contents) = 0;
  /// Reads some of that, without haft. Where the device `shares`, that does not wait for it.
  virtual void peek(int foreign, std::span<value> start) const = 0;
};

struct subject {
  rules expected;
  std::unique_ptr<real_device> device;
};

/// Every device that this build and its drivers have. `chosen` has a comma before and after each name that was asked
/// for.
std::vector<subject> open_subjects(std::string_view chosen);

}  // namespace haft::test::model
