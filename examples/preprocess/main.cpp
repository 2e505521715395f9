// A photograph or a video's first frame becomes a detector's input, on the best device there is.
//
//   preprocess [--device host|cuda|opencl|vulkan|gles|NAME] [--output FILE] [FILE]
#include "common/media.hpp"
#include "devices.hpp"

#include <stb/stb_image_write.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <system_error>
#include <vector>

namespace {

namespace image = haft::image;

constexpr int side = 640;
constexpr std::array mean{123.675F, 116.28F, 103.53F};
constexpr std::array deviation{58.395F, 57.12F, 57.375F};

using input_layout = haft::dense<3, side, side>;
using host_input = haft::tensor<float, input_layout>;

/// Colour bars above a grey ramp, with a ring around the middle.
example::decoded_frame draw_test_card() {
  const auto card = haft::allocate<std::uint8_t>(haft::dense<720, 1280, 3>{}).value();
  const auto pixels = haft::map(card, haft::access::write).value();
  for (int y = 0; y < 720; ++y) {
    for (int x = 0; x < 1280; ++x) {
      const bool on_ring = std::abs(std::hypot(x - 640, y - 360) - 270) < 5;
      for (int channel = 0; const int bit : {2, 4, 1}) {
        const int bar = ((7 - (x / 160)) & bit) != 0 ? 192 : 0;
        const int level = y < 480 ? bar : x * 255 / 1279;
        pixels(y, x, channel++) = static_cast<std::uint8_t>(on_ring ? 255 : level);
      }
    }
  }
  return {image::rgb(card).value(), image::orientation::upright, "rgb24"};
}

/// This is the whole job: it turns, scales, converts colour, pads and normalises in one pass.
image::transform make_input(const example::decoded_frame& frame, const haft::handle auto& input) {
  const image::resample_options options{.orientation = frame.orientation,
                                        .fit = image::fit::letterbox,
                                        .filter = image::filter::antialiased,
                                        .border = 114};
  return image::resample(frame.picture, input, options, haft::normalize(0, mean, deviation)).value();
}

/// Makes the input on a device, twice, and brings it back.
template <class Device>
void make_input_on(const typename Device::context& context, const example::decoded_frame& frame,
                   const host_input& back) {
  const auto input = haft::allocate<float, Device>(context, input_layout{}).value();
  image::transform placed;
  for (const char* const turn : {"first:  %.2f ms, with any kernel's build\n", "again:  %.2f ms\n"}) {
    const auto start = std::chrono::steady_clock::now();
    placed = make_input(frame, input);
    if constexpr (requires { context.finish(); }) context.finish().value();  // only to time it
    std::printf(turn, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  const image::box whole = placed.to_destination(
      image::box{0, 0, static_cast<float>(frame.picture.width()), static_cast<float>(frame.picture.height())});
  std::printf("input:  3x%dx%d floats, with the picture from (%.0f, %.0f) to (%.0f, %.0f)\n", side, side, whole.left,
              whole.top, whole.right, whole.bottom);
  haft::copy(input, back).value();
}

/// Each device is within 0.1 of 255 of exact arithmetic.
bool agrees_with_host(const example::decoded_frame& frame, const host_input& input) {
  const auto other = haft::allocate<float>(input_layout{}).value();
  make_input(frame, other);
  const auto found = haft::map(input, haft::access::read).value();
  const auto expected = haft::map(other, haft::access::read).value();
  return std::equal(found.data(), found.data() + input.size(), expected.data(),
                    [](float a, float b) { return std::abs(a - b) * deviation[0] <= 0.2F; });
}

/// Undoes the normalisation and the order of axes, again in one pass.
void save_picture(const host_input& input, const std::string& path) {
  std::vector<std::uint8_t> rgb(static_cast<std::size_t>(input.size()));
  haft::copy(haft::reorder<haft::chw, haft::hwc>(input), haft::borrow(rgb, haft::dense<side, side, 3>{}).value(),
             haft::affine{.axis = 2, .scale = deviation, .bias = mean})
      .value();
  if (stbi_write_png(path.c_str(), side, side, 3, rgb.data(), side * 3) == 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
  }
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
      std::fputs("usage: preprocess [--device host|cuda|opencl|vulkan|gles|NAME] [--output FILE] [FILE]\n", stderr);
      return 2;
    }
  }

  const example::decoded_frame frame = path.empty() ? draw_test_card() : example::read_frame(path).value();
  std::printf("source: %s, %dx%d, %s\n", path.empty() ? "a test card" : path.c_str(),
              static_cast<int>(frame.picture.width()), static_cast<int>(frame.picture.height()), frame.format.c_str());

  const auto input = haft::allocate<float>(input_layout{}).value();
  const auto work = [&]<class Device>(std::type_identity<Device>, const auto& context, const std::string& name) {
    std::printf("device: %s\n", name.c_str());
    make_input_on<Device>(context, frame, input);
    if (std::is_same_v<Device, haft::host>) return;
    if (!agrees_with_host(frame, input)) throw std::runtime_error("the device's values differ from the host's");
    std::puts("check:  every value agrees with the host's");
  };
  if (!example::on_device(device, work)) throw std::runtime_error("no API or device is named \"" + device + '"');
  save_picture(input, output);
  std::printf("saved:  %s\n", output.c_str());
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "preprocess: %s\n", failure.what());
  return 1;
}
