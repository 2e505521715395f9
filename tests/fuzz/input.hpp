// What a fuzz target is given, and how it complains.
#pragma once

#include "wide.hpp"

#include <haft/core/result.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#define FUZZ_EXPECT(...) ((__VA_ARGS__) ? void() : ::haft::fuzz::report(#__VA_ARGS__, __FILE__, __LINE__))

/// Whether a call succeeded. It must have if `must`, and must not have unless `may`.
#define FUZZ_JUDGE(in, outcome, must, may) (in).judge(outcome, must, may, __FILE__, __LINE__)
/// The same, for a call that must succeed just if `valid`.
#define FUZZ_ACCEPTS(in, outcome, valid) FUZZ_JUDGE(in, outcome, valid, valid)

namespace haft::fuzz {

/// Ends the run of a target. The program that drives the targets defines it.
[[noreturn]] void report(const std::string& finding, const char* file, int line);

/// Turns bytes into choices. Past their end every byte is 0, which gives the plainest choice.
class input {
 public:
  explicit input(std::span<const std::uint8_t> bytes) : bytes_(bytes), calm_(calm_levels[below(calm_levels.size())]) {}

  bool empty() const { return bytes_.empty(); }

  /// One of 0 to `count` - 1, for a `count` of up to 256.
  std::size_t below(std::size_t count) { return byte() % count; }
  std::int64_t between(std::int64_t first, std::int64_t last) { return first + byte() % (last - first + 1); }
  bool flag() { return below(2) == 1; }
  /// Whether to depart from what is valid. The first byte sets how often, so that long valid descriptions are common.
  bool wild() { return byte() >= calm_; }

  /// A value near 0, near a power of two or its negative, or near a small fraction of 2^63.
  std::int64_t extreme() {
    constexpr std::array<std::size_t, 8> edges{31, 32, 63, 63, 62, 61, 60, 30};
    const std::size_t kind = below(8);
    std::uint64_t value = 0;
    if (kind == 1) {
      for (int i = 0; i < 8; ++i) value = value << 8 | byte();
    } else if (kind == 2) {
      value = std::uint64_t{1} << below(64);
    } else if (kind == 3) {
      value = (std::uint64_t{1} << 63) / (1 + below(16));
    } else if (kind != 0) {
      value = std::uint64_t{1} << edges[below(edges.size())];
    }
    if (below(4) == 3) value = ~value + 1;
    return static_cast<std::int64_t>(value + below(5) - 2);
  }

  /// `plain`, or when wild a neighbour of it or an extreme.
  template <std::integral Integer = std::int64_t>
  Integer mostly(wide plain) {
    if (!wild()) return plain.as<Integer>();
    return (below(3) == 0 ? plain + between(-2, 2) : extreme()).as<Integer>();
  }
  template <std::integral Integer = std::int64_t>
  Integer number(std::int64_t first, std::int64_t last) {
    return mostly<Integer>(between(first, last));
  }
  /// Mostly a power of two of up to 256.
  std::size_t alignment() { return mostly<std::size_t>(std::size_t{1} << below(wild() ? 8 * sizeof(std::size_t) : 9)); }

  template <class T>
  bool judge(const result<T>& outcome, bool must, bool may, const char* file, int line) {
    if (outcome && !may) report("accepted what is invalid", file, line);
    if (!outcome && must) report("refused what is valid: " + outcome.error().message(), file, line);
    if (!outcome && outcome.error().message().empty()) report("refused without a message", file, line);
    ++(outcome ? accepted_ : refused_);
    return outcome.has_value();
  }
  std::size_t accepted() const { return accepted_; }
  std::size_t refused() const { return refused_; }

 private:
  static constexpr std::array<unsigned, 4> calm_levels{255, 248, 224, 128};

  std::uint8_t byte() {
    if (bytes_.empty()) return 0;
    const std::uint8_t first = bytes_.front();
    bytes_ = bytes_.subspan(1);
    return first;
  }

  std::span<const std::uint8_t> bytes_;
  unsigned calm_;
  std::size_t accepted_ = 0;
  std::size_t refused_ = 0;
};

constexpr bool is_power_of_two(std::uint64_t value) { return value != 0 && (value & (value - 1)) == 0; }

/// The most memory that a target asks for. It is hardly touched, and lets offsets beyond 32 bits be followed.
inline constexpr std::int64_t most_bytes = std::int64_t{1} << (sizeof(void*) == 8 ? 36 : 26);

// The targets. Each is in the file of its name.
void fuzz_layouts(input& in);
void fuzz_frames(input& in);
void fuzz_dlpack(input& in);
void fuzz_plans(input& in);
void fuzz_parts(input& in);
void fuzz_npy(input& in);

}  // namespace haft::fuzz
