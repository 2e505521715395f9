// Takes a call of `resample` to the destination's device, or else through mappings to the host's kernels.
#pragma once

#include <haft/detail/image/host_resample.hpp>

#include <optional>

namespace haft::detail::imaging {

/// Each gives false to decline. They are null where the destination's device has no such hook.
struct device_hooks {
  result<bool> (*from_device)(const resample_call&) = nullptr;  ///< The pictures have the destination's reference type.
  result<bool> (*from_host)(const resample_call&) = nullptr;
  copy_request sample_move{};
  const resample_kernels* on_host = nullptr;
};

/// The windows of one picture, mapped for reading.
class mapped_picture {
 public:
  /// Gives the same picture on the host.
  result<source_picture> open(const source_picture& of) {
    source_picture made = of;
    for (std::size_t k = 0; k < of.read; ++k) {
      windows_[k] = of.window(k, layouts_[k]);
      mapped_end& mapping = mappings_[k].emplace(windows_[k]);
      HAFT_TRY(mapping.open(access_mode::read));
      made.components[k] = mapping.on_host().part(-of.window_offset(k), {});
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
  std::array<axes<2>, 3> layouts_{};
  std::array<route_end, 3> windows_{};
  std::array<std::optional<mapped_end>, 3> mappings_{};
};

/// Fails if the destination shares a byte with a picture. Otherwise it gives whether they lie in the same block.
inline result<bool> shares_a_block(const resample_call& call) {
  const route_end& to = call.destination;
  bool shares = false;
  for (const source_picture& picture : call.pictures) {
    for (std::size_t k = 0; k < picture.read; ++k) {
      axes<2> layout;
      const route_end from = picture.window(k, layout);
      shares = shares || from.info.where.overlaps(to.info.where);
      if (may_share_bytes(from.info.where, from, to.info.where, to)) {
        return fail(errc::invalid_argument, "the destination overlaps the picture; resample into another tensor");
      }
    }
  }
  return shares;
}

inline result<void> route_resample(resample_call call, const device_hooks& hooks) {
  HAFT_TRY_ASSIGN(const bool is_in_one_block, shares_a_block(call));
  if (hooks.from_device != nullptr) {
    HAFT_TRY_ASSIGN(const bool is_taken, hooks.from_device(call));
    if (is_taken) return {};
  }

  // The pictures are mapped first, since mapping the destination may discard its values. In one block nothing is
  // discarded, and the writer goes first so that the readers can share its mapping.
  const route_end destination = call.destination;
  mapped_end out(destination);
  if (is_in_one_block) HAFT_TRY(out.open(access_mode::read_write));
  const std::size_t to_map = call.pictures.front().components.front().is_host() ? 0 : call.pictures.size();
  few<mapped_picture> mappings(to_map);
  few<source_picture> on_host(to_map);
  for (std::size_t k = 0; k < to_map; ++k) {
    HAFT_TRY_ASSIGN(on_host[k], mappings[k].open(call.pictures[k]));
  }
  if (to_map != 0) call.pictures = on_host.all();

  HAFT_TRY_ASSIGN(const bool is_taken, hooks.from_host != nullptr && !is_in_one_block ? hooks.from_host(call) : false);
  if (!is_taken) {
    if (!is_in_one_block) HAFT_TRY(out.open(access_mode::write));
    call.destination = out.on_host();
    resample_on_host(call, *hooks.on_host);
  }
  result<void> closed;
  for (mapped_picture& mapping : mappings.all()) closed = first_error(closed, mapping.close());
  return first_error(out.close(), closed);
}

}  // namespace haft::detail::imaging
