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

/// Eigen is fastest with an expression for each plane.
copier normalise(Eigen::Index pixels) {
  return [=](const std::byte* source, std::byte* destination) {
    const Eigen::Map<const Eigen::Array<std::uint8_t, 3, Eigen::Dynamic>> from{
        reinterpret_cast<const std::uint8_t*>(source) - 2, 3, pixels};
    Eigen::Map<Eigen::Array<float, 3, Eigen::Dynamic, Eigen::RowMajor>> to{reinterpret_cast<float*>(destination), 3,
                                                                           pixels};
    for (std::size_t k = 0; k < 3; ++k) {
      const auto plane = static_cast<Eigen::Index>(k);
      to.row(plane) = from.row(2 - plane).cast<float>() * image_scale[k] + image_bias[k];
    }
  };
}

copier prepare(const permutation& wanted) {
  if (wanted.elements == permutation::types::bgr_to_normalised) return normalise(wanted.extents[0] * wanted.extents[1]);
  if (wanted.elements == permutation::types::f32) {
    return wanted.extents.size() == 2 ? shuffle<float, float, 2>(wanted) : shuffle<float, float, 4>(wanted);
  }
  return wanted.elements == permutation::types::u8 ? shuffle<std::uint8_t, std::uint8_t, 4>(wanted)
                                                   : shuffle<std::uint8_t, float, 4>(wanted);
}

// From version 5 on, the first of Eigen's three numbers is no part of the name.
const bool joined =
    join({EIGEN_MAJOR_VERSION < 5 ? detail::join("Eigen 3.", EIGEN_MAJOR_VERSION)
                                  : detail::join("Eigen ", EIGEN_MAJOR_VERSION, ".", EIGEN_MINOR_VERSION),
          prepare});

}  // namespace
}  // namespace haft::bench
