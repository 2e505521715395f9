// What a sequence did: its last steps, for a failure's message, and how often each thing happened.
#pragma once

#include "state.hpp"
#include "support/test.hpp"

#include <array>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace haft::test::model {

inline std::string name_of(errc answer) {
  constexpr std::array<std::pair<errc, const char*>, 11> names{{{success, "success"},
                                                                {errc::invalid_argument, "invalid_argument"},
                                                                {errc::out_of_range, "out_of_range"},
                                                                {errc::shape_mismatch, "shape_mismatch"},
                                                                {errc::too_small, "too_small"},
                                                                {errc::misaligned, "misaligned"},
                                                                {errc::unbound, "unbound"},
                                                                {errc::busy, "busy"},
                                                                {errc::invalid_state, "invalid_state"},
                                                                {errc::read_only, "read_only"},
                                                                {errc::unsupported, "unsupported"}}};
  for (const auto& [code, name] : names) {
    if (code == answer) return name;
  }
  return "error " + std::to_string(static_cast<int>(answer));
}

/// A call and its answer, or something else worth counting.
using event = std::pair<std::string_view, errc>;
using tally = std::map<event, std::int64_t>;

/// All text that it is given must be literal.
class journal {
 public:
  explicit journal(std::uint64_t seed) : seed_(seed) {}

  /// The number of the present step, from 1.
  std::int64_t now() const { return now_; }

  void begin_step(std::string_view device) {
    ++now_;
    note(device, none);
  }

  void note(std::string_view word, int number) { words_[written_++ % words_.size()] = {now_, word, number, {}}; }
  void note(const event& call) { words_[written_++ % words_.size()] = {now_, call.first, none, call.second}; }

  void fail(const std::string& what) const {
    std::ostringstream last;
    std::int64_t step = 0;
    for (std::size_t nth = written_ - std::min(written_, words_.size()); nth < written_; ++nth) {
      const entry& one = words_[nth % words_.size()];
      if (std::exchange(step, one.step) != one.step) last << '\n' << step << ':';
      last << ' ' << one.word;
      if (one.number != none) last << ' ' << one.number;
      if (one.answer) last << " -> " << name_of(*one.answer);
    }
    FAIL("HAFT_MODEL_SEED=" << seed_ << ", step " << now_ << ": " << what << "\nThe last steps:" << last.str());
  }

 private:
  struct entry {
    std::int64_t step;
    std::string_view word;
    int number;
    std::optional<errc> answer;
  };

  std::uint64_t seed_;
  std::int64_t now_ = 0;
  std::array<entry, 400> words_{};
  std::size_t written_ = 0;
};

}  // namespace haft::test::model
