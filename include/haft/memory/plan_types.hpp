// What the planner is asked, and what it answers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace haft {

/// A place in another buffer.
///
/// For an operator in place or a reshape, put the result inside the input at offset 0, or the input inside the result
/// if that is larger. For a concatenation, put each input inside the result. For a split, put each result inside the
/// input. A part may come before or after its whole among the requests.
struct inside {
  std::size_t buffer = 0;  ///< Its index among the requests.
  std::size_t offset = 0;  ///< In bytes, from its start.

  friend bool operator==(const inside&, const inside&) = default;
};

/// A buffer that is alive on the steps [begin, end). Steps only need to be ordered: any values will do.
struct buffer_request {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::size_t bytes = 0;
  std::size_t alignment = 1;  ///< A power of two. `bytes` need not be a multiple of it.
  /// Makes it a part of another buffer, which may itself be a part. It keeps its own lifetime, which may begin before
  /// the other's and end after it. Only the bytes of the buffers that are alive at a step are taken at that step.
  std::optional<haft::inside> inside{};
};

struct plan_options {
  /// The arena may be no larger. The default sets no limit.
  std::size_t capacity = SIZE_MAX;
  /// How many steps of work the search for a plan within `capacity` may take. A step takes about 2 ns.
  ///
  /// For a large problem, a capacity a little above the lower bound is seldom proved impossible, unless the cause lies
  /// within a few steps. Parts that do not fill their whole at every step pack less well, and a problem with those can
  /// be proved impossible only if it has few buffers.
  std::uint64_t budget = 2'000'000'000;
};

/// A place in one arena for each buffer. Buffers that are alive at the same step share no byte, unless they lie in the
/// same outermost buffer.
struct arena_plan {
  std::size_t arena_bytes = 0;         ///< The end of the highest buffer.
  std::size_t lower_bound = 0;         ///< The most bytes that are taken at one step. No plan is smaller.
  std::size_t alignment = 1;           ///< What the arena's base needs: the largest alignment of any buffer.
  std::vector<std::size_t> offsets{};  ///< From the base, in the order of the requests.

  friend bool operator==(const arena_plan&, const arena_plan&) = default;
};

}  // namespace haft
