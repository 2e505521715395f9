#include "scenarios.hpp"

#include <haft/interop/opencv.hpp>

// NOLINTBEGIN(misc-const-correctness): it misses the changes that nested lambdas make
namespace haft::test::faults::with_opencv {
namespace {

TEST_CASE("a mapping that fails to become a cv::Mat is still open", "[host]") {
  const cv::UMatData first_use(nullptr);  // whatever OpenCV sets up once is not a scenario's
  sweep(heap_fault(), [](trial& t) {
    const auto all = new_matrix<host>(t, {}, 4, 8, counting);
    auto mapped = t.step([&] { return map(all, access::read_write); });
    const float* const first = mapped.data();
    const cv::Mat mat = t.step([&] { return to_mat(std::move(mapped)); }, [&] { t.expect(mapped.data() == first); });
    t.expect(mat.ptr<float>() == first && mapped.data() == nullptr);
    const auto back =
        t.step([&] { return from_mat<float, strided_nd<2>>(mat); }, [&] { t.expect(mat.u->refcount == 1); });
    expect_values(t, whole(back), counting);
  });
}

}  // namespace
}  // namespace haft::test::faults::with_opencv
// NOLINTEND(misc-const-correctness)
