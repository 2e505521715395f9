// A copy between two pieces of host memory, given as pointers and geometries.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/core/result.hpp>
#include <haft/detail/host_copy/run_job.hpp>
#include <haft/layout/geometry.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace haft::detail {

/// Written out, because `std::equal` calls the C library, which a small copy feels.
inline bool same_extents(geometry a, geometry b) noexcept {
  bool same = a.rank() == b.rank();
  for (std::size_t axis = 0; same && axis < a.rank(); ++axis) same = a.extents[axis] == b.extents[axis];
  return same;
}

inline result<void> check_geometries(geometry source, geometry destination) {
  if (!same_extents(source, destination)) {
    return fail(errc::shape_mismatch, "cannot copy extents ", source.extents, " into extents ", destination.extents);
  }
  if (!destination.is_dense() && !destination.nests()) {
    return fail(errc::invalid_argument, "the destination's strides ", destination.strides, " do not nest at extents ",
                destination.extents, ", so an element could be written twice");
  }
  return {};
}

/// Everything that a copy can refuse, checked before any memory is touched or mapped.
template <class S, class D, class Conversion>
result<void> check_copy(geometry source, geometry destination, const Conversion& conversion) {
  HAFT_TRY(check_geometries(source, destination));
  return check_conversion<S, D>(conversion, source.extents);
}

/// The kernels of a copy. A conversion's are unset in a plain move.
struct copy_kernels {
  const engine::kernel_set* moves;
  engine::conversion_kernels conversions;
};

template <class S, class D, class Conversion>
inline constexpr bool is_plain_move = std::same_as<S, D> && std::same_as<Conversion, cast>;

/// The kernels at a level that this processor has.
template <class S, class D, class Conversion>
copy_kernels copy_kernels_at(engine::vector_level level) noexcept {
  if constexpr (is_plain_move<S, D, Conversion>) {
    return {&engine::kernels_at<sizeof(S)>(level), {}};
  } else {
    return {&engine::kernels_at<sizeof(S)>(level), engine::conversion_kernels_at<S, D, Conversion>(level)};
  }
}

/// From so many bytes of output on, little of it would still be in any cache when the copy ends.
inline constexpr std::ptrdiff_t streaming_bytes = std::ptrdiff_t{16} << 20;

template <class T>
engine::parameter parameter_of(const channel_values<T>& given) noexcept {
  return {reinterpret_cast<const std::byte*>(given.values().data()), given.is_list()};
}

/// Null for a plain move, which then does not compile the converter.
template <class S, class D, class Conversion>
constexpr engine::converting_walk walk_for() noexcept {
  if constexpr (is_plain_move<S, D, Conversion>) {
    return nullptr;
  } else {
    return engine::walk_converting;
  }
}

/// A job that still lacks its conversion's parameters.
[[gnu::always_inline]] inline engine::copy_job bare_job(geometry from, geometry to, std::optional<std::int64_t> axis,
                                                        std::size_t source_size, std::size_t destination_size,
                                                        const copy_kernels& kernels, engine::converting_walk walk,
                                                        std::ptrdiff_t streaming_from = streaming_bytes) noexcept {
  engine::copy_job job{{from, to, axis},
                       {static_cast<std::ptrdiff_t>(source_size), static_cast<std::ptrdiff_t>(destination_size),
                        walk != nullptr, false, kernels.moves},
                       {kernels.conversions, {}, {}},
                       walk};
  job.traits.streams =
      kernels.moves->stream != nullptr && job.nest.count * job.traits.destination_size >= streaming_from;
  return job;
}

/// Erases the types of a copy that `check_copy` accepted and that is not empty. The job borrows from `conversion`.
/// The last two arguments are for tests and benchmarks.
template <class S, class D, class Conversion>
engine::copy_job make_job(geometry from, geometry to, const Conversion& conversion,
                          const copy_kernels& kernels = copy_kernels_at<S, D, Conversion>(engine::best_vector_level()),
                          std::ptrdiff_t streaming_from = streaming_bytes) noexcept {
  constexpr engine::converting_walk walk = walk_for<S, D, Conversion>();
  if constexpr (std::same_as<Conversion, cast>) {
    return bare_job(from, to, std::nullopt, sizeof(S), sizeof(D), kernels, walk, streaming_from);
  } else {
    engine::copy_job job = bare_job(from, to, conversion.axis, sizeof(S), sizeof(D), kernels, walk, streaming_from);
    [[maybe_unused]] const auto& [unnamed, axis, scale, offset] = conversion;
    job.conversion.scale = parameter_of(scale);
    job.conversion.offset = parameter_of(offset);
    return job;
  }
}

/// Runs a copy that `check_copy` accepted. The pointers are to the elements at (0, ..., 0). Where the two share a byte,
/// it goes through a temporary, and fails if that cannot be had.
template <class S, class D, class Conversion>
result<void> host_copy(const S* source, geometry from, D* destination, geometry to, const Conversion& conversion,
                       const executor& threads = {}) {
  if (to.empty()) return {};
  return engine::run_job(make_job<S, D>(from, to, conversion), reinterpret_cast<const std::byte*>(source),
                         reinterpret_cast<std::byte*>(destination), threads);
}

}  // namespace haft::detail
