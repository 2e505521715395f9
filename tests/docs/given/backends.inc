#include <haft/opencl/opencl.hpp>
#include <haft/runtime/runtime.hpp>

const auto gpu = haft::opencl::context::open().value();
const auto info = haft::tensor_info::make(haft::dtype::f32, {32, 32}).value();
const auto convolve = [](const haft::any_tensor& input) { assert(input.is_read_only()); };

haft::factory_registry registry;
registry.add(haft::make_factory("cpu", {.granularity = 4096}).value()).value();
registry.add(haft::make_factory<haft::opencl::buffer>(gpu, "gpu").value()).value();
registry.add(haft::make_factory<haft::opencl::imported_host>(gpu, "gpu/shared").value()).value();
