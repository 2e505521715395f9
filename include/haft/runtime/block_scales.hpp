// The calls of <haft/copy/block_scales.hpp>, for an `any_tensor`. What a typed call refuses at compile time, these
// refuse with an error. They match axes by position, and take no tensor that has a quantization of its own.
#pragma once

#include <haft/copy/block_scales.hpp>
#include <haft/detail/erased/any_copy.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

namespace haft {
namespace detail {

/// A tensor of zero points, or one for all blocks.
struct any_zero_points {
  any_zero_points(std::int32_t for_all) noexcept : value(for_all) {}
  any_zero_points(any_tensor given) noexcept : tensor(std::move(given)) {}
  any_zero_points(const handle auto& given) : tensor(given) {}

  std::int32_t value = 0;
  std::optional<any_tensor> tensor{};
};

inline result<void> run_in_blocks(narrow_work work, const any_tensor& source, const any_tensor& destination,
                                  const axis_list& block, const any_tensor& scales, const any_zero_points& zero_points,
                                  const executor& threads) {
  const std::array tensors{&source, &destination, &scales, zero_points.tensor ? &*zero_points.tensor : nullptr};
  HAFT_TRY(check_rank(block));
  narrow_job job{
      .work = work, .count = zero_points.tensor ? 4U : 3U, .block = block.values(), .zero_point = zero_points.value};
  job.request.threads = threads;
  const auto mode_of = [&](std::size_t k) { return job.writes_to(k) ? access_mode::write : access_mode::read; };
  for (std::size_t k = 0; k < job.count; ++k) {
    HAFT_TRY(any_handles::check_host_access(*tensors[k], mode_of(k)));
    if (tensors[k]->info().quantization() != nullptr) {
      return fail(errc::invalid_argument, tensors[k]->info().to_string(),
                  " has scales of its own; for its bare values use haft::without_quantization");
    }
    job.operands[k] = {{}, tensors[k]->type(), infos::axes(tensors[k]->info()).view()};
  }
  HAFT_TRY(check_block_job(job));
  if (destination.empty()) return {};
  std::array<std::optional<any_copy::any_leased_region>, 4> leases;
  for (std::size_t k = 0; k < job.count; ++k) {
    HAFT_TRY_ASSIGN(leases[k], any_handles::lease(*tensors[k], mode_of(k)));
    job.operands[k].bytes = any_copy::end_of(*leases[k], mode_of(k));
  }
  return route_blocks(job, any_copy::hook_for(job));
}

}  // namespace detail

inline result<void> dequantize_blocks(const any_tensor& source, const any_tensor& destination, const axis_list& block,
                                      const any_tensor& scales, const detail::any_zero_points& zero_points = 0,
                                      const executor& threads = {}) {
  return detail::run_in_blocks(detail::narrow_work::dequantize, source, destination, block, scales, zero_points,
                               threads);
}

inline result<void> quantize_blocks(const any_tensor& source, const any_tensor& destination, const axis_list& block,
                                    const any_tensor& scales, const detail::any_zero_points& zero_points = 0,
                                    const executor& threads = {}) {
  return detail::run_in_blocks(detail::narrow_work::quantize, source, destination, block, scales, zero_points, threads);
}

inline result<void> dynamic_quantize_blocks(const any_tensor& source, const any_tensor& destination,
                                            const axis_list& block, const any_tensor& scales,
                                            const detail::any_zero_points& zero_points = 0,
                                            const executor& threads = {}) {
  return detail::run_in_blocks(detail::narrow_work::dynamic_quantize, source, destination, block, scales, zero_points,
                               threads);
}

}  // namespace haft
