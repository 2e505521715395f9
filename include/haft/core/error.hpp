// What went wrong: a code to branch on, the driver's own code, and a message with the numbers.
#pragma once

#include <haft/detail/base/standard.hpp>

#include <concepts>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace haft {

enum class errc {
  invalid_argument = 1,  ///< A value that is wrong whatever the state: a negative extent, an alignment of 48.
  overflow,              ///< A size or offset does not fit the address space.
  out_of_range,          ///< A view reaches outside the tensor that it is taken from.
  shape_mismatch,        ///< Extents that must agree do not.
  too_small,             ///< The memory is shorter than the layout needs.
  misaligned,            ///< An address or offset misses a required alignment.
  out_of_memory,         ///< The allocator or the device has no more.
  unbound,               ///< The handle has no memory at present.
  busy,                  ///< A mapping or a use is in the way.
  invalid_state,         ///< The call is out of order, such as allocating twice.
  read_only,             ///< A write to memory that may only be read.
  unsupported,           ///< The device cannot do this.
  no_device,             ///< No driver or no such device.
  driver,                ///< The driver failed; see `error::driver_code`.
  does_not_fit,          ///< No plan within the capacity can exist.
  budget_exhausted,      ///< The search for a plan stopped with neither a plan nor a proof that there is none.
};

namespace detail {

/// An error is on its way through destructors and clean-up, so it loses its message before it throws.
template <class Make>
std::string message_from(const Make& make) noexcept {
#if defined(__cpp_exceptions)
  try {
    return make();
  } catch (const std::bad_alloc&) {
    return "no details";  // short enough for every standard library to keep in place
  }
#else
  return make();
#endif
}

}  // namespace detail

class error {
 public:
  constexpr error(errc code, std::string message, std::int64_t driver_code = 0) noexcept
      : message_(std::move(message)), driver_code_(driver_code), code_(code) {}

  [[gnu::cold, gnu::noinline]] error(const error& other) noexcept
      : error(other.code_, detail::message_from([&] { return other.message_; }), other.driver_code_) {}
  error(error&&) = default;
  error& operator=(const error& other) noexcept { return *this = error(other); }
  error& operator=(error&&) = default;
  ~error() = default;

  errc code() const noexcept { return code_; }
  /// The `cl_int` or `errno` behind the error, or 0 where no driver was involved.
  std::int64_t driver_code() const noexcept { return driver_code_; }
  /// One line, fit to show to a person. It is "no details" if there was no memory for it.
  const std::string& message() const noexcept { return message_; }

 private:
  std::string message_;
  std::int64_t driver_code_;
  errc code_;
};

namespace detail {

[[gnu::cold]] inline void append(std::string& text, std::string_view words) { text += words; }

template <std::integral Integer>
[[gnu::cold]] void append(std::string& text, Integer number) {
  text += std::to_string(number);
}

[[gnu::cold]] inline void append(std::string& text, std::span<const std::int64_t> list) {
  text += '[';
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (i != 0) text += ", ";
    append(text, list[i]);
  }
  text += ']';
}

/// How a part of a message is passed on: by value and in one of few types, so that few functions are instantiated and
/// the caller's variables can stay in registers.
template <class Part>
constexpr auto as_part(const Part& part) noexcept {
  if constexpr (std::integral<Part>) {
    return std::conditional_t<std::is_signed_v<Part>, std::int64_t, std::uint64_t>{part};
  } else if constexpr (std::is_array_v<Part> || std::is_pointer_v<Part>) {
    return static_cast<const char*>(part);
  } else if constexpr (std::convertible_to<const Part&, std::string_view>) {
    return std::string_view(part);
  } else {
    return std::span<const std::int64_t>(part);
  }
}

template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string concatenate(Parts... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class... Parts>
[[gnu::cold, gnu::noinline]] error make_error(errc code, Parts... parts) noexcept {
  return {code, message_from([&] { return concatenate(parts...); })};
}

/// Joins strings, integers and lists of `std::int64_t` (written "[2, 3]").
template <class... Parts>
std::string join(const Parts&... parts) {
  return concatenate(as_part(parts)...);
}

/// Makes an error whose message is `join(parts...)`. It is not constexpr, so an error that a constant expression
/// reaches is a compile error, and the compiler shows the line that has the message.
template <class... Parts>
[[gnu::always_inline]] inline error fail(errc code, const Parts&... parts) {
  return make_error(code, as_part(parts)...);
}

}  // namespace detail
}  // namespace haft
