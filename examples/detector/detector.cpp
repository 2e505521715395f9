// Both ends of a detector, as a library that main.py loads. A region of a cv::Mat becomes a normalised NCHW input, a
// blocked int8 output is unpacked and dequantized, and the [n, 6] detections go to NumPy by DLPack.
#include <haft/haft.hpp>
#include <haft/interop/dlpack.hpp>
#include <haft/interop/opencv.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <utility>
#include <vector>

namespace {

constexpr int side = 128;
constexpr int cell = 16;
constexpr int grid = side / cell;

// A cell has seven channels: a box's left, top, right and bottom, and scores for red, green and blue.
constexpr std::array output_scale{0.125F, 0.125F, 0.25F, 0.25F, 0.02F, 0.025F, 0.03F};
constexpr std::int32_t output_zero_point = -10;

using input_layout = haft::dense<1, 3, side, side>;
using blocked_layout = haft::dense<1, 2, grid, grid, 4>;  // NCHW in blocks of 4, with one lane to spare
using detections = haft::tensor<float, haft::dense<haft::dynamic, 6>, haft::imported>;

/// Stands in for a network on an accelerator. In each cell it boxes the pixels that are brighter than the mean, and
/// scores each colour by its highest value.
void infer(const auto& input, const auto& output) {
  for (int at = 0; at < grid * grid; ++at) {
    const int row = at / grid;
    const int column = at % grid;
    std::array<int, 4> box{cell, cell, 0, 0};
    std::array<float, 3> scores{};
    for (int y = 0; y < cell; ++y) {
      for (int x = 0; x < cell; ++x) {
        for (std::size_t colour = 0; colour < 3; ++colour) {
          const float value = input(0, colour, (row * cell) + y, (column * cell) + x);
          if (value <= 0) continue;
          box = {std::min(box[0], x), std::min(box[1], y), std::max(box[2], x + 1), std::max(box[3], y + 1)};
          scores[colour] = std::max(scores[colour], value);
        }
      }
    }
    for (std::size_t channel = 0; channel < output_scale.size(); ++channel) {
      const float value = channel < 4 ? static_cast<float>(box[channel]) : scores[channel - 4];
      output(0, channel / 4, row, column, channel % 4) =
          static_cast<std::int8_t>(std::lround(value / output_scale[channel]) + output_zero_point);
    }
  }
}

/// Gives left, top, right, bottom, score and class for each cell that scores above 1, in the photo's pixels.
haft::result<detections> decode(const auto& cells, cv::Point corner) {
  std::vector<float> found;
  for (int at = 0; at < grid * grid; ++at) {
    const int row = at / grid;
    const int column = at % grid;
    const float* values = &cells(0, row, column, 0);
    const float* best = std::max_element(values + 4, values + 7);
    if (*best <= 1) continue;
    const auto x = static_cast<float>(corner.x + (column * cell));
    const auto y = static_cast<float>(corner.y + (row * cell));
    const auto label = static_cast<float>(best - (values + 4));
    found.insert(found.end(), {x + values[0], y + values[1], x + values[2], y + values[3], *best, label});
  }
  // NumPy keeps its array for as long as it likes, so each result has memory of its own.
  const detections::layout_type rows{found.size() / 6};
  return haft::adopt(std::move(found), rows);
}

haft::result<haft::dlpack_ptr<>> detect_in(const cv::Mat& photo, cv::Point corner) {
  HAFT_TRY_ASSIGN(const auto pixels, haft::from_mat<const std::uint8_t>(photo));
  HAFT_TRY_ASSIGN(const auto region, haft::slice(pixels, {corner.y, corner.x, 0}, haft::extents<side, side, 3>{}));

  constexpr haft::affine imagenet = haft::normalize(1, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F});
  HAFT_TRY_ASSIGN(const auto input, haft::allocate<float>(input_layout{}));
  const auto rgb = haft::flip<0>(haft::reorder<haft::hwc, haft::chw>(region));
  HAFT_TRY(haft::copy(haft::unsqueeze<0>(rgb), input, imagenet));

  std::array<std::int8_t, std::size_t{2} * grid * grid * 4> output{};
  const auto blocked = haft::borrow(output, blocked_layout{}).value();
  infer(haft::map(input, haft::access::read).value(), blocked);

  // Unpacking into an NCHW view of NHWC memory puts each cell's channels side by side, in the same pass.
  std::array<float, output_scale.size() * grid * grid> values{};
  const auto cells = haft::borrow(values, haft::dense<1, grid, grid, 7>{}).value();
  HAFT_TRY(
      haft::unpack_channels<1>(blocked, haft::reorder<haft::nhwc, haft::nchw>(cells),
                               haft::dequantize{.axis = 1, .scale = output_scale, .zero_point = output_zero_point}));

  HAFT_TRY_ASSIGN(const detections found, decode(cells, corner));
  return haft::to_dlpack(found);
}

}  // namespace

/// Looks at the 128x128 pixels from `left` and `top` of a BGR photo. The caller owns the result. On failure it prints
/// why, and gives null.
extern "C" DLManagedTensor* detect(void* bgr, int rows, int columns, std::size_t pitch, int left, int top) {
  auto found = detect_in(cv::Mat(rows, columns, CV_8UC3, bgr, pitch), {left, top});
  if (found) return found->release();
  std::cerr << "detector: " << found.error().message() << '\n';
  return nullptr;
}
