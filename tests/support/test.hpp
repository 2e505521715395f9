// The one header through which tests reach Catch2, version 2.13 or 3.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <haft/core/result.hpp>

#include <chrono>
#include <initializer_list>
#include <ostream>
#include <string_view>
#include <thread>

namespace haft::test {

/// A finding about a result. Catch2 prints the error's message when it is false.
struct verdict {
  bool holds;
  std::string text;

  explicit operator bool() const { return holds; }
  friend std::ostream& operator<<(std::ostream& out, const verdict& found) { return out << found.text; }
};

/// `CHECK(succeeds(call()))`
template <class T>
verdict succeeds(const result<T>& outcome) {
  return outcome ? verdict{true, "success"} : verdict{false, outcome.error().message()};
}

inline verdict is_error(const error& found, errc code, std::initializer_list<std::string_view> phrases) {
  bool holds = found.code() == code;
  for (const std::string_view phrase : phrases) holds = holds && found.message().find(phrase) != std::string::npos;
  return {holds, detail::join("error ", static_cast<int>(found.code()), ": ", found.message())};
}

/// `CHECK(fails(call(), errc::too_small, {"92", "91"}))`: the code is this one, and the message has each phrase.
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

}  // namespace haft::test
