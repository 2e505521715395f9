// The scenarios that suit any device.
#pragma once

#include "support/erased_device.hpp"
#include "values.hpp"

#include <haft/memory/group.hpp>

#include <array>
#include <optional>

namespace haft::test::faults {

inline constexpr slope counting{0, 10, 1};
inline constexpr slope other{1000, 20, 2};

/// Any device but the host runs a scenario as this one, so that the scenario is compiled once for them all.
using any = erased_device<true>;

template <class Device>
any::context erased(trial& t, const typename Device::context& in) {
  return t.step([&] { return result<any::context>(calls_of<Device>::erase(in)); });
}

/// A root is allocated, mapped, used, cloned, freed and allocated again under a view.
template <class Device>
void roots(trial& t, const typename Device::context& in, const allocator& from = {}) {
  auto root = t.step([&] { return unallocated<float, Device>(in, dense_nd<2>{6, 8}, {.allocator = from}); });
  const auto all = whole(root);
  const auto allocate_root = [&] { t.step([&] { return root.allocate(); }, [&] { t.expect(!all.has_memory()); }); };
  allocate_root();
  write(t, all, counting);
  t.step([&] { return use(all, access::read_write).and_then([](auto used) { return used.end(); }); });
  static_cast<void>(t.step([&] { return use(all, access::read); }));
  const auto twin = whole(t.step([&] { return clone(all, {.allocator = from}); }));
  t.step([&] { return root.free(); }, [&] { expect_values(t, all, counting); });
  t.expect(!all.has_memory());
  allocate_root();
  write(t, all, other);
  expect_values(t, all, other);
  expect_values(t, twin, counting);
}

/// A writer joins a reader, and both end in their destructors.
template <class Device>
void nested_mappings(trial& t, const typename Device::context& in) {
  constexpr box part{2, 1, 3, 4};
  const auto all = new_matrix<Device>(t, in, 6, 8, counting);
  {
    const auto reader = t.step([&] { return map(cut(all, {0, 0, 2, 8}), access::read); });
    const auto writer = t.step([&] { return map(cut(all, part), access::read_write); });
    t.expect(shows(reader, counting) && shows(writer, counting.from(part)));
    paint(writer, other);
  }
  expect_values(t, all, {counting, part, other});
}

/// Within one tensor, where the two sides overlap; and a fill.
template <class Device>
void copies_in_place(trial& t, const typename Device::context& in) {
  constexpr box from{0, 0, 4, 6};
  constexpr box to{1, 2, 4, 6};
  const auto all = new_matrix<Device>(t, in, 6, 8, counting);
  overwrite(t, cut(all, to), counting.from(to), [&] { return copy(cut(all, from), cut(all, to)); });
  expect_values(t, all, {counting, to, counting});
  overwrite(t, cut(all, to), counting, [&] { return fill(cut(all, to), 7); });
  expect_values(t, all, {counting, to, {7}});
  overwrite(t, all, {counting, to, {7}}, [&] { return fill(all, 3); });
  expect_values(t, all, slope{3});
}

enum class host_order { dense, transposed, every_other };

inline matrix<host> new_host_matrix(trial& t, box size, host_order order, const allocator& from) {
  if (order == host_order::transposed) {
    return whole(permute<1, 0>(new_matrix<host>(t, {}, size.columns, size.rows, counting, from)));
  }
  const std::int64_t step = order == host_order::dense ? 1 : 2;
  const auto wide = new_matrix<host>(t, {}, size.rows, step * size.columns, counting, from);
  return slice(wide, {0, 0}, {size.rows, size.columns}, {1, step}).value();
}

/// From the host to a part of a tensor, and back.
template <class Device>
void round_trip(trial& t, const typename Device::context& in, box part, host_order order = host_order::dense,
                const allocator& from = {}) {
  const auto there = new_matrix<Device>(t, in, part.top + part.rows + 1, (2 * part.left) + part.columns, counting);
  const matrix<host> here = new_host_matrix(t, part, order, from);
  write(t, here, other);
  overwrite(t, cut(there, part), counting.from(part), [&] { return copy(here, cut(there, part)); });
  expect_values(t, here, other);
  write(t, here, counting);
  overwrite(t, here, counting, [&] { return copy(cut(there, part), here); });
  expect_values(t, here, other);
  expect_values(t, there, {counting, part, other});
}

/// Bytes become floats, with more scales than a kernel takes as arguments.
template <class Device>
void conversion(trial& t, const typename Device::context& in) {
  constexpr std::size_t rows = 20;
  const auto here = new_matrix<host, std::uint8_t>(t, {}, rows, 8, counting);
  const auto there = new_matrix<Device>(t, in, rows, 8, other);
  std::array<float, rows> scale{};
  std::array<float, rows> bias{};
  for (std::size_t row = 0; row < rows; ++row) {
    scale[row] = 2;
    bias[row] = static_cast<float>(row);
  }
  overwrite(t, there, other, [&] { return copy(here, there, affine{.axis = 0, .scale = scale, .bias = bias}); });
  expect_values(t, there, slope{0, 21, 2});
}

/// Three tensors, of which the first and the last share memory, in an arena of the group's and then of the caller's.
template <class Device>
void groups(trial& t, const typename Device::context& in, const group_options& options = {}) {
  auto group = t.step([&] { return result<memory_group<Device>>(memory_group<Device>(in, options)); });
  std::array<matrix<Device>, 3> members;
  for (std::size_t nth = 0; nth < members.size(); ++nth) {
    const lifetime steps{static_cast<std::int64_t>(nth), static_cast<std::int64_t>(nth) + 2};
    members[nth] = whole(t.step([&] { return group.template add<float>(dense_nd<2>{16, 16}, steps); },
                                [&] { t.expect(group.requests()->size() == nth); }));
    t.expect(t.step([&] { return group.index_of(members[nth]); }) == nth);
  }
  const auto expect_released = [&] {
    t.expect(!group.is_acquired());
    for (const auto& one : members) t.expect(!one.has_memory());
  };
  const auto expect_unplanned = [&] {
    expect_released();
    t.expect(group.used_at(members[0], 0).has_value());
  };
  const auto run_and_release = [&] {
    write(t, members[0], counting);
    write(t, members[1], other);
    expect_values(t, members[0], counting);
    write(t, members[2], counting);
    t.step([&] { return group.release(); }, [&] { expect_values(t, members[1], other); });
    expect_released();
  };
  t.step([&] { return group.acquire(); }, expect_unplanned);
  run_and_release();

  const arena_plan plan = t.step([&] { return group.plan(); });
  t.expect(plan.arena_bytes == 2048 && plan.offsets[0] == plan.offsets[2]);
  t.step([&] { return group.use_plan(plan); });
  auto arena =
      t.step([&] { return allocate<float, Device>(in, dense_nd<2>{32, 16}, {.allocator = options.allocator}); });
  t.step([&] { return group.acquire(arena); }, expect_released);
  run_and_release();
  t.step([&] { return arena.free(); });
  t.step([&] { return group.acquire(); }, expect_released);  // which its destructor has to end
}

inline constexpr std::int64_t frame_side = 32;

/// A tensor is bound to one frame, to another, and to the first again. `frame(0)` and `frame(1)` give their sources.
template <class Device, class Source = any::source>
void imports(trial& t, const typename Device::context& in,
             const std::type_identity_t<std::function<Source(std::size_t)>>& frame) {
  const dense_nd<2> shape{frame_side, frame_side};
  auto root = t.step([&] { return import_memory<float, Device>(in, frame(0), shape, {.on_release = t.callback(0)}); },
                     [&] { t.expect(t.runs_of(0) == 0); });
  const auto all = whole(root);
  write(t, all, counting);
  t.expect(t.step([&] { return root.can_bind(frame(1)); }) == sharing::shared);
  t.step([&] { return root.bind(frame(1), {.on_release = t.callback(1)}); },
         [&] {
           t.expect(t.runs_of(0) == 0 && t.runs_of(1) == 0);
           expect_values(t, all, counting);
         });
  write(t, all, other);
  static_cast<void>(t.step([&] { return use(all, access::read_write); }));
  t.expect(t.runs_of(1) == 0);
  t.step([&] { return root.bind(frame(0)); }, [&] { expect_values(t, all, other); });
  expect_values(t, all, counting);
  t.step([&] { return root.unbind(); });
  t.step([&] { return root.bind(frame(1), {.on_release = t.callback(2)}); }, [&] { t.expect(!all.has_memory()); });
  expect_values(t, all, other);
}

/// Ends one attachment by hand, and leaves one to its destructor, which has no way to tell of a failure.
template <class Device>
void ports(trial& t, const typename Device::context& in, std::span<float> memory) {
  const dense_nd<2> shape{4, 8};
  const auto outside = whole(t.step([&] { return import_memory(memory, shape); }));
  auto entry = t.step([&] { return open_port<float, Device>(in, shape); });
  const auto attach = [&] { return t.step([&] { return entry.attach(memory, access::read_write); }); };
  write(t, outside, counting);
  auto first = attach();
  expect_values(t, whole(first.view()), counting);
  write(t, whole(first.view()), other);
  t.step([&] { return first.end(); });
  expect_values(t, outside, other);
  static_cast<void>(attach());
  const auto last = attach();
  expect_values(t, whole(last.view()), other);
}

/// Host memory that every driver which shares any can share.
struct alignas(4096) host_frame : std::array<float, frame_side * frame_side> {};

}  // namespace haft::test::faults
