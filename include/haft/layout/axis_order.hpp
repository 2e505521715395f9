// Names for orders of axes.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace haft {
namespace detail {

/// Not constexpr: a constant expression that reaches it does not compile, and the compiler prints its name.
inline void this_axis_order_has_no_such_letter() noexcept {}

}  // namespace detail

/// One letter an axis, outermost first. Any letters do: `axis_order{"OIHW"}`.
template <std::size_t Rank>
struct axis_order {
  std::array<char, Rank> letters{};

  // NOLINTNEXTLINE(modernize-avoid-c-arrays): the length of a string literal gives the rank
  constexpr explicit axis_order(const char (&name)[Rank + 1]) noexcept {
    for (std::size_t i = 0; i < Rank; ++i) letters[i] = name[i];
  }

  constexpr std::string_view name() const noexcept { return {letters.data(), Rank}; }

  /// The position of a letter: `nhwc.axis('C')` is 3. A letter that is not there does not compile.
  consteval std::size_t axis(char letter) const noexcept {
    for (std::size_t i = 0; i < Rank; ++i) {
      if (letters[i] == letter) return i;
    }
    detail::this_axis_order_has_no_such_letter();
    return Rank;
  }
};

template <std::size_t Size>
axis_order(const char (&)[Size]) -> axis_order<Size - 1>;  // NOLINT(modernize-avoid-c-arrays): as above

inline constexpr axis_order chw{"CHW"};
inline constexpr axis_order hwc{"HWC"};
inline constexpr axis_order nchw{"NCHW"};
inline constexpr axis_order nhwc{"NHWC"};
inline constexpr axis_order ncdhw{"NCDHW"};
inline constexpr axis_order ndhwc{"NDHWC"};

}  // namespace haft
