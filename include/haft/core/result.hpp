// A value or an error, with the vocabulary of std::expected.
#pragma once

#include <haft/core/error.hpp>
#include <haft/core/try.hpp>

#include <cassert>
#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

// `value()` throws where exceptions are on and aborts where they are off. The tag gives the two forms different
// symbols, so a program built both ways links the right one into each unit. haft itself never calls `value()`.
#if defined(__cpp_exceptions)
#define HAFT_DETAIL_FAILURE_ABI [[gnu::abi_tag("throws")]]
#else
#define HAFT_DETAIL_FAILURE_ABI [[gnu::abi_tag("aborts")]]
#endif

#if defined(__NVCC__)
// nvcc takes `outcome = call();` for a result that is ignored. The host's compiler still warns of those that are.
#pragma nv_diag_suppress 3001
#endif

namespace haft {

/// What `result::value()` throws when there is no value.
class bad_result_access : public std::exception {
 public:
  explicit bad_result_access(haft::error cause) noexcept : error_(std::move(cause)) {}
  const char* what() const noexcept override { return error_.message().c_str(); }
  const haft::error& error() const noexcept { return error_; }

 private:
  haft::error error_;
};

template <class T>
class result;

namespace detail {

HAFT_DETAIL_FAILURE_ABI [[noreturn, gnu::cold, gnu::noinline]] inline void raise(const error& cause) {
#if defined(__cpp_exceptions)
  throw bad_result_access(cause);
#else
  std::fprintf(stderr, "haft: %s\n", cause.message().c_str());
  std::abort();
#endif
}

/// Stands for a value where there is none.
struct nothing {};

/// The part of a result that is the same for every `T`. A program has hundreds of result types, and each function of
/// theirs is compiled again for each.
class result_flag {
 public:
  constexpr bool has_value() const noexcept { return has_value_; }
  constexpr explicit operator bool() const noexcept { return has_value_; }

 protected:
  constexpr explicit result_flag(bool holds_value) noexcept : has_value_(holds_value) {}

  bool has_value_;
};

/// As `std::is_copy_constructible`, whose instantiation is most of what a result type would cost to compile.
template <class T>
concept has_copy_constructor = __is_constructible(T, const T&);

/// True of a type that hands out what is good only while it lives.
template <class T>
inline constexpr bool is_scope = false;

template <class T>
inline constexpr bool is_result = false;
template <class T>
inline constexpr bool is_result<result<T>> = true;

template <class Never>
constexpr auto explain_result() noexcept {
  static_assert(!std::is_same_v<Never, Never>,
                "haft: this is a result; take its value with .value(), or with HAFT_TRY_ASSIGN(auto name, call)");
}

/// Calls `function` and wraps what it returns, which may be void, in a result.
template <class Function, class... Arguments>
constexpr auto wrap_call(Function&& function, Arguments&&... arguments) {
  using returned = std::remove_cvref_t<std::invoke_result_t<Function, Arguments...>>;
  if constexpr (std::is_void_v<returned>) {
    std::forward<Function>(function)(std::forward<Arguments>(arguments)...);
    return result<returned>{};
  } else {
    return result<returned>{std::forward<Function>(function)(std::forward<Arguments>(arguments)...)};
  }
}

}  // namespace detail

#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // g++ 12 loses track of which member of a union is alive
#endif

/// What a call that can fail returns. On a temporary, `value()` and `*` return by value, so nothing dangles.
template <class T>
class [[nodiscard("haft: this call can fail; add .value(), or put it in HAFT_TRY()")]] result
    : public detail::result_flag {
 public:
  using value_type = T;
  using error_type = haft::error;

  template <class U = T>
    requires(!detail::is_result<std::remove_cvref_t<U>> && !std::is_same_v<std::remove_cvref_t<U>, haft::error> &&
             (std::is_same_v<U, T> || std::convertible_to<U, T>))
  constexpr result(U&& value) : result_flag(true), success_(std::forward<U>(value)) {}
  result(haft::error cause) noexcept : result_flag(false), failure_(std::move(cause)) {}

  constexpr result(const result& other)
    requires detail::has_copy_constructor<T>
      : result_flag(other.has_value_) {
    if (has_value_) {
      std::construct_at(std::addressof(success_), other.success_);
    } else {
      std::construct_at(&failure_, other.failure_);
    }
  }
  constexpr result(result&& other) noexcept : result_flag(other.has_value_) {
    if (has_value_) {
      std::construct_at(std::addressof(success_), std::move(other.success_));
    } else {
      std::construct_at(&failure_, std::move(other.failure_));
    }
  }
  constexpr result& operator=(const result& other)
    requires detail::has_copy_constructor<T>
  {
    *this = result(other);
    return *this;
  }
  constexpr result& operator=(result&& other) noexcept {
    result taken(std::move(other));  // first, since the present value may own `other`
    if (has_value_) {
      success_.~T();
    } else {
      failure_.~error();
    }
    has_value_ = taken.has_value_;
    if (has_value_) {
      std::construct_at(std::addressof(success_), std::move(taken.success_));
    } else {
      std::construct_at(&failure_, std::move(taken.failure_));
    }
    return *this;
  }
  constexpr ~result() {
    if (has_value_) {
      success_.~T();
    } else {
      failure_.~error();
    }
  }

  /// The error. There must be one.
  const haft::error& error() const& noexcept {
    assert(!has_value_ && "this result holds a value, not an error");
    return failure_;
  }
  haft::error error() && noexcept {
    assert(!has_value_ && "this result holds a value, not an error");
    return std::move(failure_);
  }

  /// The value. On an error it throws `bad_result_access`, or without exceptions prints the message and aborts.
  HAFT_DETAIL_FAILURE_ABI constexpr T& value() & {
    if (!has_value_) detail::raise(failure_);
    return success_;
  }
  HAFT_DETAIL_FAILURE_ABI constexpr const T& value() const& {
    if (!has_value_) detail::raise(failure_);
    return success_;
  }
  HAFT_DETAIL_FAILURE_ABI constexpr T value() && {
    if (!has_value_) detail::raise(failure_);
    return std::move(success_);
  }

  /// The value, unchecked. There must be one.
  constexpr T* operator->() & noexcept {
    assert(has_value_ && "this result holds an error");
    return std::addressof(success_);
  }
  constexpr const T* operator->() const& noexcept {
    assert(has_value_ && "this result holds an error");
    return std::addressof(success_);
  }
  constexpr T* operator->() && noexcept {
    static_assert(!detail::is_scope<T>,
                  "haft: what it gives would outlive this mapping or use; keep that in a variable");
    return operator->();
  }
  constexpr T& operator*() & noexcept {
    assert(has_value_ && "this result holds an error");
    return success_;
  }
  constexpr const T& operator*() const& noexcept {
    assert(has_value_ && "this result holds an error");
    return success_;
  }
  constexpr T operator*() && noexcept {
    assert(has_value_ && "this result holds an error");
    return std::move(success_);
  }

  /// Explains the mistake of indexing the result of `map` as if it were the mapping.
  template <class First, class... Rest>
    requires detail::is_scope<T>
  auto operator()(const First& /*first*/, const Rest&... /*rest*/) const {
    detail::explain_result<First>();
  }

  constexpr T value_or(T other) const& { return *this ? **this : std::move(other); }
  constexpr T value_or(T other) && { return *this ? std::move(**this) : std::move(other); }

  /// Gives the value to `next`, which returns a result. An error passes by.
  template <class Function>
  constexpr std::invoke_result_t<Function, const T&> and_then(Function&& next) const& {
    HAFT_TRY(*this);
    return std::forward<Function>(next)(**this);
  }
  template <class Function>
  constexpr std::invoke_result_t<Function, T> and_then(Function&& next) && {
    HAFT_TRY(*this);
    return std::forward<Function>(next)(std::move(**this));
  }

  /// Gives the value to `next`, which returns a plain value. An error passes by.
  template <class Function>
  constexpr auto transform(Function&& next) const& {
    return and_then([&](const T& value) { return detail::wrap_call(std::forward<Function>(next), value); });
  }
  template <class Function>
  constexpr auto transform(Function&& next) && {
    return std::move(*this).and_then(
        [&](T&& value) { return detail::wrap_call(std::forward<Function>(next), std::move(value)); });
  }

  /// Gives the error to `recover`, which returns a result. A value passes by.
  template <class Function>
  constexpr result or_else(Function&& recover) const& {
    return *this ? *this : result(std::forward<Function>(recover)(failure_));
  }
  template <class Function>
  constexpr result or_else(Function&& recover) && {
    return *this ? std::move(*this) : result(std::forward<Function>(recover)(failure_));
  }

 private:
  union {
    T success_;
    haft::error failure_;
  };
};

#pragma GCC diagnostic pop

/// Success, or an error. `return {};` is success.
template <>
class [[nodiscard("haft: this call can fail; add .value(), or put it in HAFT_TRY()")]] result<void> {
 public:
  using value_type = void;
  using error_type = haft::error;

  constexpr result() noexcept : outcome_(detail::nothing{}) {}
  result(haft::error cause) noexcept : outcome_(std::move(cause)) {}

  constexpr bool has_value() const noexcept { return outcome_.has_value(); }
  constexpr explicit operator bool() const noexcept { return outcome_.has_value(); }

  /// The error. There must be one.
  const haft::error& error() const& noexcept { return outcome_.error(); }
  haft::error error() && noexcept { return std::move(outcome_).error(); }

  HAFT_DETAIL_FAILURE_ABI constexpr void value() const {
    if (!*this) detail::raise(error());
  }

  template <class Function>
  constexpr std::invoke_result_t<Function> and_then(Function&& next) const {
    HAFT_TRY(*this);
    return std::forward<Function>(next)();
  }
  template <class Function>
  constexpr auto transform(Function&& next) const {
    return and_then([&] { return detail::wrap_call(std::forward<Function>(next)); });
  }
  template <class Function>
  constexpr result or_else(Function&& recover) const {
    return *this ? result{} : result(std::forward<Function>(recover)(error()));
  }

 private:
  result<detail::nothing> outcome_;
};

namespace detail {

/// For steps that must all be taken, whatever became of the earlier ones.
inline result<void> first_error(const result<void>& earlier, const result<void>& later) {
  return earlier ? later : earlier;
}

}  // namespace detail
}  // namespace haft
