// Takes a copy between any two devices to a device's own hook, or else to two host pointers.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/copy/request.hpp>
#include <haft/detail/handle/overlap.hpp>

#include <cstring>
#include <utility>

namespace haft::detail {

template <class... Devices>
// NOLINTNEXTLINE(misc-redundant-expression): both ends may be on one device
inline constexpr bool are_off_host = (!Devices::capabilities.addressable && ...);

/// Both ends of a copy, on the host.
template <class From, class To>
struct mapped_pair {
  pin destination_pin;  // where its scope does not have that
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
  const bool is_apart = aliased && !same_block && !may_share_bytes(source.elements(), destination.elements());
  const reach span = source.span();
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

  // Two device objects over the same bytes can be at addresses that hide an overlap, and some cannot both be mapped.
  if (aliased && are_off_host<From, To>) {
    pair.destination_pin = std::move(destination.held.pin);
    leased_region<To> beside = destination.part(0, destination.layout);
    if (is_apart && open(pair.destination, beside, mode)) return pair;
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

template <class Device, class From, class To>
concept has_copy_hook = requires(const region<typename From::reference>& source,
                                 const region<typename To::reference>& destination, const copy_request& request) {
  { Device::copy(source, destination, request) } -> std::same_as<result<bool>>;
};

template <class From, class To>
result<void> route_copy(leased_region<From> source, leased_region<To> destination, const copy_request& request);

/// Host memory that needs no lease. `data` is the element at (0, ..., 0).
inline leased_region<host> host_region(std::byte* data, geometry layout, std::size_t element_bytes) noexcept {
  return {*pointer_holder{data}.take_lease(byte_span(layout, element_bytes), hold::look), layout, element_bytes};
}

/// Between two devices that do not know each other: maps one side, and lets the other's hook take it from there. If
/// both have one, it maps the side of the narrower type, so that no more than that crosses either bus.
template <class From, class To>
result<void> relay_copy(const leased_region<From>& source, const leased_region<To>& destination,
                        const copy_request& request) {
  if (has_copy_hook<To, host, To> &&
      (!has_copy_hook<From, From, host> || source.element_bytes <= destination.element_bytes)) {
    auto mapped = host_scope<From>::open(source.part(0, source.layout), access_mode::read);
    HAFT_TRY(mapped);
    HAFT_TRY(route_copy(host_region(mapped->data(), source.layout, source.element_bytes),
                        destination.part(0, destination.layout), request));
    return mapped->end();
  }
  // A mapping that discards would lose the values if the source then refused, so that is found out first.
  constexpr std::int64_t one = 1;
  HAFT_TRY(host_scope<From>::open(source.part(0, {{&one, 1}, {&one, 1}}), access_mode::read));
  auto mapped = host_scope<To>::open(destination.part(0, destination.layout), access_mode::write);
  HAFT_TRY(mapped);
  HAFT_TRY(route_copy(source.part(0, source.layout),
                      host_region(mapped->data(), destination.layout, destination.element_bytes), request));
  return mapped->end();
}

/// Runs a copy that `check_copy` accepted: by the destination's hook or the source's, or else between two mappings.
template <class From, class To>
result<void> route_copy(leased_region<From> source, leased_region<To> destination, const copy_request& request) {
  if constexpr (has_copy_hook<To, From, To> || has_copy_hook<From, From, To>) {
    using hooked = std::conditional_t<has_copy_hook<To, From, To>, To, From>;
    const result<bool> taken = hooked::copy(source.elements(), destination.elements(), request);
    HAFT_TRY(taken);
    if (*taken) return {};
  }
  if constexpr (are_off_host<From, To> && (has_copy_hook<To, host, To> || has_copy_hook<From, From, host>)) {
    if (!source.memory().info.where.overlaps(destination.memory().info.where)) {
      return relay_copy(source, destination, request);
    }
  }
  const geometry from = source.layout;
  const geometry to = destination.layout;
  auto pair = map_pair(std::move(source), std::move(destination));
  HAFT_TRY(pair);
  HAFT_TRY(request.run_on_host(pair->source_data, from, pair->destination.data(), to));
  return pair->end();
}

template <handle Tensor>
inline constexpr bool is_on_host = Tensor::device_type::capabilities.addressable;

template <handle Tensor>
inline constexpr bool is_host_pointer = std::same_as<typename Tensor::storage_type, passthrough> && is_on_host<Tensor>;

template <handle Source, handle Destination>
// NOLINTNEXTLINE(misc-redundant-expression): both may be of one type
inline constexpr bool are_on_host = is_on_host<Source> && is_on_host<Destination>;

/// Calls `work(source, destination)`, which returns `result<void>`, with a `leased_region` of each tensor. If either is
/// empty it does nothing.
template <handle Source, handle Destination, class Work>
result<void> with_regions(const Source& source, const Destination& destination, Work&& work) {
  static_assert(sizeof(typename accessed<typename Destination::element_type, access_mode::write>::type) != 0);
  if (source.empty() || destination.empty()) return {};
  const auto from = axes_of(source.layout());
  const auto to = axes_of(destination.layout());
  auto in = lease_region(source, from.view(), access_mode::read);
  HAFT_TRY(in);
  auto out = lease_region(destination, to.view(), access_mode::write);
  HAFT_TRY(out);
  return work(std::move(*in), std::move(*out));
}

/// Calls `work(const S* source, geometry from, D* destination, geometry to)`, which returns `result<void>`, for two
/// tensors of the host. The pointers are to the elements at (0, ..., 0), and may overlap. If either tensor is empty it
/// does nothing.
template <handle Source, handle Destination, class Work>
  requires are_on_host<Source, Destination>
result<void> with_host_memory(const Source& source, const Destination& destination, Work&& work) {
  using read = const typename Source::value_type;
  using written = typename accessed<typename Destination::element_type, access_mode::write>::type;

  if constexpr (is_host_pointer<Source> && is_host_pointer<Destination>) {
    if (source.empty() || destination.empty()) return {};
    return work(static_cast<read*>(source.data()), axes_of(source.layout()).view(), destination.data(),
                axes_of(destination.layout()).view());
  } else {
    return with_regions(source, destination, [&](const auto& in, const auto& out) {
      const auto first = [](const auto& side) {
        return static_cast<std::byte*>(side.memory().native()) + side.held.offset;
      };
      return work(reinterpret_cast<read*>(first(in)), in.layout, reinterpret_cast<written*>(first(out)), out.layout);
    });
  }
}

/// For any other two.
template <handle Source, handle Destination>
result<void> copy_between(const Source& source, const Destination& destination, const copy_request& request) {
  return with_regions(source, destination,
                      [&](auto in, auto out) { return route_copy(std::move(in), std::move(out), request); });
}

}  // namespace haft::detail
