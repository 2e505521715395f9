// A copy with its types as values: what a device's own `copy` hook gets, and what runs between two mappings.
#pragma once

#include <haft/core/dtype.hpp>
#include <haft/detail/host_copy/host_copy.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace haft {

enum class conversion_kind : std::uint8_t {
  move,  ///< Equal types, and the bits are kept.
  cast,
  affine,
  quantize,
  dequantize,
};

/// What a copy does to each element. Its arguments have been checked, and its lists are borrowed.
struct element_conversion {
  dtype source = dtype::u8;
  dtype destination = dtype::u8;
  conversion_kind kind = conversion_kind::move;
  std::optional<std::int64_t> axis = std::nullopt;  ///< The axis that the lists run along.
  channel_values<float> scale = 1.F;
  channel_values<float> bias = 0.F;             ///< Of `affine`.
  channel_values<std::int32_t> zero_point = 0;  ///< Of `quantize` and `dequantize`.

  static constexpr element_conversion move_of(dtype type) noexcept { return {type, type}; }

  constexpr bool has_lists() const noexcept { return scale.is_list() || bias.is_list() || zero_point.is_list(); }

  /// For the part of a tensor that has `count` indices along the axis, from `first` on.
  constexpr element_conversion for_channels(std::int64_t first, std::int64_t count) const noexcept {
    const auto part = [&](const auto& all) {
      return all.part(static_cast<std::size_t>(first), static_cast<std::size_t>(count));
    };
    return {source, destination, kind, axis, part(scale), part(bias), part(zero_point)};
  }
};

namespace detail {

/// The host's kernels for one conversion, and for moving whichever of its two types is narrower.
struct host_kernels {
  copy_kernels converting{};
  engine::converting_walk walk = nullptr;  // null for a move
  const engine::kernel_set* narrow_moves = nullptr;
};

struct requests;

}  // namespace detail

/// What a device's `copy` hook is asked to do. It borrows the conversion's lists and the executor for that call.
class copy_request {
 public:
  copy_request() = default;
  /// For `copy`.
  copy_request(const element_conversion& of, const executor& on, const detail::host_kernels& kernels) noexcept
      : conversion(of), threads(on), kernels_(kernels) {}

  element_conversion conversion;
  executor threads;

  /// Does the copy between host addresses, which are those of the elements at (0, ..., 0), and equal extents.
  result<void> run_on_host(const std::byte* source, geometry from, std::byte* destination, geometry to) const {
    return detail::engine::run_job(host_job(from, to), source, destination, threads);
  }

 private:
  friend detail::requests;

  detail::engine::copy_job host_job(geometry from, geometry to) const noexcept {
    auto job = detail::bare_job(from, to, conversion.axis, size_of(conversion.source), size_of(conversion.destination),
                                kernels_.converting, kernels_.walk);
    job.conversion.scale = detail::parameter_of(conversion.scale);
    job.conversion.offset = conversion.kind == conversion_kind::affine ? detail::parameter_of(conversion.bias)
                                                                       : detail::parameter_of(conversion.zero_point);
    return job;
  }

  detail::host_kernels kernels_;
};

namespace detail {

/// The way in for haft's own devices and plans.
struct requests {
  static auto& kernels(auto& of) noexcept { return of.kernels_; }

  /// It points into the request.
  static engine::copy_job host_job(const copy_request& of, geometry from, geometry to) noexcept {
    return of.host_job(from, to);
  }

  /// The plain move of the narrower type, or of the destination's if they are equally wide.
  static copy_request narrow_move(const copy_request& of) noexcept {
    const bool widens = size_of(of.conversion.source) < size_of(of.conversion.destination);
    return {element_conversion::move_of(widens ? of.conversion.source : of.conversion.destination),
            of.threads,
            {{of.kernels_.narrow_moves, {}}, nullptr, of.kernels_.narrow_moves}};
  }

  static copy_request source_move(const copy_request& of) noexcept {
    return {element_conversion::move_of(of.conversion.source), of.threads, {{of.kernels_.converting.moves, {}}}};
  }
};

template <class S, class D, class Conversion>
constexpr element_conversion erase_conversion([[maybe_unused]] const Conversion& given) noexcept {
  constexpr dtype source = dtype_of<S>;
  constexpr dtype destination = dtype_of<D>;
  if constexpr (std::same_as<Conversion, cast>) {
    return {source, destination, source == destination ? conversion_kind::move : conversion_kind::cast};
  } else if constexpr (std::same_as<Conversion, affine>) {
    return {source, destination, conversion_kind::affine, given.axis, given.scale, given.bias};
  } else {
    const auto kind = std::same_as<Conversion, quantize> ? conversion_kind::quantize : conversion_kind::dequantize;
    return {source, destination, kind, given.axis, given.scale, 0.F, given.zero_point};
  }
}

/// All but the narrow moves, which only a copy across a bus needs.
template <class S, class D, class Conversion>
host_kernels converting_kernels() noexcept {
  return {copy_kernels_at<S, D, Conversion>(engine::best_vector_level()), walk_for<S, D, Conversion>()};
}

template <class S, class D>
const engine::kernel_set* narrow_move_kernels() noexcept {
  return &engine::kernels_at<(sizeof(S) < sizeof(D) ? sizeof(S) : sizeof(D))>(engine::best_vector_level());
}

/// For a conversion that `check_copy` accepted. The request borrows its lists.
template <class S, class D, class Conversion>
copy_request make_request(const Conversion& conversion, const executor& threads = {}) noexcept {
  copy_request request{erase_conversion<S, D>(conversion), threads, converting_kernels<S, D, Conversion>()};
  requests::kernels(request).narrow_moves = narrow_move_kernels<S, D>();
  return request;
}

}  // namespace detail
}  // namespace haft
