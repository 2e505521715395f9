#include <haft/dma_buf/dma_buf.hpp>
#include <haft/opencl/opencl.hpp>

using namespace haft;

const auto gpu = opencl::context::open().value();
const auto cameras_buffer = dma_buf::heap::memfd().allocate(4 << 20).value();
const int fd = cameras_buffer.fd();
