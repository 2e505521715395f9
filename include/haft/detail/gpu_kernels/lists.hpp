// Brings a conversion's scales, and its biases or zero points, to a kernel.
#pragma once

#include <haft/detail/gpu_kernels/kernel_driver.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <span>
#include <vector>

namespace haft::detail::gpu {

inline std::size_t channels_of(const element_conversion& conversion) noexcept {
  return std::max(
      {conversion.scale.values().size(), conversion.bias.values().size(), conversion.zero_point.values().size()});
}

/// The bits of a channel's two values.
struct channel_parameters {
  std::uint32_t scale, offset;

  static channel_parameters of(const element_conversion& conversion, std::size_t channel) noexcept {
    return {std::bit_cast<std::uint32_t>(conversion.scale[channel]),
            conversion.kind == conversion_kind::affine ? std::bit_cast<std::uint32_t>(conversion.bias[channel])
                                                       : static_cast<std::uint32_t>(conversion.zero_point[channel])};
  }
  friend bool operator==(const channel_parameters&, const channel_parameters&) = default;
};

inline std::vector<channel_parameters> parameters_of(const element_conversion& conversion) {
  std::vector<channel_parameters> values(channels_of(conversion));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = channel_parameters::of(conversion, i);
  return values;
}

/// Buffers for the lists that are too long to be arguments. Making one can take longer than the copy, so the last few
/// are kept and found again by their values. None is ever written twice.
class list_buffers {
 public:
  result<constant_buffer> get(kernel_driver& driver, std::vector<channel_parameters> values) {
    const std::lock_guard lock(mutex_);
    auto found = std::find_if(recent_.begin(), recent_.end(), [&](const entry& kept) { return kept.values == values; });
    if (found == recent_.end()) {
      HAFT_TRY_ASSIGN(constant_buffer made, driver.make_constants(std::as_bytes(std::span{values})));
      *--found = {std::move(values), std::move(made)};
    }
    std::rotate(recent_.begin(), found, found + 1);
    return recent_.front().buffer;
  }

 private:
  struct entry {
    std::vector<channel_parameters> values;
    constant_buffer buffer;
  };

  std::mutex mutex_;
  std::array<entry, 8> recent_;  // the latest first
};

}  // namespace haft::detail::gpu
