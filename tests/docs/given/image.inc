#include <haft/image/image.hpp>

using namespace haft;

const std::vector<std::uint8_t> luma(1080 * 2048, 235), chroma(540 * 2048, 128);
const auto frame = image::nv12(1920, 1080, {luma.data(), 2048}, {chroma.data(), 2048},
                               {.matrix = image::color_matrix::bt709, .range = image::color_range::limited}).value();
