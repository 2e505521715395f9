// Overloads that only a mistaken call can choose. Each stops the compiler with what to write instead, where it would
// otherwise list candidates. All return `auto`, so that the message comes before any error about their result.
#pragma once

#include <haft/tensor.hpp>

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace haft {
namespace detail {

/// A parameter that takes anything, a braced list too.
struct any_argument {
  template <class... Values>
  any_argument(const Values&... /*values*/) noexcept {}
};

/// It holds a tensor, or the elements of one, and is none itself.
template <class T>
concept wrapper = is_result<T> || is_scope<T>;

/// Memory with no layout.
template <class T>
concept bare_memory = std::is_pointer_v<T> || std::is_array_v<T> || requires(const T& range) { range.begin(); };

template <class T>
constexpr auto explain_non_tensor() noexcept {
  if constexpr (is_result<T>) explain_result<T>();
  static_assert(!is_scope<T>, "haft: this is a scope; pass the tensor itself, or a mapping's .view()");
  static_assert(!bare_memory<T>,
                "haft: this memory has no layout; make a tensor of it with haft::borrow(span, layout).value()");
}

template <class Of>
constexpr auto explain_no_mode() noexcept {
  static_assert(!handle<Of>, "haft: give a mode: haft::access::read, haft::access::write or haft::access::read_write");
}

/// Whether the template arguments are an element type and a device whose context this is.
template <class Context, class... Given>
inline constexpr bool suits_context = false;
template <class Context, class T, device Device>
inline constexpr bool suits_context<Context, T, Device> = std::convertible_to<const Context&, typename Device::context>;

template <class... Given>
constexpr auto explain_no_context() noexcept {
  static_assert(sizeof...(Given) != 0, "haft: name the element type, as in haft::allocate<float>(layout)");
  static_assert(sizeof...(Given) == 0,
                "haft: a device needs its context first, as in haft::allocate<float, opencl::buffer>(context, layout); "
                "the host's is {}");
}

template <class Context>
constexpr auto explain_context() noexcept {
  if constexpr (is_result<Context>) explain_result<Context>();
  static_assert(is_result<Context>,
                "haft: name the element type, then the device whose context this is, as in "
                "haft::allocate<float, opencl::buffer>(context, layout)");
}

template <integer Integer>
constexpr auto explain_braces() noexcept {
  static_assert(!integer<Integer>,
                "haft: extents go in a layout: haft::dense<2, 3>{}, or haft::dense_nd<2>{rows, columns} at run time");
}

}  // namespace detail

// A result, a mapping or bare memory in the place of a tensor.

template <class Source, class Destination>
  requires(detail::wrapper<Source> || detail::wrapper<Destination> ||
           (handle<Source> && detail::bare_memory<Destination>) || (handle<Destination> && detail::bare_memory<Source>))
auto copy(const Source&, const Destination&, detail::any_argument = {}, detail::any_argument = {}) {
  detail::explain_non_tensor<Source>();
  detail::explain_non_tensor<Destination>();
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and a kind of template parameter
#define HAFT_DETAIL_TAKES_A_TENSOR(function, Parameter)                                                       \
  template <Parameter..., detail::wrapper Of>                                                                 \
  auto function(const Of&, detail::any_argument = {}, detail::any_argument = {}, detail::any_argument = {}) { \
    detail::explain_non_tensor<Of>();                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
HAFT_DETAIL_TAKES_A_TENSOR(broadcast, auto)
HAFT_DETAIL_TAKES_A_TENSOR(clone, class)
HAFT_DETAIL_TAKES_A_TENSOR(fill, class)
HAFT_DETAIL_TAKES_A_TENSOR(flip, auto)
HAFT_DETAIL_TAKES_A_TENSOR(index, auto)
HAFT_DETAIL_TAKES_A_TENSOR(map, class)
HAFT_DETAIL_TAKES_A_TENSOR(permute, auto)
HAFT_DETAIL_TAKES_A_TENSOR(read_only, class)
HAFT_DETAIL_TAKES_A_TENSOR(reinterpret, class)
HAFT_DETAIL_TAKES_A_TENSOR(reorder, auto)
HAFT_DETAIL_TAKES_A_TENSOR(reshape, auto)
HAFT_DETAIL_TAKES_A_TENSOR(slice, auto)
HAFT_DETAIL_TAKES_A_TENSOR(unsqueeze, auto)
HAFT_DETAIL_TAKES_A_TENSOR(use, class)
HAFT_DETAIL_TAKES_A_TENSOR(view, class)
#undef HAFT_DETAIL_TAKES_A_TENSOR

// A scope with no mode, or with one that is not a type.

template <handle Of, std::same_as<access_mode> Mode = access_mode>
auto map(const Of&, Mode = {}) {
  detail::explain_no_mode<Of>();
}
template <handle Of, std::same_as<access_mode> Mode = access_mode>
auto use(const Of&, Mode = {}) {
  detail::explain_no_mode<Of>();
}

// A missing element type, device or context.

template <class... Given, layout Layout>
  requires(sizeof...(Given) != 1)
auto allocate(const Layout&, detail::any_argument = {}) {
  detail::explain_no_context<Given...>();
}
template <class... Given, layout Layout>
  requires(sizeof...(Given) != 1)
auto unbound(const Layout&) {
  detail::explain_no_context<Given...>();
}
template <class... Given, class Context, layout Layout>
  requires(!detail::suits_context<Context, Given...>)
auto allocate(const Context&, const Layout&, detail::any_argument = {}) {
  detail::explain_context<Context>();
}
template <class... Given, class Context, layout Layout>
  requires(!detail::suits_context<Context, Given...>)
auto unbound(const Context&, const Layout&) {
  detail::explain_context<Context>();
}

// Braced extents in the place of a layout.
// NOLINTBEGIN(modernize-avoid-c-arrays): only an array is deduced from a braced list, with its length

template <class..., detail::integer Integer, std::size_t Rank>
auto allocate(const Integer (&)[Rank], detail::any_argument = {}) {
  detail::explain_braces<Integer>();
}
// The device tells this from a layout with braced options.
template <class, device, detail::integer Integer, std::size_t Rank>
auto allocate(detail::any_argument, const Integer (&)[Rank], detail::any_argument = {}) {
  detail::explain_braces<Integer>();
}
template <class..., detail::integer Integer, std::size_t Rank>
auto borrow(detail::any_argument, const Integer (&)[Rank], detail::any_argument = {}) {
  detail::explain_braces<Integer>();
}
template <class..., handle Of, detail::integer Integer, std::size_t Rank>
auto reshape(const Of&, const Integer (&)[Rank]) {
  detail::explain_braces<Integer>();
}
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace haft
