// Checks the sample backend's device against haft's conformance suite.
#include "device.hpp"

#include <haft/testing/conformance.hpp>

#include <cstdio>
#include <deque>

namespace {

struct sample_kit {
  using device = sample::device;
  device::context context = std::make_shared<sample::memory_manager>();
  std::deque<haft::host::owner> kept;

  template <class T>
  std::span<T> foreign(std::size_t count) {
    kept.push_back(haft::host::allocate({}, {.bytes = (count + 1) * sizeof(T), .alignment = 256}).value());
    return {reinterpret_cast<T*>(kept.back().get().data), count};
  }

  static void add_one(const auto& used) {
    float* const first = static_cast<float*>(used.native()) + used.offset();
    for (std::int64_t y = 0; y < used.extent(0); ++y) {
      for (std::int64_t x = 0; x < used.extent(1); ++x) first[(y * used.stride(0)) + (x * used.stride(1))] += 1;
    }
  }
};

}  // namespace

int main() {
  const haft::conformance::report found = haft::conformance::run_checks<sample_kit>();
  std::fputs(found.text().c_str(), stdout);
  return found.ok() ? 0 : 1;
}
