// Copies of narrow elements and calls with block scales, on any device, compared with plain loops.
#pragma once

#include "model.hpp"

#include <haft/runtime/block_scales.hpp>

#include <memory>
#include <optional>
#include <string>

namespace haft::test::narrow {

/// Where the tensors of a trial are, and how its call is made.
struct setting {
  allocator_of_tensors source = on_the_host;
  allocator_of_tensors others = on_the_host;
  /// Gives what keeps the host from mapping the destination, so that the call fails unless a kernel does the work.
  std::function<std::shared_ptr<void>(const any_tensor&)> forbid_mapping{};
  /// Takes the place of the call, for a job on the host.
  std::function<void(const detail::narrow_job&)> run_blocks{};
  executor threads{};
};

enum class arrangement {
  any,     ///< Any order and direction of the axes, with gaps.
  dense,   ///< Row-major, and aligned.
  skewed,  ///< Row-major, with the quantized rows an odd number of bytes apart.
  halves,  ///< GGUF's order, for extents that end in 2 and 16.
};

struct copy_trial {
  dtype from;
  dtype to;
  conversion_kind kind;  ///< A `move` stands for a fill.
  int64s extents;
  arrangement layout = arrangement::any;
};

struct block_trial {
  detail::narrow_work work;
  dtype codes;
  dtype reals;
  dtype scales;
  int64s extents;
  int64s block;
  arrangement layout = arrangement::any;
  std::optional<dtype> zero_points = std::nullopt;
};

// Each gives what went wrong, or nothing.
std::string check(const copy_trial& trial, const setting& where, dice& random);
std::string check(const block_trial& trial, const setting& where, dice& random);

/// They have up to about `most` elements.
copy_trial any_copy_trial(dice& random, std::int64_t most);
block_trial any_block_trial(dice& random, std::int64_t most);

/// The formats that models use, in the layouts that the fast paths take. `rows` scales their sizes.
std::vector<block_trial> usual_block_trials(std::int64_t rows);

}  // namespace haft::test::narrow
