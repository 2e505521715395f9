#include <haft/image/image.hpp>

using namespace haft;

const std::vector<std::uint8_t> photo_bytes(200 * 300 * 3, 128);
const auto photo = image::rgb(borrow(photo_bytes, dense<200, 300, 3>{}).value()).value();
