// What every storage must do on every device.
//
// A file defines HAFT_KITS as a list of kits, and includes this header. A kit has:
//   device, context   the policy, and a context for it
//   available()       success, or why this context cannot make such memory, which must then be `unsupported`
//   foreign<T>(n)     room for n elements that the kit keeps, in the form that import_memory and borrow take
//   add_one(use)      adds 1 to each element of a rank-2 float tensor, as a kernel of that device would
#pragma once

#include "support/test.hpp"
#include "support/values.hpp"
#include "view/chains.hpp"

#include <haft/haft.hpp>
#include <haft/memory/group.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

namespace haft::test {

using floats = std::vector<float>;
using bytes = std::vector<std::uint8_t>;

/// Whether the kit works here. If it does not, allocating and importing must say so.
template <class Kit>
bool usable(Kit& kit) {
  if (kit.available()) return true;
  using device = typename Kit::device;
  CHECK(fails(allocate<float, device>(kit.context, dense_nd<1>{4}), errc::unsupported));
  CHECK(fails(import_memory<float, device>(kit.context, kit.template foreign<float>(4), dense_nd<1>{4}),
              errc::unsupported));
  return false;
}

/// Makes tensors in one storage, chosen at run time, and hands them out as views so that one body of code serves all.
template <class Kit, class View>
class maker {
  using device = typename Kit::device;

 public:
  maker(Kit& kit, std::string_view storage) : kit_(kit), storage_(storage) {}

  template <class T, std::size_t Rank>
  tensor<T, dense_nd<Rank>, View, device> make(const per_axis<Rank>& extents) {
    const std::int64_t count = std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies<>());
    return reshape<Rank>(flat<T>(count), extents).value();
  }

  template <class T, std::size_t Rank>
  tensor<T, dense_nd<Rank>, View, device> ramp(const per_axis<Rank>& extents) {
    auto made = make<T, Rank>(extents);
    write_ramp(made);
    return made;
  }

 private:
  template <class T>
  tensor<T, dense_nd<1>, View, device> flat(std::int64_t count) {
    const dense_nd<1> layout{count};
    const auto foreign = [&] { return kit_.template foreign<T>(static_cast<std::size_t>(count)); };
    if constexpr (std::same_as<View, passthrough> && device::capabilities.addressable) {
      return borrow(foreign(), layout).value();
    } else if constexpr (std::same_as<View, passthrough>) {
      return borrow<T, device>(kit_.context, foreign(), layout).value();
    } else {
      if (storage_ == "owned") return allocate<T, device>(kit_.context, layout).value();
      if (storage_ == "imported") return import_memory<T, device>(kit_.context, foreign(), layout).value();
      if (storage_ == "sub_view") {
        const auto root = allocate<T, device>(kit_.context, dense_nd<2>{3, count}).value();
        return index<0>(root, 1).value();
      }
      memory_group<device> group(kit_.context);
      const auto before = group.template add<T>(dense_nd<1>{count + 1000}, lifetime{0, 1}).value();
      const auto piece = group.template add<T>(layout, lifetime{0, 1}).value();
      group.acquire().value();
      return piece;
    }
  }

  Kit& kit_;
  std::string_view storage_;
};

/// Runs `body(kit, maker)` for each storage that the device offers.
template <class Kit, class Body>
void for_each_storage(Body body) {
  Kit kit;
  if (!usable(kit)) return;
  for (const std::string_view storage : {"owned", "imported", "pooled", "sub_view"}) {
    INFO(storage);
    body(kit, maker<Kit, sub_view>(kit, storage));
  }
  if constexpr (Kit::device::capabilities.borrows) {
    INFO("passthrough");
    body(kit, maker<Kit, passthrough>(kit, "passthrough"));
  }
}

}  // namespace haft::test

#include "conformance_access.hpp"
#include "conformance_copy.hpp"
#include "conformance_roots.hpp"
