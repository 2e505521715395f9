// Random chains of views, each beside a model that is a plain list of the elements it should have.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <vector>

namespace haft::detail::suite {

template <class Storage, class Device>
class view_chain {
 public:
  using view_type = tensor<float, strided_nd<4>, Storage, Device>;

  /// `root` is dense, and holds a ramp.
  view_chain(probe& expect, const view_type& root, std::uint32_t seed)
      : expect_(expect),
        view_(root),
        extents_(root.extents()),
        model_(ramp<float>(static_cast<std::size_t>(root.size()))),
        random_(seed) {}

  const view_type& view() const { return view_; }
  const std::vector<float>& model() const { return model_; }
  bool repeats() const { return repeats_; }

  void step() {
    const std::array steps{&view_chain::take_slice, &view_chain::take_permutation, &view_chain::take_flip,
                           &view_chain::take_index, &view_chain::take_reshape,     &view_chain::take_broadcast};
    (this->*steps[random_() % steps.size()])();
    expect_.same_axes(view_.extents(), extents_);
  }

 private:
  using index = std::array<std::int64_t, 4>;

  template <class View>
  void become(const result<View>& next, const std::source_location& at = std::source_location::current()) {
    if (expect_.success(next, at)) view_ = *next;
  }

  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint32_t>(limit));
  }

  /// The element at `i` becomes the one that was at `source(i)`.
  template <class Source>
  void remodel(const index& extents, Source source) {
    std::vector<float> next;
    for_each_index(extents, [&](const index& at) {
      const index old = source(at);
      std::int64_t flat = 0;
      for (std::size_t axis = 0; axis < 4; ++axis) flat = (flat * extents_[axis]) + old[axis];
      next.push_back(model_[static_cast<std::size_t>(flat)]);
    });
    model_ = next;
    extents_ = extents;
  }

  void take_slice() {
    index origin{};
    index counts = extents_;
    index steps{1, 1, 1, 1};
    for (std::size_t axis = 0; axis < 4; ++axis) {
      if (extents_[axis] == 0 || below(2) == 0) continue;
      steps[axis] = std::array{1, 1, 2, 3, -1, -2}[random_() % 6];
      const std::int64_t margin = below((extents_[axis] + 1) / 2);
      origin[axis] = steps[axis] > 0 ? margin : extents_[axis] - 1 - margin;
      const std::int64_t most = ((extents_[axis] - margin - 1) / std::abs(steps[axis])) + 1;
      counts[axis] = below(60) == 0 ? 0 : most - below((most + 1) / 2);
    }
    become(slice(view_, origin, counts, steps));
    remodel(counts, [&](index at) {
      for (std::size_t axis = 0; axis < 4; ++axis) at[axis] = origin[axis] + (at[axis] * steps[axis]);
      return at;
    });
  }

  void take_permutation() {
    index order{0, 1, 2, 3};
    for (std::int64_t turns = below(24); turns > 0; --turns) std::next_permutation(order.begin(), order.end());
    become(permute(view_, order));
    index extents{};
    for (std::size_t axis = 0; axis < 4; ++axis) extents[axis] = extents_[static_cast<std::size_t>(order[axis])];
    remodel(extents, [&](const index& at) {
      index old{};
      for (std::size_t axis = 0; axis < 4; ++axis) old[static_cast<std::size_t>(order[axis])] = at[axis];
      return old;
    });
  }

  void take_flip() {
    view_ = flip<2>(view_);
    remodel(extents_, [&](const index& at) { return index{at[0], at[1], extents_[2] - 1 - at[2], at[3]}; });
  }

  /// Drops axis 1, and gets back to rank 4 by a new outermost axis.
  void take_index() {
    if (extents_[1] == 0) return;
    const std::int64_t position = below(extents_[1]);
    const index extents{1, extents_[0], extents_[2], extents_[3]};
    const auto dropped = haft::index<1>(view_, position);
    if (expect_.success(dropped)) become(broadcast<4>(*dropped, extents));
    remodel(extents, [&](const index& at) { return index{at[1], position, at[2], at[3]}; });
  }

  void take_broadcast() {
    const std::size_t axis = random_() % 4;
    if (extents_[axis] != 1) return;
    index extents = extents_;
    extents[axis] = 2 + below(2);
    become(broadcast<4>(view_, extents));
    repeats_ = true;
    remodel(extents, [&](index at) {
      at[axis] = 0;
      return at;
    });
  }

  /// The model's values are offsets in the root. So strides exist just if each axis adds a constant to them.
  bool model_has_strides(const index& extents) const {
    bool linear = true;
    std::size_t flat = 0;
    for_each_index(extents, [&](const index& at) {
      float expected = model_[0];
      std::size_t unit = 1;
      for (std::size_t axis = 4; axis-- > 0; unit *= static_cast<std::size_t>(extents[axis])) {
        if (at[axis] != 0) expected += static_cast<float>(at[axis]) * (model_[unit] - model_[0]);
      }
      linear = linear && model_[flat++] == expected;
    });
    return linear;
  }

  /// Moves a factor from one axis to another.
  void take_reshape() {
    index extents = extents_;
    std::int64_t& from = extents[random_() % 4];
    std::int64_t factor = 1 + below(std::max<std::int64_t>(from, 1));
    while (from % factor != 0) ++factor;
    from /= factor;
    extents[random_() % 4] *= factor;
    const auto reshaped = reshape<4>(view_, extents);
    expect_.that(reshaped.has_value() == model_has_strides(extents), "a reshape succeeds just if strides exist for it");
    if (!reshaped) return;
    view_ = *reshaped;
    extents_ = extents;
  }

  probe& expect_;
  view_type view_;
  index extents_;
  std::vector<float> model_;
  bool repeats_ = false;
  std::mt19937 random_;
};

/// Reads each chain by a mapping and by a copy, then writes through it and checks that just its own elements changed.
struct random_chains {
  static constexpr std::string_view name = "random chains of views read and write what an index loop says";

  template <class Kit, class View>
  static void run(probe& expect, const maker<Kit, View>& tensors) {
    HAFT_NEED(memory, suite::make<float, 1>(tensors, {720}));
    const auto root = *reshape(memory, dense<4, 6, 5, 6>{});
    const std::uint32_t chains = Kit::device::capabilities.addressable ? 1000 : 60;
    for (std::uint32_t seed = 0; seed < chains && expect.is_clean(); ++seed) {
      expect.during(join("seed ", seed));
      floats expected = ramp<float>(720);
      expect.success(copy(*borrow(expected, dense<4, 6, 5, 6>{}), root));
      view_chain<View, typename Kit::device> chain(expect, root, seed);
      for (std::uint32_t length = 1 + (seed % 8); length > 0 && expect.is_clean(); --length) chain.step();
      if (!expect.is_clean() || !expect.values(chain.view(), chain.model())) return;

      floats packed(chain.model().size());
      const auto outside = on_host<4>(packed, chain.view().extents());
      expect.success(copy(chain.view(), outside));
      if (!expect.same(packed, chain.model())) return;

      if (chain.repeats()) continue;
      for (float& value : packed) value = expected[static_cast<std::size_t>(value)] = -1 - value;
      expect.success(copy(outside, chain.view()));
      expect.values(memory, expected);
    }
  }
};

}  // namespace haft::detail::suite
