// A backend without exceptions or RTTI, whose device is one template argument. It pools its tensors and takes other
// buffers from its caller on each run. Two threads run one each, swap the input and the output after every run, and
// compare each result with a plain loop's.
#include <haft/haft.hpp>
#include <haft/memory/group.hpp>
#include <haft/opencl/opencl.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdio>
#include <numeric>
#include <span>
#include <thread>
#include <type_traits>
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
  /// An `opencl::buffer` cannot be bound to host memory, so there the input and the output are pooled and copied.
  static constexpr bool shares = !std::same_as<Device, opencl::buffer>;

  explicit backend(const typename Device::context& context) : context_(context), group_(context) {}

  /// Declares the tensors, makes the arena and gives its size in bytes. Call it once, before `run`.
  haft::result<std::size_t> prepare() {
    if constexpr (shares) {
      HAFT_TRY(assign(input_, haft::unbound<const float, Device>(context_, shape{})));
      HAFT_TRY(assign(output_, haft::unbound<float, Device>(context_, shape{})));
    } else {
      HAFT_TRY(pool(input_, {0, 4}));
      HAFT_TRY(pool(output_, {3, 4}));
    }
    HAFT_TRY(pool(scaled_, {0, 2}));
    HAFT_TRY(pool(transposed_, {1, 3}));
    HAFT_TRY(pool(turned_, {2, 4}));
    const auto plan = group_.plan();
    HAFT_TRY(plan);
    HAFT_TRY(group_.acquire());
    return plan->arena_bytes;
  }

  /// Both buffers are the caller's again on return, even after an error.
  haft::result<void> run(std::span<const float> input, std::span<float> output) {
    auto ran = run_bound(input, output);
    if constexpr (shares) {
      // Unbinding waits for the device's queued work, which the caller's own reads and writes would not.
      const auto input_returned = input_.unbind();
      HAFT_TRY(output_.unbind());
      HAFT_TRY(input_returned);
    }
    return ran;
  }

 private:
  using activation = haft::tensor<float, shape, haft::pooled, Device>;
  template <class T>
  using boundary = std::conditional_t<shares, haft::tensor<T, shape, haft::imported, Device>, activation>;

  template <class Tensor>
  static haft::result<void> assign(Tensor& tensor, haft::result<Tensor> made) {
    HAFT_TRY(made);
    tensor = std::move(*made);
    return {};
  }

  haft::result<void> pool(activation& tensor, haft::lifetime steps) {
    return assign(tensor, group_.template add<float>(shape{}, steps));
  }

  haft::result<void> run_bound(std::span<const float> input, std::span<float> output) {
    if constexpr (shares) {
      HAFT_TRY(input_.bind(input));
      HAFT_TRY(output_.bind(output));
      return run_steps();
    } else {
      const auto from = haft::borrow(input, shape{});
      const auto to = haft::borrow(output, shape{});
      HAFT_TRY(from);
      HAFT_TRY(to);
      HAFT_TRY(haft::copy(*from, input_));
      HAFT_TRY(run_steps());
      return haft::copy(output_, *to);
    }
  }

  /// Steps 0 to 2 run on the device. Step 3 stands for an operator that has no kernel there, and falls back to the
  /// host.
  haft::result<void> run_steps() {
    HAFT_TRY(haft::copy(input_, scaled_, haft::affine{.scale = 0.5F, .bias = 1.F}));
    HAFT_TRY(haft::copy(haft::permute<1, 0>(scaled_), transposed_));
    HAFT_TRY(haft::copy(haft::flip<0>(transposed_), turned_));

    const auto left = haft::map(turned_, haft::access::read);
    const auto right = haft::map(input_, haft::access::read);
    auto difference = haft::map(output_, haft::access::write);
    HAFT_TRY(left);
    HAFT_TRY(right);
    HAFT_TRY(difference);
    for (int row = 0; row < side; ++row) {
      for (int column = 0; column < side; ++column) {
        (*difference)(row, column) = (*left)(row, column) - (*right)(row, column);
      }
    }
    return difference->end();
  }

  typename Device::context context_;
  haft::memory_group<Device> group_;
  boundary<const float> input_;
  boundary<float> output_;
  activation scaled_, transposed_, turned_;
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
haft::result<void> feed_back(const typename Device::context& context, float first_value) {
  std::vector<buffer> buffers(2);
  std::span<float> input = buffers[0].values;
  std::span<float> output = buffers[1].values;
  std::iota(input.begin(), input.end(), first_value);

  backend<Device> network(context);
  const auto arena_bytes = network.prepare();
  HAFT_TRY(arena_bytes);
  // Two of the three activations are alive at once, or with a pooled input and output three of the five tensors.
  const std::size_t alive = backend<Device>::shares ? 2 : 3;
  HAFT_TRY(expect(*arena_bytes == alive * elements * sizeof(float), "the arena is not the smallest"));

  // An error is a value, and the backend goes on working after it.
  const auto refused = network.run(input, output.first(elements - 1));
  HAFT_TRY(expect(!refused && refused.error().code() == haft::errc::too_small, "a short output was not refused"));

  // Six runs keep every value exact in a float, so every device must give the same bits.
  for (int run = 0; run < 6; ++run) {
    const std::vector<float> expected = plain_loop(input);
    HAFT_TRY(network.run(input, output));
    HAFT_TRY(expect(std::ranges::equal(output, expected), "the output differs from the plain loop's"));
    std::swap(input, output);
  }
  return {};
}

template <class Device>
bool check(const char* name, const typename Device::context& context) {
  std::array<haft::result<void>, 2> outcomes;
  std::thread other([&] { outcomes[1] = feed_back<Device>(context, -1000); });
  outcomes[0] = feed_back<Device>(context, 0);
  other.join();

  for (const auto& outcome : outcomes) {
    if (outcome) continue;
    std::printf("%-22s FAILED: %s\n", name, outcome.error().message().c_str());
    return false;
  }
  std::printf("%-22s right on both threads; the caller's buffers were %s\n", name,
              backend<Device>::shares ? "shared" : "copied");
  return true;
}

}  // namespace

int main() {
  bool passed = check<haft::host>("host", {});

  const auto gpu = opencl::context::open();
  if (!gpu) {
    std::printf("FAILED: %s\n", gpu.error().message().c_str());
    return 1;
  }
  passed = check<opencl::buffer>("opencl::buffer", *gpu) && passed;
  if (const auto route = gpu->route(haft::memory_source::host)) {
    passed = check<opencl::imported_host>("opencl::imported_host", *gpu) && passed;
  } else {
    std::printf("%-22s not run: %s\n", "opencl::imported_host", route.error().message().c_str());
  }
  return passed ? 0 : 1;
}
