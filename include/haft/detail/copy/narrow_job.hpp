// A copy that has 4-bit elements or block scales. The ordinary route knows only two operands of whole bytes, so such a
// job goes to the device that has all its operands, or else through mappings of them to the host.
#pragma once

#include <haft/detail/copy/route.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace haft::detail {

struct narrow_operand {
  route_end bytes;  ///< With the tensor's `device_layout`.
  dtype type = dtype::u8;
  geometry layout{};  ///< In elements.

  /// The byte of the element at (0, ..., 0), for an operand on the host.
  std::byte* origin() const noexcept { return bytes.host_data + bytes.offset; }

  bool may_share_bytes_with(const narrow_operand& other) const noexcept {
    return may_share_bytes(bytes.info.where, bytes, other.bytes.info.where, other.bytes);
  }
};

enum class narrow_work : std::uint8_t {
  convert,  ///< As `copy`.
  fill,     ///< The source is one element on the host, of the destination's carrier type.
  dequantize,
  quantize,
  dynamic_quantize,  ///< The scales and the zero points are written first.
};

/// It has been checked and is not empty. It borrows everything.
struct narrow_job {
  enum role : std::size_t { source, destination, scales, zero_points };

  narrow_work work = narrow_work::convert;
  std::array<narrow_operand, 4> operands{};  ///< By their roles.
  std::size_t count = 2;                     ///< Of operands.
  copy_request request{};                    ///< With block scales, only its threads count.
  std::span<const std::int64_t> block{};     ///< The extents of a block, if there are scales.
  std::int32_t zero_point = 0;               ///< For all blocks, if there is no tensor of them.

  const narrow_operand& operator[](std::size_t which) const noexcept { return operands[which]; }
  bool has_zero_points() const noexcept { return count > zero_points; }
  bool writes_to(std::size_t which) const noexcept {
    return which == destination || (which != source && work == narrow_work::dynamic_quantize);
  }
  /// The operands from this one on must be a device's own for its hook to be asked.
  std::size_t first_on_device() const noexcept { return work == narrow_work::fill ? destination : source; }
};

/// A device's own way to do a job, which gives false to decline. It is null where there is none. It heeds
/// `copy_request::report`.
using narrow_hook = result<bool> (*)(const narrow_job&);

/// The hook for operands on these devices.
template <class Device, class... Others>
constexpr narrow_hook narrow_hook_of() noexcept {
  constexpr bool alike = (std::same_as<typename Device::reference, typename Others::reference> && ...);
  if constexpr (alike && requires { &Device::run_narrow; }) return Device::run_narrow;
  return nullptr;
}

/// The same conversion between the carriers of its types.
constexpr element_conversion between_carriers(element_conversion given) noexcept {
  given.source = carrier_of(given.source);
  given.destination = carrier_of(given.destination);
  return given.kind == conversion_kind::cast ? cast_between(given.source, given.destination) : given;
}

/// Whether a copy of 4-bit elements is a plain move of the bytes that hold them. Any device can do that as it is.
constexpr bool moves_whole_bytes(geometry from, geometry to, const element_conversion& conversion) noexcept {
  return conversion.kind == conversion_kind::move && byte_cover(from).pairs_like(byte_cover(to));
}

/// The request for such a move.
inline copy_request as_bytes_move(copy_request request) noexcept {
  request.conversion = element_conversion::move_of(dtype::u8);
  return request;
}

/// Mappings of a job's operands, which end at the latest with this object. It borrows the job.
class narrow_mappings {
 public:
  /// Gives the same job on the host.
  result<narrow_job> open(const narrow_job& job) {
    // Writers go first, so that readers of the same block can share their mappings. But a destination that has a block
    // to itself goes last, since mapping it may discard its values and a failure must change nothing.
    const narrow_operand& out = job[narrow_job::destination];
    bool discards = !is_packed(out.type) || byte_cover(out.layout).is_exact();
    for (std::size_t k = 0; k < job.count; ++k) {
      if (&job[k] != &out && job[k].bytes.info.where.overlaps(out.bytes.info.where)) discards = false;
    }
    narrow_job made = job;
    for (const access_mode turn : {access_mode::read_write, access_mode::read, access_mode::write}) {
      for (std::size_t k = 0; k < job.count; ++k) {
        const access_mode written = &job[k] == &out && discards ? access_mode::write : access_mode::read_write;
        if (turn != (job.writes_to(k) ? written : access_mode::read)) continue;
        mapped_end& mapping = mappings_[k].emplace(job[k].bytes, job.request.report());
        HAFT_TRY(mapping.open(turn));
        made.operands[k].bytes = mapping.on_host();
      }
    }
    return made;
  }

  result<void> close() {
    result<void> closed;
    for (std::optional<mapped_end>& mapping : mappings_) {
      if (mapping) closed = first_error(closed, mapping->close());
    }
    return closed;
  }

 private:
  std::array<std::optional<mapped_end>, 4> mappings_{};
};

}  // namespace haft::detail
