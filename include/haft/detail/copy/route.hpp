// The ways of a copy that no single hook takes: one side is mapped and the other's hook is asked, or both are mapped.
// None of it is a template, so it is compiled once for any number of devices.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/copy/request.hpp>
#include <haft/detail/handle/mapping_key.hpp>
#include <haft/detail/handle/overlap.hpp>

#include <cstring>
#include <utility>

namespace haft::detail {

/// The elements of one side of a copy, and the calls of their device. It borrows a reference that is leased.
struct route_end : element_set {
  using host_hook = result<bool> (*)(const route_end& self, const region<host::reference>&, const copy_request&);

  block_info info{};
  std::byte* host_data = nullptr;  ///< The block's start, for the host's own memory. That has none of what follows.
  const void* reference = nullptr;
  result<std::byte*> (*map)(const void* reference, const map_request&) = nullptr;
  result<void> (*unmap)(const void* reference, access_mode, mapping_key) = nullptr;
  void (*explain_map)(const void* reference, const map_request&, copy_report&) = nullptr;
  host_hook with_host = nullptr;  ///< A source's download or a destination's upload, if its device has that hook.

  bool is_host() const noexcept { return map == nullptr; }

  /// Other elements of the same memory. The shift is in elements.
  route_end part(std::int64_t shift, geometry of) const noexcept {
    route_end made = *this;
    made.offset += shift * to_index(element_bytes);
    made.layout = of;
    return made;
  }
};

inline route_end host_end(const host::reference& memory, const element_set& elements) noexcept {
  return {elements, memory.info, memory.data};
}

/// `data` is the element at (0, ..., 0).
inline route_end host_end(std::byte* data, geometry layout, std::size_t element_bytes) noexcept {
  const reach span = byte_span(layout, element_bytes);
  const host_bytes bytes(data + span.begin, static_cast<std::size_t>(span.end - span.begin));
  return host_end(host::describe(bytes), {-span.begin, layout, element_bytes});
}

/// Stands for a block's first byte in a copy that is only explained. Blocks of one space keep their distances.
inline std::byte* made_up_address(const placement& block) noexcept {
  constexpr std::uint64_t not_null = 4096;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never read or written
  return reinterpret_cast<std::byte*>(static_cast<std::uintptr_t>(block.start + (block.space == 0 ? 0 : not_null)));
}

/// A mapping of one side, which is closed at the latest by the destructor. It borrows that side. Given a report, it
/// only adds to that, and its address is made up.
class mapped_end {
 public:
  explicit mapped_end(const route_end& side, copy_report* report = nullptr) noexcept : side_(side), report_(report) {}
  mapped_end(const mapped_end&) = delete;
  mapped_end& operator=(const mapped_end&) = delete;
  [[gnu::noinline]] ~mapped_end() { static_cast<void>(close()); }

  [[gnu::noinline]] result<void> open(access_mode mode) {
    std::byte* block = side_.host_data;
    if (!side_.is_host() && report_ != nullptr) {
      side_.explain_map(side_.reference, map_request_for(side_, side_.info, mode), *report_);
      block = made_up_address(side_.info.where);
    } else if (!side_.is_host()) {
      HAFT_TRY_ASSIGN(block, side_.map(side_.reference, map_request_for(side_, side_.info, mode)));
    }
    data_ = block + side_.offset;
    mode_ = mode;
    return {};
  }

  /// Does nothing unless it is open.
  [[gnu::noinline]] result<void> close() {
    if (std::exchange(data_, nullptr) == nullptr || side_.is_host() || report_ != nullptr) return {};
    return side_.unmap(side_.reference, mode_, hash_of(side_));
  }

  /// The element at (0, ..., 0), or null unless it is open.
  std::byte* data() const noexcept { return data_; }
  route_end on_host() const noexcept {
    route_end end = host_end(data_, side_.layout, side_.element_bytes);
    if (report_ != nullptr) end.info.where.space = side_.info.where.space;  // so it overlaps no real host memory
    return end;
  }

 private:
  const route_end& side_;
  copy_report* report_;
  std::byte* data_ = nullptr;
  access_mode mode_ = access_mode::read;
};

/// Host memory that a copy sets elements aside in.
struct temporary_memory {
  host::owner owned;
  host::reference block;

  /// Given a report, it only adds to that, and the address is made up.
  static result<temporary_memory> make(std::size_t bytes, copy_report* report) {
    if (report == nullptr) {
      HAFT_TRY_ASSIGN(host::owner made, host::allocate({}, {.bytes = bytes}));
      const host::reference block = made.get();
      return temporary_memory{std::move(made), block};
    }
    report->temporary_bytes += bytes;
    const placement nowhere{UINT64_MAX, 0, bytes};
    return temporary_memory{{}, {made_up_address(nowhere), {.where = nowhere}}};
  }
};

/// `same_block` is whether the two have equal references of one device.
inline result<void> copy_between_mappings(const route_end& source, const route_end& destination, bool same_block,
                                          const copy_request& request) {
  const bool aliased = source.info.where.overlaps(destination.info.where);
  const access_mode mode = aliased ? access_mode::read_write : access_mode::write;
  mapped_end in(source, request.report());
  mapped_end out(destination, request.report());

  // The source goes first, since mapping the destination may discard its values and a failure must change nothing. In
  // one block nothing is discarded, and the writer goes first so that the reader can share its mapping.
  if (same_block) HAFT_TRY(out.open(mode));
  HAFT_TRY(in.open(access_mode::read));
  const std::byte* read = in.data();

  // Two device objects over the same bytes can be at addresses that hide an overlap, and some cannot both be mapped.
  temporary_memory aside;
  if (aliased && !same_block && !source.is_host() && !destination.is_host() &&
      (may_share_bytes(source.info.where, source, destination.info.where, destination) || !out.open(mode))) {
    const reach span = byte_span(source.layout, source.element_bytes);
    const auto bytes = static_cast<std::size_t>(span.end - span.begin);
    HAFT_TRY_ASSIGN(aside, temporary_memory::make(bytes, request.report()));
    if (request.report() != nullptr) {
      request.report()->add_pass(true, false, true);
    } else {
      std::memcpy(aside.block.data, read + span.begin, bytes);
    }
    read = aside.block.data - span.begin;
    HAFT_TRY(in.close());
  }
  if (out.data() == nullptr) HAFT_TRY(out.open(mode));

  copy_request last = request;
  if (!aliased || aside.block.data != nullptr) last.threads = executors::apart(request.threads);
  HAFT_TRY(last.run_on_host(read, source.layout, out.data(), destination.layout));
  const result<void> closed = in.close();
  return first_error(out.close(), closed);
}

/// Where at least one side is the host's: by the other's hook, or else through a mapping.
inline result<void> copy_with_host(const route_end& source, const route_end& destination, const copy_request& request) {
  const route_end& local = source.is_host() ? source : destination;
  const route_end& distant = source.is_host() ? destination : source;
  if (distant.with_host != nullptr) {
    const host::reference memory{local.host_data, local.info};
    const result<bool> taken = distant.with_host(distant, {local, memory}, request);
    HAFT_TRY(taken);
    if (*taken) return {};
  }
  return copy_between_mappings(source, destination, false, request);
}

/// Between two devices, once a hook for the pair has declined: maps one side, and lets the other's hook take it from
/// there. If both have one, it maps the side of the narrower type, so that no more than that crosses either bus.
inline result<void> relay_copy(const route_end& source, const route_end& destination, bool same_block,
                               const copy_request& request) {
  const bool downloads = source.with_host != nullptr;
  const bool uploads = destination.with_host != nullptr;
  if ((!downloads && !uploads) || source.info.where.overlaps(destination.info.where)) {
    return copy_between_mappings(source, destination, same_block, request);
  }
  if (uploads && (!downloads || source.element_bytes <= destination.element_bytes)) {
    mapped_end in(source, request.report());
    HAFT_TRY(in.open(access_mode::read));
    HAFT_TRY(copy_with_host(in.on_host(), destination, request));
    return in.close();
  }
  // A mapping that discards would lose the values if the source then refused, so that is found out first.
  constexpr std::int64_t one = 1;
  HAFT_TRY(mapped_end(source.part(0, {{&one, 1}, {&one, 1}}), request.report()).open(access_mode::read));
  if (request.report() != nullptr) --request.report()->mappings;  // that was one element, and not the tensor
  mapped_end out(destination, request.report());
  HAFT_TRY(out.open(access_mode::write));
  HAFT_TRY(copy_with_host(source, out.on_host(), request));
  return out.close();
}

}  // namespace haft::detail
