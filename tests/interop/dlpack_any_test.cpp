// What any_tensor adds to DLPack. The checks of a description are those of dlpack_test.cpp, by the same code.
#include <haft/interop/dlpack_any.hpp>
#include <haft/runtime/copy.hpp>

#include "device/remote_device.hpp"
#include "producer.hpp"
#include "support/test.hpp"
#include "support/values.hpp"

namespace haft::test::dlpack_any_test {
namespace {

using matrix_view = tensor<const float, strided_nd<2>, sub_view>;

TEMPLATE_LIST_TEST_CASE("a tensor of unknown type and rank goes both ways, and the deleter runs once", "",
                        dlpack_structs) {
  floats memory = ramp<float>(8);
  producer<TestType> given(memory.data(), {2, 2}, {-4, 1}, 24);
  dlpack_ptr<TestType> owner(&given.managed);
  given.tensor.dtype.bits = 64;
  given.tensor.byte_offset = 16 + (alignof(double) / 2);
  CHECK(fails(from_dlpack(std::move(owner)), errc::misaligned));
  CHECK(given.deleted == 0);
  given.tensor.dtype.bits = 32;
  given.tensor.byte_offset = 24;
  any_tensor any = from_dlpack(std::move(owner)).value();  // NOLINT(bugprone-use-after-move): the failure took nothing
  CHECK(any.storage() == storage_kind::imported);
  CHECK(values_of(any.as<matrix_view>().value()) == floats{6, 7, 2, 3});

  auto back = exported<TestType>(any).value();
  CHECK(back->dl_tensor.data == &memory[6]);
  CHECK(strides_of(back->dl_tensor) == longs{-4, 1});
  CHECK(fails(any.unbind(), errc::busy));
  any = {};
  CHECK(given.deleted == 0);
  back.reset();
  CHECK(given.deleted == 1);
}

TEMPLATE_LIST_TEST_CASE("elements of 8 and 4 bits go both ways, under DLPack's codes", "", dlpack_structs) {
  struct named {
    DLDataType code;
    dtype type;
    floats values;
  };
  std::vector<std::uint8_t> bytes{0x11, 0x7e, 0x38, 0xc1};
  for (const named& one :
       {named{{0, 4, 1}, dtype::i4, {-2, 7, -8}}, named{{1, 4, 1}, dtype::u4, {14, 7, 8}},
        named{{17, 4, 1}, dtype::f4_e2m1, {-4, 6, 0}}, named{{10, 8, 1}, dtype::f8_e4m3, {448, 1, -2.25F}},
        named{{12, 8, 1}, dtype::f8_e5m2, {0.5F, -2.5F}}, named{{14, 8, 1}, dtype::f8_e8m0, {0.5F, 0x1p-71F}}}) {
    INFO(name_of(one.type));
    const std::size_t first = one.type == dtype::f8_e5m2 ? 2 : 1;
    producer<TestType> given(bytes.data(), {std::ssize(one.values)}, {}, first);
    given.tensor.dtype = one.code;
    const any_tensor any = from_dlpack(&given.managed).value();
    CHECK(any.type() == one.type);
    floats found(one.values.size());
    REQUIRE(succeeds(copy(any, borrow(found, dense_nd<1>{found.size()}).value())));
    CHECK(found == one.values);
    const auto back = exported<TestType>(any).value();
    CHECK((back->dl_tensor.data == &bytes[first] && shape_of(back->dl_tensor) == given.shape));
    CHECK((back->dl_tensor.dtype.code == one.code.code && back->dl_tensor.dtype.bits == one.code.bits));
  }

  // PyTorch counts the pairs, as two lanes.
  producer<TestType> pairs(bytes.data(), {2}, {-1}, 2);
  pairs.tensor.dtype = {17, 4, 2};
  if constexpr (!std::same_as<TestType, DLManagedTensor>) {
    pairs.managed.flags = 4;
    CHECK(fails(from_dlpack(&pairs.managed), errc::unsupported, {"in each byte"}));
    pairs.managed.flags = 0;
  }
  const auto typed = from_dlpack<f4_e2m1, strided_nd<2>>(&pairs.managed).value();
  const auto mapped = map(typed, access::read).value();
  CHECK(floats{mapped(0, 1), mapped(1, 0), mapped(1, 1)} == floats{1.5F, -4, 6});
  CHECK(strides_of(exported<TestType>(typed).value()->dl_tensor) == longs{-2, 1});
}

TEST_CASE("what a typed export refuses at compile time is an error") {
  const floats constant(2);
  const any_tensor read_only = borrow(constant, dense<2>{}).value();
  CHECK(fails(to_dlpack(read_only), errc::read_only, {"assume_read_only"}));
  CHECK(to_dlpack(read_only, assume_read_only).value()->dl_tensor.data == constant.data());
  CHECK(fails(to_dlpack(any_tensor(allocate<long double>(dense<2>{}).value())), errc::unsupported, {"long double"}));
  CHECK(fails(to_dlpack(any_tensor()), errc::unbound));
}

TEST_CASE("another device's any_tensor is exported through a mapping") {
  const any_tensor any = allocate<float, remote_device>({}, dense<1, 2>{}).value();
  CHECK(fails(to_dlpack(any), errc::invalid_argument, {"not on host"}));
  auto made = to_dlpack(map(any, access::write).value()).value();
  std::fill_n(static_cast<float*>(made->dl_tensor.data), 2, 5.F);
  CHECK(fails(any.free(), errc::busy));
  made.reset();
  const auto seen =
      from_dlpack<const float, dense<1, 2>>(to_dlpack(map(any, access::read).value(), assume_read_only).value());
  CHECK(values_of(seen.value()) == floats{5, 5});
}

#if HAFT_DLPACK_VERSIONED
TEST_CASE("a read-only struct refuses write maps, and is read-only when it is exported again") {
  floats memory(2);
  producer<DLManagedTensorVersioned> given(memory.data(), {2});
  given.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const any_tensor any = from_dlpack(&given.managed).value();
  CHECK(fails(map(any, access::write), errc::read_only));
  CHECK(to_dlpack_versioned(any).value()->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(to_dlpack_versioned(map(any, access::read).value()).value()->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
}
#endif

}  // namespace
}  // namespace haft::test::dlpack_any_test
