// A backend without exceptions or RTTI, whose device is one template argument. It pools its tensors and takes other
// buffers from its caller on each run. Two threads run one each, swap the input and the output after every run, and
// compare each result with a plain loop's.
#include <haft/haft.hpp>
#include <haft/memory/group.hpp>
#include <haft/opencl/opencl.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <numeric>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#if defined(__cpp_exceptions) || defined(__cpp_rtti)
#error "build this example with -fno-exceptions -fno-rtti"
#endif

namespace {

namespace opencl = haft::opencl;

constexpr int side = 32;
constexpr std::size_t elements = std::size_t{side} * side;
using shape = haft::dense<side, side>;

/// Computes `turned(input / 2 + 1) - input`, where `turned` is a quarter turn anticlockwise. One thread at a time.
template <class Device>
class backend {
 public:
  explicit backend(const typename Device::context& context) : context_(context), group_(context) {}

  /// Declares the tensors, makes the arena and gives its size in bytes. Call it once, before `run`.
  haft::result<std::size_t> prepare() {
    HAFT_TRY_ASSIGN(input_, haft::open_port<const float, Device>(context_, shape{}));
    HAFT_TRY_ASSIGN(output_, haft::open_port<float, Device>(context_, shape{}));
    HAFT_TRY_ASSIGN(scaled_, group_.template add<float>(shape{}, haft::lifetime{0, 2}));
    HAFT_TRY_ASSIGN(transposed_, group_.template add<float>(shape{}, haft::lifetime{1, 3}));
    HAFT_TRY_ASSIGN(turned_, group_.template add<float>(shape{}, haft::lifetime{2, 4}));
    HAFT_TRY_ASSIGN(const auto plan, group_.plan());
    HAFT_TRY(group_.acquire());
    return plan.arena_bytes;
  }

  /// Tells whether the device worked in the caller's output. Both buffers are the caller's again on return, even after
  /// an error.
  haft::result<haft::sharing> run(std::span<const float> input, std::span<float> output) {
    HAFT_TRY_ASSIGN(const auto from, input_.attach(input, haft::access::read));
    HAFT_TRY_ASSIGN(auto to, output_.attach(output, haft::access::write));
    HAFT_TRY(run_steps(from.view(), to.view()));
    HAFT_TRY(to.end());
    return to.sharing();
  }

 private:
  /// Steps 0 to 2 run on the device. Step 3 stands for an operator that has no kernel there, and falls back to the
  /// host.
  haft::result<void> run_steps(const haft::handle auto& input, const haft::handle auto& output) {
    HAFT_TRY(haft::copy(input, scaled_, haft::affine{.scale = 0.5F, .bias = 1.F}));
    HAFT_TRY(haft::copy(haft::permute<1, 0>(scaled_), transposed_));
    HAFT_TRY(haft::copy(haft::flip<0>(transposed_), turned_));

    HAFT_TRY_ASSIGN(const auto left, haft::map(turned_, haft::access::read));
    HAFT_TRY_ASSIGN(const auto right, haft::map(input, haft::access::read));
    HAFT_TRY_ASSIGN(auto difference, haft::map(output, haft::access::write));
    for (int row = 0; row < side; ++row) {
      for (int column = 0; column < side; ++column) difference(row, column) = left(row, column) - right(row, column);
    }
    return difference.end();
  }

  typename Device::context context_;
  haft::memory_group<Device> group_;
  haft::port<const float, shape, Device> input_;
  haft::port<float, shape, Device> output_;
  haft::tensor<float, shape, haft::pooled, Device> scaled_, transposed_, turned_;
};

std::vector<float> plain_loop(std::span<const float> input) {
  constexpr std::size_t n = side;
  std::vector<float> output(elements);
  for (std::size_t row = 0; row < n; ++row) {
    for (std::size_t column = 0; column < n; ++column) {
      output[(row * n) + column] = (input[(column * n) + (n - 1 - row)] / 2) + 1 - input[(row * n) + column];
    }
  }
  return output;
}

/// Each buffer has pages of its own, which is the most that a driver asks of memory that it shares.
struct alignas(4096) buffer {
  std::array<float, elements> values;
};

haft::result<void> expect(bool holds, const char* otherwise) {
  if (holds) return {};
  return haft::error(haft::errc::invalid_state, otherwise);
}

template <class Device>
haft::result<void> feed_back(const typename Device::context& context, haft::sharing expected_sharing,
                             float first_value) {
  std::vector<buffer> buffers(2);
  std::span<float> input = buffers[0].values;
  std::span<float> output = buffers[1].values;
  std::iota(input.begin(), input.end(), first_value);

  backend<Device> network(context);
  HAFT_TRY_ASSIGN(const std::size_t arena_bytes, network.prepare());
  // Two of the three activations are alive at once.
  HAFT_TRY(expect(arena_bytes == 2 * elements * sizeof(float), "the arena is not the smallest"));

  // An error is a value, and the backend goes on working after it.
  const auto refused = network.run(input, output.first(elements - 1));
  HAFT_TRY(expect(!refused && refused.error().code() == haft::errc::too_small, "a short output was not refused"));

  // Six runs keep every value exact in a float, so every device must give the same bits.
  for (int run = 0; run < 6; ++run) {
    const std::vector<float> expected = plain_loop(input);
    HAFT_TRY_ASSIGN(const haft::sharing sharing, network.run(input, output));
    HAFT_TRY(expect(sharing == expected_sharing, "the output was not shared or copied as expected"));
    HAFT_TRY(expect(std::ranges::equal(output, expected), "the output differs from the plain loop's"));
    std::swap(input, output);
  }
  return {};
}

template <class Device>
bool check(const char* name, const typename Device::context& context, haft::sharing sharing) {
  std::array<haft::result<void>, 2> outcomes;
  std::thread other([&] { outcomes[1] = feed_back<Device>(context, sharing, -1000); });
  outcomes[0] = feed_back<Device>(context, sharing, 0);
  other.join();

  for (const auto& outcome : outcomes) {
    if (outcome) continue;
    std::printf("%-22s FAILED: %s\n", name, outcome.error().message().c_str());
    return false;
  }
  std::printf("%-22s right on both threads; the caller's buffers were %s\n", name,
              sharing == haft::sharing::shared ? "shared" : "copied");
  return true;
}

}  // namespace

int main() {
  bool passed = check<haft::host>("host", {}, haft::sharing::shared);

  const auto gpu = opencl::context::open();
  if (!gpu) {
    std::printf("FAILED: %s\n", gpu.error().message().c_str());
    return 1;
  }
  passed = check<opencl::buffer>("opencl::buffer", *gpu, haft::sharing::copied) && passed;
  if (const auto route = gpu->route(haft::memory_source::host)) {
    passed = check<opencl::imported_host>("opencl::imported_host", *gpu, haft::sharing::shared) && passed;
  } else {
    std::printf("%-22s not run: %s\n", "opencl::imported_host", route.error().message().c_str());
  }
  return passed ? 0 : 1;
}
