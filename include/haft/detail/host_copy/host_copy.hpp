// The ways into the engine: a copy between two pieces of host memory, with its types as values.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/core/result.hpp>
#include <haft/detail/copy/checks.hpp>
#include <haft/detail/copy/copy_end.hpp>
#include <haft/detail/host_copy/host_kernels.hpp>
#include <haft/detail/host_copy/run_job.hpp>
#include <haft/layout/geometry.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace haft::detail::engine {

template <class S, class D, class Conversion>
// NOLINTNEXTLINE(misc-redundant-expression): both may be one type
inline constexpr bool is_plain_move = dtype_of<S> == dtype_of<D> && std::same_as<Conversion, cast>;

/// Compiles the kernels of one conversion, and gives those of a level that this processor has.
template <class S, class D, class Conversion>
host_kernels host_kernels_at(vector_level level) noexcept {
  if constexpr (is_plain_move<S, D, Conversion>) {
    return {{&kernels_at<sizeof(S)>(level)}};
  } else {
    host_kernels made{{&kernels_at<sizeof(S)>(level), conversion_kernels_at<S, D, Conversion>(level)}, walk_converting};
    if constexpr (!std::same_as<Conversion, cast>) made.check_arguments = check_conversion;
    return made;
  }
}

template <class T>
parameter parameter_of(const channel_values<T>& given) noexcept {
  return {reinterpret_cast<const std::byte*>(given.data()), given.is_list()};
}

/// For a copy that `check_copy` accepted and that is not empty. The job borrows from `conversion`. The last argument is
/// for tests.
inline copy_job make_job(geometry from, geometry to, const element_conversion& conversion, const host_kernels& kernels,
                         std::ptrdiff_t streaming_from = streaming_bytes) noexcept {
  const bool has_bias = conversion.kind == conversion_kind::affine;
  copy_job job{{from, to, conversion.axis},
               {static_cast<std::ptrdiff_t>(size_of(conversion.source)),
                static_cast<std::ptrdiff_t>(size_of(conversion.destination)), kernels.walk != nullptr, false,
                kernels.converting.moves},
               {kernels.converting.conversions, parameter_of(conversion.scale),
                has_bias ? parameter_of(conversion.bias) : parameter_of(conversion.zero_point)},
               kernels.walk};
  // A conversion streams only types of 4 bytes or more, whose vectors are whole.
  job.traits.streams = kernels.converting.moves->stream != nullptr &&
                       (!job.traits.converts || job.traits.destination_size >= 4) &&
                       job.nest.count * job.traits.destination_size >= streaming_from;
  return job;
}

/// Runs a copy that `check_copy` accepted and that is not empty. The pointers are to the elements at (0, ..., 0). Where
/// the two share a byte it goes through a temporary, and fails if that cannot be had.
///
/// With several `channel_blocks`, the conversion's lists are that many times as long as their axis, and go on along the
/// axis that is next outside it in the destination.
inline result<void> run_copy(const std::byte* source, geometry from, std::byte* destination, geometry to,
                             const element_conversion& conversion, const host_kernels& kernels, const executor& threads,
                             std::ptrdiff_t channel_blocks) {
  copy_job job = make_job(from, to, conversion, kernels);
  job.nest.channels.count *= channel_blocks;
  return run_job(job, source, destination, threads);
}

/// All of `copy` between two passthroughs.
inline result<void> copy_pointers(const std::byte* source, geometry from, std::byte* destination, geometry to,
                                  const element_conversion& conversion, const host_kernels& kernels,
                                  const executor& threads) {
  HAFT_TRY(check_geometries(from, to));
  if (kernels.check_arguments != nullptr) HAFT_TRY(kernels.check_arguments(conversion, from.extents));
  if (to.empty()) return {};
  return run_copy(source, from, destination, to, conversion, kernels, threads, 1);
}

/// All of `copy` between any other two tensors of the host.
inline result<void> copy_handles(const copy_end<host>& source, const copy_end<host>& destination,
                                 const element_conversion& conversion, const host_kernels& kernels,
                                 const executor& threads) {
  HAFT_TRY(check_geometries(source.layout, destination.layout));
  if (kernels.check_arguments != nullptr) HAFT_TRY(kernels.check_arguments(conversion, source.layout.extents));
  if (destination.layout.empty()) return {};
  const auto in = source.lease(access_mode::read);
  HAFT_TRY(in);
  const auto out = destination.lease(access_mode::write);
  HAFT_TRY(out);
  return run_copy(first_element(*in), in->layout, first_element(*out), out->layout, conversion, kernels, threads, 1);
}

struct planned_job {
  explicit planned_job(const copy_job& of) noexcept : job(of) { make_schedule(plan, job.nest, job.traits); }

  copy_job job;
  schedule plan;
};

/// As `make_job`, with a schedule. It is a template so that only a file with a plan compiles it.
template <class Planned = planned_job>
std::shared_ptr<const Planned> plan_job(geometry from, geometry to, const element_conversion& conversion,
                                        const host_kernels& kernels) {
  return std::make_shared<const Planned>(make_job(from, to, conversion, kernels));
}

inline result<void> run_planned(const planned_job& planned, const std::byte* source, std::byte* destination,
                                const executor& threads) {
  if (overlaps(planned.job, source, destination)) {
    return run_job(planned.job, source, destination, threads);
  }
  run_spread(planned.plan, planned.job, source, destination, threads);
  return {};
}

}  // namespace haft::detail::engine
