const std::vector<std::uint8_t> pixels(100 * 320);
const auto frame = haft::borrow(pixels, haft::strided_nd<3>{{100, 100, 3}, {320, 3, 1}}).value();
const auto rgb = haft::flip<0>(haft::permute<2, 0, 1>(frame));
const auto input = haft::allocate<float>(haft::dense<3, 100, 100>{}).value();
