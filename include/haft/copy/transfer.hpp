// Takes a copy between any two devices to a device's own hook, or else to two host pointers.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/copy/host_copy.hpp>

#include <cstring>
#include <utility>

namespace haft::detail {

/// Both ends of a copy, on the host.
template <class From, class To>
struct mapped_pair {
  host_scope<From> source;
  host::owner staged;  // stands in for the source, where that could not stay mapped
  const std::byte* source_data = nullptr;
  host_scope<To> destination;

  result<void> end() {
    const result<void> read = source.end();
    return first_error(destination.end(), read);
  }
};

template <class From, class To>
constexpr bool is_same_block(const From& a, const To& b) noexcept {
  if constexpr (std::same_as<From, To>) {
    return a == b;
  } else {
    return false;
  }
}

template <class From, class To>
result<mapped_pair<From, To>> map_pair(leased_region<From> source, leased_region<To> destination) {
  const bool aliased = source.memory().info.where.overlaps(destination.memory().info.where);
  const bool same_block = is_same_block(source.memory(), destination.memory());
  const reach span = source.span;
  const access_mode mode = aliased ? access_mode::read_write : access_mode::write;

  // The source goes first, since mapping the destination may discard its values and a failure must change nothing. In
  // one block nothing is discarded, and the writer goes first so that the reader can share its mapping.
  mapped_pair<From, To> pair;
  const auto open = []<class Device>(host_scope<Device>& scope, leased_region<Device>& region, access_mode how) {
    return host_scope<Device>::open(std::move(region), how).transform([&](host_scope<Device> opened) {
      scope = std::move(opened);
    });
  };
  if (same_block) HAFT_TRY(open(pair.destination, destination, mode));
  HAFT_TRY(open(pair.source, source, access_mode::read));
  pair.source_data = pair.source.data();
  if (same_block) return pair;

  // Two device objects over the same bytes cannot both be mapped, or could be at addresses that hide the overlap.
  if (aliased && !From::capabilities.addressable && !To::capabilities.addressable) {
    const auto bytes = static_cast<std::size_t>(span.end - span.begin);
    auto staged = host::allocate({}, {.bytes = bytes});
    HAFT_TRY(staged);
    pair.staged = std::move(*staged);
    std::memcpy(pair.staged.get().data, pair.source_data + span.begin, bytes);
    pair.source_data = pair.staged.get().data - span.begin;
    HAFT_TRY(pair.source.end());
  }
  HAFT_TRY(open(pair.destination, destination, mode));
  return pair;
}

/// Offers a plain copy to the destination's device, then to the source's. Gives whether one of them took it.
template <class From, class To>
result<bool> offer_copy(const region<typename From::reference>& source,
                        const region<typename To::reference>& destination) {
  if constexpr (requires { To::copy(source, destination); }) {
    return To::copy(source, destination);
  } else if constexpr (requires { From::copy(source, destination); }) {
    return From::copy(source, destination);
  } else {
    return false;
  }
}

template <handle Tensor>
inline constexpr bool is_host_pointer =
    std::same_as<typename Tensor::storage_type, passthrough> && Tensor::device_type::capabilities.addressable;

/// Calls `work(const S* source, geometry from, D* destination, geometry to)`, which returns `result<void>`, with both
/// tensors on the host. The pointers are to the elements at (0, ..., 0), and may overlap. `work` must
/// write every element of the destination. If either tensor is empty it does nothing.
///
/// `IsPlain` says that `work` is a plain move between equal extents, which a device may do in its place.
template <bool IsPlain = false, handle Source, handle Destination, class Work>
result<void> with_host_memory(const Source& source, const Destination& destination, Work&& work) {
  using source_device = typename Source::device_type;
  using destination_device = typename Destination::device_type;
  using read = const typename Source::value_type;
  using written = typename accessed<typename Destination::element_type, access_mode::write>::type;

  if (source.empty() || destination.empty()) return {};
  const auto from = axes_of(source.layout());
  const auto to = axes_of(destination.layout());
  if constexpr (is_host_pointer<Source> && is_host_pointer<Destination>) {
    return work(static_cast<read*>(source.data()), from.view(), destination.data(), to.view());
  } else {
    auto in = lease_region(source, access_mode::read);
    HAFT_TRY(in);
    auto out = lease_region(destination, access_mode::write);
    HAFT_TRY(out);
    if constexpr (IsPlain) {
      const auto taken =
          offer_copy<source_device, destination_device>({in->memory(), in->held.offset, from.view(), sizeof(read)},
                                                        {out->memory(), out->held.offset, to.view(), sizeof(written)});
      HAFT_TRY(taken);
      if (*taken) return {};
    }
    auto pair = map_pair(std::move(*in), std::move(*out));
    HAFT_TRY(pair);
    HAFT_TRY(work(reinterpret_cast<read*>(pair->source_data), from.view(),
                  reinterpret_cast<written*>(pair->destination.data()), to.view()));
    return pair->end();
  }
}

}  // namespace haft::detail
