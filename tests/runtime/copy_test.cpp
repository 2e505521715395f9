#include "runtime/support.hpp"
#include "support/allocation_count.hpp"

#include <array>
#include <cmath>
#include <tuple>

namespace runtime_copy_test {
namespace {

using namespace haft;
using namespace haft::test;

using bytes = std::vector<std::uint8_t>;
using signed_bytes = std::vector<std::int8_t>;

floats reals_of(const any_tensor& of) {
  const any_tensor reals = allocate(f32_info(of.extents())).value();
  copy(of, reals).value();
  return read(reals);
}

any_tensor quantized(dtype type, const axis_list& extents, quantization given) {
  return allocate(tensor_info::make(type, extents).value().with_quantization(std::move(given)).value()).value();
}

template <class Visit>
void for_each_type(Visit visit) {
  std::apply([&](auto... one) { (visit(one), ...); },
             std::tuple<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                        std::int64_t, std::uint64_t, f16, bf16, float, double, long double>{});
}

TEST_CASE("every pair of element types is cast and scaled, through a transposition") {
  constexpr int rows = 5;
  constexpr int columns = 21;
  std::vector<any_tensor> sources;
  std::vector<std::pair<any_tensor, floats (*)(const any_tensor&)>> destinations;
  for_each_type([&]<class T>(T /*zero*/) {
    std::vector<T> values;
    values.reserve(std::size_t{rows} * columns);
    for (int i = 0; i < rows * columns; ++i) values.push_back(static_cast<T>(static_cast<float>(i % 50)));
    sources.push_back(holding(allocate(tensor_info::make(dtype_of<T>, {rows, columns}).value()).value(), values));
    destinations.emplace_back(allocate(tensor_info::make(dtype_of<T>, {columns, rows}).value()).value(),
                              [](const any_tensor& of) {
                                floats found;
                                for (const T value : read<T>(of)) found.push_back(static_cast<float>(value));
                                return found;
                              });
  });
  for (const any_tensor& source : sources) {
    for (const auto& [destination, values_in] : destinations) {
      const auto expected = [&, to = destination.type()](int scale, int bias) {
        floats all;
        for (int i = 0; i < rows * columns; ++i) {
          const int held = ((i % rows * columns) + (i / rows)) % 50;
          const int value = ((source.type() == dtype::boolean ? std::min(held, 1) : held) * scale) + bias;
          all.push_back(static_cast<float>(to == dtype::boolean ? std::min(value, 1) : value));
        }
        return all;
      };
      INFO(name_of(source.type()) << " to " << name_of(destination.type()));
      REQUIRE(succeeds(copy(permute(source, {1, 0}).value(), destination)));
      CHECK(values_in(destination) == expected(1, 0));
      REQUIRE(succeeds(copy(permute(source, {1, 0}).value(), destination, affine{.scale = 2.F, .bias = 3.F})));
      CHECK(values_in(destination) == expected(2, 3));
    }
  }
}

TEST_CASE("a copy that does not fit changes nothing") {
  const any_tensor to = ramp_of({2, 3});
  const floats scales{1, 2};
  CHECK(fails(copy(ramp_of({3, 2}), to), errc::shape_mismatch, {"[3, 2]", "[2, 3]"}));
  CHECK(fails(copy(ramp_of({6}), to), errc::shape_mismatch));
  CHECK(fails(copy(ramp_of({2, 3}), broadcast(index(to, 0, 0).value(), {2, 3}).value()), errc::invalid_argument));
  CHECK(fails(copy(ramp_of({2, 3}), to, affine{.axis = 1, .scale = scales}), errc::invalid_argument, {"needs 3"}));
  CHECK(fails(copy(ramp_of({2, 3}), to, quantize{}), errc::invalid_argument, {"quantize f32 to f32"}));
  CHECK(fails(copy(ramp_of<std::uint8_t>({2, 3}), to, dequantize{.zero_point = 256}), errc::invalid_argument, {"255"}));
  CHECK(read(to) == ramp<float>(6));
}

TEST_CASE("overlap, typed handles, fill and clone") {
  const any_tensor line = ramp_of({5});
  REQUIRE(succeeds(copy(slice(line, {0}, {4}).value(), slice(line, {1}, {4}).value())));
  CHECK(read(line) == floats{0, 0, 1, 2, 3});

  std::vector<int> packed(5);
  REQUIRE(succeeds(copy(line, borrow(packed, dense<5>{}).value())));
  CHECK(packed == std::vector{0, 0, 1, 2, 3});

  const any_tensor twin = clone(read_only(flip(line, 0).value())).value();
  REQUIRE(succeeds(fill(slice(line, {1}, {2}, {2}).value(), 7)));
  CHECK(read(line) == floats{0, 7, 1, 7, 3});
  CHECK(read(twin) == floats{3, 2, 1, 0, 0});
  CHECK((twin.is_dense() && !twin.is_read_only()));
  CHECK(succeeds(copy(ramp_of({0, 3}), unallocated(f32_info({0, 3})).value())));
}

TEST_CASE("named axes are matched by name") {
  const any_tensor pixels = with_order(ramp_of({2, 2, 2}), "HWC").value();
  const any_tensor planes = allocate(f32_info({2, 2, 2}).with_order(chw).value()).value();
  REQUIRE(succeeds(copy(pixels, planes)));
  CHECK(read(planes) == floats{0, 2, 4, 6, 1, 3, 5, 7});
  CHECK(fails(copy(with_order(pixels, "OIH").value(), planes), errc::invalid_argument, {"OIH", "CHW"}));
  CHECK(index(planes, 1, 0).value().info().order() == "CW");
}

TEST_CASE("a copy keeps the real values of quantized tensors") {
  const any_tensor reals = holding(ramp_of({4}), floats{-64, 0.25F, 1, 100});
  const any_tensor unsigned_steps = quantized(dtype::u8, {4}, {.scales = {0.5F}, .zero_points = {128}});
  REQUIRE(succeeds(copy(reals, unsigned_steps)));
  CHECK(read<std::uint8_t>(unsigned_steps) == bytes{0, 129, 130, 255});
  CHECK(reals_of(unsigned_steps) == floats{-64, 0.5F, 1, 63.5F});

  const any_tensor signed_steps = quantized(dtype::i8, {4}, {.scales = {0.5F}});
  REQUIRE(succeeds(copy(unsigned_steps, signed_steps)));
  CHECK(read<std::int8_t>(signed_steps) == signed_bytes{-128, 1, 2, 127});

  const any_tensor per_axis =
      quantized(dtype::i8, {4}, {.axis = 0, .scales = {1, 0.25F, 0.5F, 2}, .zero_points = {0, 1, 2, 3}});
  REQUIRE(succeeds(copy(unsigned_steps, per_axis)));
  CHECK(read<std::int8_t>(per_axis) == signed_bytes{-64, 3, 4, 35});
  CHECK(clone(per_axis).value().info() == per_axis.info());
  CHECK(read<std::int8_t>(clone(per_axis).value()) == signed_bytes{-64, 3, 4, 35});

  REQUIRE(succeeds(fill(per_axis, 2)));
  CHECK(read<std::int8_t>(per_axis) == signed_bytes{2, 9, 6, 4});
  REQUIRE(succeeds(fill(unsigned_steps, 0)));
  CHECK(read<std::uint8_t>(unsigned_steps) == bytes(4, 128));
}

TEST_CASE("a shift of 32-bit integers is exact") {
  using words = std::vector<std::int32_t>;
  const any_tensor from = holding(quantized(dtype::i32, {3}, {.scales = {0.1F}, .zero_points = {-1}}),
                                  words{16777217, -1234567891, INT32_MAX});
  const any_tensor to = quantized(dtype::i32, {3}, {.scales = {0.1F}, .zero_points = {1000000000}});
  REQUIRE(succeeds(copy(from, to)));
  CHECK(read<std::int32_t>(to) == words{1016777218, -234567890, INT32_MAX});
}

TEST_CASE("a large tensor is requantized in boxes, each with its own scales") {
  constexpr std::int64_t rows = 701;
  constexpr std::int64_t columns = 803;
  const auto scales = [](std::int64_t count, int period) {
    floats all;
    for (int k = 0; k < count; ++k) all.push_back(static_cast<float>(1 << (k % period)));
    return all;
  };
  const floats by_row = scales(rows, 3);
  const floats by_column = scales(columns, 5);
  bytes given(rows * columns);
  for (std::size_t k = 0; k < given.size(); ++k) given[k] = static_cast<std::uint8_t>(k % 251);
  const auto steps = [](bytes& memory, const axis_list& extents, std::int64_t axis, const floats& list) {
    const any_tensor plain = borrow(memory, tensor_info::make(dtype::u8, extents).value()).value();
    return with_quantization(plain, {.axis = axis, .scales = list}).value();
  };
  std::array memories{given, given};
  const any_tensor source = steps(memories[0], {rows, columns}, 0, by_row);
  const bool transposes = GENERATE(false, true);
  const bool is_elsewhere = GENERATE(false, true);
  bytes& written = memories[is_elsewhere ? 1 : 0];
  const any_tensor destination = transposes ? permute(steps(written, {columns, rows}, 0, by_column), {1, 0}).value()
                                            : steps(written, {rows, columns}, 1, by_column);

  const std::size_t allocated = bytes_allocated_in([&] { copy(source, destination).value(); });
  if (!transposes || is_elsewhere) CHECK(allocated < 1100 * std::size_t{1024});
  bytes expected(given.size());
  for (std::size_t k = 0; k < given.size(); ++k) {
    const std::size_t row = k / std::size_t{columns};
    const std::size_t column = k % std::size_t{columns};
    const float real = static_cast<float>(given[k]) * by_row[row];
    expected[transposes ? (column * std::size_t{rows}) + row : k] =
        static_cast<std::uint8_t>(std::min(std::round(real / by_column[column]), 255.F));
  }
  CHECK((written == expected));
}

TEST_CASE("a copy whose meaning is unclear is refused") {
  const any_tensor plain = ramp_of<std::uint8_t>({3});
  const any_tensor steps = quantized(dtype::u8, {3}, {.scales = {2}});
  CHECK(fails(copy(plain, steps), errc::invalid_argument, {"without_quantization"}));
  CHECK(fails(copy(steps, plain), errc::invalid_argument));
  CHECK(fails(copy(steps, ramp_of({3}), dequantize{}), errc::invalid_argument, {"takes no conversion"}));
  REQUIRE(succeeds(copy(plain, without_quantization(steps))));
  CHECK(reals_of(steps) == floats{0, 2, 4});
}

TEST_CASE("scales follow their elements through views") {
  const any_tensor ones =
      holding(quantized(dtype::u8, {2, 3}, {.axis = 1, .scales = {1, 2, 4}, .zero_points = {0, 1, 2}}), bytes(6, 3));
  CHECK(reals_of(ones) == floats{3, 4, 4, 3, 4, 4});
  CHECK(reals_of(flip(ones, 1).value()) == floats{4, 4, 3, 4, 4, 3});
  CHECK(reals_of(slice(ones, {0, 0}, {1, 2}, {1, 2}).value()) == floats{3, 4});
  CHECK(reals_of(permute(ones, {1, 0}).value()) == floats{3, 3, 4, 4, 4, 4});
  CHECK(reals_of(index(ones, 1, 0).value()) == floats{3, 3});
  CHECK(reals_of(index(ones, 0, 1).value()) == floats{3, 4, 4});
  CHECK(reals_of(reshape(ones, {1, 2, 3, 1}).value()) == floats{3, 4, 4, 3, 4, 4});
  CHECK(reals_of(broadcast(index(ones, 0, 0).value(), {2, 3}).value()) == floats{3, 4, 4, 3, 4, 4});
  CHECK(reals_of(broadcast(slice(ones, 1, 0, 1).value(), {2, 2}).value()) == floats{3, 3, 3, 3});
  CHECK(reals_of(slice(ones, 1, 0, 0).value()).empty());
  CHECK(fails(reshape(ones, {3, 2}), errc::invalid_argument, {"axis 1"}));
  CHECK(reinterpret(ones, dtype::i8).value().info().quantization() == nullptr);
}

/// The calls that a copy between two devices makes.
template <class From, class To>
calls route() {
  calls log;
  const auto make = [&]<class Device>() {
    if constexpr (std::same_as<Device, host>) {
      return allocate(f32_info({3})).value();
    } else {
      return allocate<Device>(&log, f32_info({3})).value();
    }
  };
  const any_tensor from = holding(make.template operator()<From>(), floats{1, 2, 3});
  const any_tensor to = make.template operator()<To>();
  log.clear();
  REQUIRE(succeeds(copy(flip(from, 0).value(), to)));
  calls made = log;
  CHECK(read(to) == floats{3, 2, 1});
  return made;
}

TEST_CASE("a copy reaches a device's own hooks") {
  using first = hooked_device<0>;
  CHECK(route<host, first>() == calls{"upload"});
  CHECK(route<first, host>() == calls{"download"});
  CHECK(route<first, first>() == calls{"within"});
  CHECK(route<first, hooked_device<0, 1>>() == calls{"within"});
  CHECK(route<first, plain_device<0>>() == calls{"within"});
  CHECK(route<first, hooked_device<1>>() == calls{"map", "upload"});
  CHECK(route<plain_device<1>, first>() == calls{"map", "upload"});
  CHECK(route<first, plain_device<1>>().back() == "download");
  CHECK(route<plain_device<0>, plain_device<1>>() == calls{"map", "map"});

  calls log;
  const any_tensor filled = allocate<first>(&log, f32_info({2})).value();
  REQUIRE(succeeds(fill(filled, 5)));
  CHECK(log == calls{"fill", "map"});
  CHECK(read(clone(filled).value()) == floats{5, 5});
  CHECK(clone(filled).value().is_on<first>());
}

}  // namespace
}  // namespace runtime_copy_test
