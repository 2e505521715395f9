// The conformance suite on the CUDA devices.
#include "support/conformance.hpp"
#include "device/kits.hpp"
#include "fixture.hpp"

namespace haft::test::on_cuda::conformance_test {
namespace {

class buffer_kit : driver_watch {
 public:
  using device = cuda::buffer;
  const cuda::context context;

  explicit buffer_kit(const char* name = "") : context(cuda::context::open(name).value()) {}
  buffer_kit(const buffer_kit&) = delete;
  buffer_kit& operator=(const buffer_kit&) = delete;
  ~buffer_kit() { CHECK(succeeds(context.finish())); }

  template <class T>
  void* foreign(std::size_t count) {
    return kept_.emplace_back(context, std::max<std::size_t>(count * sizeof(T), 1)).get();
  }
  void add_one(const auto& used) { kernels_.add_one(context.stream(), used); }

 private:
  user_kernels kernels_{context};
  std::vector<raw_memory> kept_;
};

struct imported_host_kit : pages, cuda_fixture {
  using device = cuda::imported_host;
  const cuda::context context = gpu;

  void add_one(const auto& used) { kernels.add_one(gpu.stream(), used); }
};

TEST_CASE("cuda::buffer conforms") { CHECK(check_conformance<buffer_kit>().count(conformance::status::skipped) == 0); }

TEST_CASE("cuda::buffer conforms on a device with no memory pools", "[stand-in]") {
  if (played != nullptr) check_conformance<buffer_kit>("Older");
}

TEST_CASE("cuda::imported_host conforms") { check_conformance<imported_host_kit>(); }

}  // namespace
}  // namespace haft::test::on_cuda::conformance_test
