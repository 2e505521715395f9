// DLPack on CUDA. examples/cuda_dlpack has real producers and consumers.
#include "capture.hpp"
#include "interop/producer.hpp"

#include <haft/interop/dlpack_cuda.hpp>

namespace haft::test::on_cuda::dlpack_test {
namespace {

using matrix = strided_nd<2>;

template <class Managed>
struct with_struct : cuda_fixture {};

TEMPLATE_LIST_TEST_CASE_METHOD(with_struct, "a device pointer goes both ways by DLPack", "", dlpack_structs) {
  const auto memory = this->ramp_on_device(1, 8);
  float* const first = cuda::data(use(memory, access::read_write).value());
  producer<TestType> given(first + 1, {2, 2}, {-4, 1}, 16);
  given.tensor.device.device_type = kDLCUDA;
  auto tensor = from_dlpack<float, matrix>(this->gpu, dlpack_ptr<TestType>(&given.managed)).value();
  CHECK(values_of(tensor) == floats{5, 6, 1, 2});

  auto back = exported<TestType>(flip<1>(tensor)).value();
  CHECK(back->dl_tensor.device.device_type == kDLCUDA);
  CHECK(back->dl_tensor.data == first + 6);
  CHECK(back->dl_tensor.byte_offset == 0);
  tensor = {};
  any_tensor any = from_dlpack(this->gpu, std::move(back)).value();
  CHECK(to_dlpack<cuda::buffer>(any).value()->dl_tensor.data == first + 6);
  this->add_one_late(memory);
  const cuda::event done = this->gpu.mark().value();
  CHECK(given.deleted == 0);
  any = {};
  CHECK(given.deleted == 1);
  CHECK(done.is_complete().value());
}

TEST_CASE_METHOD(cuda_fixture, "a DLPack description is checked against the allocation") {
  const raw_memory memory(gpu, 1024);
  producer given(memory.get(), {2, 2}, {254, 1});
  const auto import = [&] { return from_dlpack<float, matrix>(gpu, &given.managed); };
  CHECK(fails(import(), errc::unsupported, {"device type 1"}));
  given.tensor.device.device_type = kDLCUDA;
  CHECK(fails(from_dlpack<float, matrix>(&given.managed), errc::unsupported, {"cuda::context"}));
  given.tensor.byte_offset = 4;
  CHECK(fails(import(), errc::too_small, {"1024", "1020"}));
  given.strides[0] = 2;
  given.tensor.byte_offset = 2;
  CHECK(fails(import(), errc::misaligned));
  given.tensor.data = nullptr;
  CHECK(fails(import(), errc::invalid_argument, {"null"}));
  CHECK(given.deleted == 0);
}

TEST_CASE_METHOD(driver_watch, "an export names its device, even if it is empty") {
  const cuda::context gpu = cuda::context::open(cuda::devices().value().back()).value();
  auto made = to_dlpack(allocate<float, cuda::buffer>(gpu, dense<0, 3>{}).value()).value();
  CHECK(made->dl_tensor.device.device_id == gpu.device().ordinal);
  CHECK(made->dl_tensor.data == nullptr);
  CHECK(from_dlpack<float, dense<0, 3>>(gpu, std::move(made)).value().empty());
}

TEST_CASE_METHOD(cuda_fixture, "a consumer's stream follows the export, and the memory outlasts its work") {
  const cu::stream_object own = new_stream();
  CUstream consumer = GENERATE(false, true) ? own.get() : CU_STREAM_PER_THREAD;
  const auto seen = ramp_on_device(1, 3);
  auto root = ramp_on_device(1, 3);
  add_one_late(root);
  auto made = to_dlpack(root).value();
  if (played != nullptr) played->forget_calls();
  REQUIRE(succeeds(cuda::hand_over(gpu, *made, consumer)));

  kernels.add_one(consumer, use(root, access::read_write).value(), late);
  must_in(gpu, cu::cuMemcpyDtoDAsync, cu::address_of(use(seen, access::write).value().native()),
          cu::address_of(made->dl_tensor.data), 12U, consumer);
  root = {};
  made.reset();
  if (played != nullptr) CHECK(played->stalls() == 0);
  fill(ramp_on_device(1, 3), 9).value();  // which may well have the same memory
  CHECK(values_of(seen) == floats{2, 3, 4});
}

TEST_CASE_METHOD(cuda_fixture, "memory that others also reach is the consumer's alone until the deleter runs") {
  const auto shared = allocate<float, cuda::imported_host>(gpu, dense<2>{}).value();
  const auto shareable = allocate<float, cuda::buffer>(gpu, dense<2>{}, {.allocator = cuda::shareable(gpu)}).value();
  const auto elsewhere = import_memory<cuda::buffer>(open_device(), shareable).value();
  {
    const std::array made{to_dlpack(shared).value(), to_dlpack(shareable).value()};
    CHECK(fails(map(shared, access::read), errc::busy));
    CHECK(fails(fill(elsewhere, 1), errc::busy));
  }
  CHECK(succeeds(map(shared, access::read)));
  CHECK(succeeds(fill(elsewhere, 1)));
}

TEST_CASE_METHOD(cuda_fixture, "a producer's deleter that falls due during a capture runs after it") {
  const raw_memory memory(gpu, 16);
  producer given(memory.get(), {1, 4});
  given.tensor.device.device_type = kDLCUDA;
  auto tensor = from_dlpack<float, matrix>(gpu, &given.managed).value();
  fill(tensor, 1).value();
  const captured_graph graph(gpu, gpu.stream(), [&] { tensor = {}; });
  CHECK(given.deleted == 0);
  gpu.finish().value();
  CHECK(given.deleted == 1);
}

}  // namespace
}  // namespace haft::test::on_cuda::dlpack_test
