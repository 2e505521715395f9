// The same permute as in with_haft.cpp.
#include <unsupported/Eigen/CXX11/Tensor>

using shape = std::array<Eigen::Index, 4>;
using tensor = Eigen::Tensor<ELEMENT, 4, Eigen::RowMajor>;

// NOLINTNEXTLINE(misc-use-internal-linkage): with internal linkage it would not be compiled
void permute(const ELEMENT* source, ELEMENT* destination, const shape& extents, const shape& order) {
  shape shuffled{};
  for (std::size_t axis = 0; axis < 4; ++axis) shuffled[axis] = extents[static_cast<std::size_t>(order[axis])];
  Eigen::TensorMap<tensor>{destination, shuffled} = Eigen::TensorMap<const tensor>{source, extents}.shuffle(order);
}
