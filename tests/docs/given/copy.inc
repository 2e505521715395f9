const std::vector<std::uint8_t> pixels(8 * 32, 7);
const auto frame = haft::borrow(pixels, haft::strided_nd<3>{{8, 8, 3}, {32, 3, 1}}).value();
const auto input = haft::allocate<float>(haft::dense<3, 8, 8>{}).value();
const std::array scale{0.5F, 1.F, 2.F};
const std::array bias{0.F, 0.F, -1.F};
const auto rgb = haft::permute<2, 0, 1>(frame);
const auto next_rgb = rgb;

std::vector<float> values(6 * 5 * 5, 1.F);
const auto nchw = haft::borrow(values, haft::dense<1, 6, 5, 5>{}).value();
const auto nc4hw4 = haft::allocate<float>(haft::dense<1, 2, 5, 5, 4>{}).value();
const auto bytes = haft::allocate<std::uint8_t>(haft::dense<1, 2, 5, 5, 4>{}).value();
