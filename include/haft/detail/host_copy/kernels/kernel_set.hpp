// The kernels of one vector level, as plain function pointers, so that all that plans and walks is no template.
#pragma once

#include <haft/detail/host_copy/kernels/cells.hpp>
#include <haft/detail/host_copy/kernels/levels.hpp>
#include <haft/detail/host_copy/kernels/masked.hpp>
#include <haft/detail/host_copy/kernels/pattern.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/transpose.hpp>
#include <haft/detail/host_copy/kernels/transpose_narrow.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>

namespace haft::detail::engine {

/// One kernel for each of 2, 4, 8 and 16 ways.
using kernel_family = std::array<tile_kernel, 4>;

/// A kernel that the level lacks, or that the element size has no use for, is null.
struct kernel_set {
  std::ptrdiff_t width;
  const kernel_set* narrower;  ///< For rows too short for this width.
  kernel_family transpose;
  kernel_family split;
  kernel_family merge;
  std::array<tile_kernel, 2> halves;  ///< For cells of 1 and 2 bytes.
  tile_kernel triples;
  tile_kernel follow;
  tile_kernel masked;
  tile_kernel (*small_cells)(std::ptrdiff_t cell) noexcept;
  tile_kernel large_cells;
  void (*stream)(const element_run&) noexcept;

  /// The kernel that moves cells of this size one at a time.
  tile_kernel for_cells(std::ptrdiff_t bytes) const noexcept {
    return bytes < cache_line ? small_cells(bytes) : large_cells;
  }

  /// False for a kernel that moves cells of less than a lane one at a time.
  bool moves_vectors(tile_kernel kernel, std::ptrdiff_t cell) const noexcept {
    return cell >= lane_bytes || (kernel != small_cells(cell) && kernel != small_cells(cell < 4 ? 4 : 8));
  }
};

template <class Isa, class Kernel, bool Wanted = true, class Arguments = tile>
constexpr auto entry_if() noexcept -> void (*)(const Arguments&) noexcept {
  if constexpr (Wanted) return Isa::template enter<Kernel, const Arguments&>;
  return nullptr;
}

template <class Isa>
constexpr tile_kernel masked_kernel() noexcept {
  if constexpr (Isa::masks) return move_masked<Isa>;
  return nullptr;
}

enum class family { transpose, split, merge };

template <family Of, class Isa, std::size_t Ways, std::size_t MostWays>
constexpr tile_kernel member() noexcept {
  if constexpr (Ways > MostWays) {
    return nullptr;
  } else if constexpr (Of == family::transpose) {
    return entry_if<Isa, each_layer<transpose_rows<Ways>>>();
  } else if constexpr (Of == family::split) {
    return split_rows<Isa, Ways>;
  } else {
    return merge_rows<Isa, Ways>;
  }
}

/// The kernel with the most ways comes from `Isa`, and those with fewer from `Lesser`.
template <family Of, class Isa, std::size_t MostWays, class Lesser = Isa>
constexpr kernel_family make_family() noexcept {
  return {member<Of, std::conditional_t<MostWays == 2, Isa, Lesser>, 2, MostWays>(),
          member<Of, std::conditional_t<MostWays == 4, Isa, Lesser>, 4, MostWays>(),
          member<Of, std::conditional_t<MostWays == 8, Isa, Lesser>, 8, MostWays>(), member<Of, Isa, 16, MostWays>()};
}

/// Instantiates only what elements of `Size` bytes can need. The kernels that shuffle no bytes come from `Plain`,
/// except that those for the rare transpositions of cells wider than an element come from `Rare`.
template <class Isa, std::size_t Size, class Plain = Isa, class Rare = Plain>
constexpr kernel_set make_kernel_set(const kernel_set* narrower) noexcept {
  constexpr std::size_t ways = lane_bytes / Size;
  // Wider vectors do little for these, which are rare at 16 ways or bound by their stores, and they are dear to
  // compile.
  constexpr std::size_t shuffled_ways = !Isa::shuffles             ? 0
                                        : Isa::width == lane_bytes ? ways
                                                                   : std::min<std::size_t>(ways, 8);
  constexpr bool is_widest = Isa::width > 2 * lane_bytes;  // which has the masked kernel for pixels
  return {Isa::width,
          narrower,
          make_family<family::transpose, Plain, ways, Rare>(),
          make_family<family::split, Isa, is_widest ? 0 : shuffled_ways>(),
          make_family<family::merge, Isa, is_widest ? 0 : shuffled_ways>(),
          {entry_if<baseline_isa, transpose_halves<1>, Size == 1>(),
           entry_if<baseline_isa, transpose_halves<2>, Size <= 2>()},
          entry_if<Isa, each_layer<transpose_triples>, (Isa::shuffles && Size == 1)>(),
          entry_if<Isa, each_layer<follow_pattern>, (Isa::shuffles && !is_widest)>(),
          masked_kernel<Isa>(),
          small_cell_kernel<Size>,
          entry_if<Plain, each_layer<move_large_cells>>(),
          entry_if<Plain, stream_bytes, Isa::streams, element_run>()};
}

/// The kernels for elements of `Size` bytes at a level that this processor has.
template <std::size_t Size>
const kernel_set& kernels_at([[maybe_unused]] vector_level level) noexcept {
  static constexpr kernel_set lowest = make_kernel_set<baseline_isa, Size>(nullptr);
#if defined(HAFT_DETAIL_X86_64)
  static constexpr kernel_set narrow = make_kernel_set<ssse3, Size, sse2>(nullptr);
  static constexpr kernel_set wide = make_kernel_set<avx2, Size>(&narrow);
  static constexpr kernel_set widest = make_kernel_set<avx512, Size, avx512, avx2>(&wide);
  if (level == vector_level::avx512) return widest;
  if (level == vector_level::avx2) return wide;
  if (level == vector_level::ssse3) return narrow;
#endif
  return lowest;
}

}  // namespace haft::detail::engine
