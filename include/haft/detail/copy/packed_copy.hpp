// `copy` and `fill` of typed handles where an element type has 4 bits.
#pragma once

#include <haft/detail/copy/narrow_job.hpp>
#include <haft/detail/copy/transfer.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

#if !defined(HAFT_SEPARATE_COMPILATION)
#include <haft/detail/copy/packed_walk.hpp>
#endif

namespace haft::detail {
namespace include_haft_runtime_kernels_hpp_in_one_source_file {

/// Calls the function of the same name in <haft/detail/copy/packed_walk.hpp>.
result<void> run_packed(const narrow_job& job, narrow_hook hook);

}  // namespace include_haft_runtime_kernels_hpp_in_one_source_file

/// The job that sets each element of `out` to `*pattern`, a carrier that is in range. `move` moves such carriers.
inline narrow_job fill_job(const narrow_operand& out, const std::byte* pattern, const copy_request& move) noexcept {
  static constexpr std::array<std::int64_t, max_rank> zeros{};
  const geometry everywhere{out.layout.extents, {zeros.data(), out.layout.rank()}};
  const narrow_operand in{host_end(const_cast<std::byte*>(pattern), {}, 1), carrier_of(out.type), everywhere};
  return {.work = narrow_work::fill, .operands = {in, out}, .request = move};
}

/// Holds the pattern for the job of a typed `fill`. It borrows the destination's memory and layout.
template <packed T>
class packed_fill {
 public:
  packed_fill(const route_end& bytes, geometry layout, element auto value) noexcept
      : out_{bytes, dtype_of<T>, layout}, pattern_(element_cast<carrier<T>>(cast_in_any_mode<T>(value))) {}

  narrow_job get(const executor& threads) const noexcept {
    return fill_job(out_, reinterpret_cast<const std::byte*>(&pattern_), make_request<T, T>(cast{}, threads));
  }

 private:
  narrow_operand out_;
  carrier<T> pattern_;
};

/// All of `copy` where a type is packed. `request` has the kernels for the carriers.
template <handle Source, handle Destination>
result<void> copy_packed(const Source& source, const Destination& destination, const copy_request& request) {
  const auto from = axes_of(source.layout());
  const auto to = axes_of(destination.layout());
  HAFT_TRY(check_copy(from.view(), to.view(), request.conversion));
  return with_regions(source, destination, [&](const auto& in, const auto& out) {
    if (moves_whole_bytes(from.view(), to.view(), request.conversion))
      return route_copy(in, out, as_bytes_move(request));
    const narrow_operand read{route_end_of(in, access_mode::read), request.conversion.source, from.view()};
    const narrow_operand written{route_end_of(out, access_mode::write), request.conversion.destination, to.view()};
    return host_engine::run_packed({.operands = {read, written}, .request = request},
                                   narrow_hook_of<typename Destination::device_type, typename Source::device_type>());
  });
}

}  // namespace haft::detail
