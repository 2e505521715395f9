#include <haft/image/image.hpp>

using namespace haft;

const std::vector<std::uint8_t> decoded_bytes(2048 * 1620, 128);
const std::int64_t pitch = 2048;
const std::uint8_t* const luma = decoded_bytes.data();
const std::uint8_t* const chroma = luma + (pitch * 1080);
const auto photo = image::rgb(borrow(decoded_bytes, dense<200, 300, 3>{}).value()).value();
