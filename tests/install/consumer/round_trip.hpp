#pragma once

#include <haft/haft.hpp>

#include <array>

/// Whether values reach a device's memory, are copied there, and come back.
template <class Device>
bool survives_round_trip(const typename Device::context& gpu) {
  const std::array values{1.F, 2.F, 3.F, 4.F};
  auto first = haft::allocate<float, Device>(gpu, haft::dense<4>{}).value();
  auto second = haft::allocate<float, Device>(gpu, haft::dense<4>{}).value();
  haft::copy(haft::borrow(values, haft::dense<4>{}).value(), first).value();
  haft::copy(haft::flip<0>(first), second).value();
  auto mapped = haft::map(second, haft::access::read).value();
  return std::array{mapped(3), mapped(2), mapped(1), mapped(0)} == values;
}
