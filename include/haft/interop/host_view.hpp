// What the adapters take: the elements of a host passthrough or of a mapping, borrowed or kept.
#pragma once

#include <haft/access/map.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

namespace haft {

/// The caller's word that a library with no notion of const will only read what it is given.
struct assume_read_only_t {
  explicit assume_read_only_t() = default;
};
inline constexpr assume_read_only_t assume_read_only{};

namespace detail {

template <class T>
inline constexpr bool is_mapping = false;
template <class T, class Layout, class Device>
inline constexpr bool is_mapping<mapping<T, Layout, Device>> = true;

template <class T>
concept a_mapping = is_mapping<std::remove_cvref_t<T>>;

template <class T>
concept handle_or_mapping = handle<T> || a_mapping<T>;

template <class T>
concept host_passthrough = handle<T> && std::same_as<typename std::remove_cvref_t<T>::storage_type, passthrough> &&
                           std::same_as<typename std::remove_cvref_t<T>::device_type, host>;

template <class Source>
struct source_traits {
  using element_type = typename Source::element_type;
};
template <class T, class Layout, class Device>
struct source_traits<mapping<T, Layout, Device>> {
  using element_type = T;
};

/// Const if the elements are.
template <handle_or_mapping Source>
using element_in = typename source_traits<std::remove_cvref_t<Source>>::element_type;

/// The passthrough of a source that is still there after the statement that names it.
template <handle_or_mapping Source>
auto borrowed_view(Source&& source) noexcept {
  static_assert(!packed<element_in<Source>>,
                "haft: a 4-bit element has no address; index the mapping, or haft::copy the tensor to a wider type");
  if constexpr (a_mapping<Source>) {
    static_assert(std::is_lvalue_reference_v<Source>,
                  "haft: the elements would outlive their mapping; keep the mapping in a variable");
    return source.view();
  } else {
    static_assert(host_passthrough<Source>,
                  "haft: reach the elements through a scope: pass the mapping from haft::map(tensor, mode)");
    return source;
  }
}

/// `data` and `of` are a mapping's.
inline result<void> check_open(const void* data, geometry of) {
  if (data != nullptr || of.empty()) return {};
  return fail(errc::unbound, "the mapping has ended");
}

/// `Source` is as a forwarding reference deduces it.
template <class Source>
constexpr bool is_moved_in() noexcept {
  static_assert(std::same_as<Source, std::remove_cvref_t<Source>>,
                "haft: the export would outlive this mapping; hand over one that is not const with std::move");
  return true;
}

}  // namespace detail
}  // namespace haft
