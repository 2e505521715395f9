// Packing channels into blocks, as in NC4HW4 or nChw16c, and unpacking them.
//
// A blocked tensor has one axis more than the plain one. The channel axis counts blocks, and a new last axis runs
// through the lanes of a block: [N, C, H, W] in blocks of 4 is [N, ceil(C / 4), H, W, 4].
#pragma once

#include <haft/copy/copy.hpp>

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
  /// One element, everywhere.
  geometry broadcast() const noexcept { return with(zeros); }

 private:
  using list = std::array<std::int64_t, max_rank>;
  static constexpr list zeros{};

  geometry with(const list& strides) const noexcept { return {{extents_.data(), rank_}, {strides.data(), rank_}}; }

  std::size_t rank_;
  list extents_{};
  list plain_{};
  list blocked_{};
};

/// Whether a conversion's lists run along this axis.
template <class Conversion>
bool runs_along([[maybe_unused]] const Conversion& conversion, [[maybe_unused]] std::size_t axis) noexcept {
  if constexpr (!std::same_as<Conversion, cast>) return conversion.axis == static_cast<std::int64_t>(axis);
  return false;
}

/// The conversion of the channels from `first` on.
template <class Conversion>
Conversion from_channel(const Conversion& conversion, [[maybe_unused]] std::int64_t first) noexcept {
  if constexpr (std::same_as<Conversion, cast>) {
    return conversion;
  } else {
    const auto rest = [first]<class T>(const axis_values<T>& all) {
      return all.is_list() ? axis_values<T>{all.values().subspan(static_cast<std::size_t>(first))} : all;
    };
    const auto& [axis, scale, offset] = conversion;
    return {axis, rest(scale), rest(offset)};
  }
}

/// Copies the channels between a plain and a blocked tensor that do not overlap.
template <bool Packs, class S, class D, class Conversion>
result<void> copy_blocks(const S* source, geometry from, D* destination, geometry to, std::size_t axis,
                         const Conversion& conversion) {
  const geometry plain = Packs ? from : to;
  const geometry blocked = Packs ? to : from;
  const std::int64_t channels = plain.extents[axis];
  const std::int64_t lanes = blocked.extents.back();
  const bool per_channel = runs_along(conversion, axis);
  for (std::int64_t first = 0; first < channels;) {
    const std::int64_t blocks = per_channel ? 1 : std::max<std::int64_t>((channels - first) / lanes, 1);
    const std::int64_t used = std::min(channels - first, lanes);
    const block_range part{plain, blocked, axis, blocks, used};
    const std::int64_t in_plain = first * plain.strides[axis];
    const std::int64_t in_blocked = first / lanes * blocked.strides[axis];
    HAFT_TRY(host_copy(source + (Packs ? in_plain : in_blocked), Packs ? part.plain() : part.blocked(),
                       destination + (Packs ? in_blocked : in_plain), Packs ? part.blocked() : part.plain(),
                       from_channel(conversion, per_channel ? first : 0)));
    first += blocks * used;
  }
  return {};
}

/// As above for any two tensors: it takes several copies, so the source is set aside first if they could change it.
template <bool Packs, class S, class D, class Conversion>
result<void> copy_blocks_safely(const S* source, geometry from, D* destination, geometry to, std::size_t axis,
                                const Conversion& conversion) {
  const auto address = [](const auto* origin, std::int64_t offset) {
    return reinterpret_cast<std::uintptr_t>(origin + offset);
  };
  const reach read = from.span();
  const reach written = to.span();
  if (address(source, read.end) <= address(destination, written.begin) ||
      address(destination, written.end) <= address(source, read.begin)) {
    return copy_blocks<Packs>(source, from, destination, to, axis, conversion);
  }
  const auto aside = engine::make_temporary(static_cast<std::ptrdiff_t>(read.end - read.begin), sizeof(S));
  HAFT_TRY(aside);
  S* origin = reinterpret_cast<S*>(aside->get()) - read.begin;
  // The temporary has the source's own strides. Unless they nest, that takes the whole span.
  if (from.nests()) {
    HAFT_TRY(host_copy(source, from, origin, from, cast{}));
  } else {
    std::copy(source + read.begin, source + read.end, origin + read.begin);
  }
  return copy_blocks<Packs>(static_cast<const S*>(origin), from, destination, to, axis, conversion);
}

/// Writes the lanes of the last block that no channel fills.
template <class S, class D, class Conversion>
result<void> fill_spare_lanes(geometry plain, D* destination, geometry blocked, std::size_t axis,
                              [[maybe_unused]] const Conversion& conversion, std::optional<D> value) {
  const std::int64_t lanes = blocked.extents.back();
  const std::int64_t used = plain.extents[axis] % lanes;
  if (used == 0) return {};
  const block_range spare{plain, blocked, axis, 1, lanes - used};
  D* first = destination + ((blocked.extents[axis] - 1) * blocked.strides[axis]) + (used * blocked.strides.back());
  if constexpr (std::same_as<Conversion, quantize>) {
    if (!value && !(runs_along(conversion, axis) && conversion.zero_point.is_list())) {
      const S zero{};
      const quantize to_zero_point{.axis = conversion.axis, .zero_point = conversion.zero_point};
      return host_copy(&zero, spare.broadcast(), first, spare.blocked(), to_zero_point);
    }
  }
  const D constant = value.value_or(D{});
  return host_copy(&constant, spare.broadcast(), first, spare.blocked(), cast{});
}

template <std::size_t Axis, class S, class D, std::size_t PlainRank, std::size_t BlockedRank, class Conversion>
result<void> check_block_copy(const axes<PlainRank>& plain, const axes<BlockedRank>& blocked, geometry destination,
                              const Conversion& conversion) {
  static_assert(BlockedRank == PlainRank + 1,
                "haft: a blocked tensor has one axis more than the plain one, for the lanes");
  static_assert(Axis < PlainRank, "haft: the channel axis must be one of the plain tensor's");
  HAFT_TRY(check_blocks(plain.view(), blocked.view(), Axis));
  HAFT_TRY(check_geometries(destination, destination));
  return check_conversion<S, D>(conversion, plain.extents);
}

}  // namespace detail

/// Copies a plain tensor into a blocked one, whose last extent is the size of a block: `pack_channels<1>(nchw,
/// nc4hw4)`. A conversion's axis is one of the plain tensor's. It converts, fails and treats overlap as `copy` does.
///
/// The spare lanes of the last block get `spare`. Without it they get zero, or with `quantize` the zero point, unless
/// each channel has its own.
template <std::size_t Axis, handle Source, handle Destination, class Conversion = detail::cast>
result<void> pack_channels(const Source& source, const Destination& destination, const Conversion& conversion = {},
                           std::optional<typename Destination::value_type> spare = std::nullopt) {
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  const auto blocked = detail::axes_of(destination.layout());
  HAFT_TRY(detail::check_block_copy<Axis, read, written>(detail::axes_of(source.layout()), blocked, blocked.view(),
                                                         conversion));
  const auto on_host = [&](const read* in, detail::geometry from, written* out, detail::geometry to) -> result<void> {
    HAFT_TRY(detail::copy_blocks_safely<true>(in, from, out, to, Axis, conversion));
    return detail::fill_spare_lanes<read>(from, out, to, Axis, conversion, spare);
  };
  return detail::with_host_memory(source, destination, on_host);
}

/// The way back from `pack_channels`. The spare lanes are ignored.
template <std::size_t Axis, handle Source, handle Destination, class Conversion = detail::cast>
result<void> unpack_channels(const Source& source, const Destination& destination, const Conversion& conversion = {}) {
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  const auto plain = detail::axes_of(destination.layout());
  HAFT_TRY(
      detail::check_block_copy<Axis, read, written>(plain, detail::axes_of(source.layout()), plain.view(), conversion));
  const auto on_host = [&](const read* in, detail::geometry from, written* out, detail::geometry to) {
    return detail::copy_blocks_safely<false>(in, from, out, to, Axis, conversion);
  };
  return detail::with_host_memory(source, destination, on_host);
}

}  // namespace haft
