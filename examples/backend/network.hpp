// A small backend, for any device. It records operators, and tells a memory group which tensors each one touches.
#pragma once

#include "layers.hpp"

#include <haft/access/map.hpp>
#include <haft/copy/copy.hpp>
#include <haft/memory/group.hpp>
#include <haft/storage/make.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace example {

enum class memory {
  unpooled,   ///< Each tensor has an allocation of its own.
  pooled,     ///< They share an arena.
  forgetful,  ///< Pooled, with a bug: the group is not told that a residual sum reads its block's input.
};

template <class Device>
class network {
 public:
  using features = feature_map<Device>;

  network(const typename Device::context& context, memory kind)
      : context_(context), kind_(kind), kernels_(context), group_(context) {}

  /// A pooled tensor has no memory until `run`, but it can be sliced and handed to operators at once.
  features tensor(std::string name, std::int64_t rows, std::int64_t columns, std::int64_t channels) {
    const haft::dense_nd<3> layout{rows, columns, channels};
    names_.push_back(std::move(name));
    if (kind_ == memory::unpooled) return haft::allocate<float, Device>(context_, layout).value();
    return roots_.emplace_back(group_.template add<float>(layout).value());
  }

  void convolve(const features& in, const convolution& how, const features& out) {
    touch(in);
    touch(out);
    const filter_bank<Device> weights = seeded_filters(out.extent(2), how.size, how.depthwise ? 1 : in.extent(2));
    steps_.emplace_back([=](const kernels<Device>& on) { on.convolve(in, weights, how, out); });
  }

  /// Nothing reads `in` later, so a pooled sum is made in its place.
  void add(const features& shortcut, const features& in, const features& out) {
    if (kind_ != memory::forgetful) touch(shortcut);
    touch(in);
    touch(out);
    const bool in_place = kind_ != memory::unpooled;
    if (in_place) group_.put_inside(root_of(out), root_of(in)).value();
    steps_.emplace_back([=](const kernels<Device>& on) {
      if (!in_place) haft::copy(in, out).value();
      on.add_to(shortcut, out);
    });
  }

  /// The first step reads `input`, and the last one writes `output`. The arena exists only during this call.
  std::vector<float> run(const features& input, const features& output) {
    group_.acquire().value();
    fill_with_noise(input, 1);
    for (const auto& step : steps_) step(kernels_);
    std::vector<float> values = read(output);
    group_.release().value();
    return values;
  }

  haft::memory_group<Device>& group() { return group_; }
  /// In the order of the group's requests and offsets.
  const std::vector<std::string>& names() const { return names_; }

 private:
  using root = haft::tensor<float, haft::dense_nd<3>, haft::pooled, Device>;

  const root& root_of(const features& which) const { return roots_[group_.index_of(which).value()]; }

  /// This is all that pooling asks of a backend. A view counts for its root.
  void touch(const features& which) {
    if (kind_ != memory::unpooled) group_.used_at(which, std::ssize(steps_)).value();
  }

  /// Weights outlive every run, so they are not pooled. Their scale keeps the activations near 1.
  filter_bank<Device> seeded_filters(std::int64_t count, std::int64_t size, std::int64_t depth) {
    const auto weights = haft::allocate<float, Device>(context_, haft::dense_nd<4>{count, size, size, depth}).value();
    fill_with_noise(weights, std::sqrt(6.F / static_cast<float>(size * size * depth)));
    return weights;
  }

  void fill_with_noise(const haft::handle auto& whole, float limit) {
    auto mapped = haft::map(whole, haft::access::write).value();
    std::generate_n(mapped.data(), whole.size(),
                    [&] { return static_cast<float>(static_cast<int>(random_() % 2001) - 1000) / 1000 * limit; });
    mapped.end().value();
  }

  static std::vector<float> read(const features& whole) {
    const auto mapped = haft::map(whole, haft::access::read).value();
    return {mapped.data(), mapped.data() + whole.size()};
  }

  typename Device::context context_;
  memory kind_;
  kernels<Device> kernels_;
  haft::memory_group<Device> group_;
  std::vector<root> roots_;
  std::vector<std::string> names_;
  std::vector<std::function<void(const kernels<Device>&)>> steps_;
  std::minstd_rand random_;  // its default seed gives every network the same weights and input
};

}  // namespace example
