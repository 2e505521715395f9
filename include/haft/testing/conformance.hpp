// What every storage must do on every device, as checks to run on your own. docs/dev/writing-a-device.md shows how.
#pragma once

#include <haft/testing/checks/access.hpp>
#include <haft/testing/checks/chains.hpp>
#include <haft/testing/checks/conversions.hpp>
#include <haft/testing/checks/copies.hpp>
#include <haft/testing/checks/groups.hpp>
#include <haft/testing/checks/growth.hpp>
#include <haft/testing/checks/large.hpp>
#include <haft/testing/checks/narrow.hpp>
#include <haft/testing/checks/roots.hpp>
#include <haft/testing/kit.hpp>
#include <haft/testing/report.hpp>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#undef HAFT_NEED

namespace haft {
namespace detail::suite {

/// Why a device cannot run what `needs` these capabilities; empty if it can.
constexpr std::string_view lacks(device_capabilities has, device_capabilities needs) noexcept {
  if (needs.allocates && !has.allocates) return "the device does not allocate";
  if (needs.imports && !has.imports) return "the device does not import";
  if (needs.borrows && !has.borrows) return "the device does not borrow";
  return {};
}

/// Why a device has no tensors of this storage; empty if it has.
constexpr std::string_view lacks(device_capabilities has, std::string_view storage) noexcept {
  if (storage == "sub_view") return has.allocates || has.imports ? "" : "the device neither allocates nor imports";
  return lacks(has, {.allocates = storage == "owned" || storage == "pooled",
                     .borrows = storage == "passthrough",
                     .imports = storage == "imported"});
}

/// A check that names a `storage` runs on that one, with the kit. Any other runs on each, with a `maker`.
template <class Check, class Kit>
void run_on(probe& expect, Kit& kit, [[maybe_unused]] std::string_view storage) {
  constexpr device_capabilities has = Kit::device::capabilities;
  if constexpr (requires { Check::storage; }) {
    if constexpr (lacks(has, Check::needs).empty()) {
      Check::run(expect, kit);
    } else {
      expect.skip(std::string(lacks(has, Check::needs)));
    }
  } else if (!lacks(has, storage).empty()) {
    expect.skip(std::string(lacks(has, storage)));
  } else if (storage == "passthrough") {
    if constexpr (has.borrows) Check::run(expect, maker<Kit, passthrough>{kit, storage});
  } else {
    if constexpr (has.allocates || has.imports) Check::run(expect, maker<Kit, sub_view>{kit, storage});
  }
}

template <class Check>
std::span<const std::string_view> storages_of() {
  static constexpr std::array<std::string_view, 5> all{"owned", "imported", "pooled", "sub_view", "passthrough"};
  if constexpr (requires { Check::storage; }) return {&Check::storage, 1};
  return all;
}

/// Where a kit says that its memory is not to be had, allocating and importing must say so too.
template <class Kit>
void confirm_unavailable(probe& expect, Kit& kit, const result<void>& outcome) {
  using device = typename Kit::device;
  if (!expect.refusal(outcome, errc::unsupported)) return;
  if constexpr (device::capabilities.allocates) {
    expect.refusal(haft::allocate<float, device>(kit.context, dense_nd<1>{4}), errc::unsupported);
  }
  if constexpr (device::capabilities.imports) {
    if (const auto memory = suite::foreign<float>(kit, 4)) {
      expect.refusal(haft::import_memory<float, device>(kit.context, *memory, dense_nd<1>{4}), errc::unsupported);
    }
  }
  if (expect.is_clean()) expect.skip(outcome.error().message());
}

template <class... Checks>
struct check_list {
  static constexpr std::array<std::string_view, sizeof...(Checks)> names{Checks::name...};

  template <class Kit>
  static void run(std::size_t which, Kit& kit, conformance::report& into) {
    const std::array<void (*)(probe&, Kit&, std::string_view), sizeof...(Checks)> bodies{
        &suite::run_on<Checks, Kit>...};
    const std::array storages{storages_of<Checks>()...};
    const result<void> usable = suite::available(kit);
    for (const std::string_view storage : storages[which]) {
      probe expect(into, names[which], storage);
      expect.guard(
          [&] { usable ? bodies[which](expect, kit, storage) : suite::confirm_unavailable(expect, kit, usable); });
      expect.finish();
    }
  }
};

using all_checks =
    check_list<nested_views, interleaved_neighbours, nested_mappings, kernel_addressing, exclusive_writers,
               scalar_and_empty, disjoint_threads, large_small_views, large_overlapping_views, padded_rows,
               all_permutations, overlapping_copy, refused_copy, reordering_copy, independent_clone, strided_moves,
               widening_copies, narrowing_copies, signed_scales, narrow_elements, channel_blocks, planned_copy,
               random_chains, empty_owned_root, allocation_options, resized_root, grown_root, imported_root,
               rebound_memory, release_once, pooled_arena, overlapping_pieces, callers_arena, nested_pieces,
               replanned_group>;

}  // namespace detail::suite

namespace conformance {

/// The name of each check, in the order in which they run.
inline constexpr std::span<const std::string_view> check_names = detail::suite::all_checks::names;

/// Runs one check, on the calling thread, with a new `Kit(arguments...)`. An unknown name is reported as a failure, and
/// so is a `std::exception` from the kit or its device.
template <class Kit, class... Arguments>
report run_check(std::string_view name, const Arguments&... arguments) {
  report found;
  if constexpr (detail::suite::assert_kit<Kit>()) {
    static_assert(std::constructible_from<Kit, const Arguments&...>,
                  "haft: each check makes its own kit; pass the arguments of the kit's constructor");
    detail::suite::probe setup(found, name, {});
    setup.guard([&] {
      const auto at = std::find(check_names.begin(), check_names.end(), name);
      if (at == check_names.end()) {
        setup.fail("no check has this name; haft::conformance::check_names lists them", {});
        return;
      }
      auto made = Kit(arguments...);
      detail::suite::all_checks::run(static_cast<std::size_t>(at - check_names.begin()), made, found);
    });
  }
  return found;
}

/// Runs every check, whatever becomes of the earlier ones.
template <class Kit, class... Arguments>
report run_checks(const Arguments&... arguments) {
  report all;
  for (const std::string_view name : check_names) {
    for (finding& each : conformance::run_check<Kit>(name, arguments...).findings)
      all.findings.push_back(std::move(each));
  }
  return all;
}

}  // namespace conformance
}  // namespace haft
