// A context and a tensor in static variables that are older than the driver, and so are destroyed after it has ended.
#include <haft/vulkan/vulkan.hpp>

#include <cstdio>
#include <cstdlib>
#include <optional>

namespace {

using namespace haft;

struct holder {
  std::optional<vulkan::context> gpu;
  tensor<float, dense<4>, owned, vulkan::buffer> values;

  holder() = default;
  holder(const holder&) = delete;
  holder& operator=(const holder&) = delete;
  ~holder() {
    if (gpu && (fill(values, 2) || gpu->finish() || allocate<float, vulkan::buffer>(*gpu, dense<4>{}))) std::abort();
  }
} kept;

}  // namespace

int main() try {
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  kept.gpu = vulkan::context::open(name != nullptr ? name : "").value();
  kept.values = allocate<float, vulkan::buffer>(*kept.gpu, dense<4>{}).value();
  fill(kept.values, 1).value();
  kept.gpu->finish().value();
} catch (const std::exception& failure) {
  std::puts(failure.what());
  return 1;
}
