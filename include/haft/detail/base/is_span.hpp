// Tells a span, which may be a temporary, from a container that would take its elements with it.
#pragma once

#include <haft/detail/base/standard.hpp>

#include <cstddef>
#include <span>

namespace haft::detail {

template <class Range>
inline constexpr bool is_span = false;
template <class T, std::size_t Extent>
inline constexpr bool is_span<std::span<T, Extent>> = true;

}  // namespace haft::detail
