#include <unsupported/Eigen/CXX11/Tensor>

#include "peers.hpp"

namespace haft::bench {
namespace {

template <class S, class D, std::size_t Rank>
copier shuffle(const permutation& wanted) {
  std::array<Eigen::Index, Rank> extents{};
  std::array<Eigen::Index, Rank> order{};
  std::array<Eigen::Index, Rank> shuffled{};
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    extents[axis] = wanted.extents[axis];
    order[axis] = wanted.order[axis];
    shuffled[axis] = wanted.extents[static_cast<std::size_t>(order[axis])];
  }
  return [=](const std::byte* source, std::byte* destination) {
    const Eigen::TensorMap<const Eigen::Tensor<S, Rank, Eigen::RowMajor>> from{reinterpret_cast<const S*>(source),
                                                                               extents};
    Eigen::TensorMap<Eigen::Tensor<D, Rank, Eigen::RowMajor>> to{reinterpret_cast<D*>(destination), shuffled};
    if constexpr (std::same_as<S, D>) {
      to = from.shuffle(order);
    } else {
      to = from.shuffle(order).template cast<D>();
    }
  };
}

copier prepare(const permutation& wanted) {
  if (wanted.elements == permutation::types::f32) {
    return wanted.extents.size() == 2 ? shuffle<float, float, 2>(wanted) : shuffle<float, float, 4>(wanted);
  }
  return wanted.elements == permutation::types::u8 ? shuffle<std::uint8_t, std::uint8_t, 4>(wanted)
                                                   : shuffle<std::uint8_t, float, 4>(wanted);
}

const bool joined =
    join({"Eigen " + std::to_string(EIGEN_WORLD_VERSION) + '.' + std::to_string(EIGEN_MAJOR_VERSION), prepare});

}  // namespace
}  // namespace haft::bench
