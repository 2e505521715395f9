// A kit of the conformance suite behind an interface, so that the suite is compiled once for all devices.
#pragma once

#include "support/erased_device.hpp"

#include <haft/testing/kit.hpp>
#include <haft/testing/report.hpp>

#include <functional>
#include <memory>
#include <span>

namespace haft::test {

/// What a kit's `add_one` may ask of a use.
template <class Native>
struct use_facts {
  Native handle;
  std::int64_t first;
  strided_nd<2> layout;

  Native native() const { return handle; }
  std::int64_t offset() const { return first; }
  std::int64_t byte_offset() const { return first * std::int64_t{sizeof(float)}; }
  std::int64_t extent(std::size_t axis) const { return layout.extent(axis); }
  std::int64_t stride(std::size_t axis) const { return layout.stride(axis); }
  std::int64_t size() const { return extent(0) * extent(1); }
};

class any_kit {
 public:
  any_kit() = default;
  any_kit(const any_kit&) = delete;
  any_kit& operator=(const any_kit&) = delete;
  virtual ~any_kit() = default;

  virtual erased_types::context context() = 0;
  virtual result<void> available() = 0;
  virtual bool is_single_threaded() const = 0;
  virtual bool import_adopts() const = 0;
  virtual result<erased_types::source> foreign(std::int64_t bytes) = 0;
  virtual result<erased_types::native_handle> borrowable(std::int64_t bytes) = 0;
  virtual result<void> add_one(const use_facts<erased_types::native_handle>& used) = 0;
};

template <conformance::kit Kit>
class kit_of final : public any_kit {
  using device = typename Kit::device;
  using native = typename calls_of<device>::real_native;

 public:
  explicit kit_of(const auto&... arguments) : kit_(arguments...) {}

  erased_types::context context() override { return calls_of<device>::erase(kit_.context); }
  result<void> available() override { return detail::suite::available(kit_); }
  bool is_single_threaded() const override { return detail::suite::is_single_threaded(kit_); }
  bool import_adopts() const override { return detail::suite::import_adopts(kit_); }

  result<erased_types::source> foreign(std::int64_t bytes) override {
    const auto memory = detail::suite::foreign<std::uint8_t>(kit_, bytes);
    HAFT_TRY(memory);
    return calls_of<device>::erase_source(*memory);
  }

  result<erased_types::native_handle> borrowable([[maybe_unused]] std::int64_t bytes) override {
    if constexpr (device::capabilities.borrows) {
      const auto memory = detail::suite::borrowable<std::uint8_t>(kit_, bytes);
      HAFT_TRY(memory);
      return erased_types::native_handle::of<native>(*memory);
    }
    return error(errc::unsupported, "the device does not borrow");
  }

  result<void> add_one(const use_facts<erased_types::native_handle>& used) override {
    const use_facts<native> typed{used.handle.as<native>(), used.first, used.layout};
    return detail::suite::as_result([&] { return kit_.add_one(typed); });
  }

 private:
  Kit kit_;
};

using kit_maker = std::function<std::unique_ptr<any_kit>()>;

/// `conformance::run_check` with the kit that `make` gives. `borrows` is whether that kit's device does.
conformance::report run_erased_check(std::string_view name, bool borrows, const kit_maker& make);

}  // namespace haft::test
