// Checks on a tensor large enough that a device may move only a part of it to the host.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace haft::detail::suite {

/// The values that a tensor of 288 KiB should have.
struct large_model {
  static constexpr std::int64_t rows = 192;
  static constexpr std::int64_t columns = 384;

  floats values = ramp<float>(rows * columns);

  float& operator()(std::int64_t y, std::int64_t x) { return values[static_cast<std::size_t>((y * columns) + x)]; }

  floats box(std::int64_t y, std::int64_t x, std::int64_t height, std::int64_t width) const {
    return gather(values.data(), offsets(y, x, height, width));
  }
  void write_ramp(std::int64_t y, std::int64_t x, std::int64_t height, std::int64_t width, int first) {
    scatter_ramp(values.data(), offsets(y, x, height, width), first);
  }

  /// A tensor that has these values, which no mapping has seen unless the device copies by one.
  template <class Maker>
  result<typename Maker::template view<float, 2>> upload(const Maker& tensors) {
    auto made = suite::make<float, 2>(tensors, {rows, columns});
    if (made) HAFT_TRY(copy(on_host<2>(values, {rows, columns}), *made));
    return made;
  }

 private:
  static std::vector<std::int64_t> offsets(std::int64_t y, std::int64_t x, std::int64_t height, std::int64_t width) {
    return offsets_of(std::array{height, width}, std::array<std::int64_t, 2>{columns, 1}, (y * columns) + x);
  }
};

struct large_small_views {
  static constexpr std::string_view name = "a small view and a column of a large tensor agree with copies and kernels";

  static void run(probe& expect, const auto& tensors) {
    large_model model;
    HAFT_NEED(whole, model.upload(tensors));
    const auto box = *slice(whole, {100, 200}, {3, 5});
    const auto column = *slice(whole, {0, 202}, {192, 1});
    expect.values(box, model.box(100, 200, 3, 5));

    expect.success(suite::write_ramp(box, -100));
    model.write_ramp(100, 200, 3, 5, -100);
    expect.values(column, model.box(0, 202, 192, 1));

    expect.success(suite::write_ramp(flip<0>(column), -1000));
    for (std::int64_t y = 0; y < 192; ++y) model(191 - y, 202) = static_cast<float>(y - 1000);
    expect.values(box, model.box(100, 200, 3, 5));

    // What the host saw last is now out of date, twice.
    expect.success(copy(*slice(whole, {0, 0}, {1, 384}), *slice(whole, {101, 0}, {1, 384})));
    for (std::int64_t x = 0; x < 384; ++x) model(101, x) = model(0, x);
    expect.values(box, model.box(100, 200, 3, 5));
    HAFT_NEED(used, use(column, access::read_write));
    expect.success(suite::add_one(tensors.kit, used));
    expect.success(used.end());
    for (std::int64_t y = 0; y < 192; ++y) model(y, 202) += 1;
    expect.values(box, model.box(100, 200, 3, 5));

    floats back(model.values.size());
    expect.success(copy(whole, on_host<2>(back, {192, 384})));
    expect.same(back, model.values);
  }
};

struct large_overlapping_views {
  static constexpr std::string_view name = "overlapping mappings of a large tensor see each other's writes";

  static void run(probe& expect, const auto& tensors) {
    large_model model;
    HAFT_NEED(whole, model.upload(tensors));

    // Each mapping opens over writes that have not reached the device. All three have the element (52, 62).
    HAFT_NEED(corner, map(*slice(whole, {50, 60}, {4, 4}), access::read_write));
    corner(0, 0) = model(50, 60) = -1;
    corner(2, 2) = model(52, 62) = -2;
    HAFT_NEED(column, map(*slice(whole, {0, 62}, {192, 1}), access::read_write));
    expect.values(column.view(), model.box(0, 62, 192, 1));
    column(53, 0) = model(53, 62) = -3;
    column(191, 0) = model(191, 62) = -4;
    HAFT_NEED(wide, map(*slice(whole, {52, 10}, {40, 300}), access::read_write));
    expect.values(wide.view(), model.box(52, 10, 40, 300));
    wide(0, 52) = model(52, 62) = -5;
    wide(39, 299) = model(91, 309) = -6;
    expect.values(corner.view(), model.box(50, 60, 4, 4));

    // They end in another order, and the last one still writes.
    expect.success(column.end());
    expect.success(wide.end());
    corner(3, 2) = model(53, 62) = -7;
    expect.values(*slice(whole, {90, 300}, {4, 20}), model.box(90, 300, 4, 20));
    expect.success(corner.end());

    // A reader's mapping hides nothing from a copy, and undoes nothing of one when it ends.
    HAFT_NEED(reader, map(*slice(whole, {50, 60}, {4, 4}), access::read));
    floats patch{-8, -7, -6, -5};
    expect.success(copy(on_host<2>(patch, {2, 2}), *slice(whole, {51, 64}, {2, 2})));
    model.write_ramp(51, 64, 2, 2, -8);
    floats back(model.values.size());
    expect.success(copy(whole, on_host<2>(back, {192, 384})));
    expect.same(back, model.values);
    expect.values(reader.view(), model.box(50, 60, 4, 4));
    expect.success(reader.end());
    expect.values(whole, model.values);
  }
};

}  // namespace haft::detail::suite
