#include <haft/opencl/opencl.hpp>

namespace api = haft::opencl;

const auto gpu = api::context::open().value();
const std::vector<std::uint8_t> pixels(480 * 640, 100);
const auto frame = haft::borrow(pixels, haft::dense<480, 640>{}).value();
const auto input = haft::allocate<float, api::buffer>(gpu, frame.layout()).value();
