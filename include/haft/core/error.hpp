// What went wrong: a code to branch on, the driver's own code, and a message with the numbers.
#pragma once

#include <haft/detail/base/standard.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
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
  file,                  ///< The system cannot open, read or write a file; see `error::driver_code`.
};

namespace detail {

/// One part of a message: words, an integer or a list of integers. It borrows the words and the list.
class message_part {
 public:
  explicit message_part(const char* words) noexcept : data_(words), number_(__builtin_strlen(words)) {}

  template <class Part>
    requires(!std::is_array_v<Part>)
  explicit message_part(const Part& part) noexcept {
    if constexpr (std::integral<Part>) {
      kind_ = std::is_signed_v<Part> ? kind::signed_number : kind::unsigned_number;
      number_ = static_cast<std::uint64_t>(part);
    } else {
      constexpr bool is_text = std::convertible_to<const Part&, std::string_view>;
      const std::conditional_t<is_text, std::string_view, std::span<const std::int64_t>> all(part);
      kind_ = is_text ? kind::words : kind::list;
      data_ = all.data();
      number_ = all.size();
    }
  }

  /// Gives its length in characters, and writes them unless `to` is null.
  [[gnu::cold]] std::size_t write(char* to) const noexcept {
    const auto count = static_cast<std::size_t>(number_);
    if (kind_ == kind::words) return write_words(to, 0, {static_cast<const char*>(data_), count});
    if (kind_ != kind::list) return write_number(to, 0, number_, kind_ == kind::signed_number);
    std::size_t length = write_words(to, 0, "[");
    for (std::size_t i = 0; i < count; ++i) {
      if (i != 0) length = write_words(to, length, ", ");
      length = write_number(to, length, static_cast<std::uint64_t>(static_cast<const std::int64_t*>(data_)[i]), true);
    }
    return write_words(to, length, "]");
  }

 private:
  enum class kind { words, signed_number, unsigned_number, list };

  // These two write from `to[at]` on, and give where they ended.
  static std::size_t write_words(char* to, std::size_t at, std::string_view words) noexcept {
    if (to != nullptr) std::char_traits<char>::copy(to + at, words.data(), words.size());
    return at + words.size();
  }

  [[gnu::cold]] static std::size_t write_number(char* to, std::size_t at, std::uint64_t bits, bool is_signed) noexcept {
    if (is_signed && bits >> 63 != 0) {
      at = write_words(to, at, "-");
      bits = 0 - bits;
    }
    std::size_t end = at + 1;
    for (std::uint64_t rest = bits; rest >= 10; rest /= 10) ++end;
    for (std::size_t place = end; to != nullptr && place > at; bits /= 10)
      to[--place] = static_cast<char>('0' + (bits % 10));
    return end;
  }

  kind kind_ = kind::words;
  const void* data_ = nullptr;  // the words or the list
  std::uint64_t number_ = 0;    // the integer, or else the length of those
};

/// Makes every string here, and measures first, because each way to make or grow one is code for every file to compile.
[[gnu::cold, gnu::noinline]] inline std::string concatenate(std::initializer_list<message_part> parts) {
  std::size_t length = 0;
  for (const message_part& part : parts) length += part.write(nullptr);
  std::string text(length, ' ');
  char* to = text.data();
  for (const message_part& part : parts) to += part.write(to);
  return text;
}

/// An error is on its way through destructors and clean-up, so it loses its message before it throws.
template <class Make>
std::string message_from(const Make& make) noexcept {
#if defined(__cpp_exceptions)
  try {
    return make();
  } catch (const std::bad_alloc&) {
    return concatenate({message_part("no details")});  // short enough for every standard library to keep in place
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

  // These are calls, since inlined they would be most of the code of every function that passes an error on.
  [[gnu::cold, gnu::noinline]] error(const error& other) noexcept
      : error(other.code_,
              detail::message_from([&] { return detail::concatenate({detail::message_part(other.message_)}); }),
              other.driver_code_) {}
  [[gnu::cold, gnu::noinline]] error(error&&) = default;
  [[gnu::cold, gnu::noinline]] ~error() = default;

  error& operator=(const error& other) noexcept { return *this = error(other); }
  error& operator=(error&&) = default;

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

[[gnu::cold, gnu::noinline]] inline error error_from(errc code, std::initializer_list<message_part> parts) noexcept {
  return {code, message_from([&] { return concatenate(parts); })};
}

/// Joins strings, integers and lists of `std::int64_t` (written "[2, 3]").
template <class... Parts>
std::string join(const Parts&... parts) {
  return concatenate({message_part(parts)...});
}

/// Makes an error whose message is `join(parts...)`. It is not constexpr, so an error that a constant expression
/// reaches is a compile error, and the compiler shows the line that has the message.
template <class... Parts>
[[gnu::always_inline]] inline error fail(errc code, const Parts&... parts) {
  return error_from(code, {message_part(parts)...});
}

}  // namespace detail
}  // namespace haft
