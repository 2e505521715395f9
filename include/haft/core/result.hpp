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

/// Stands for the value of a `result<void>`.
struct nothing {};

/// The storage of a result, and all that does not depend on whether `T` is void.
template <class T>
class result_base {
 public:
  constexpr result_base(const result_base& other)
    requires std::copy_constructible<T>
  {
    construct_from(other);
  }
  constexpr result_base(result_base&& other) noexcept { construct_from(std::move(other)); }
  // Not one that takes a value: a compiler then makes `result`'s copy assignment noexcept, though the copy may throw.
  constexpr result_base& operator=(const result_base& other)
    requires std::copy_constructible<T>
  {
    *this = result_base(other);
    return *this;
  }
  constexpr result_base& operator=(result_base&& other) noexcept {
    result_base taken(std::move(other));
    destroy();
    construct_from(std::move(taken));
    return *this;
  }
  constexpr ~result_base() { destroy(); }

  constexpr bool has_value() const noexcept { return has_value_; }
  constexpr explicit operator bool() const noexcept { return has_value_; }

  /// The error. There must be one.
  const haft::error& error() const& noexcept {
    assert(!has_value_ && "this result holds a value, not an error");
    return failure;
  }
  haft::error error() && noexcept {
    assert(!has_value_ && "this result holds a value, not an error");
    return std::move(failure);
  }

 protected:
  template <class... Arguments>
  constexpr explicit result_base(std::in_place_t /*tag*/, Arguments&&... arguments)
      : success(std::forward<Arguments>(arguments)...), has_value_(true) {}
  explicit result_base(haft::error&& cause) noexcept : failure(std::move(cause)) {}

  union {
    T success;
    haft::error failure;
  };

 private:
  template <class Other>
  constexpr void construct_from(Other&& other) {
    has_value_ = other.has_value_;
    if (has_value_) {
      std::construct_at(std::addressof(success), std::forward<Other>(other).success);
    } else {
      std::construct_at(std::addressof(failure), std::forward<Other>(other).failure);
    }
  }
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // g++ 12 loses track of which member of the union is alive
#endif
  constexpr void destroy() noexcept {
    if (has_value_) {
      success.~T();
    } else {
      failure.~error();
    }
  }
#pragma GCC diagnostic pop

  bool has_value_ = false;
};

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

/// What a call that can fail returns. On a temporary, `value()` and `*` return by value, so nothing dangles.
template <class T>
class [[nodiscard("haft: this call can fail; add .value(), or put it in HAFT_TRY()")]] result
    : public detail::result_base<T> {
  using base = detail::result_base<T>;

 public:
  using value_type = T;
  using error_type = haft::error;

  template <class U = T>
    requires(!detail::is_result<std::remove_cvref_t<U>> && !std::same_as<std::remove_cvref_t<U>, haft::error> &&
             std::convertible_to<U, T>)
  constexpr result(U&& value) : base(std::in_place, std::forward<U>(value)) {}
  result(haft::error cause) noexcept : base(std::move(cause)) {}

  /// The value. On an error it throws `bad_result_access`, or without exceptions prints the message and aborts.
  HAFT_DETAIL_FAILURE_ABI constexpr T& value() & {
    if (!*this) detail::raise(this->failure);
    return this->success;
  }
  HAFT_DETAIL_FAILURE_ABI constexpr const T& value() const& {
    if (!*this) detail::raise(this->failure);
    return this->success;
  }
  HAFT_DETAIL_FAILURE_ABI constexpr T value() && { return std::move(value()); }

  /// The value, unchecked. There must be one.
  constexpr T* operator->() & noexcept {
    assert(*this && "this result holds an error");
    return std::addressof(this->success);
  }
  constexpr const T* operator->() const& noexcept {
    assert(*this && "this result holds an error");
    return std::addressof(this->success);
  }
  constexpr T* operator->() && noexcept {
    static_assert(!detail::is_scope<T>,
                  "haft: what it gives would outlive this mapping or use; keep that in a variable");
    return operator->();
  }
  constexpr T& operator*() & noexcept { return *operator->(); }
  constexpr const T& operator*() const& noexcept { return *operator->(); }
  constexpr T operator*() && noexcept { return std::move(**this); }

  /// Only a mistake: a result of a mapping, indexed as the mapping.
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
    return *this ? *this : result(std::forward<Function>(recover)(this->failure));
  }
  template <class Function>
  constexpr result or_else(Function&& recover) && {
    return *this ? std::move(*this) : result(std::forward<Function>(recover)(this->failure));
  }
};

/// Success, or an error. `return {};` is success.
template <>
class [[nodiscard("haft: this call can fail; add .value(), or put it in HAFT_TRY()")]] result<void>
    : public detail::result_base<detail::nothing> {
 public:
  using value_type = void;
  using error_type = haft::error;

  constexpr result() noexcept : result_base(std::in_place) {}
  result(haft::error cause) noexcept : result_base(std::move(cause)) {}

  HAFT_DETAIL_FAILURE_ABI constexpr void value() const {
    if (!*this) detail::raise(failure);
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
    return *this ? result{} : result(std::forward<Function>(recover)(failure));
  }
};

namespace detail {

/// For steps that must all be taken, whatever became of the earlier ones.
inline result<void> first_error(const result<void>& earlier, const result<void>& later) {
  return earlier ? later : earlier;
}

}  // namespace detail
}  // namespace haft
