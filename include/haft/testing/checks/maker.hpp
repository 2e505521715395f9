// Tensors of each storage, for the checks that are the same on all.
#pragma once

#include <haft/haft.hpp>
#include <haft/memory/group.hpp>
#include <haft/testing/checks/values.hpp>
#include <haft/testing/kit.hpp>

#include <string_view>
#include <vector>

namespace haft::detail::suite {

/// Every check works on these few types, which keeps it cheap to compile.
template <class T, std::size_t Rank, class View = passthrough, class Device = host>
using view_of = tensor<T, strided_nd<Rank>, View, Device>;

/// Makes tensors in one storage, chosen at run time, and hands them out as views so that one body of code serves all.
template <class Kit, class View>
struct maker {
  using device = typename Kit::device;
  template <class T, std::size_t Rank>
  using view = view_of<T, Rank, View, device>;

  Kit& kit;
  std::string_view storage;

  template <class T>
  result<view<T, 1>> line(std::int64_t count) const {
    if constexpr (std::same_as<View, passthrough>) {
      return borrowed<T>(count);
    } else {
      if (storage != "sub_view") return root<T>(storage, count);
      const auto thrice = root<T>(device::capabilities.allocates ? "owned" : "imported", 3 * count);
      HAFT_TRY(thrice);
      return haft::slice(*thrice, {count}, {count});
    }
  }

 private:
  template <class Tensor>
  static result<view<typename Tensor::element_type, 1>> as_view(const result<Tensor>& made) {
    HAFT_TRY(made);
    return view<typename Tensor::element_type, 1>(*made);
  }

  template <class T>
  result<view<T, 1>> borrowed(std::int64_t count) const {
    const auto memory = suite::borrowable<T>(kit, count);
    HAFT_TRY(memory);
    if constexpr (device::capabilities.addressable) {
      return as_view(haft::borrow(*memory, dense_nd<1>{count}));
    } else {
      return as_view(haft::borrow<T, device>(kit.context, *memory, dense_nd<1>{count}));
    }
  }

  template <class T>
  result<view<T, 1>> root(std::string_view kind, std::int64_t count) const {
    const dense_nd<1> layout{count};
    if constexpr (device::capabilities.imports) {
      if (kind == "imported") {
        const auto memory = suite::foreign<T>(kit, count);
        HAFT_TRY(memory);
        return as_view(haft::import_memory<T, device>(kit.context, *memory, layout));
      }
    }
    if constexpr (device::capabilities.allocates) {
      if (kind == "owned") return as_view(haft::allocate<T, device>(kit.context, layout));
      memory_group<device> group(kit.context);
      const auto before = group.template add<T>(dense_nd<1>{count + 1000}, lifetime{0, 1});
      HAFT_TRY(before);
      const auto piece = group.template add<T>(layout, lifetime{0, 1});
      HAFT_TRY(group.acquire());
      return as_view(piece);
    } else {
      return fail(errc::unsupported, "the device does not allocate");
    }
  }
};

/// A tensor in row-major order, whose values are not set.
template <class T, std::size_t Rank, class Maker>
result<typename Maker::template view<T, Rank>> make(const Maker& tensors, const per_axis<Rank>& extents) {
  std::int64_t count = 1;
  for (const std::int64_t extent : extents) count *= extent;
  const auto line = tensors.template line<T>(count);
  HAFT_TRY(line);
  return haft::reshape<Rank>(*line, extents);
}

/// One whose element i holds i.
template <class T, std::size_t Rank, class Maker>
result<typename Maker::template view<T, Rank>> make_ramp(const Maker& tensors, const per_axis<Rank>& extents) {
  auto made = suite::make<T, Rank>(tensors, extents);
  if (made) HAFT_TRY(suite::write_ramp(*made));
  return made;
}

/// A clone where the source is, or on the host if its device does not allocate.
template <handle Source>
auto clone_somewhere(const Source& source) {
  if constexpr (Source::device_type::capabilities.allocates) {
    return haft::clone(source);
  } else {
    return haft::clone<host>({}, source);
  }
}

/// A vector as a host tensor in row-major order.
template <std::size_t Rank, class T>
view_of<T, Rank> on_host(std::vector<T>& values, const per_axis<Rank>& extents) {
  return *haft::borrow(values, dense_nd<Rank>{extents});
}

}  // namespace haft::detail::suite
