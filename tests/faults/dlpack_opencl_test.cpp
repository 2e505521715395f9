#include "dlpack.hpp"
#include "opencl_sweep.hpp"

#include <haft/interop/dlpack_opencl.hpp>

namespace haft::test::faults::dlpack_on_opencl {
namespace {

TEST_CASE_METHOD(opencl_sweeps, "a DLPack struct of a cl_mem survives each failure", "[buffer]") {
  producer given(nullptr, {4, 8}, {}, 16);
  given.tensor.device.device_type = kDLOpenCL;
  cold([&](trial& t, const opencl::context& gpu) {
    const auto buffer = new_cl_mem(t, gpu);
    given.tensor.data = buffer.get();
    through_dlpack<opencl::buffer>(
        t, given, [&](dlpack_ptr<>&& from) { return from_dlpack<float, dense_nd<2>>(gpu, std::move(from)); });
    through_dlpack<opencl::buffer>(t, given, [&](dlpack_ptr<>&& from) { return from_dlpack(gpu, std::move(from)); });
  });
}

}  // namespace
}  // namespace haft::test::faults::dlpack_on_opencl
