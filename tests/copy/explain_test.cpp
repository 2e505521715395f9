// What `explain_copy` says on the host and on devices with no GPU, and that it changes nothing.
#include <haft/haft.hpp>
#include <haft/runtime/runtime.hpp>

#include <numeric>
#include <sstream>
#include <vector>

#include "runtime/devices.hpp"
#include "support/allocation_count.hpp"
#include "support/test.hpp"

namespace haft::test::explain_test {
namespace {

using u8 = std::uint8_t;

constexpr auto in_turn = [](std::size_t count, executor::task task) {
  for (std::size_t k = 0; k < count; ++k) task(k);
};

template <class T>
any_tensor matrix(std::vector<T>& memory, std::int64_t rows, std::int64_t columns) {
  return borrow(memory, tensor_info::make(dtype_of<T>, {rows, columns}).value()).value();
}

any_tensor turned(const any_tensor& of) { return permute(of, {1, 0}).value(); }

TEST_CASE("a copy on the host is one pass, and explaining it writes nothing") {
  std::vector<u8> bytes(std::size_t{600} * 500, 7);
  std::vector<float> floats(bytes.size(), 1);
  const auto from = permute<1, 0>(borrow(bytes, dense_nd<2>{600, 500}).value());
  const auto to = borrow(floats, dense_nd<2>{500, 600}).value();
  const copy_report report = explain_copy(from, to, affine{.scale = 2.F}).value();
  CHECK(report.host_passes == 1);
  CHECK(report.host_converts);
  CHECK(report == explain_copy(any_tensor(from), any_tensor(to), affine{.scale = 2.F}).value());
  CHECK((floats == std::vector<float>(floats.size(), 1)));

  std::size_t given = 0;
  const auto counting = [&given](std::size_t count, executor::task /*task*/) { given += count; };
  const copy_report spread = explain_copy(from, to, executor{3, counting}).value();
  CHECK(given == 0);
  REQUIRE(succeeds(copy(from, to, executor{3, counting})));
  CHECK(given == 3);
  CHECK(spread.tasks == given);
}

TEST_CASE("a report tells vectors from single elements") {
  std::vector<float> floats(4096);
  std::vector<float> others(4096);
  std::vector<std::int64_t> longs(4096);
  CHECK(explain_copy(turned(matrix(floats, 64, 64)), matrix(others, 64, 64)).value().is_vectorised);
  CHECK_FALSE(explain_copy(matrix(floats, 64, 64), matrix(longs, 64, 64)).value().is_vectorised);
  const auto sparse = slice(matrix(floats, 1, 4096), 1, 0, 64, 64).value();
  CHECK_FALSE(explain_copy(sparse, matrix(others, 1, 64)).value().is_vectorised);
}

TEST_CASE("a report has the temporary that an overlapping copy really takes") {
  std::vector<float> values(std::size_t{600} * 600);
  std::iota(values.begin(), values.end(), 0.F);
  const std::vector<float> before = values;
  const any_tensor square = matrix(values, 600, 600);
  const any_tensor transposed = turned(square);

  const copy_report whole = explain_copy(transposed, square).value();
  const copy_report in_place = explain_copy(square, square, affine{.scale = 2.F}).value();
  CHECK(explain_copy(square, square).value().to_string() == "nothing to do");
  CHECK((values == before));

  CHECK(whole.host_passes == 2);
  CHECK(whole.temporary_bytes == sizeof(float) * 600 * 600);
  CHECK(whole.temporary_bytes == bytes_allocated_in([&] { copy(transposed, square).value(); }));
  CHECK(in_place.host_passes == 2);
  CHECK(in_place.temporary_bytes == bytes_allocated_in([&] { copy(square, square, affine{.scale = 2.F}).value(); }));
}

TEST_CASE("small, static, empty and refused copies are explained as they would run") {
  std::vector<float> values{1, 2, 3, 4};
  std::vector<float> others(4);
  const auto from = borrow(values, dense<2, 2>{}).value();
  CHECK(explain_copy(permute<1, 0>(from), borrow(others, dense<2, 2>{}).value()).value().host_passes == 1);
  CHECK(explain_copy(matrix(values, 2, 2), matrix(others, 2, 2)).value().host_passes == 1);
  CHECK(explain_copy(turned(matrix(values, 2, 2)), matrix(others, 2, 2)).value().host_passes == 1);
  CHECK(explain_copy(matrix(values, 1, 3), slice(matrix(values, 1, 4), 1, 1, 3).value()).value().host_passes == 1);
  CHECK(values == std::vector<float>{1, 2, 3, 4});
  CHECK(others == std::vector<float>(4));
  CHECK(explain_copy(matrix(values, 0, 2), matrix(others, 0, 2)).value() == copy_report{});
  CHECK(fails(explain_copy(matrix(values, 1, 4), matrix(others, 2, 2)), errc::shape_mismatch));
}

TEST_CASE("copies in several steps count each of them once") {
  const auto make = [](dtype type) { return allocate(tensor_info::make(type, {1024, 1024}).value()).value(); };
  const any_tensor bytes = make(dtype::i8);
  const copy_report requantized = explain_copy(with_quantization(bytes, {.scales = {0.5F}}).value(),
                                               with_quantization(make(dtype::u8), {.scales = {2.F}}).value())
                                      .value();
  CHECK(requantized.host_passes == 2);
  CHECK(requantized.temporary_bytes == 1 << 20);

  REQUIRE(succeeds(fill(bytes, 3, {2, in_turn})));
  const copy_report unpacked = explain_copy(make(dtype::i4), bytes, executor{2, in_turn}).value();
  CHECK(unpacked.host_passes == 2);
  CHECK(unpacked.tasks == 2);
  const auto mapped = map(bytes, access::read).value();
  CHECK(*static_cast<const std::int8_t*>(mapped.data()) == 3);
}

TEST_CASE("another library's device is neither mapped nor asked to copy") {
  calls log;
  const tensor_info info = tensor_info::make(dtype::f32, {8, 8}).value();
  const any_tensor plain = allocate<plain_device<0>>(&log, info).value();
  const any_tensor other = allocate<plain_device<0>>(&log, info).value();
  const any_tensor hooked = allocate<hooked_device<0>>(&log, info).value();
  const copy_report mapped = explain_copy(turned(plain), other).value();
  CHECK(mapped == copy_report{.host_passes = 1, .mappings = 2});
  CHECK(explain_copy(turned(plain), plain).value().temporary_bytes == 256);
  CHECK_FALSE(explain_copy(allocate(info).value(), hooked).value().is_complete);
  const auto typed = allocate<float, hooked_device<0>>(&log, dense_nd<1>{4}).value();
  CHECK_FALSE(explain_copy(typed, typed).value().is_complete);
  CHECK(log.empty());
}

TEST_CASE("a report prints as one line") {
  std::ostringstream line;
  line << copy_report{.host_passes = 2,
                      .device_passes = 1,
                      .device_converts = true,
                      .tasks = 4,
                      .mappings = 1,
                      .temporary_bytes = 10,
                      .staged_bytes = 20,
                      .bus_bytes = 30};
  CHECK(line.str() ==
        "2 passes on the host in 4 tasks and 1 pass on the device, vectorised; the device converts; 1 tensor is "
        "mapped; 10 bytes in a temporary; 20 bytes staged; 30 bytes cross the bus");
  CHECK(copy_report{.bus_bytes = 64}.to_string() == "64 bytes cross the bus");
  CHECK(copy_report{.host_passes = 1, .is_vectorised = false}.to_string() == "1 pass on the host, not vectorised");
}

}  // namespace
}  // namespace haft::test::explain_test
