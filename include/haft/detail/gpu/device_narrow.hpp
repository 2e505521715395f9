// A job with 4-bit elements or block scales, whose operands are all on GPUs of one API.
#pragma once

#include <haft/detail/gpu/device_copy.hpp>
#include <haft/detail/gpu_kernels/narrow_launch.hpp>

#include <array>
#include <span>

namespace haft::detail::gpu {

/// `memory` has the block of each operand, by their roles; a fill's source has none. It gives false where no kernel can
/// do the job, and the caller maps instead.
inline result<bool> narrow_on_device(const narrow_job& job, std::array<const block*, 4> memory,
                                     preamble* first = nullptr) {
  const block& out = *memory[narrow_job::destination];
  context_state& context = *out.context;
  std::array<kernel_operand, 4> buffers{};
  for (std::size_t k = job.first_on_device(); k < job.count; ++k) {
    const block& one = *memory[k];
    if (one.context != &context) return false;
    // A kernel reads the bytes of which it writes one half, and the scales that it has found.
    const bool is_only_written = k == narrow_job::destination && !is_packed(job[k].type);
    const access_mode written = is_only_written ? access_mode::write : access_mode::read_write;
    if (!has_kernels_for(one, job.writes_to(k) ? written : access_mode::read)) return left_to_host(context, first);
    for (std::size_t other = job.first_on_device(); other < k; ++other) {
      // Commands on two buffers over one range of the host's memory are undefined.
      if (one.aliases(*memory[other]) && (one.is_foreign_memory() || memory[other]->is_foreign_memory())) return false;
      if ((job.writes_to(k) || job.writes_to(other)) &&
          (one.aliases(*memory[other]) || job[k].may_share_bytes_with(job[other])))
        return false;
    }
    buffers[k] = operand_of(one, job[k].bytes);
  }
  if (!kernel_cache::can_convert(job.request.conversion)) return false;

  narrow_launch kernels(context.kernels, job, buffers);
  if (const result<void> prepared = kernels.prepare(); !prepared) return left_to_host(prepared.error(), first);
  const auto operand_for = [&](std::size_t k) {
    const std::size_t role = k >= job.first_on_device() && k < job.count ? k : narrow_job::destination;
    return operand{*memory[role], job.writes_to(role) ? access_mode::write : access_mode::read};
  };
  const std::array operands{operand_for(0), operand_for(1), operand_for(2), operand_for(3)};
  const auto own = std::span(operands).first(job.count).subspan(job.first_on_device());
  if (job.request.report() == nullptr) return run_on_device(own, first, [&] { return kernels.enqueue(); });
  if (!context.table.could_enqueue(own)) return false;
  job.request.report()->add_pass(false, job.request.conversion.kind != conversion_kind::move, kernels.has_lanes());
  return true;
}

}  // namespace haft::detail::gpu
