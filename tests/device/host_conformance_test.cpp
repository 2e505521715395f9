// The conformance suite on the devices that need no GPU driver.
#include "kits.hpp"
#include "remote_device.hpp"
#include "support/conformance.hpp"
#include "support/values.hpp"  // puts names that the suite also uses into the namespace of `remote_device`

#ifdef __linux__
#include <haft/dma_buf/dma_buf.hpp>

#include <sys/mman.h>
#endif

namespace host_conformance_test {
namespace {

struct host_kit : haft::test::pages {
  using device = haft::host;
  device::context context;

  static void add_one(const auto& used) { haft::test::add_one_at(used.native(), used); }
};

struct remote_kit {
  using device = haft::test::remote_device;
  device::context context;

  template <class T>
  static device::source foreign(std::size_t count) {
    return device::make_block(std::max<std::size_t>(count * sizeof(T), 1));
  }

  static void add_one(const auto& used) { haft::test::add_one_at(static_cast<float*>(used.native()), used); }
};

#ifdef __linux__
struct dma_buf_kit {
  using device = haft::dma_buf::memory;
  device::context context = haft::dma_buf::heap::memfd();

  template <class T>
  haft::result<haft::dma_buf::buffer> foreign(std::size_t count) const {
    return context.allocate(std::max<std::size_t>(count * sizeof(T), 1));
  }

  static void add_one(const auto& used) {
    const std::size_t bytes = haft::dma_buf::buffer::share(used.native()).value().size();
    void* const other_side = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, used.native(), 0);
    haft::test::add_one_at(static_cast<float*>(other_side), used);
    munmap(other_side, bytes);
  }
};
#endif

}  // namespace

using haft::conformance::status;
using haft::test::check_conformance;

TEST_CASE("the host conforms") { CHECK(check_conformance<host_kit>().count(status::skipped) == 0); }

TEST_CASE("a device from outside the library conforms") { check_conformance<remote_kit>(); }

#ifdef __linux__
TEST_CASE("dma_buf::memory conforms") { check_conformance<dma_buf_kit>(); }
#endif

}  // namespace host_conformance_test
