#include <haft/interop/dlpack.hpp>
#include <haft/view/permute.hpp>
#include <haft/view/slice.hpp>

#include <cstring>

#include "device/remote_device.hpp"
#include "producer.hpp"
#include "support/test.hpp"
#include "support/values.hpp"

namespace haft::test::dlpack_test {
namespace {

using matrix = strided_nd<2>;

TEMPLATE_LIST_TEST_CASE("a byte offset and strides pick the elements, and export folds the offset in", "",
                        dlpack_structs) {
  floats memory = ramp<float>(8);
  producer<TestType> given(memory.data(), {2, 2}, {4, 1}, 8);
  const auto tensor = from_dlpack<float, matrix>(&given.managed).value();
  CHECK(values_of(tensor) == floats{2, 3, 6, 7});
  CHECK(tensor.memory_info()->sharing == sharing::shared);

  const auto back = exported<TestType>(tensor).value();
  const DLTensor& seen = back->dl_tensor;
  CHECK(seen.data == &memory[2]);
  CHECK(seen.byte_offset == 0);
  CHECK(seen.device.device_type == kDLCPU);
  CHECK(seen.device.device_id == 0);
  CHECK(shape_of(seen) == longs{2, 2});
  CHECK(strides_of(seen) == longs{4, 1});
}

TEMPLATE_LIST_TEST_CASE("the deleter runs once, after the last view, mapping and export", "", dlpack_structs) {
  floats memory = ramp<float>(4);
  producer<TestType> given(memory.data(), {2, 2});
  auto row = index<0, 1>(from_dlpack<float, dense<2, 2>>(&given.managed).value());
  auto mapped = map(row, access::read).value();
  auto again = exported<TestType>(row).value();
  row = {};
  mapped.end().value();
  CHECK(given.deleted == 0);
  again.reset();
  CHECK(given.deleted == 1);
}

TEMPLATE_LIST_TEST_CASE("a failed import leaves the struct with its owner", "", dlpack_structs) {
  floats memory(5);
  producer<TestType> given(memory.data(), {2, 2});
  dlpack_ptr<TestType> owner(&given.managed);
  // NOLINTBEGIN(bugprone-use-after-move): a failed call takes nothing
  CHECK(fails(from_dlpack<int, matrix>(std::move(owner)), errc::invalid_argument, {"i32", "f32"}));
  CHECK(fails(from_dlpack<float, strided_nd<3>>(std::move(owner)), errc::shape_mismatch, {"rank of 3", "[2, 2]"}));
  CHECK(fails(from_dlpack<float, dense<dynamic, 3>>(std::move(owner)), errc::shape_mismatch, {"[2, 3]", "[2, 2]"}));
  given.tensor.byte_offset = 2;
  CHECK(fails(from_dlpack<float, matrix>(std::move(owner)), errc::misaligned, {"4", "2"}));
  CHECK(given.deleted == 0);
  given.tensor.byte_offset = 0;
  auto tensor = from_dlpack<float, dense<2, 2>>(std::move(owner)).value();
  CHECK(owner == nullptr);
  // NOLINTEND(bugprone-use-after-move)
  tensor.unbind().value();
  CHECK(given.deleted == 1);
  tensor = {};
  CHECK(given.deleted == 1);
}

TEST_CASE("null strides are row-major, a null deleter is none, and an export always has strides") {
  floats memory = ramp<float>(6);
  producer given(memory.data(), {2, 3});
  given.managed.deleter = nullptr;
  const auto tensor = from_dlpack<float, dense_nd<2>>(&given.managed).value();
  CHECK(values_of(tensor) == memory);
  CHECK(strides_of(to_dlpack(tensor).value()->dl_tensor) == longs{3, 1});
  const dlpack_ptr<> owner(&given.managed);
}

TEST_CASE("negative and zero strides reach the memory before the pointer") {
  floats memory = ramp<float>(6);
  producer given(&memory[3], {2, 2, 2}, {-3, 0, -1}, 8);
  const auto tensor = from_dlpack<float, strided_nd<3>>(&given.managed).value();
  CHECK(values_of(tensor) == floats{5, 4, 5, 4, 2, 1, 2, 1});
  const auto back = to_dlpack(tensor).value();
  CHECK(back->dl_tensor.data == &memory[5]);
  CHECK(strides_of(back->dl_tensor) == longs{-3, 0, -1});
}

TEST_CASE("the stride of an axis of extent 1 does not matter, and is kept") {
  floats memory(1024);
  producer given(memory.data(), {1024, 1}, {1, 1024});
  const auto tensor = from_dlpack<float, matrix>(&given.managed).value();
  CHECK(tensor.is_dense());
  CHECK(strides_of(to_dlpack(tensor).value()->dl_tensor) == longs{1, 1024});
  CHECK(succeeds(from_dlpack<float, dense<1024, 1>>(&given.managed)));
  given.strides[1] = INT64_MIN;
  CHECK(from_dlpack<float, matrix>(&given.managed).value().is_dense());
  given.strides[0] = 0;
  CHECK(fails(from_dlpack<float, dense_nd<2>>(&given.managed), errc::shape_mismatch, {"strides [1, 1]"}));
}

TEST_CASE("rank 0 holds one element, and an empty tensor needs no pointer") {
  float value = 7;
  producer scalar(&value, {});
  const auto one = from_dlpack<float, dense<>>(&scalar.managed).value();
  CHECK(values_of(one) == floats{7});
  CHECK(to_dlpack(one).value()->dl_tensor.ndim == 0);
  CHECK(to_dlpack(one).value()->dl_tensor.data == &value);

  producer empty(nullptr, {INT64_MAX, 0, INT64_MAX}, {}, UINT64_MAX);
  CHECK(from_dlpack<float, strided_nd<3>>(&empty.managed).value().empty());
  CHECK(empty.deleted == 1);
  const auto none = to_dlpack(borrow(std::span{&value, 1}, dense<0, 3>{}).value()).value();
  CHECK(none->dl_tensor.data == nullptr);
  CHECK(shape_of(none->dl_tensor) == longs{0, 3});
}

TEST_CASE("the lanes of a vector type are the innermost axis") {
  floats memory = ramp<float>(12);
  producer given(memory.data(), {2}, {2});
  given.tensor.dtype.lanes = 3;
  CHECK(values_of(from_dlpack<float, matrix>(&given.managed).value()) == floats{0, 1, 2, 6, 7, 8});
  given.tensor.strides = nullptr;
  CHECK(values_of(from_dlpack<float, dense<2, 3>>(&given.managed).value()) == floats{0, 1, 2, 3, 4, 5});
}

template <class T>
void check_type(int code, int bits) {
  std::array<T, 1> memory{};
  auto made = to_dlpack(borrow(memory, dense<>{}).value()).value();
  const DLDataType type = made->dl_tensor.dtype;
  CHECK(std::array<int, 3>{type.code, type.bits, type.lanes} == std::array{code, bits, 1});
  CHECK(succeeds(from_dlpack<T, dense<>>(std::move(made))));
}

TEST_CASE("element types have the codes of the specification") {
  check_type<bool>(6, 8);
  check_type<f16>(2, 16);
  check_type<bf16>(4, 16);
  check_type<double>(2, 64);
  check_type<std::int8_t>(0, 8);
  check_type<std::uint64_t>(1, 64);
}

TEST_CASE("pinned and managed memory is the host's, and that of other devices is not") {
  float value = 0;
  producer given(&value, {});
  for (std::int32_t type = -1; type < 40; ++type) {
    std::memcpy(&given.tensor.device.device_type, &type, sizeof type);
    const auto tried = from_dlpack<float, dense<>>(&given.managed);
    const bool is_host = type == 1 || type == 3 || type == 11 || type == 13;
    CHECK((is_host ? succeeds(tried) : fails(tried, errc::unsupported, {"device type " + std::to_string(type)})));
  }
}

TEST_CASE("a description that no memory can have is refused, and its deleter is not run") {
  floats memory(16);
  const auto tried = [&](longs shape, longs steps, void (*spoil)(DLTensor&) = nullptr) {
    producer given(memory.data(), std::move(shape), std::move(steps));
    if (spoil != nullptr) spoil(given.tensor);
    auto outcome = from_dlpack<float, matrix>(&given.managed).transform([](const auto& /*tensor*/) {});
    CHECK(given.deleted == 0);
    return outcome;
  };
  const longs two{2, 2};
  CHECK(fails(from_dlpack<float, matrix>(dlpack_ptr<>{}), errc::invalid_argument, {"null"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.data = nullptr; }), errc::invalid_argument, {"pointer is null"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.shape = nullptr; }), errc::invalid_argument, {"null shape"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.ndim = -1; }), errc::invalid_argument, {"-1 axes"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.ndim = INT32_MAX; }), errc::unsupported, {"2147483647"}));
  CHECK(fails(tried(longs(8, 1), {}, [](DLTensor& t) { t.dtype.lanes = 2; }), errc::unsupported, {"needs 9"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.dtype.lanes = 0; }), errc::invalid_argument, {"0 lanes"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.dtype = {kDLComplex, 64, 1}; }), errc::unsupported, {"code 5"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.dtype = {kDLInt, 2, 1}; }), errc::unsupported, {"2 bits"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.dtype = {kDLFloat, 128, 1}; }), errc::unsupported, {"128 bits"}));
  CHECK(fails(tried(two, {}, [](DLTensor& t) { t.byte_offset = UINT64_MAX - 3; }), errc::overflow));
  CHECK(fails(tried({2, -2}, {}), errc::invalid_argument, {"[2, -2]"}));
  CHECK(fails(tried({INT64_MIN, 2}, {}), errc::invalid_argument, {"negative"}));
  CHECK(fails(tried({1LL << 32, 1LL << 32}, {}), errc::overflow));
  CHECK(fails(tried(two, {INT64_MAX, 1}), errc::overflow));
  CHECK(fails(tried(two, {INT64_MIN, 1}), errc::overflow));
  CHECK(fails(tried(two, {-(1LL << 60), 1}), errc::overflow, {sizeof(void*) == 8 ? "address space" : "2147483647"}));
  CHECK(fails(tried({2}, {1LL << 62}, [](DLTensor& t) { t.dtype.lanes = 4; }), errc::overflow));
}

TEST_CASE("a pitch that is no whole number of elements never becomes a layout") {
  // DLPack's strides count elements, so such a pitch can only come in as bytes, or as an offset to the second row.
  CHECK(fails(from_byte_strides<float, 2>({2, 2}, {10, 4}), errc::misaligned, {"10"}));
  floats memory(8);
  producer second_row(memory.data(), {2}, {}, 10);
  CHECK(fails(from_dlpack<float, dense<2>>(&second_row.managed), errc::misaligned));
}

TEMPLATE_LIST_TEST_CASE("an export keeps the memory alive and in place", "", dlpack_structs) {
  auto root = allocate<float>(dense<2, 3>{}).value();
  write_ramp(root);
  auto made = exported<TestType>(root).value();
  CHECK(fails(root.free(), errc::busy));
  made.reset();
  CHECK(succeeds(root.free()));
  CHECK(fails(exported<TestType>(root), errc::unbound));

  root.allocate().value();
  write_ramp(root);
  TestType* const taken = exported<TestType>(flip<1>(root)).value().release();
  root = {};
  CHECK(static_cast<float*>(taken->dl_tensor.data)[3 - 1] == 4);  // at (1, 1)
  taken->deleter(taken);
}

TEST_CASE("a mapping of another device is exported as host memory, and ends with the export") {
  const remote_device::context there;
  auto root = allocate<float, remote_device>(there, dense<2>{}).value();
  auto mapped = map(root, access::write).value();
  auto made = to_dlpack(std::move(mapped)).value();
  // NOLINTNEXTLINE(bugprone-use-after-move): that is the mistake under test
  CHECK(fails(to_dlpack(std::move(mapped)), errc::unbound, {"ended"}));
  std::fill_n(static_cast<float*>(made->dl_tensor.data), 2, 5.F);
  CHECK(fails(root.free(), errc::busy));
  made.reset();
  CHECK(values_of(root) == floats{5, 5});
}

TEST_CASE("const elements go through the legacy struct on the caller's word") {
  const floats memory(2);
  CHECK(to_dlpack(borrow(memory, dense<2>{}).value(), assume_read_only).value()->dl_tensor.data == memory.data());
}

#if HAFT_DLPACK_VERSIONED
TEST_CASE("the read-only flag follows the elements both ways") {
  floats memory(2);
  const auto writable = borrow(memory, dense<2>{}).value();
  CHECK(to_dlpack_versioned(writable).value()->flags == 0);
  auto constant = to_dlpack_versioned(read_only(writable)).value();
  CHECK(constant->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(fails(from_dlpack<float, dense<2>>(constant.get()), errc::read_only, {"const"}));
  CHECK(!from_dlpack<const float, dense<2>>(std::move(constant)).value().memory_info()->writable);

  producer<DLManagedTensorVersioned> copied(memory.data(), {2});
  copied.managed.flags = DLPACK_FLAG_BITMASK_IS_COPIED;
  CHECK(succeeds(from_dlpack<float, dense<2>>(&copied.managed)));
}

TEST_CASE("any minor version is read, and of another major version nothing is") {
  floats memory(2);
  const auto made = to_dlpack_versioned(borrow(memory, dense<2>{}).value()).value();
  CHECK(std::array{made->version.major, made->version.minor} == std::array{1U, 0U});
  producer<DLManagedTensorVersioned> given(memory.data(), {2});
  given.managed.version.minor = 99;
  CHECK(succeeds(from_dlpack<float, dense<2>>(&given.managed)));
  given.deleted = 0;
  std::memset(&given.tensor, 0xff, sizeof given.tensor);
  given.managed.version = {2, 1};
  CHECK(fails(from_dlpack<float, dense<2>>(&given.managed), errc::unsupported, {"version 2.1"}));
  CHECK(given.deleted == 0);
}
#endif

}  // namespace
}  // namespace haft::test::dlpack_test
