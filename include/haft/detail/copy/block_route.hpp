// Checks a job that has block scales, and takes it to its device or to the host.
#pragma once

#include <haft/detail/copy/checks.hpp>
#include <haft/detail/copy/scale_rule.hpp>
#include <haft/detail/host_copy/block_job.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace haft::detail {

constexpr bool holds_block_reals(dtype type) noexcept {
  return type == dtype::f32 || type == dtype::f16 || type == dtype::bf16;
}
constexpr bool holds_block_codes(dtype type) noexcept { return is_quantizable(type) && size_of(type) == 1; }
constexpr bool holds_block_scales(dtype type) noexcept { return holds_block_reals(type) || type == dtype::f8_e8m0; }

/// They have the codes' type, or for 4-bit codes also its carrier.
constexpr bool holds_zero_points(dtype type, dtype codes) noexcept {
  return !is_real(codes) && (type == codes || type == carrier_of(codes));
}

inline constexpr std::array<std::string_view, 4> role_names{"source", "destination", "scales", "zero points"};

inline result<void> check_block_types(const narrow_job& job) {
  const bool dequantizes = job.work == narrow_work::dequantize;
  const dtype reals = job[dequantizes ? narrow_job::destination : narrow_job::source].type;
  const dtype codes = job[dequantizes ? narrow_job::source : narrow_job::destination].type;
  if (!holds_block_reals(reals) || !holds_block_codes(codes)) {
    return fail(errc::invalid_argument, dequantizes ? "cannot dequantize " : "cannot quantize ",
                name_of(job[narrow_job::source].type), " to ", name_of(job[narrow_job::destination].type),
                " in blocks: that is between f32, f16 or bf16 and i8, u8, i4, u4, f8_e4m3, f8_e5m2 or f4_e2m1");
  }
  if (const dtype scales = job[narrow_job::scales].type; !holds_block_scales(scales)) {
    return fail(errc::invalid_argument, "block scales are f32, f16, bf16 or f8_e8m0, not ", name_of(scales));
  }
  if (const dtype zeros = job[narrow_job::zero_points].type;
      job.has_zero_points() && !holds_zero_points(zeros, codes)) {
    return fail(errc::invalid_argument, name_of(codes),
                is_real(codes) ? " takes no zero points" : " needs zero points of its own type", ", got ",
                name_of(zeros));
  }
  HAFT_TRY(check_zero_point(job.zero_point, codes));
  if (job.work != narrow_work::dynamic_quantize || steps_of(job) >= 1) return {};
  return fail(errc::invalid_argument, name_of(codes), " has no values on one side of the zero point ", job.zero_point,
              "; give one in the middle of its range, or a tensor for the zero points");
}

/// Checks all that does not depend on the operands' memory, which need not be set.
inline result<void> check_block_job(const narrow_job& job) {
  HAFT_TRY(check_block_types(job));
  const geometry whole = job[narrow_job::destination].layout;
  HAFT_TRY(check_geometries(job[narrow_job::source].layout, whole));
  if (job.block.size() != whole.rank() ||
      std::ranges::any_of(job.block, [](std::int64_t extent) { return extent < 1; })) {
    return fail(errc::invalid_argument, "a block needs an extent of 1 or more for each of ", whole.rank(),
                " axes, got ", job.block);
  }
  values<max_rank> counts{};
  for (std::size_t axis = 0; axis < whole.rank(); ++axis) {
    counts[axis] = (whole.extents[axis] / job.block[axis]) + (whole.extents[axis] % job.block[axis] != 0 ? 1 : 0);
  }
  const geometry blocks{{counts.data(), whole.rank()}, {}};
  for (std::size_t k = narrow_job::scales; k < job.count; ++k) {
    if (!same_extents(job[k].layout, blocks)) {
      return fail(errc::shape_mismatch, "extents ", whole.extents, " in blocks of ", job.block, " need ", role_names[k],
                  " of extents ", blocks.extents, ", got ", job[k].layout.extents);
    }
    if (job.writes_to(k) && !job[k].layout.nests()) {
      return fail(errc::invalid_argument, "the strides ", job[k].layout.strides, " of the ", role_names[k],
                  " do not nest at extents ", blocks.extents, ", so an element could be written twice");
    }
  }
  return {};
}

/// For a job that `check_block_job` accepted and that is not empty.
inline result<void> route_blocks(const narrow_job& job, narrow_hook hook) {
  for (std::size_t later = 1; later < job.count; ++later) {
    for (std::size_t k = 0; k < later; ++k) {
      if ((job.writes_to(k) || job.writes_to(later)) && job[k].may_share_bytes_with(job[later])) {
        return fail(errc::invalid_argument, "the ", role_names[k], " and the ", role_names[later],
                    " share bytes, and one of them is written; use another tensor for it");
      }
    }
  }
  const result<bool> taken = hook != nullptr ? hook(job) : false;
  HAFT_TRY(taken);
  if (*taken) return {};
  narrow_mappings mappings;
  const result<narrow_job> on_host = mappings.open(job);
  HAFT_TRY(on_host);
  engine::run_blocks(*on_host);
  return mappings.close();
}

}  // namespace haft::detail
