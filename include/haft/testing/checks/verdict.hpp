// Judging a result, with the words to say what it was.
#pragma once

#include <haft/core/result.hpp>

#include <chrono>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <string_view>
#include <thread>

namespace haft::detail::suite {

/// Whether a result was as expected, and what it was.
struct verdict {
  bool holds;
  std::string text;

  explicit operator bool() const { return holds; }
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const verdict& found) {
    return out << found.text;
  }
};

template <class T>
verdict succeeds(const result<T>& outcome) {
  return outcome ? verdict{true, "success"} : verdict{false, outcome.error().message()};
}

inline verdict is_error(const error& found, errc code, std::initializer_list<std::string_view> phrases) {
  bool holds = found.code() == code;
  for (const std::string_view phrase : phrases) holds = holds && found.message().find(phrase) != std::string::npos;
  return {holds, join("error ", static_cast<int>(found.code()), ": ", found.message())};
}

/// `fails(call(), errc::too_small, {"92", "91"})`: the code is this one, and the message has each phrase.
template <class T>
verdict fails(const result<T>& outcome, errc code, std::initializer_list<std::string_view> phrases = {}) {
  return outcome ? verdict{false, "success"} : is_error(outcome.error(), code, phrases);
}

/// Waits up to ten seconds for something that a driver's thread does.
template <class Condition>
bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (!holds() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return holds();
}

}  // namespace haft::detail::suite
