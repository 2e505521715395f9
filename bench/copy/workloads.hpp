// The copies that are timed.
#pragma once

#include <array>
#include <vector>

#include "workload.hpp"

namespace haft::bench {

/// A packed tensor whose axis `order[k]` becomes axis k of another: what every peer can do.
struct permutation {
  enum class types { f32, u8, u8_to_f32, bgr_to_normalised };

  std::string name;
  types elements;
  int64s extents;
  int64s order;

  workload to_workload() const;
};

std::vector<permutation> headline_permutations();

/// Packed BGR pictures to RGB planes, with a scale and a bias for each plane.
std::vector<permutation> normalising_permutations();
inline constexpr std::array<float, 3> image_scale{1 / 58.395F, 1 / 57.12F, 1 / 57.375F};
inline constexpr std::array<float, 3> image_bias{-123.675F / 58.395F, -116.28F / 57.12F, -103.53F / 57.375F};

/// The 57 of TTC and HPTT.
std::vector<workload> transposition_workloads();

/// Camera frames made into planar, normalised floats.
std::vector<workload> preprocessing_workloads();

/// Common pairs of types, with and without a change of layout.
std::vector<workload> conversion_workloads();

/// Shapes on which copy loops tend to be slow.
std::vector<workload> awkward_workloads();

/// Random copies of 1 to 64 MiB.
std::vector<workload> sweep_workloads(std::uint64_t seed, int count);

}  // namespace haft::bench
