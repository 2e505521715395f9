// A photo becomes a network's input: imported to OpenCL, cropped, resized there, and normalised on the way back.
//
//   preprocess [--device NAME] [--output FILE] [IMAGE]
#include "common/kernel.hpp"
#include "image.hpp"

#include <haft/opencl/opencl.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace {

using haft::access::read;
using haft::access::write;
using std::int64_t;
using std::uint8_t;

constexpr int64_t side = 224;
constexpr std::array mean{123.675F, 116.28F, 103.53F};
constexpr std::array deviation{58.395F, 57.12F, 57.375F};

using network_input = haft::tensor<float, haft::dense<1, 3, side, side>>;

// Each output pixel is the mean of the source pixels under it. The source is a view: it has an offset and a row stride.
constexpr std::string_view shrink_source = R"(
kernel void shrink(global const uchar* source, long offset, long row_stride, long size, global uchar* out) {
  const long x = get_global_id(0), y = get_global_id(1), side = get_global_size(0);
  const long left = x * size / side, right = max(left + 1, (x + 1) * size / side);
  const long top = y * size / side, bottom = max(top + 1, (y + 1) * size / side);
  uint3 sum = 0;
  for (long row = top; row < bottom; ++row)
    for (long column = left; column < right; ++column)
      sum += convert_uint3(vload3(column, source + offset + row * row_stride));
  vstore3(convert_uchar3(sum / (uint)((right - left) * (bottom - top))), y * side + x, out);
})";

/// Prints a line for each step, with the time since the one before.
class step_log {
 public:
  void operator()(const char* step, const std::string& memory) {
    const std::chrono::duration<double, std::milli> took = clock::now() - start_;
    std::printf("  %-10s %9.3f ms  %s\n", step, took.count(), memory.c_str());
    start_ = clock::now();
  }

 private:
  using clock = std::chrono::steady_clock;
  clock::time_point start_ = clock::now();
};

/// The square in the middle of a picture.
struct square {
  int64_t top, left, size;

  explicit square(const example::image& of)
      : top(std::max<int64_t>(of.height - of.width, 0) / 2),
        left(std::max<int64_t>(of.width - of.height, 0) / 2),
        size(std::min(of.height, of.width)) {}
};

network_input preprocess(const haft::opencl::context& gpu, const example::image& photo) {
  step_log log;
  const auto shrink = example::kernel::build(gpu, shrink_source, "shrink").value();
  auto small = haft::allocate<uint8_t, haft::opencl::buffer>(gpu, haft::dense<1, side, side, 3>{}).value();
  auto input = haft::allocate<float>(haft::dense<1, 3, side, side>{}).value();
  log("set up", "the kernel is built and two tensors are allocated");

  // The decoder's own pixels become the device's, if it can share them.
  const haft::dense<haft::dynamic, haft::dynamic, 3> layout{photo.height, photo.width};
  auto pixels =
      haft::import_memory<haft::opencl::imported_host>(gpu, photo.pages(), layout, {.allow_snapshot = true}).value();
  const haft::memory_info memory = pixels.memory_info().value();
  log("import", memory.sharing == haft::sharing::shared ? "shared, by " + std::string(memory.route)
                                                        : "copied, as this device cannot share host memory");

  const square middle(photo);
  auto crop = haft::slice(pixels, {middle.top, middle.left, 0}, {middle.size, middle.size, 3}).value();
  log("crop", "shared: a view");

  {  // `use` hands a kernel what it needs to know of a tensor.
    auto in = haft::use(crop, read).value();
    auto out = haft::use(small, write).value();
    shrink.run(gpu.queue(), std::array{side, side}, in.native(), in.offset(), in.stride(0), in.extent(0), out.native())
        .value();
  }
  gpu.finish().value();  // only to time the kernel: `map` would wait for it
  log("resize", "the kernel reads the view in place");

  auto mapped = haft::map(small, read).value();
  log("map", gpu.device().unified_memory ? "shared: the device's memory is the host's"
                                         : "copied, as the device's memory is separate");

  // One pass reorders NHWC to NCHW, converts to float and normalises.
  std::array<float, 3> scale{};
  std::array<float, 3> bias{};
  for (std::size_t c = 0; c < 3; ++c) {
    scale[c] = 1 / deviation[c];
    bias[c] = -mean[c] / deviation[c];
  }
  haft::copy(haft::reorder<haft::nhwc, haft::nchw>(mapped.view()), input,
             haft::affine{.axis = haft::nchw.axis('C'), .scale = scale, .bias = bias})
      .value();
  log("normalise", "copied once, from u8 NHWC to f32 NCHW");
  return input;
}

/// One value of the input, worked out with no library.
float expected(const example::image& photo, std::size_t channel, int64_t y, int64_t x) {
  const square middle(photo);
  const auto first = [&](int64_t i) { return i * middle.size / side; };
  const auto last = [&](int64_t i) { return std::max(first(i), first(i + 1) - 1); };
  int64_t sum = 0;
  for (int64_t row = first(y); row <= last(y); ++row) {
    for (int64_t column = first(x); column <= last(x); ++column) {
      sum += photo.pages()[static_cast<std::size_t>((((middle.top + row) * photo.width) + middle.left + column) * 3) +
                           channel];
    }
  }
  const int64_t level = sum / ((last(y) - first(y) + 1) * (last(x) - first(x) + 1));
  return (static_cast<float>(level) - mean[channel]) / deviation[channel];
}

int64_t count_wrong(const network_input& input, const example::image& photo) {
  const auto values = haft::map(input, read).value();
  int64_t wrong = 0;
  for (std::size_t c = 0; c < 3; ++c) {
    for (int64_t y = 0; y < side; ++y) {
      for (int64_t x = 0; x < side; ++x)
        wrong += std::abs(values(0, c, y, x) - expected(photo, c, y, x)) < 1e-5F ? 0 : 1;
    }
  }
  return wrong;
}

/// Undoes the normalisation and the order of axes, again in one pass.
void save_picture(const network_input& input, const std::string& path) {
  std::vector<uint8_t> rgb(side * side * 3);
  haft::copy(haft::reorder<haft::nchw, haft::nhwc>(input), haft::borrow(rgb, haft::dense<1, side, side, 3>{}).value(),
             haft::affine{.axis = haft::nhwc.axis('C'), .scale = deviation, .bias = mean})
      .value();
  example::save_png(path, rgb.data(), side, side).value();
}

}  // namespace

int main(int argc, char** argv) try {
  std::string device;
  std::string output = "preprocessed.png";
  std::string path;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if ((argument == "--device" || argument == "--output") && i + 1 < argc) {
      (argument == "--device" ? device : output) = argv[++i];
    } else if (path.empty() && !argument.empty() && !argument.starts_with("-")) {
      path = argument;
    } else {
      std::fputs("usage: preprocess [--device NAME] [--output FILE] [IMAGE]\n", stderr);
      return 2;
    }
  }

  const example::image photo = (path.empty() ? example::draw_test_card() : example::load_image(path)).value();
  const auto gpu = haft::opencl::context::open(device).value();
  std::printf("device: %s (%s)\n", gpu.device().name.c_str(), gpu.device().platform_name.c_str());
  std::printf("image:  %s, %dx%d\n", path.empty() ? "a test card" : path.c_str(), static_cast<int>(photo.width),
              static_cast<int>(photo.height));

  const network_input input = preprocess(gpu, photo);
  if (const int64_t wrong = count_wrong(input, photo); wrong != 0) {
    std::fprintf(stderr, "preprocess: %d values differ from a plain loop's\n", static_cast<int>(wrong));
    return 1;
  }
  save_picture(input, output);
  std::printf("verified: all %d values match a plain loop\nsaved:  %s\n", static_cast<int>(input.size()),
              output.c_str());
  return 0;
} catch (const haft::bad_result_access& failure) {
  std::fprintf(stderr, "preprocess: %s\n", failure.what());
  return 1;
}
