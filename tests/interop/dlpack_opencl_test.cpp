#include <haft/interop/dlpack_opencl.hpp>
#include <haft/view/permute.hpp>
#include <haft/view/slice.hpp>

#include <chrono>
#include <thread>

#include "producer.hpp"
#include "support/opencl.hpp"
#include "support/values.hpp"

namespace haft::test::dlpack_opencl_test {
namespace {

using matrix = strided_nd<2>;

class dlpack_fixture : public opencl_fixture {
 public:
  /// A buffer that haft knows nothing of. Element i holds i.
  opencl::object<cl_mem> ramp_buffer(std::size_t count, cl_mem_flags access = CL_MEM_READ_WRITE) const {
    floats values = ramp<float>(count);
    return opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(), access | CL_MEM_COPY_HOST_PTR,
                                          count * sizeof(float), values.data())
        .value();
  }

  /// What a consumer does: it writes the element at (0, ..., 0) through the queue.
  void write_first(const DLTensor& of, float value) const {
    REQUIRE(clEnqueueWriteBuffer(gpu.queue(), static_cast<cl_mem>(of.data), CL_TRUE, of.byte_offset, sizeof value,
                                 &value, 0, nullptr, nullptr) == CL_SUCCESS);
  }
};

template <class Managed>
struct with_struct : dlpack_fixture {};

TEMPLATE_LIST_TEST_CASE_METHOD(with_struct, "the buffer and the offset stay apart both ways", "", dlpack_structs) {
  const auto buffer = this->ramp_buffer(8);
  producer<TestType> given(buffer.get(), {2, 2}, {4, 1}, 8);
  given.tensor.device.device_type = kDLOpenCL;
  auto tensor = from_dlpack<float, matrix>(this->gpu, dlpack_ptr<TestType>(&given.managed)).value();
  CHECK(values_of(tensor) == floats{2, 3, 6, 7});

  auto back = exported<TestType>(flip<0>(tensor)).value();
  CHECK(back->dl_tensor.device.device_type == kDLOpenCL);
  CHECK(back->dl_tensor.data == buffer.get());
  CHECK(back->dl_tensor.byte_offset == 24);
  CHECK(strides_of(back->dl_tensor) == longs{-4, 1});
  tensor = {};
  auto again = from_dlpack<float, matrix>(this->gpu, std::move(back)).value();
  CHECK(values_of(again) == floats{6, 7, 2, 3});
  this->gpu.finish().value();
  CHECK(given.deleted == 0);
  again = {};
  CHECK(given.deleted == 1);
}

TEMPLATE_LIST_TEST_CASE_METHOD(with_struct, "an any_tensor on OpenCL goes both ways", "", dlpack_structs) {
  const auto buffer = this->ramp_buffer(8);
  producer<TestType> given(buffer.get(), {2, 2}, {4, 1}, 12);
  given.tensor.device.device_type = kDLOpenCL;
  CHECK(fails(from_dlpack(this->gpu, &given.managed), errc::too_small, {"36", "32"}));
  given.tensor.byte_offset = 8;
  any_tensor any = from_dlpack(this->gpu, dlpack_ptr<TestType>(&given.managed)).value();
  CHECK(fails(to_dlpack(any), errc::invalid_argument, {"opencl::buffer"}));
  auto back = to_dlpack<opencl::buffer>(any).value();
  CHECK(back->dl_tensor.data == buffer.get());
  CHECK(back->dl_tensor.byte_offset == 8);
  CHECK(fails(any.unbind(), errc::busy));
  CHECK(values_of(any.as<tensor<float, matrix, sub_view, opencl::buffer>>().value()) == floats{2, 3, 6, 7});
  back.reset();
  any = {};
  CHECK(given.deleted == 1);
}

TEST_CASE_METHOD(dlpack_fixture, "the deleter waits for the work that is queued") {
  const auto buffer = ramp_buffer(4);
  producer given(buffer.get(), {2, 2});
  given.tensor.device.device_type = kDLOpenCL;
  auto tensor = from_dlpack<float, matrix>(gpu, &given.managed).value();
  gate closed(gpu);
  int deleted_while_closed = -1;
  std::thread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // time for a deleter that does not wait to show
    deleted_while_closed = given.deleted;
    closed.open();
  });
  CHECK(succeeds(tensor.unbind()));
  CHECK(given.deleted == 1);
  opener.join();
  CHECK(deleted_while_closed == 0);
}

TEST_CASE_METHOD(dlpack_fixture, "the deleter runs on the thread that ends the binding, where it may wait") {
  const auto buffer = ramp_buffer(4);
  producer given(buffer.get(), {2, 2});
  given.tensor.device.device_type = kDLOpenCL;
  std::thread::id ran_on;
  given.managed.manager_ctx = &ran_on;
  given.managed.deleter = [](DLManagedTensor* self) {
    *static_cast<std::thread::id*>(self->manager_ctx) = std::this_thread::get_id();
  };
  CHECK(succeeds(from_dlpack(gpu, &given.managed)));
  CHECK(ran_on == std::this_thread::get_id());
}

TEST_CASE_METHOD(dlpack_fixture, "a description is checked against the buffer") {
  const auto buffer = ramp_buffer(8);
  producer given(buffer.get(), {2, 2}, {4, 1});
  const auto at = [&](std::uint64_t byte_offset) {
    given.tensor.byte_offset = byte_offset;
    return from_dlpack<float, matrix>(gpu, &given.managed);
  };
  CHECK(fails(at(0), errc::unsupported, {"device type 1"}));
  given.tensor.device.device_type = kDLOpenCL;
  CHECK(fails(from_dlpack<float, matrix>(&given.managed), errc::unsupported, {"opencl::context"}));
  CHECK(fails(from_dlpack<float, matrix>(open_device(), &given.managed), errc::invalid_argument, {"another"}));
  CHECK(fails(at(12), errc::too_small, {"36", "32"}));
  CHECK(fails(at(2), errc::misaligned, {"2 bytes"}));
  CHECK(fails(at(UINT64_MAX - 3), errc::overflow));
  given.strides[0] = -4;
  CHECK(fails(at(12), errc::too_small, {"4 bytes before"}));
  given.tensor.data = nullptr;
  CHECK(fails(at(16), errc::invalid_argument, {"null"}));
  gpu.finish().value();
  CHECK(given.deleted == 0);
}

TEST_CASE_METHOD(dlpack_fixture, "an exported buffer stays in place, and can be mapped between the consumer's writes") {
  auto root = allocate<float, opencl::buffer>(gpu, dense<2, 2>{}).value();
  write_ramp(root);
  auto open = map(root, access::read).value();
  CHECK(fails(to_dlpack(root), errc::busy));
  open.end().value();

  auto made = to_dlpack(index<0, 1>(root)).value();
  CHECK(fails(root.free(), errc::busy));
  write_first(made->dl_tensor, 9);
  CHECK(values_of(root) == floats{0, 1, 9, 3});
  root = {};
  write_first(made->dl_tensor, 8);
}

TEST_CASE_METHOD(dlpack_fixture, "shared host memory is the device's for as long as it is exported", "[shares]") {
  auto root = allocate<float, opencl::imported_host>(gpu, dense<2>{}).value();
  write_ramp(root);
  auto made = to_dlpack(root).value();
  CHECK(made->dl_tensor.device.device_type == kDLOpenCL);
  CHECK(fails(map(root, access::read), errc::busy));
  write_first(made->dl_tensor, 9);
  made.reset();
  CHECK(values_of(root) == floats{9, 1});
}

TEST_CASE_METHOD(dlpack_fixture, "an empty tensor has no buffer") {
  auto made = to_dlpack(allocate<float, opencl::buffer>(gpu, dense<0, 3>{}).value()).value();
  CHECK(made->dl_tensor.data == nullptr);
  CHECK(from_dlpack<float, dense<0, 3>>(gpu, std::move(made)).value().empty());
}

TEST_CASE_METHOD(dlpack_fixture, "a buffer that kernels may not write is exported as read-only or not at all") {
  const auto buffer = ramp_buffer(2, CL_MEM_READ_ONLY);
  const auto tensor = borrow<float, opencl::buffer>(gpu, buffer.get(), dense<2>{}).value();
  CHECK(fails(to_dlpack(tensor), errc::read_only, {"assume_read_only"}));
  CHECK(to_dlpack(tensor, assume_read_only).value()->dl_tensor.data == buffer.get());
#if HAFT_DLPACK_VERSIONED
  CHECK(to_dlpack_versioned(tensor).value()->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  const auto root = allocate<float, opencl::buffer>(gpu, dense<2>{}).value();
  CHECK(to_dlpack_versioned(root).value()->flags == 0);
  CHECK(to_dlpack_versioned(read_only(root)).value()->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
#endif
}

}  // namespace
}  // namespace haft::test::dlpack_opencl_test
