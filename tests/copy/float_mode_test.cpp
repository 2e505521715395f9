// Copies on a thread that flushes subnormal numbers to zero, as linking with -ffast-math makes it, or rounds otherwise.
#include <haft/haft.hpp>

#include <array>
#include <vector>

#include "support/test.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>

namespace float_mode_test {
namespace {

using namespace haft;

/// Runs `work` with subnormal numbers flushed and with rounding upwards, and checks that it leaves the thread so.
template <class Work>
void in_odd_mode(const Work& work) {
  const unsigned before = _mm_getcsr();
  constexpr unsigned flush_inputs = 0x40;
  const unsigned odd = before | _MM_FLUSH_ZERO_ON | flush_inputs | _MM_ROUND_UP;
  _mm_setcsr(odd);
  work();
  const unsigned after = _mm_getcsr();
  _mm_setcsr(before);
  CHECK((after | _MM_EXCEPT_MASK) == (odd | _MM_EXCEPT_MASK));
}

template <class T>
auto line(std::vector<T>& values) {
  return borrow(values, strided_nd<1>{{std::ssize(values)}, {1}}).value();
}

}  // namespace

TEST_CASE("a conversion keeps subnormal numbers and rounds to nearest, whatever the thread's mode") {
  const std::size_t count = GENERATE(1U, 100U);
  std::vector<float> tiny(count, 0x1p-140F);
  std::vector<float> doubled(count);
  std::vector<float> halves(count, 2.5F);
  std::vector<std::uint8_t> rounded(count);
  in_odd_mode([&] {
    copy(line(tiny), line(doubled), affine{.scale = 2}).value();
    copy(line(halves), line(rounded)).value();
  });
  CHECK(doubled == std::vector<float>(count, 0x1p-139F));
  CHECK(rounded == std::vector<std::uint8_t>(count, 2));
}

TEST_CASE("so do a small static copy and a fill") {
  std::array wide{0x1p-140, 1 + 0x1p-30};
  std::array<float, 2> narrow{};
  std::array<bool, 2> truths{};
  std::vector<float> filled(3);
  in_odd_mode([&] {
    copy(borrow(wide, dense<2>{}).value(), borrow(narrow, dense<2>{}).value()).value();
    copy(borrow(narrow, dense<2>{}).value(), borrow(truths, dense<2>{}).value()).value();
    fill(line(filled), wide[0]).value();
  });
  CHECK(narrow == std::array{0x1p-140F, 1.F});
  CHECK(truths == std::array{true, true});
  CHECK(filled == std::vector<float>(3, 0x1p-140F));
}

}  // namespace float_mode_test
#endif
