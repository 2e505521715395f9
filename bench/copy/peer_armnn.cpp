#include <armnn/Tensor.hpp>
#include <armnnUtils/Transpose.hpp>

#include "peers.hpp"

namespace haft::bench {
namespace {

copier prepare(const permutation& wanted) {
  if (wanted.elements != permutation::types::f32 && wanted.elements != permutation::types::u8) return {};
  const std::vector<unsigned> extents(wanted.extents.begin(), wanted.extents.end());
  const std::vector<unsigned> order(wanted.order.begin(), wanted.order.end());
  const auto rank = static_cast<unsigned>(order.size());
  const std::size_t size = wanted.elements == permutation::types::f32 ? 4 : 1;
  return [size, shape = armnn::TensorShape{rank, extents.data()},
          mappings = armnn::PermutationVector{order.data(), rank}](const std::byte* source, std::byte* destination) {
    armnnUtils::Transpose(shape, mappings, source, destination, size);
  };
}

const bool joined = join({"Arm NN", prepare});

}  // namespace
}  // namespace haft::bench
