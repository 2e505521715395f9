#include <haft/opencl/opencl.hpp>

const auto gpu = haft::opencl::context::open().value();
const cl_context your_context = gpu.native();
const cl_command_queue your_queue = gpu.queue();

const haft::dense<8, 8> layout;
const std::vector<std::uint8_t> pixels(64, 7);
const auto pageable = haft::borrow(pixels, layout).value();
const auto frame = pageable;
const auto input = haft::allocate<float, haft::opencl::buffer>(gpu, layout).value();
const auto output = haft::view(input);
const auto scores = haft::allocate<float>(layout).value();
const auto decoded = gpu.mark().value();
const auto inferred = gpu.mark().value();
const auto parallel_for = [](std::size_t count, haft::executor::task task) {
  for (std::size_t k = 0; k < count; ++k) task(k);
};
