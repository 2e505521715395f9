// Prints what each OpenCL device can import, by which route and with what alignment. Where it has a route, it tries it:
// a kernel must see what the host wrote after the import, which only shared memory allows.
#include "common/kernel.hpp"
#include "reports.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

#include <array>
#include <iostream>
#include <string>

namespace {

namespace opencl = haft::opencl;
using one_page = haft::dense<1024>;

/// `mine` and `theirs` are the same memory, on the host and on the device.
haft::result<void> check_shared(const opencl::context& gpu, const haft::handle auto& mine,
                                const haft::handle auto& theirs) {
  const auto peek =
      example::kernel::build(gpu, "kernel void peek(global const int* in, global int* out) { *out = in[9]; }", "peek");
  const auto seen = haft::allocate<int, opencl::buffer>(gpu, haft::dense<1>{}).value();
  for (const int written : {42, 43}) {
    haft::map(mine, haft::access::read_write).value()(9) = written;
    {
      const auto in = haft::use(theirs, haft::access::read).value();
      const auto out = haft::use(seen, haft::access::write).value();
      HAFT_TRY(peek.value().run(gpu.queue(), std::array<std::int64_t, 1>{1}, in.native(), out.native()));
    }
    if (haft::map(seen, haft::access::read).value()(0) != written) {
      return haft::error(haft::errc::driver, "a kernel did not see the host's write");
    }
  }
  return {};
}

haft::result<void> try_host(const opencl::context& gpu) {
  alignas(4096) std::array<int, 1024> memory{};
  const auto theirs = haft::import_memory<opencl::imported_host>(gpu, memory, one_page{});
  HAFT_TRY(theirs);
  return check_shared(gpu, haft::borrow(memory, one_page{}).value(), *theirs);
}

haft::result<void> try_dma_buf(const opencl::context& gpu) {
  const auto buffer = haft::dma_buf::heap{}.allocate(8192);
  HAFT_TRY(buffer);
  const auto theirs = haft::import_memory<const int, opencl::imported_dma_buf>(gpu, *buffer, one_page{});
  HAFT_TRY(theirs);
  return check_shared(gpu, haft::import_memory<int, haft::dma_buf::memory>({}, *buffer, one_page{}).value(), *theirs);
}

/// Gives false if a route that the device claims does not work.
bool report(const opencl::context& gpu, const char* label, haft::memory_source kind,
            haft::result<void> (*attempt)(const opencl::context&) = nullptr) {
  const auto route = gpu.route(kind);
  std::cout << "  " << label;
  if (!route) {
    std::cout << "no: " << route.error().message() << '\n';
    return route.error().code() == haft::errc::unsupported;
  }
  std::cout << route->name << "; alignment " << route->alignment << ", size multiple " << route->size_multiple
            << ", end padding " << route->end_padding << '\n';
  if (attempt == nullptr) return true;
  const auto tried = attempt(gpu);
  const bool no_heap = !tried && tried.error().code() == haft::errc::no_device;
  std::cout << std::string(21, ' ')
            << (tried ? "tried: shared" : (no_heap ? "not tried: " : "FAILED: ") + tried.error().message()) << '\n';
  return tried || no_heap;
}

}  // namespace

bool report_opencl_imports() {
  bool sound = true;
  for (const opencl::device_info& device : opencl::devices().value_or(std::vector<opencl::device_info>{})) {
    std::cout << "OpenCL's imports on " << device.name << " (" << device.platform_name << ", " << device.version
              << ")\n";
    const auto gpu = opencl::context::open(device);
    if (!gpu) {
      std::cout << "  cannot be used: " << gpu.error().message() << '\n';
      continue;
    }
    std::cout << "  sub-buffers        alignment " << device.buffer_alignment << '\n';
    sound &= report(*gpu, "cl_mem             ", haft::memory_source::native);
    sound &= report(*gpu, "host memory        ", haft::memory_source::host, try_host);
    sound &= report(*gpu, "dma-buf            ", haft::memory_source::dma_buf, try_dma_buf);
    sound &= report(*gpu, "protected dma-buf  ", haft::memory_source::protected_dma_buf);
  }
  return sound;
}
