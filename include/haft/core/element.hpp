// What a tensor can hold.
#pragma once

#include <haft/core/half.hpp>

#include <concepts>
#include <type_traits>

namespace haft {

/// Any standard arithmetic type, `f16` or `bf16`. With `const`, a handle is read-only.
template <class T>
concept element =
    !std::is_volatile_v<T> && ((std::is_integral_v<T> && sizeof(T) <= 8) || std::is_floating_point_v<T> ||
                               std::same_as<std::remove_const_t<T>, f16> || std::same_as<std::remove_const_t<T>, bf16>);

}  // namespace haft
