// One kit for the devices of all GPU APIs, so that the model's handles and copies are compiled once for them all.
#pragma once

#include "subject_on.hpp"
#include "support/erased_device.hpp"

#include <functional>

namespace haft::test::model {

/// What a kit needs of a use.
template <class Native>
struct use_facts {
  Native handle;
  std::int64_t first_byte;
  any_layout strided;

  Native native() const { return handle; }
  std::int64_t byte_offset() const { return first_byte; }
  std::int64_t offset() const { return first_byte / std::int64_t{sizeof(value)}; }
  const any_layout& layout() const { return strided; }
  std::int64_t extent(std::size_t axis) const { return strided.extents()[axis]; }
  std::int64_t stride(std::size_t axis) const { return strided.strides()[axis]; }
};

/// A handle checks a range of host memory itself, so it has to see that this is what the device imports.
struct erased_host_import : erased_device<false> {
  using source = host_bytes;

  static result<owner> import_from(const context& in, host_bytes from, const import_request& request) {
    return in.calls->import_from(in, {std::make_shared<host_bytes>(from)}, request);
  }
};

template <class Device>
class erased_kit {
  std::shared_ptr<void> kit_;  // outlasts `context`

 public:
  using device = Device;
  using used = use_facts<erased_types::native_handle>;

  template <class Kit>
  explicit erased_kit(const std::shared_ptr<Kit>& kit) : kit_(kit) {
    using real = typename Kit::device;
    using calls = calls_of<real>;
    const auto typed = [](const used& of) {
      return use_facts<typename calls::real_native>{of.handle.as<typename calls::real_native>(), of.first_byte,
                                                    of.strided};
    };
    Kit* const its = kit.get();
    context = calls::erase(its->context);
    add_foreign = [its](std::span<const value> contents) { its->add_foreign(contents); };
    peek = [its](int foreign, std::span<value> start) { its->peek(foreign, start); };
    allow_sharing = [its](bool allowed) { its->allow_sharing(allowed); };
    finish = [its] { return its->finish(); };
    read_ = [its, typed](const used& of) { return its->read(typed(of)); };
    write_ = [its, typed](const used& of, value first) { its->write(typed(of), first); };
    source = [its](int foreign) {
      if constexpr (std::same_as<typename real::source, host_bytes>) {
        return its->source(foreign);
      } else {
        return calls::erase_source(its->source(foreign));
      }
    };
    if constexpr (real::capabilities.borrows) {
      native = [its](int foreign) { return erased_types::native_handle::of(its->native(foreign)); };
    }
  }

  std::vector<value> read(const auto& use) const { return read_({use.native(), use.byte_offset(), use.layout()}); }
  void write(const auto& use, value first) const { write_({use.native(), use.byte_offset(), use.layout()}, first); }

  erased_types::context context;
  std::function<void(std::span<const value>)> add_foreign;
  std::function<std::conditional_t<std::same_as<Device, erased_host_import>, std::span<value>, erased_types::source>(
      int)>
      source;
  std::function<erased_types::native_handle(int)> native;
  std::function<void(int, std::span<value>)> peek;
  std::function<void(bool)> allow_sharing;
  std::function<result<void>()> finish;

 private:
  std::function<std::vector<value>(const used&)> read_;
  std::function<void(const used&, value)> write_;
};

}  // namespace haft::test::model
