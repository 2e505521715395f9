// Overloads that only a mistaken call can choose. Each stops the compiler with what to write instead, where it would
// otherwise list candidates. All return `auto`, so that the message comes before any error about their result.
#pragma once

#include <haft/storage/tensor.hpp>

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

// Parameters that each take one kind of argument. They do so by a conversion, so that a user's own function of the same
// name, which argument-dependent lookup sets beside these, is never the worse match.

struct a_tensor {
  a_tensor(const handle auto& /*given*/) noexcept {}
};

/// It holds a tensor, or the elements of one, and is none itself.
struct a_wrapper {
  template <class T>
    requires(is_result<T> || is_scope<T>)
  a_wrapper(const T& /*given*/) noexcept {}
};

struct bare_memory {
  template <class T>
    requires(std::is_pointer_v<T> || std::is_array_v<T> || requires(const T& range) { range.begin(); })
  bare_memory(const T& /*given*/) noexcept {}
};

template <class Never>
constexpr auto explain_wrapper() noexcept {
  static_assert(!std::is_void_v<Never>,
                "haft: this is not a tensor; take a result's value with .value() or HAFT_TRY_ASSIGN(auto name, call), "
                "and a mapping's elements with .view()");
}

template <class Never>
constexpr auto explain_bare_memory() noexcept {
  static_assert(!std::is_void_v<Never>,
                "haft: this memory has no layout; make a tensor of it with haft::borrow(span, layout).value()");
}

template <class Never>
constexpr auto explain_no_mode() noexcept {
  static_assert(!std::is_void_v<Never>,
                "haft: give a mode: haft::access::read, haft::access::write or haft::access::read_write");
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

template <class Never = void>
auto copy(detail::a_wrapper, detail::any_argument, detail::any_argument = {}, detail::any_argument = {}) {
  detail::explain_wrapper<Never>();
}
template <class Never = void>
auto copy(detail::a_tensor, detail::a_wrapper, detail::any_argument = {}, detail::any_argument = {}) {
  detail::explain_wrapper<Never>();
}
template <class Never = void>
auto copy(detail::bare_memory, detail::a_tensor, detail::any_argument = {}, detail::any_argument = {}) {
  detail::explain_bare_memory<Never>();
}
template <class Never = void>
auto copy(detail::a_tensor, detail::bare_memory, detail::any_argument = {}, detail::any_argument = {}) {
  detail::explain_bare_memory<Never>();
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and a kind of template parameter
#define HAFT_DETAIL_TAKES_A_TENSOR(function, Parameter)                                                               \
  template <Parameter..., class Never = void>                                                                         \
  auto function(detail::a_wrapper, detail::any_argument = {}, detail::any_argument = {}, detail::any_argument = {}) { \
    detail::explain_wrapper<Never>();                                                                                 \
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

template <class Never = void>
auto map(detail::a_tensor, access_mode = access_mode::read) {
  detail::explain_no_mode<Never>();
}
template <class Never = void>
auto use(detail::a_tensor, access_mode = access_mode::read) {
  detail::explain_no_mode<Never>();
}

// A missing element type, device or context.

template <class... Given, layout Layout>
  requires(sizeof...(Given) != 1 && !(layout<Given> || ...))
auto allocate(const Layout&, detail::any_argument = {}) {
  detail::explain_no_context<Given...>();
}
template <class... Given, layout Layout>
  requires(sizeof...(Given) != 1 && !(layout<Given> || ...))
auto unbound(const Layout&) {
  detail::explain_no_context<Given...>();
}
template <class... Given, class Context, layout Layout>
  requires(!detail::suits_context<Context, Given...> && !(layout<Given> || ...))
auto allocate(const Context&, const Layout&, detail::any_argument = {}) {
  detail::explain_context<Context>();
}
template <class... Given, class Context, layout Layout>
  requires(!detail::suits_context<Context, Given...> && !(layout<Given> || ...))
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
