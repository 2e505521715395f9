// Packing channels into blocks, as in NC4HW4 or nChw16c, and unpacking them.
//
// A blocked tensor has one axis more than the plain one. The channel axis counts blocks, and a new last axis runs
// through the lanes of a block: [N, C, H, W] in blocks of 4 is [N, ceil(C / 4), H, W, 4].
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/copy/fill.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/detail/host_copy/temporary.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace haft {
namespace detail {

inline result<void> check_blocks(geometry plain, geometry blocked, std::size_t axis) {
  const std::int64_t lanes = blocked.extents.back();
  if (lanes == 0) return fail(errc::invalid_argument, "blocks need at least one lane, got extents ", blocked.extents);
  std::array<std::int64_t, max_rank> wanted{};
  std::copy(plain.extents.begin(), plain.extents.end(), wanted.begin());
  wanted[axis] = (plain.extents[axis] / lanes) + (plain.extents[axis] % lanes != 0 ? 1 : 0);
  wanted[plain.rank()] = lanes;
  if (std::equal(blocked.extents.begin(), blocked.extents.end(), wanted.begin())) return {};
  return fail(errc::shape_mismatch, "extents ", plain.extents, " in blocks of ", lanes, " along axis ", axis, " are ",
              std::span<const std::int64_t>{wanted.data(), blocked.rank()}, ", got ", blocked.extents);
}

/// Some blocks with the same number of channels each, as two geometries of the blocked rank. The last axis counts the
/// blocks and the channel axis their lanes, so a conversion's axis keeps its number.
class block_range {
 public:
  block_range(geometry plain, geometry blocked, std::size_t axis, std::int64_t blocks, std::int64_t lanes) noexcept
      : rank_(blocked.rank()) {
    std::copy(plain.extents.begin(), plain.extents.end(), extents_.begin());
    std::copy(plain.strides.begin(), plain.strides.end(), plain_.begin());
    std::copy(blocked.strides.begin(), blocked.strides.end(), blocked_.begin());
    extents_[axis] = lanes;
    extents_[rank_ - 1] = blocks;
    plain_[rank_ - 1] = blocks > 1 ? plain.strides[axis] * lanes : 0;
    std::swap(blocked_[axis], blocked_[rank_ - 1]);
  }

  geometry plain() const noexcept { return with(plain_); }
  geometry blocked() const noexcept { return with(blocked_); }
  void keep_one_of(std::size_t axis) noexcept { extents_[axis] = 1; }

 private:
  using list = std::array<std::int64_t, max_rank>;

  geometry with(const list& strides) const noexcept { return {{extents_.data(), rank_}, {strides.data(), rank_}}; }

  std::size_t rank_;
  list extents_{};
  list plain_{};
  list blocked_{};
};

/// Whether a conversion's lists run along this axis.
inline bool runs_along(const element_conversion& conversion, std::size_t axis) noexcept {
  return conversion.has_lists() && conversion.axis == static_cast<std::int64_t>(axis);
}

/// Unpacks whole blocks, with lists for all their channels, in one pass on the host. A channel's block and lane are
/// neighbours among the destination's loops, so the engine can take the two for one axis.
inline result<void> unpack_on_host(const leased_region<host>& source, const leased_region<host>& destination,
                                   const copy_request& request) {
  return host_engine::run_copy(first_element(source), source.layout, first_element(destination), destination.layout,
                               request.conversion, requests::kernels(request), request.threads,
                               static_cast<std::ptrdiff_t>(destination.layout.extents.back()));
}

/// Copies the channels between a plain and a blocked tensor that do not overlap.
template <class From, class To>
result<void> copy_blocks(const leased_region<From>& source, const leased_region<To>& destination, std::size_t axis,
                         const copy_request& request) {
  const bool packs = source.layout.rank() < destination.layout.rank();
  const geometry plain = packs ? source.layout : destination.layout;
  const geometry blocked = packs ? destination.layout : source.layout;
  const std::int64_t channels = plain.extents[axis];
  const std::int64_t lanes = blocked.extents.back();
  const bool per_channel = runs_along(request.conversion, axis);
  copy_request piece = request;
  std::int64_t first = 0;
  if constexpr (std::same_as<From, host> && std::same_as<To, host>) {
    if (per_channel && !packs && lanes > 1 && channels >= lanes) {
      const block_range whole{plain, blocked, axis, channels / lanes, lanes};
      first = channels / lanes * lanes;
      piece.conversion = request.conversion.for_channels(0, first);
      HAFT_TRY(unpack_on_host(source.part(0, whole.blocked()), destination.part(0, whole.plain()), piece));
    }
  }
  while (first < channels) {
    const std::int64_t blocks = per_channel ? 1 : std::max<std::int64_t>((channels - first) / lanes, 1);
    const std::int64_t used = std::min(channels - first, lanes);
    const block_range part{plain, blocked, axis, blocks, used};
    const std::int64_t in_plain = first * plain.strides[axis];
    const std::int64_t in_blocked = first / lanes * blocked.strides[axis];
    if (per_channel) piece.conversion = request.conversion.for_channels(first, used);
    HAFT_TRY(route_copy(source.part(packs ? in_plain : in_blocked, packs ? part.plain() : part.blocked()),
                        destination.part(packs ? in_blocked : in_plain, packs ? part.blocked() : part.plain()), piece));
    first += blocks * used;
  }
  return {};
}

/// As above for any two tensors: it takes several copies, so the source is set aside first if they could change it.
template <class S, class From, class To>
result<void> copy_blocks_safely(const leased_region<From>& source, const leased_region<To>& destination,
                                std::size_t axis, const copy_request& request) {
  if (!may_share_bytes(source.elements(), destination.elements()))
    return copy_blocks(source, destination, axis, request);
  engine::temporary aside;
  HAFT_TRY(aside.allocate(static_cast<std::ptrdiff_t>(source.layout.count()), sizeof(S)));
  std::array<std::int64_t, max_rank> strides{};
  std::int64_t step = 1;
  for (std::size_t k = source.layout.rank(); k-- > 0; step *= source.layout.extents[k]) strides[k] = step;
  const leased_region<host> kept =
      host_region(aside.data(), {source.layout.extents, {strides.data(), source.layout.rank()}}, sizeof(S));
  HAFT_TRY(route_copy(source.part(0, source.layout), kept.part(0, kept.layout),
                      make_request<S, S>(cast{}, request.threads)));
  return copy_blocks(kept, destination, axis, request);
}

/// Writes the lanes of the last block that no channel fills.
template <class D, class Device>
result<void> fill_spare_lanes(geometry plain, const leased_region<Device>& destination, std::size_t axis,
                              const copy_request& request, std::optional<D> value) {
  const element_conversion& given = request.conversion;
  const geometry blocked = destination.layout;
  const std::int64_t lanes = blocked.extents.back();
  const std::int64_t used = plain.extents[axis] % lanes;
  if (used == 0) return {};
  block_range spare{plain, blocked, axis, 1, lanes - used};
  const std::int64_t first = ((blocked.extents[axis] - 1) * blocked.strides[axis]) + (used * blocked.strides.back());
  const channel_values<std::int32_t>& zero_point = given.zero_point;
  const bool takes_zero_point =
      !value && given.kind == conversion_kind::quantize && !(runs_along(given, axis) && zero_point.is_list());
  if (!takes_zero_point || !zero_point.is_list()) {
    return fill_region(destination.part(first, spare.blocked()),
                       takes_zero_point ? element_cast<D>(zero_point[0]) : value.value_or(D{}), request.threads);
  }
  const auto along = static_cast<std::size_t>(given.axis.value_or(0));
  spare.keep_one_of(along);
  for (std::size_t index = 0; index < zero_point.size(); ++index) {
    HAFT_TRY(fill_region(destination.part(first + (to_index(index) * blocked.strides[along]), spare.blocked()),
                         element_cast<D>(zero_point[index]), request.threads));
  }
  return {};
}

template <std::size_t Axis, class S, class D, std::size_t PlainRank, std::size_t BlockedRank, class Conversion>
result<void> check_block_copy(const axes<PlainRank>& plain, const axes<BlockedRank>& blocked, geometry destination,
                              const Conversion& conversion) {
  static_assert(BlockedRank == PlainRank + 1,
                "haft: a blocked tensor has one axis more than the plain one, for the lanes");
  static_assert(!packed<S> && !packed<D>,
                "haft: channel blocks hold whole bytes; for 4-bit elements, haft::copy a reshaped and permuted view");
  static_assert(Axis < PlainRank, "haft: the channel axis must be one of the plain tensor's");
  HAFT_TRY(check_blocks(plain.view(), blocked.view(), Axis));
  HAFT_TRY(check_geometries(destination, destination));
  return check_conversion(erase_conversion<S, D>(conversion), plain.extents);
}

}  // namespace detail

/// Copies a plain tensor into a blocked one, whose last extent is the size of a block: `pack_channels<1>(nchw,
/// nc4hw4)`. A conversion's axis is one of the plain tensor's. It converts, fails, uses `threads` and treats overlap as
/// `copy` does.
///
/// The spare lanes of the last block get `spare`. Without it they get zero, or with `quantize` the zero point, unless
/// each channel has its own.
template <std::size_t Axis, handle Source, handle Destination, class Conversion = detail::cast>
result<void> pack_channels(const Source& source, const Destination& destination, const Conversion& conversion = {},
                           std::optional<typename Destination::value_type> spare = std::nullopt,
                           const executor& threads = {}) {
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  const auto blocked = detail::axes_of(destination.layout());
  HAFT_TRY(detail::check_block_copy<Axis, read, written>(detail::axes_of(source.layout()), blocked, blocked.view(),
                                                         conversion));
  const copy_request request = detail::make_request<read, written>(conversion, threads);
  return detail::with_regions(source, destination, [&](const auto& in, const auto& out) -> result<void> {
    HAFT_TRY(detail::copy_blocks_safely<read>(in, out, Axis, request));
    return detail::fill_spare_lanes(in.layout, out, Axis, request, spare);
  });
}

/// The same with a `spare` of any type, which is cast as `fill` would.
template <std::size_t Axis, handle Source, handle Destination, class Conversion = detail::cast>
result<void> pack_channels(const Source& source, const Destination& destination, const Conversion& conversion,
                           element auto spare, const executor& threads = {}) {
  return pack_channels<Axis>(source, destination, conversion,
                             std::optional(detail::cast_in_any_mode<typename Destination::value_type>(spare)), threads);
}

/// The same with an executor and no `spare`.
template <std::size_t Axis, handle Source, handle Destination, detail::conversion Conversion = detail::cast>
result<void> pack_channels(const Source& source, const Destination& destination, const Conversion& conversion,
                           const executor& threads) {
  return pack_channels<Axis>(source, destination, conversion, std::nullopt, threads);
}

template <std::size_t Axis, handle Source, handle Destination>
result<void> pack_channels(const Source& source, const Destination& destination, const executor& threads) {
  return pack_channels<Axis>(source, destination, detail::cast{}, threads);
}

/// The way back from `pack_channels`. The spare lanes are ignored.
template <std::size_t Axis, handle Source, handle Destination, class Conversion = detail::cast>
result<void> unpack_channels(const Source& source, const Destination& destination, const Conversion& conversion = {},
                             const executor& threads = {}) {
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  const auto plain = detail::axes_of(destination.layout());
  HAFT_TRY(
      detail::check_block_copy<Axis, read, written>(plain, detail::axes_of(source.layout()), plain.view(), conversion));
  return detail::with_regions(source, destination, [&](const auto& in, const auto& out) {
    return detail::copy_blocks_safely<read>(in, out, Axis, detail::make_request<read, written>(conversion, threads));
  });
}

template <std::size_t Axis, handle Source, handle Destination>
result<void> unpack_channels(const Source& source, const Destination& destination, const executor& threads) {
  return unpack_channels<Axis>(source, destination, detail::cast{}, threads);
}

}  // namespace haft
