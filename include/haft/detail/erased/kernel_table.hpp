// The host's kernels for every pair of element types. Only <haft/runtime/kernels.hpp> includes it.
#pragma once

#include <haft/detail/erased/conversion_route.hpp>
#include <haft/detail/host_copy/host_copy.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>
#include <utility>

namespace haft::detail::engine::kernel_table {

/// In the order of `dtype`. `i4` and `u4`, which come last there, are converted as their carriers.
using types =
    std::tuple<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
               std::uint64_t, f16, bf16, float, double, long double, f8_e4m3, f8_e5m2, f8_e8m0, f4_e2m1>;
inline constexpr std::size_t type_count = std::tuple_size_v<types>;
static_assert(type_count + 2 == dtype_table.size());

template <dtype Type>
using type_of = std::tuple_element_t<static_cast<std::size_t>(Type), types>;

/// In the order of `conversion_kind`, after `move`.
using conversions = std::tuple<cast, affine, quantize, dequantize>;
inline constexpr std::size_t step_count = std::tuple_size_v<conversions> * type_count * type_count;

/// Numbers every step that is not a move, from 0 to `step_count`.
constexpr std::size_t index_of(const conversion_step& step) noexcept {
  const std::size_t kind = static_cast<std::size_t>(step.kind) - 1;
  return (((kind * type_count) + static_cast<std::size_t>(step.source)) * type_count) +
         static_cast<std::size_t>(step.destination);
}

constexpr conversion_step step_at(std::size_t index) noexcept {
  return {static_cast<dtype>(index / type_count % type_count), static_cast<dtype>(index % type_count),
          static_cast<conversion_kind>((index / type_count / type_count) + 1)};
}

/// The kernels of a step, with an entry for each `vector_level`.
using kernels_by_level = const conversion_kernels*;

/// The indices of the steps that have kernels of their own. Only those are instantiated.
struct own_steps {
  std::array<std::uint16_t, step_count> indices{};
  std::size_t count = 0;
};
inline constexpr own_steps compiled = [] {
  own_steps found;
  for (std::uint16_t index = 0; index < step_count; ++index) {
    if (has_own_kernel(step_at(index))) found.indices[found.count++] = index;
  }
  return found;
}();

template <std::size_t Index>
constexpr kernels_by_level compile_step() noexcept {
  constexpr conversion_step step = step_at(Index);
  using read = type_of<step.source == dtype::boolean ? dtype::u8 : step.source>;  // a bool is a byte of 0 or 1
  using written = type_of<step.destination>;
  static_assert(dtype_of<written> == step.destination, "haft: `types` must be in the order of `dtype`");
  return conversion_kernels_by_level<read, written,
                               std::tuple_element_t<static_cast<std::size_t>(step.kind) - 1, conversions>>.data();
}

template <std::size_t... Nth>
constexpr std::array<kernels_by_level, step_count> compile_steps(std::index_sequence<Nth...> /*all*/) noexcept {
  const std::array<kernels_by_level, sizeof...(Nth)> kernels{compile_step<compiled.indices[Nth]>()...};
  std::array<kernels_by_level, step_count> all{};
  for (std::size_t nth = 0; nth < kernels.size(); ++nth) all[compiled.indices[nth]] = kernels[nth];
  return all;
}

/// Null for a step that has no kernel of its own.
inline constexpr auto own_kernels = compile_steps(std::make_index_sequence<compiled.count>{});

/// They are found when the first is needed, which takes microseconds. The compiler would take a second.
inline const conversion_route& route_for(const conversion_step& whole) noexcept {
  static const auto routes = [] {
    std::array<conversion_route, step_count> all{};
    for (std::size_t index = 0; index < step_count; ++index) all[index] = route_of(step_at(index));
    return all;
  }();
  return routes[index_of(whole)];
}

/// Takes one block of elements after another along `whole.route`, through two buffers that stay in the nearest cache.
inline void convert_in_steps(const conversion_run& whole) noexcept {
  constexpr std::ptrdiff_t block = 256;
  alignas(cache_line) std::array<std::array<std::byte, block * sizeof(double)>, 2> buffers;
  const conversion_route& route = *whole.route;
  std::array<conversion_kernels, conversion_route{}.steps.size()> kernels{};
  const auto level = static_cast<std::size_t>(best_vector_level());
  for (std::size_t k = 0; k < route.count; ++k) kernels[k] = own_kernels[index_of(route.steps[k])][level];

  const element_run& run = whole.elements;
  const auto source_size = static_cast<std::ptrdiff_t>(size_of(route.steps[0].source));
  const auto destination_size = static_cast<std::ptrdiff_t>(size_of(route.steps[route.count - 1U].destination));
  // The first block ends on a line of the destination, so that no line is streamed in part.
  const std::ptrdiff_t past_line = -bytes_to_boundary(run.destination, cache_line) & (cache_line - 1);
  std::ptrdiff_t count = block - (past_line / destination_size);
  for (std::ptrdiff_t done = 0; done < run.count; done += count, count = block) {
    count = std::min(count, run.count - done);
    const auto from_here = [done](const parameter& all) {
      return parameter{all.words + (all.varies ? 4 * done : 0), all.varies};
    };
    conversion_run part{{run.source + (done * source_size), nullptr, count, run.ahead},
                        from_here(whole.scale),
                        from_here(whole.offset),
                        false};
    for (std::size_t k = 0; k < route.count; ++k) {
      part.elements.destination = buffers[k % 2].data();
      if (k + 1 == route.count) {
        part.elements.destination = run.destination + (done * destination_size);
        part.streams = whole.streams;
      }
      (count < conversion_kernels::vector_run ? kernels[k].singly : kernels[k].in_vectors)(part);
      part.elements.source = part.elements.destination;
      part.elements.ahead = nullptr;
    }
  }
}

inline const kernel_set* moves_for(std::size_t element_bytes, vector_level level) noexcept {
  switch (element_bytes) {
    case 1:
      return &kernels_at<1>(level);
    case 2:
      return &kernels_at<2>(level);
    case 4:
      return &kernels_at<4>(level);
    case 8:
      return &kernels_at<8>(level);
    default:
      return &kernels_at<sizeof(long double)>(level);
  }
}

inline host_kernels kernels_for(const conversion_step& whole) noexcept {
  const vector_level level = best_vector_level();
  const std::size_t read = size_of(whole.source);
  const std::size_t written = size_of(whole.destination);
  const kernel_set* const moves = moves_for(read, level);
  if (whole.kind == conversion_kind::move) return {{moves}, nullptr, moves};

  const kernels_by_level own = own_kernels[index_of(whole)];
  conversion_kernels in_steps{convert_in_steps, convert_in_steps, own != nullptr ? nullptr : &route_for(whole), true};
  for (std::size_t k = 0; own == nullptr && k < in_steps.route->count; ++k) {
    in_steps.uses_vectors &=
        own_kernels[index_of(in_steps.route->steps[k])][static_cast<std::size_t>(level)].uses_vectors;
  }
  return {{moves, own != nullptr ? own[static_cast<std::size_t>(level)] : in_steps},
          walk_converting,
          read <= written ? moves : moves_for(written, level),
          check_conversion};
}

}  // namespace haft::detail::engine::kernel_table
