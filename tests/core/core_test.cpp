#include "support/test.hpp"

#include <haft/core/counting_allocator.hpp>
#include <haft/core/element.hpp>
#include <haft/core/pmr.hpp>
#include <haft/core/release_callback.hpp>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <array>
#include <cmath>
#include <csignal>
#include <limits>
#include <memory>

/// Defined in a unit that is compiled without exceptions.
int value_without_exceptions(haft::result<int> outcome);  // NOLINT(misc-use-internal-linkage): see above

namespace core_test {
namespace {

using namespace haft;
using test::fails;

constexpr result<int> half_of(int number) {
  if (number % 2 != 0) return detail::fail(errc::invalid_argument, number, " is odd");
  return number / 2;
}

static_assert(half_of(8).and_then(half_of).value() == 2);
static_assert(std::same_as<decltype(half_of(2).value()), int> && std::same_as<decltype(*half_of(2)), int>);
static_assert(!std::copy_constructible<result<std::unique_ptr<int>>> && std::movable<result<std::unique_ptr<int>>>);
static_assert(element<const bool> && element<long double> && element<f16> && !element<int*> && !element<volatile int>);

/// The value of a binary floating-point pattern that is not negative, from its definition.
double decode(unsigned bits, int fraction_bits, int bias) {
  const auto exponent = static_cast<int>(bits >> fraction_bits);
  const double fraction = bits & ((1U << fraction_bits) - 1);
  const double significand = exponent == 0 ? fraction : fraction + std::ldexp(1, fraction_bits);
  return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
}

/// Counts the finite patterns that widen wrongly, or to which the floats beside a halfway point round wrongly.
template <class Half>
int count_wrong(int fraction_bits, int bias, unsigned infinity) {
  int wrong = 0;
  for (unsigned bits = 0; bits < infinity; ++bits) {
    const double value = decode(bits, fraction_bits, bias);
    const auto halfway = static_cast<float>((value + decode(bits + 1, fraction_bits, bias)) / 2);
    const bool right = static_cast<float>(Half::from_bits(static_cast<std::uint16_t>(bits))) == value &&
                       Half(static_cast<float>(value)).bits == bits &&
                       Half(static_cast<float>(-value)).bits == (bits | 0x8000U) &&
                       Half(std::nextafter(halfway, 0.F)).bits == bits && Half(halfway).bits == bits + (bits & 1U) &&
                       Half(std::nextafter(halfway, INFINITY)).bits == bits + 1;
    wrong += right ? 0 : 1;
  }
  return wrong;
}

}  // namespace

TEST_CASE("an error has a code, the driver's code and a message with the numbers") {
  const error made = detail::fail(errc::too_small, "needs ", 92U, " bytes for ", std::array<std::int64_t, 2>{2, -3});
  CHECK(made.code() == errc::too_small);
  CHECK(made.message() == "needs 92 bytes for [2, -3]");
  CHECK(made.driver_code() == 0);
  CHECK(error(errc::driver, "no", -5).driver_code() == -5);
}

TEST_CASE("a chain of results stops at the first error") {
  const auto doubled = [](int number) { return number * 2; };
  CHECK(half_of(6).transform(doubled).value() == 6);
  CHECK(fails(half_of(6).and_then(half_of).transform(doubled), errc::invalid_argument, {"3 is odd"}));
  CHECK(half_of(3).value_or(-1) == -1);
  CHECK(half_of(3).or_else([](const error& /*why*/) { return half_of(10); }).value() == 5);
  CHECK(half_of(4).or_else([](const error& /*why*/) { return half_of(10); }).value() == 2);
  CHECK(result<void>{}.transform([] { return 7; }).value() == 7);
  CHECK(fails(half_of(1).transform([](int /*unused*/) {}).and_then([] { return half_of(2); }), errc::invalid_argument));
}

TEST_CASE("HAFT_TRY_ASSIGN declares or assigns, moves only from a temporary, and returns an error") {
  const auto quarter_of = [](int number) -> result<int> {
    HAFT_TRY_ASSIGN(const int half, half_of(number));
    HAFT_TRY_ASSIGN(const auto boxed, result<std::unique_ptr<int>>(std::make_unique<int>(half)));
    HAFT_TRY_ASSIGN(number, half_of(*boxed));
    return number;
  };
  CHECK(quarter_of(12).value() == 3);
  CHECK(fails(quarter_of(6), errc::invalid_argument, {"3 is odd"}));
  CHECK(fails(quarter_of(5), errc::invalid_argument, {"5 is odd"}));

  result<std::shared_ptr<int>> named = std::make_shared<int>(1);
  const auto owners = [&]() -> result<long> {
    HAFT_TRY_ASSIGN(const auto second, named);
    return second.use_count();
  };
  CHECK(owners().value() == 2);
}

TEST_CASE("a result can be assigned a value over an error, and the reverse") {
  const auto shared = std::make_shared<int>(1);
  result<std::shared_ptr<int>> outcome = error(errc::busy, "a message too long to be stored inside a std::string");
  outcome = shared;
  const auto copy = outcome;
  CHECK(shared.use_count() == 3);
  outcome = error(errc::unbound, "gone");
  CHECK(fails(outcome, errc::unbound));
  CHECK(copy.value().use_count() == 2);
}

#ifdef __cpp_exceptions
TEST_CASE("value() throws the error where exceptions are on") {
  CHECK_THROWS_AS(half_of(1).value(), bad_result_access);
  try {
    result<void>(half_of(7).error()).value();
    FAIL("it did not throw");
  } catch (const bad_result_access& thrown) {
    CHECK(std::string_view(thrown.what()) == "7 is odd");
    CHECK(thrown.error().code() == errc::invalid_argument);
  }
}
#endif

#ifndef _WIN32
TEST_CASE("value() prints the error and aborts where exceptions are off, even in a program that has them elsewhere") {
  CHECK(value_without_exceptions(half_of(4)) == 2);
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDERR_FILENO);
    std::signal(SIGABRT, [](int /*signal*/) { _exit(42); });
    std::set_terminate([] { _exit(1); });
    [&]() noexcept { value_without_exceptions(half_of(1)); }();
    _exit(2);
  }
  close(ends[1]);
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == 42);
  std::array<char, 64> printed{};
  CHECK(read(ends[0], printed.data(), printed.size() - 1) > 0);
  CHECK(std::string_view(printed.data()) == "haft: 1 is odd\n");
  close(ends[0]);
}
#endif

TEST_CASE("f16 and bf16 widen exactly, and round to nearest even") {
  CHECK(count_wrong<f16>(10, 15, 0x7c00) == 0);
  CHECK(count_wrong<bf16>(7, 127, 0x7f80) == 0);
}

TEMPLATE_TEST_CASE("infinity and NaN survive the trip through 16 bits", "", f16, bf16) {
  CHECK(static_cast<float>(TestType(-INFINITY)) == -INFINITY);
  CHECK(static_cast<float>(TestType(std::numeric_limits<float>::max())) == INFINITY);
  CHECK(std::isnan(static_cast<float>(TestType(NAN))));
  CHECK(std::isnan(static_cast<float>(TestType(std::bit_cast<float>(0x7f800001U)))));  // its payload does not fit
}

#ifdef __cpp_exceptions
TEST_CASE("a pmr resource serves as an allocator, and its failure is null") {
  alignas(64) std::array<std::byte, 256> room{};
  std::pmr::monotonic_buffer_resource upstream(room.data(), room.size(), std::pmr::null_memory_resource());
  pmr_resource adapter(upstream);
  const allocator source(adapter);
  void* const first = source.allocate(200, 64);
  CHECK(first == room.data());
  CHECK(source.allocate(200, 64) == nullptr);
  source.deallocate(first, 200, 64);
}
#endif

TEST_CASE("a counting allocator has the live bytes and their peak, and does not count a refusal") {
  counting_allocator outer;
  counting_allocator counted{allocator(outer)};
  void* const first = counted.allocate(100, 64);
  void* const second = counted.allocate(50, 8);
  counted.deallocate(first, 100, 64);
  CHECK(counted.live_bytes() == 50);
  CHECK(counted.peak_bytes() == 150);
  CHECK(outer.live_bytes() == 50);
  counted.reset_peak();
  counted.deallocate(second, 50, 8);
  CHECK(counted.live_bytes() == 0);
  CHECK(counted.peak_bytes() == 50);

  struct {
    static void* allocate(std::size_t /*bytes*/, std::size_t /*alignment*/) noexcept { return nullptr; }
    static void deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) noexcept {}
  } exhausted;
  counting_allocator refused{allocator(exhausted)};
  CHECK(refused.allocate(8, 8) == nullptr);
  CHECK(refused.peak_bytes() == 0);
}

TEST_CASE("a release callback may be move-only, and runs no more than once") {
  int total = 0;
  release_callback callback = [&total, step = std::make_unique<int>(3)] { total += *step; };
  callback.run_once();
  callback.run_once();
  CHECK(total == 3);
  CHECK_FALSE(callback);
}

}  // namespace core_test
