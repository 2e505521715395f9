#include <haft/interop/opencv.hpp>
#include <haft/runtime/make.hpp>
#include <haft/view/permute.hpp>
#include <haft/view/slice.hpp>

#include <opencv2/core/ocl.hpp>

#include <numeric>
#include <vector>

#include "support/test.hpp"
#include "support/values.hpp"

namespace haft::test::opencv_test {
namespace {

using bytes = std::vector<std::uint8_t>;
template <std::size_t Rank>
using list = std::array<std::int64_t, Rank>;

/// Byte i holds i.
cv::Mat ramp_image(int rows, int columns, int type) {
  cv::Mat mat(rows, columns, type);
  std::iota(mat.data, mat.data + (mat.total() * mat.elemSize()), std::uint8_t{0});
  return mat;
}

TEST_CASE("a region of interest is imported in place, with its pitch") {
  const cv::Mat image = ramp_image(4, 5, CV_8UC3);
  const cv::Mat region = image(cv::Rect(1, 2, 2, 2));
  const auto tensor = from_mat<std::uint8_t>(region).value();
  CHECK(tensor.layout() == strided_nd<3>{{2, 2, 3}, {15, 3, 1}});
  CHECK(values_of(tensor) == bytes{33, 34, 35, 36, 37, 38, 48, 49, 50, 51, 52, 53});
  map(tensor, access::read_write).value()(1, 0, 2) = 200;
  CHECK(image.at<cv::Vec3b>(3, 1)[2] == 200);

  const cv::Mat back = to_mat(tensor).value();
  CHECK(back.data == region.data);
  CHECK(back.step[0] == 15);
  CHECK(back.size() == region.size());
  CHECK(back.type() == CV_8UC3);
  CHECK(!back.isContinuous());
}

TEST_CASE("columns, diagonals and Mats over the caller's memory are imported") {
  const cv::Mat image = ramp_image(3, 3, CV_8UC1);
  CHECK(values_of(from_mat<const std::uint8_t, strided_nd<1>>(image.col(1)).value()) == bytes{1, 4, 7});
  CHECK(values_of(from_mat<const std::uint8_t, strided_nd<1>>(image.diag()).value()) == bytes{0, 4, 8});
  bytes memory = ramp<std::uint8_t>(7);
  CHECK(values_of(from_mat<std::uint8_t>(cv::Mat(2, 2, CV_8UC1, memory.data(), 5)).value()) == bytes{0, 1, 5, 6});
}

TEST_CASE("a Mat of four axes keeps its ranges and channels both ways") {
  const cv::Mat whole(std::vector{2, 3, 4, 5}, CV_32FC2, cv::Scalar::all(0));
  cv::Mat part = whole(std::vector{cv::Range(1, 2), cv::Range(0, 2), cv::Range(1, 4), cv::Range(2, 5)});
  part.at<cv::Vec2f>(cv::Vec4i(0, 1, 2, 1))[1] = 7;
  const auto tensor = from_mat<float, strided_nd<5>>(part).value();
  CHECK(tensor.layout() == strided_nd<5>{{1, 2, 3, 3, 2}, {120, 40, 10, 2, 1}});
  CHECK(map(tensor, access::read).value()(0, 1, 2, 1, 1) == 7);

  const cv::Mat back = to_mat(tensor, mat_channels::last_axis).value();
  CHECK(back.size == part.size);
  CHECK(back.type() == CV_32FC2);
  CHECK(back.ptr(0, 1, 2) == part.ptr(0, 1, 2));
  CHECK(cv::sum(back) == cv::Scalar(0, 7));
  CHECK(to_mat(tensor).value().dims == 5);
}

template <class T>
void check_depth(int depth) {
  std::array<T, 6> memory{};
  memory[5] = static_cast<T>(5.F);
  const cv::Mat mat = to_mat(borrow(memory, dense<2, 3>{}).value()).value();
  CHECK(mat.type() == depth);
  cv::Mat reals;
  mat.convertTo(reals, CV_32F);
  CHECK(reals.at<float>(1, 2) == 5);
  CHECK(succeeds(from_mat<T, dense<2, 3>>(mat)));
}

TEST_CASE("each of OpenCV's depths has its element type") {
  check_depth<std::uint8_t>(CV_8U);
  check_depth<std::int8_t>(CV_8S);
  check_depth<std::uint16_t>(CV_16U);
  check_depth<std::int16_t>(CV_16S);
  check_depth<std::int32_t>(CV_32S);
  check_depth<f16>(CV_16F);
  check_depth<float>(CV_32F);
  check_depth<double>(CV_64F);
}

TEST_CASE("an import that does not agree with the Mat is refused, and holds no reference") {
  const cv::Mat image = ramp_image(4, 5, CV_8UC3);
  CHECK(fails(from_mat<float>(image), errc::invalid_argument, {"f32", "CV_8UC3"}));
  CHECK(fails(from_mat<std::uint8_t, strided_nd<2>>(image), errc::shape_mismatch, {"rank of 2", "[4, 5, 3]"}));
  CHECK(fails(from_mat<std::uint8_t, strided_nd<5>>(image), errc::shape_mismatch, {"rank of 5"}));
  CHECK(fails(from_mat<std::uint8_t, dense<dynamic, dynamic, 4>>(image), errc::shape_mismatch,
              {"[4, 5, 4]", "[4, 5, 3]"}));
  using rgb = dense<dynamic, dynamic, 3>;
  CHECK(fails(from_mat<std::uint8_t, rgb>(image.colRange(0, 2)), errc::shape_mismatch, {"[6, 3, 1]", "[15, 3, 1]"}));
  CHECK(succeeds(from_mat<std::uint8_t, rgb>(image(cv::Rect(1, 1, 2, 1)))));
  CHECK(fails(from_mat<float>(cv::Mat(1, 1, CV_32F, image.data + 1)), errc::misaligned));
  CHECK(image.u->refcount == 1);
}

TEST_CASE("empty Mats and empty tensors stand for each other") {
  CHECK(from_mat<float>(cv::Mat()).value().extents() == list<3>{0, 0, 0});
  CHECK(from_mat<float, dense<dynamic, dynamic, 3>>(cv::Mat()).value().extents() == list<3>{0, 0, 3});
  CHECK(fails(from_mat<float, dense<2, 2>>(cv::Mat()), errc::shape_mismatch, {"empty", "[2, 2]"}));
  for (const auto& lengths : {list<3>{0, 5, 3}, list<3>{5, 0, 3}}) {
    const cv::Mat mat = to_mat(allocate<float>(dense_nd<3>{lengths}).value()).value();
    CHECK(mat.empty());
    CHECK(from_mat<float>(mat).value().extents() == lengths);
  }
  CHECK(to_mat(allocate<float>(dense_nd<3>{2, 2, 0}).value()).value().empty());
}

TEST_CASE("an import keeps the Mat's pixels alive until its binding ends") {
  cv::Mat image = ramp_image(2, 2, CV_8UC1);
  auto tensor = from_mat<std::uint8_t>(image).value();
  const cv::UMatData* const count = image.u;
  image.create(9, 9, CV_32F);
  CHECK(count->refcount == 1);
  CHECK(values_of(tensor) == bytes{0, 1, 2, 3});

  const cv::Mat other = ramp_image(2, 2, CV_8UC1);
  tensor = from_mat<std::uint8_t>(other).value();
  CHECK(other.u->refcount == 2);
  tensor.unbind().value();
  CHECK(other.u->refcount == 1);
}

TEST_CASE("an exported Mat and its copies keep the memory alive and in place") {
  bytes memory = ramp<std::uint8_t>(6);
  int released = 0;
  auto tensor = import_memory(memory, dense<2, 3>{}, {.on_release = [&] { ++released; }}).value();
  cv::Mat mat = to_mat(tensor).value();
  CHECK(fails(tensor.unbind(), errc::busy));
  tensor = {};
  cv::Mat row = mat.row(1);
  mat.create(5, 5, CV_8U);  // by OpenCV's own allocator
  CHECK(cv::sum(row)[0] == 12);
  cv::ocl::setUseOpenCL(false);
  cv::UMat device = row.getUMat(cv::ACCESS_READ);
  row.release();
  CHECK(released == 0);
  CHECK(cv::sum(device)[0] == 12);
  device.release();
  CHECK(released == 1);
}

TEST_CASE("memory that is read-only under a type that is not gives a Mat on the caller's word") {
  const std::vector<float> constant{1, 2};
  const any_tensor erased = unbound(tensor_info::make(dtype::f32, {2}).value()).value();
  erased.bind(constant).value();
  const auto typed = erased.as<tensor<float, dense<2>, imported>>().value();
  CHECK(fails(to_mat(typed), errc::read_only));
  CHECK(to_mat(typed, assume_read_only).value().ptr<float>() == constant.data());
}

TEST_CASE("a mapping is borrowed from a variable, and kept when it is moved in") {
  auto root = allocate<float>(dense<2, 2>{}).value();
  write_ramp(root);
  auto mapped = map(root, access::read).value();
  CHECK(to_mat(mapped, assume_read_only).value().u == nullptr);
  cv::Mat kept = to_mat(std::move(mapped), assume_read_only).value();
  CHECK(kept.at<float>(1, 0) == 2);
  CHECK(fails(root.free(), errc::busy));
  kept.release();
  CHECK(succeeds(root.free()));
  CHECK(fails(to_mat(root), errc::unbound));

  root.allocate().value();
  auto refused = map(permute<1, 0>(root), access::write).value();
  const auto tried = to_mat(std::move(refused));
  CHECK(fails(tried, errc::invalid_argument));
  CHECK(refused.data() != nullptr);  // NOLINT(bugprone-use-after-move): a failed call takes nothing
}

TEST_CASE("OpenCV writes through an exported box, and leaves its neighbours") {
  bytes memory(12, 1);
  const auto box = slice(borrow(memory, dense<3, 4>{}).value(), {1, 1}, {2, 2}).value();
  cv::Mat mat = to_mat(box).value();
  cv::add(mat, cv::Scalar(4), mat);
  CHECK(memory == bytes{1, 1, 1, 1, 1, 5, 5, 1, 1, 5, 5, 1});
}

TEST_CASE("low ranks become columns, and the channel axis can be chosen") {
  bytes memory = ramp<std::uint8_t>(24);
  CHECK(to_mat(borrow(memory, dense<>{}, 3).value()).value().at<std::uint8_t>(0, 0) == 3);
  const cv::Mat column = to_mat(borrow(memory, strided_nd<1>{{3}, {5}}).value()).value();
  CHECK(column.size() == cv::Size(1, 3));
  CHECK(column.at<std::uint8_t>(2, 0) == 10);
  const cv::Mat points = to_mat(borrow(memory, strided_nd<2>{{4, 3}, {4, 1}}).value(), mat_channels::last_axis).value();
  CHECK(points.at<cv::Vec3b>(2, 0) == cv::Vec3b(8, 9, 10));
  CHECK(to_mat(borrow(memory, dense<2, 3, 4>{}).value(), mat_channels::none).value().at<std::uint8_t>(1, 2, 3) == 23);
}

TEST_CASE("strides and extents that a Mat cannot have are refused") {
  bytes memory(2000);
  const auto exported = [&](const strided_nd<3>& layout) { return to_mat(borrow(memory, layout, 100).value()); };
  CHECK(fails(exported({{2, 2, 3}, {2, 1, 4}}), errc::invalid_argument, {"channels lie", "[2, 1, 4]"}));
  CHECK(fails(exported({{2, 2, 3}, {8, 4, 1}}), errc::invalid_argument, {"of a row"}));
  for (const int pitch : {-6, 0, 5})
    CHECK(fails(exported({{2, 2, 3}, {pitch, 3, 1}}), errc::invalid_argument, {"stride of 6"}));
  CHECK(fails(exported({{1, 1, 513}, {1, 1, 1}}), errc::invalid_argument, {"512 channels"}));
  CHECK(fails(exported({{0, 1LL << 31, 1}, {1, 1, 1}}), errc::overflow, {"axis 1"}));
  CHECK(succeeds(exported({{1, 1, 512}, {-7, 0, 1}})));
  CHECK(succeeds(exported({{2, 2, 1}, {2, 1, -9}})));
}

TEST_CASE("a Mat is a picture in one call, and the picture keeps it") {
  const auto red_at = [](int type) {
    const auto picture = image::from_mat(ramp_image(4, 5, type)(cv::Rect(1, 2, 3, 2))).value();
    CHECK((picture.width() == 3 && picture.height() == 2));
    return int{map(picture.components()[0], access::read).value()(0, 0)};
  };
  CHECK(red_at(CV_8UC1) == 11);
  CHECK(red_at(CV_8UC3) == 35);
  CHECK(red_at(CV_8UC4) == 46);
  CHECK(succeeds(image::from_mat<std::uint16_t>(ramp_image(2, 2, CV_16UC3))));
  CHECK(fails(image::from_mat(ramp_image(2, 2, CV_16UC3)), errc::invalid_argument, {"CV_16UC3"}));
  CHECK(fails(image::from_mat(ramp_image(2, 2, CV_8UC2)), errc::shape_mismatch, {"1, 3 or 4"}));
  CHECK(fails(image::from_mat(cv::Mat()), errc::invalid_argument, {"empty"}));
}

}  // namespace
}  // namespace haft::test::opencv_test
