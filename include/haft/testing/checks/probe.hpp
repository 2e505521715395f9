// What a check makes its assertions with.
#pragma once

#include <haft/testing/checks/values.hpp>
#include <haft/testing/checks/verdict.hpp>
#include <haft/testing/report.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <source_location>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

/// Declares `name` as the value of a result. On an error it records that and ends the check, whose probe is `expect`.
/// Taking a view and borrowing a vector call no device, so checks dereference those results directly.
#define HAFT_NEED(name, ...)                \
  auto name##_made = (__VA_ARGS__);         \
  if (!expect.success(name##_made)) return; \
  [[maybe_unused]] auto& name = *name##_made  // NOLINT(bugprone-macro-parentheses): a declaration

namespace haft::detail::suite {

using floats = std::vector<float>;
using octets = std::vector<std::uint8_t>;

inline std::string show(double number) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.10g", number);
  return text.data();
}

/// A few values, from `first` on.
template <class T>
std::string show(const std::vector<T>& values, std::size_t first) {
  const std::size_t end = std::min(values.size(), first + 20);
  std::string text = first == 0 ? "{" : "{..., ";
  for (std::size_t i = first; i < end; ++i) text += (i == first ? "" : ", ") + show(static_cast<double>(values[i]));
  return text + (end == values.size() ? "}" : ", ...}");
}

/// Records the failures of one check on one storage. Each assertion gives whether it held.
class probe {
  using place = std::source_location;

 public:
  probe(conformance::report& into, std::string_view check, std::string_view storage)
      : into_(into), check_(check), storage_(storage), findings_before_(into.findings.size()) {}

  /// Says which round of a loop the failures from here on are in.
  void during(std::string round) { round_ = std::move(round); }

  bool fail(const std::string& message, const place& at = place::current()) {
    add(conformance::status::failed, round_.empty() ? message : round_ + ": " + message, at);
    return false;
  }
  void skip(const std::string& reason) { add(conformance::status::skipped, reason, {}); }
  bool is_clean() const { return into_.findings.size() == findings_before_; }
  void finish() {
    if (is_clean()) add(conformance::status::passed, {}, {});
  }

  /// Runs `body`. haft throws nothing, but a kit or a device may.
  template <class Body>
  HAFT_DETAIL_FAILURE_ABI void guard(const Body& body) {
#if defined(__cpp_exceptions)
    try {
      body();
    } catch (const std::exception& thrown) {
      fail(join("an exception was thrown: ", thrown.what()), {});
    }
#else
    body();
#endif
  }

  /// Runs `work(probe, 0)` here and `work(probe, 1)` on another thread, each with a probe of its own.
  template <class Work>
  void in_two_threads(const Work& work) {
    conformance::report theirs;
    probe other(theirs, check_, storage_);
    std::thread second([&] { other.guard([&] { work(other, 1); }); });
    guard([&] { work(*this, 0); });
    second.join();
    for (const conformance::finding& each : theirs.findings) into_.findings.push_back(each);
  }

  bool that(bool holds, const char* claim, const place& at = place::current()) {
    return holds || fail(join("expected that ", claim), at);
  }

  template <class T>
  bool success(const result<T>& outcome, const place& at = place::current()) {
    return outcome || unexpected(outcome.error(), at);
  }

  /// An error with this code, whose message has each phrase.
  template <class T>
  bool refusal(const result<T>& outcome, errc code, std::initializer_list<std::string_view> phrases = {},
               const place& at = place::current()) {
    return judge(fails(outcome, code, phrases), code, phrases, at);
  }

  /// For numbers and enumerators.
  template <class T>
  bool equal(T got, std::type_identity_t<T> wanted, const place& at = place::current()) {
    return got == wanted ||
           fail("expected " + show(static_cast<double>(wanted)) + ", got " + show(static_cast<double>(got)), at);
  }

  bool at_least(std::size_t got, std::size_t least, const place& at = place::current()) {
    return got >= least || fail(join("expected at least ", least, ", got ", got), at);
  }

  bool same_axes(std::span<const std::int64_t> got, std::span<const std::int64_t> wanted,
                 const place& at = place::current()) {
    return std::equal(got.begin(), got.end(), wanted.begin(), wanted.end()) ||
           fail(join("expected ", wanted, ", got ", got), at);
  }

  template <class T>
  bool same(const std::vector<T>& got, const std::vector<T>& wanted, const place& at = place::current()) {
    if (got.size() != wanted.size()) return fail(join("expected ", wanted.size(), " values, got ", got.size()), at);
    std::size_t wrong = 0;
    std::size_t first = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (got[i] != wanted[i] && wrong++ == 0) first = i;
    }
    if (wrong == 0) return true;
    const std::size_t from = first < 20 ? 0 : first;
    return fail(join(wrong, " of ", got.size(), " values differ, the first at ", first, ": expected ",
                     show(wanted, from), ", got ", show(got, from)),
                at);
  }

  /// A mapping of the tensor shows these values, in row-major order.
  template <handle Tensor>
  bool values(const Tensor& of, const std::vector<typename Tensor::value_type>& wanted,
              const place& at = place::current()) {
    const auto got = suite::values_of(of);
    return success(got, at) && same(*got, wanted, at);
  }

 private:
  bool unexpected(const error& found, const place& at) {
    return fail(join("expected success, got error ", static_cast<int>(found.code()), ": ", found.message()), at);
  }

  bool judge(const verdict& found, errc code, std::initializer_list<std::string_view> phrases, const place& at) {
    if (found) return true;
    std::string wanted = join("expected error ", static_cast<int>(code));
    for (const std::string_view phrase : phrases) wanted += join(" with \"", phrase, "\"");
    return fail(wanted + ", got " + found.text, at);
  }

  void add(conformance::status status, const std::string& message, const place& at) {
    into_.findings.push_back({status, check_, storage_, message, at.line() != 0 ? at.file_name() : "", at.line()});
  }

  conformance::report& into_;
  std::string check_;
  std::string storage_;
  std::string round_;
  std::size_t findings_before_;
};

}  // namespace haft::detail::suite
