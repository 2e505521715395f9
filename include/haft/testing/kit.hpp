// What the conformance suite needs to know of a device.
#pragma once

#include <haft/access/use.hpp>
#include <haft/layout/strided.hpp>
#include <haft/storage/make.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace haft {
namespace detail::suite {

/// A kit's functions may return a result or not, as suits them.
template <class Call>
auto as_result(Call call) {
  if constexpr (is_result<std::invoke_result_t<Call>>) {
    return call();
  } else {
    return wrap_call(call);
  }
}

template <class Returned>
using unwrapped = typename std::conditional_t<is_result<Returned>, Returned, result<Returned>>::value_type;

template <class Kit>
using kernel_argument = device_use<float, strided_nd<2>, typename Kit::device>;

template <class Kit, class T>
using foreign_type = unwrapped<decltype(std::declval<Kit&>().template foreign<T>(std::size_t{}))>;

template <class Kit>
concept names_a_device = device<typename Kit::device>;

template <class Kit>
concept has_context = requires(Kit& kit) {
  requires std::is_lvalue_reference_v<decltype((kit.context))>;
  requires std::convertible_to<decltype(&kit.context), const typename Kit::device::context*>;
};

template <class Kit>
concept has_add_one = requires(Kit& kit, const kernel_argument<Kit>& used) {
  requires std::is_void_v<decltype(kit.add_one(used))> || std::same_as<decltype(kit.add_one(used)), result<void>>;
};

template <class Kit>
concept has_foreign = requires {
  typename foreign_type<Kit, float>;
  typename foreign_type<Kit, std::uint8_t>;
};

template <class Kit>
concept has_borrowable = requires(Kit& kit) { kit.template borrowable<float>(std::size_t{}); };

template <class Kit>
concept can_offer_imports = !Kit::device::capabilities.imports || has_foreign<Kit>;

template <class Kit>
concept can_offer_loans =
    !Kit::device::capabilities.borrows || has_borrowable<Kit> ||
    (has_foreign<Kit> &&
     (Kit::device::capabilities.addressable ||
      std::convertible_to<foreign_type<Kit, float>, decltype(typename Kit::device::reference{}.native())>));

template <class Kit>
concept can_be_checked =
    Kit::device::capabilities.maps &&
    (Kit::device::capabilities.allocates || Kit::device::capabilities.imports || Kit::device::capabilities.borrows);

}  // namespace detail::suite

namespace conformance {

/// A class that sets a device up for one check. docs/dev/writing-a-device.md has an example.
///
///     using device = ...;          the device, which must be able to map
///     device::context context;
///     add_one(used)                adds 1 to each element of a `device_use<float, strided_nd<2>, device>`, as a kernel
///     foreign<T>(count)            if it imports or borrows: new room for at least `count` elements, in the form that
///                                  `import_memory` and `borrow` take. It lasts as long as the kit, unless adopted.
///
/// Optionally:
///
///     borrowable<T>(count)         takes the place of `foreign` for `borrow`
///     result<void> available()     `unsupported` if this context can make no such memory: then all is skipped
///     bool single_threaded         true if only the thread that made the kit may use the device
///     bool import_adopts           true if an import takes the memory over: then none is offered twice
///
/// `add_one`, `foreign` and `borrowable` may wrap what they return in a `result`.
template <class Kit>
concept kit =
    detail::suite::names_a_device<Kit> && detail::suite::can_be_checked<Kit> && detail::suite::has_context<Kit> &&
    detail::suite::has_add_one<Kit> && detail::suite::can_offer_imports<Kit> && detail::suite::can_offer_loans<Kit>;

}  // namespace conformance

namespace detail::suite {

/// Says what a kit lacks.
template <class Kit>
constexpr bool assert_kit() {
  static_assert(names_a_device<Kit>, "haft: a kit needs `using device = ...;`, naming a class that is a haft::device");
  if constexpr (names_a_device<Kit>) {
    static_assert(can_be_checked<Kit>, "haft: the suite needs a device that maps, and allocates, imports or borrows");
    static_assert(has_context<Kit>, "haft: a kit needs a public data member `device::context context`");
    static_assert(has_add_one<Kit>,
                  "haft: a kit needs `add_one(const auto& used)`, returning void or result<void>, which adds 1 to each "
                  "float of a rank-2 use as a kernel would");
    static_assert(can_offer_imports<Kit>,
                  "haft: this device imports, so its kit needs `template <class T> foreign(std::size_t count)`, which "
                  "gives what import_memory takes");
    static_assert(can_offer_loans<Kit>,
                  "haft: this device borrows, so its kit needs `template <class T> borrowable(std::size_t count)`, or "
                  "a `foreign` that gives what borrow takes");
  }
  return conformance::kit<Kit>;
}

template <class T, class Kit>
auto foreign(Kit& kit, std::int64_t count) {
  return suite::as_result([&] { return kit.template foreign<T>(static_cast<std::size_t>(count)); });
}

template <class T, class Kit>
auto borrowable(Kit& kit, std::int64_t count) {
  if constexpr (has_borrowable<Kit>) {
    return suite::as_result([&] { return kit.template borrowable<T>(static_cast<std::size_t>(count)); });
  } else {
    return suite::foreign<T>(kit, count);
  }
}

template <class Kit>
result<void> add_one(Kit& kit, const kernel_argument<Kit>& used) {
  return suite::as_result([&] { return kit.add_one(used); });
}

template <class Kit>
result<void> available(Kit& kit) {
  if constexpr (requires { kit.available(); }) return kit.available();
  return {};
}

template <class Kit>
bool is_single_threaded(const Kit& kit) {
  if constexpr (requires { kit.single_threaded; }) return kit.single_threaded;
  return false;
}

template <class Kit>
bool import_adopts(const Kit& kit) {
  if constexpr (requires { kit.import_adopts; }) return kit.import_adopts;
  return false;
}

}  // namespace detail::suite
}  // namespace haft
