// Sizes, strides and axis orders against Arm NN's own functions. tests/copy has the same for quantization.
#include <haft/core/dtype.hpp>
#include <haft/layout/axis_order.hpp>
#include <haft/storage/make.hpp>
#include <haft/view/permute.hpp>

#include <armnn/Tensor.hpp>
#include <armnn/TypesUtils.hpp>
#include <armnnUtils/DataLayoutIndexed.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <armnnUtils/Transpose.hpp>

#include <random>
#include <vector>

#include "support/test.hpp"
#include "support/values.hpp"

namespace armnn {
// The library exports it, and its header is one of the backends', which are not installed.
// NOLINTNEXTLINE(readability-identifier-naming, misc-use-internal-linkage)
TensorShape GetUnpaddedTensorStrides(const TensorInfo& info);
}  // namespace armnn

namespace haft::test::armnn_test {
namespace {

template <std::size_t Rank>
std::array<std::int64_t, Rank> list_of(const armnn::TensorShape& shape) {
  REQUIRE(shape.GetNumDimensions() == Rank);
  std::array<std::int64_t, Rank> list{};
  for (unsigned axis = 0; axis < Rank; ++axis) list[axis] = shape[axis];
  return list;
}

template <class T, std::size_t Rank>
void check_sizes_at(armnn::DataType type, std::mt19937& random) {
  std::array<unsigned, Rank> lengths{};
  for (unsigned& extent : lengths) extent = std::uniform_int_distribution(1U, 40U)(random);
  const armnn::TensorInfo theirs(Rank, lengths.data(), type);
  const dense_nd<Rank> ours{list_of<Rank>(theirs.GetShape())};
  CHECK(byte_strides<T>(ours) == list_of<Rank>(armnn::GetUnpaddedTensorStrides(theirs)));
  CHECK(logical_bytes<T>(ours).value() == theirs.GetNumBytes());
  CHECK(allocation_bytes<T>(ours).value() == theirs.GetNumBytes());
  CHECK(unallocated<T>(ours).value().size() == theirs.GetNumElements());
}

template <class T>
void check_sizes(armnn::DataType type) {
  CHECK(size_of(dtype_of<T>) == armnn::GetDataTypeSize(type));
  std::mt19937 random(7);
  for (int trial = 0; trial < 10; ++trial) {
    check_sizes_at<T, 1>(type, random);
    check_sizes_at<T, 4>(type, random);
    check_sizes_at<T, 5>(type, random);
  }
}

TEST_CASE("sizes and byte strides are Arm NN's, for each of its element types") {
  using armnn::DataType;
  check_sizes<f16>(DataType::Float16);
  check_sizes<bf16>(DataType::BFloat16);
  check_sizes<float>(DataType::Float32);
  check_sizes<std::int32_t>(DataType::Signed32);
  check_sizes<bool>(DataType::Boolean);
  check_sizes<std::uint8_t>(DataType::QAsymmU8);
  check_sizes<std::int8_t>(DataType::QAsymmS8);
  check_sizes<std::int8_t>(DataType::QSymmS8);
  check_sizes<std::int16_t>(DataType::QSymmS16);
}

TEST_CASE("a size beyond 32 bits is whole, where Arm NN has its low bits") {
  const armnn::TensorInfo theirs({32769, 32768}, armnn::DataType::Float32);
  const std::size_t ours = logical_bytes<float>(dense_nd<2>{32769, 32768}).value();
  CHECK(ours == (1ULL << 32) + 131072);
  CHECK(static_cast<std::uint32_t>(ours) == theirs.GetNumBytes());
}

template <axis_order Order>
void check_order(armnn::DataLayout name) {
  const armnnUtils::DataLayoutIndexed theirs(name);
  CHECK(Order.axis('C') == theirs.GetChannelsIndex());
  CHECK(Order.axis('H') == theirs.GetHeightIndex());
  CHECK(Order.axis('W') == theirs.GetWidthIndex());

  const armnn::TensorShape shape = armnnUtils::GetTensorShape(2, 3, 4, 5, name);
  const auto memory = ramp<unsigned>(120);
  const auto ours = reorder<Order, nchw>(borrow(memory, dense_nd<4>{list_of<4>(shape)}).value());
  std::vector<unsigned> expected(120);
  for (unsigned i = 0; i < 120; ++i) expected[i] = theirs.GetIndex(shape, i / 60, i / 20 % 3, i / 5 % 4, i % 5);
  CHECK(values_of(ours) == expected);
}

TEST_CASE("NCHW and NHWC put each element where Arm NN does") {
  check_order<nchw>(armnn::DataLayout::NCHW);
  check_order<nhwc>(armnn::DataLayout::NHWC);
}

TEST_CASE("permute takes its order as Arm NN's Transpose does") {
  const armnn::TensorShape shape{2, 3, 4, 5};
  const auto memory = ramp<float>(120);
  std::array<unsigned, 4> order{0, 1, 2, 3};
  do {
    const armnn::PermutationVector mapping(order.data(), 4);
    std::vector<float> expected(120);
    armnnUtils::Transpose(shape, mapping, memory.data(), expected.data(), sizeof(float));
    const auto ours =
        permute(borrow(memory, dense<2, 3, 4, 5>{}).value(), {order[0], order[1], order[2], order[3]}).value();
    CHECK(ours.extents() == list_of<4>(armnnUtils::TransposeTensorShape(shape, mapping)));
    CHECK(values_of(ours) == expected);
  } while (std::next_permutation(order.begin(), order.end()));
}

}  // namespace
}  // namespace haft::test::armnn_test
