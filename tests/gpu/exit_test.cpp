// A context and a tensor in static variables that are older than the driver, and so are destroyed after it has ended.
#ifdef HAFT_TEST_GLES
#include <haft/gles/gles.hpp>
namespace api = haft::gles;
#else
#include <haft/vulkan/vulkan.hpp>
namespace api = haft::vulkan;
#endif

#include <cstdlib>
#include <optional>

namespace {

using namespace haft;

struct holder {
  std::optional<api::context> gpu;
#ifdef HAFT_TEST_GLES
  std::optional<api::current_scope> current;
#endif
  tensor<float, dense<4>, owned, api::buffer> values;

  holder() = default;
  holder(const holder&) = delete;
  holder& operator=(const holder&) = delete;
  ~holder() {
    if (gpu && (fill(values, 2) || gpu->finish() || allocate<float, api::buffer>(*gpu, dense<4>{}))) std::abort();
  }
} kept;

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): that fails the test
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  kept.gpu = api::context::open(name != nullptr ? name : "").value();
#ifdef HAFT_TEST_GLES
  kept.current.emplace(kept.gpu->make_current().value());
#endif
  kept.values = allocate<float, api::buffer>(*kept.gpu, dense<4>{}).value();
  fill(kept.values, 1).value();
  kept.gpu->finish().value();
}
