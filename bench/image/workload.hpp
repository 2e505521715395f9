// What the benchmark of `resample` gives haft and each peer to do.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace image_bench {

enum class format { nv12, bgr, rgb };

enum class task {
  stretch,    ///< Bilinear, to normalised f32 planes.
  letterbox,  ///< The same, with a border of 114.
  triangle,   ///< Antialiased bilinear, to u8 pixels.
  bicubic,    ///< Likewise.
};

inline constexpr float border = 114;
inline constexpr std::array<float, 3> means{123.675F, 116.28F, 103.53F};
inline constexpr std::array<float, 3> deviations{58.395F, 57.12F, 57.375F};

struct workload {
  format from;
  int width;
  int height;
  task to;
  int to_width;
  int to_height;
  const std::uint8_t* source = nullptr;  ///< Dense. NV12 is BT.601 with limited range, and has even sizes.
  void* destination = nullptr;

  bool makes_planes() const { return to == task::stretch || to == task::letterbox; }
};

struct peer {
  std::string name;
  /// Gives a function that does the work and returns the seconds that one pass takes, or null if it has no way to.
  std::function<double()> (*prepare)(const workload&);
};

/// Each peer that was built adds itself.
std::vector<peer>& peers();

}  // namespace image_bench
