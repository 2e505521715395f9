// The model: a stem, three MobileNetV2 blocks, two branches that are concatenated, and a head.
#pragma once

#include "network.hpp"

#include <haft/view/slice.hpp>

#include <string>

namespace example {

/// A convolution into a new tensor.
template <class Device>
feature_map<Device> layer(network<Device>& net, const std::string& name, const feature_map<Device>& in,
                          std::int64_t channels, const convolution& how) {
  auto out = net.tensor(name, in.extent(0) / how.stride, in.extent(1) / how.stride, channels);
  net.convolve(in, how, out);
  return out;
}

/// Widens, filters each channel and narrows. Where the shape allows, it adds the input, which so lives through it all.
template <class Device>
feature_map<Device> inverted_residual(network<Device>& net, const std::string& name, const feature_map<Device>& in,
                                      std::int64_t channels, std::int64_t stride) {
  const std::int64_t wide = 4 * in.extent(2);
  auto x = layer(net, name + ".expand", in, wide, {});
  x = layer(net, name + ".depthwise", x, wide, {.size = 3, .stride = stride, .depthwise = true});
  x = layer(net, name + ".project", x, channels, {.relu6 = false});
  if (x.extents() != in.extents()) return x;
  auto sum = net.tensor(name + ".sum", x.extent(0), x.extent(1), channels);
  net.add(in, x, sum);
  return sum;
}

/// The concatenation is no operator and copies nothing: each branch writes its own channels of one tensor.
template <class Device>
feature_map<Device> two_branches(network<Device>& net, const feature_map<Device>& in, std::int64_t each) {
  auto both = net.tensor("concatenation", in.extent(0), in.extent(1), 2 * each);
  net.convolve(in, {.size = 1}, haft::slice<2>(both, 0, each).value());
  net.convolve(in, {.size = 3}, haft::slice<2>(both, each, each).value());
  return both;
}

/// Adds the model to `net`, and returns its output.
template <class Device>
feature_map<Device> build_model(network<Device>& net, const feature_map<Device>& image) {
  auto x = layer(net, "stem", image, 16, {.size = 3, .stride = 2});
  x = inverted_residual(net, "b1", x, 16, 1);
  x = inverted_residual(net, "b2", x, 32, 2);
  x = inverted_residual(net, "b3", x, 32, 1);
  x = two_branches(net, x, 64);
  return layer(net, "output", x, 64, {.relu6 = false});
}

}  // namespace example
