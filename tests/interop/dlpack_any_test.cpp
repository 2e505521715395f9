// What any_tensor adds to DLPack. The checks of a description are those of dlpack_test.cpp, by the same code.
#include <haft/interop/dlpack_any.hpp>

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
