#include <haft/haft.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <thread>
#include <vector>

#include "support/allocation_count.hpp"
#include "support/test.hpp"
#include "vector_views.hpp"

namespace copy_test {

using haft::errc;
using haft::test::allocations_in;
using haft::test::fails;
using haft::test::succeeds;
using haft::test::vectors::packed;
using haft::test::vectors::ramp;
using haft::test::vectors::view;
using u8 = std::uint8_t;
using bytes = std::vector<u8>;
using floats = std::vector<float>;

namespace {

/// Runs each task on a thread of its own, and counts them.
struct thread_per_task {
  std::size_t* tasks;

  void operator()(std::size_t count, haft::executor::task task) const {
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (std::size_t k = 0; k < count; ++k) threads.emplace_back(task, k);
    for (std::thread& thread : threads) thread.join();
    *tasks += count;
  }
};

}  // namespace

TEST_CASE("BGR bytes become normalised RGB planes in one pass with no allocation") {
  bytes pixels{0, 128, 255, 10, 20, 30};
  floats planes(6);
  const std::array<float, 3> scale{1 / 58.395F, 1 / 57.12F, 1 / 57.375F};
  const std::array<float, 3> bias{-123.675F * scale[0], -116.28F * scale[1], -103.53F * scale[2]};
  const auto rgb = haft::flip<0>(haft::permute<2, 0, 1>(packed(pixels, 1, 2, 3)));
  const auto input = packed(planes, 3, 1, 2);
  CHECK(allocations_in(
            [&] { haft::copy(rgb, input, haft::affine{.axis = 0, .scale = scale, .bias = bias}).value(); }) == 0);
  const floats expected{2.248908F, -1.604161F, 0.205182F, -1.685574F, -1.804444F, -1.630153F};
  for (std::size_t k = 0; k < expected.size(); ++k) CHECK(std::abs(planes[k] - expected[k]) < 1e-5F);
}

TEST_CASE("a conversion keeps a list in braces, and normalize makes one") {
  bytes pixels{10, 20, 30, 50, 40, 90};
  floats normal(6);
  const auto make = [] { return haft::normalize(1, {10.F, 20.F, 30.F}, {2.F, 4.F, 8.F}); };
  const haft::affine kept = make();
  REQUIRE(succeeds(haft::copy(packed(pixels, 2, 3), packed(normal, 2, 3), kept)));
  CHECK(normal == floats{0, 0, 0, 20, 5, 7.5F});

  const haft::affine rows{.axis = 0, .scale = {1, 2}, .bias = {0.5, 0}};
  REQUIRE(succeeds(haft::copy(packed(pixels, 2, 3), packed(normal, 2, 3), rows)));
  CHECK(normal == floats{10.5F, 20.5F, 30.5F, 100, 80, 180});
  CHECK(fails(haft::copy(packed(pixels, 3, 2), packed(normal, 3, 2), rows), errc::invalid_argument, {"3", "got 2"}));

  // A transfer cuts the lists as it cuts the tensor.
  haft::element_conversion part{.axis = 0, .scale = {1, 2, 3, 4}};
  part = part.for_channels(1, 3).for_channels(1, 2);
  CHECK(std::ranges::equal(part.scale.values(), floats{3, 4}));
  CHECK_FALSE(part.bias.is_list());
}

TEST_CASE("pixels become planes") {
  bytes pixels = ramp<u8>(12);
  bytes planes(12);
  REQUIRE(succeeds(haft::copy(haft::permute<2, 0, 1>(packed(pixels, 2, 2, 3)), packed(planes, 3, 2, 2))));
  CHECK(planes == bytes{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11});
}

TEST_CASE("all 24 permutations of four axes match a plain index loop") {
  floats source = ramp<float>(120);
  std::array<std::int64_t, 4> order{0, 1, 2, 3};
  do {
    const auto from = haft::permute(packed(source, 2, 3, 4, 5), order).value();
    floats copied(120);
    REQUIRE(succeeds(haft::copy(from, packed(copied, from.extent(0), from.extent(1), from.extent(2), from.extent(3)))));
    floats expected;
    const std::array<std::int64_t, 4> extents{2, 3, 4, 5};
    const std::array<std::int64_t, 4> strides{60, 20, 5, 1};
    for (std::int64_t nth = 0; nth < 120; ++nth) {
      std::int64_t offset = 0;
      std::int64_t rest = nth;
      for (std::size_t k = 4; k-- > 0;) {
        const auto axis = static_cast<std::size_t>(order[k]);
        offset += rest % extents[axis] * strides[axis];
        rest /= extents[axis];
      }
      expected.push_back(static_cast<float>(offset));
    }
    CHECK(copied == expected);
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST_CASE("a copy that is refused changes nothing") {
  floats source = ramp<float>(6);
  bytes destination(6, 9);
  const auto from = packed(source, 2, 3);
  const auto to = packed(destination, 2, 3);
  const floats two{1, 2};
  const auto refuses = [&](const auto& conversion, std::initializer_list<std::string_view> phrases) {
    return fails(haft::copy(from, to, conversion), errc::invalid_argument, phrases);
  };
  CHECK(fails(haft::copy(from, packed(destination, 3, 2)), errc::shape_mismatch, {"[2, 3]", "[3, 2]"}));
  CHECK(fails(haft::copy(from, view(destination, haft::strided_nd<2>{{2, 3}, {0, 1}}, 0)), errc::invalid_argument,
              {"[0, 1]"}));
  CHECK(fails(haft::copy(from, view(destination, haft::strided_nd<2>{{2, 3}, {2, 1}}, 0)), errc::invalid_argument,
              {"nest"}));
  CHECK(refuses(haft::affine{.axis = 1, .bias = two}, {"bias", "3", "got 2"}));
  CHECK(refuses(haft::affine{.scale = two}, {"axis"}));
  CHECK(refuses(haft::quantize{.axis = 1, .scale = two}, {"scale", "3", "got 2"}));
  CHECK(refuses(haft::quantize{.axis = 2, .scale = two}, {"no axis 2"}));
  CHECK(refuses(haft::quantize{.axis = -1}, {"no axis -1"}));
  CHECK(refuses(haft::quantize{.zero_point = 256}, {"256", "255"}));
  CHECK(refuses(haft::quantize{.zero_point = -1}, {"-1"}));
  using limits = std::numeric_limits<float>;
  for (const float scale : {-limits::infinity(), limits::infinity(), limits::quiet_NaN()}) {
    CHECK(refuses(haft::quantize{.scale = scale}, {"finite"}));
    CHECK(fails(haft::copy(to, from, haft::dequantize{.scale = scale}), errc::invalid_argument, {"finite"}));
  }
  CHECK(destination == bytes(6, 9));
  CHECK(source == ramp<float>(6));
}

TEST_CASE("a cast rounds ties to even, quantizing rounds them away, and both saturate") {
  floats source{-3, 0.5F, 1.5F, 2.5F, 300, std::numeric_limits<float>::quiet_NaN()};
  bytes destination(6);
  REQUIRE(succeeds(haft::copy(packed(source, 2, 3), packed(destination, 2, 3))));
  CHECK(destination == bytes{0, 0, 2, 2, 255, 0});
  REQUIRE(succeeds(haft::copy(packed(source, 2, 3), packed(destination, 2, 3), haft::quantize{.zero_point = 10})));
  CHECK(destination == bytes{7, 11, 12, 13, 255, 10});
  const floats scales{0.5F, 2};
  REQUIRE(succeeds(haft::copy(packed(destination, 2, 3), packed(source, 2, 3),
                              haft::dequantize{.axis = 0, .scale = scales, .zero_point = 10})));
  CHECK(source == floats{-1.5F, 0.5F, 1, 6, 490, 0});
}

TEST_CASE("unsigned bytes shift to signed ones") {
  bytes source{0, 128, 255};
  std::vector<std::int8_t> shifted(3);
  REQUIRE(succeeds(haft::copy(packed(source, 3), packed(shifted, 3), haft::affine{.bias = -128})));
  CHECK(shifted == std::vector<std::int8_t>{-128, 0, 127});

  bytes all = ramp<u8>(301);
  shifted.resize(all.size());
  for (const int bias : {-128, -127}) {
    REQUIRE(
        succeeds(haft::copy(packed(all, 301), packed(shifted, 301), haft::affine{.bias = static_cast<float>(bias)})));
    CHECK(std::equal(all.begin(), all.end(), shifted.begin(),
                     [&](int from, int to) { return to == std::min(from + bias, 127); }));
  }
}

TEST_CASE("rank 0 copies one element, and an empty tensor none") {
  floats source{7};
  floats destination{1};
  CHECK(succeeds(haft::copy(packed(source, 3, 0), packed(destination, 3, 0))));
  CHECK(destination[0] == 1);
  CHECK(succeeds(haft::copy(packed(source), packed(destination))));
  CHECK(destination[0] == 7);
}

TEST_CASE("overlapping tensors copy as through a temporary") {
  floats memory = ramp<float>(5);
  const haft::strided_nd<1> four{{4}, {1}};
  REQUIRE(succeeds(haft::copy(view(memory, four, 0), view(memory, four, 1))));
  CHECK(memory == floats{0, 0, 1, 2, 3});

  floats square = ramp<float>(4);
  REQUIRE(succeeds(haft::copy(haft::permute<1, 0>(packed(square, 2, 2)), packed(square, 2, 2))));
  CHECK(square == floats{0, 2, 1, 3});

  floats many = ramp<float>(101);
  REQUIRE(succeeds(haft::copy(packed(many, 101), packed(many, 101), haft::affine{.scale = 2})));
  for (std::size_t k = 0; k < many.size(); ++k) CHECK(many[k] == static_cast<float>(2 * k));
}

TEST_CASE("views that are interleaved and share no element copy with no allocation") {
  using place = std::pair<haft::strided_nd<2>, std::int64_t>;
  const auto [from, to] = GENERATE(std::pair<place, place>{{{{40, 45}, {90, 1}}, 45}, {{{40, 45}, {90, 1}}, 0}},
                                   std::pair<place, place>{{{{40, 45}, {90, 2}}, 1}, {{{40, 45}, {90, 2}}, 0}},
                                   std::pair<place, place>{{{{40, 30}, {90, 3}}, 2}, {{{40, 30}, {-90, 3}}, 3510}},
                                   std::pair<place, place>{{{{40, 40}, {1, 90}}, 50}, {{{40, 40}, {90, 1}}, 0}});
  const float scale = GENERATE(1.F, 2.F);
  floats memory = ramp<float>(3600);
  floats expected = memory;
  const auto at = [](const place& in, std::int64_t row, std::int64_t column) {
    return static_cast<std::size_t>(in.second + (row * in.first.stride(0)) + (column * in.first.stride(1)));
  };
  for (std::int64_t row = 0; row < 40; ++row) {
    for (std::int64_t k = 0; k < to.first.extent(1); ++k) expected[at(to, row, k)] = scale * memory[at(from, row, k)];
  }
  const auto source = view(memory, from.first, from.second);
  const auto destination = view(memory, to.first, to.second);
  CHECK(allocations_in([&] {
          (scale == 1 ? haft::copy(source, destination) : haft::copy(source, destination, haft::affine{.scale = scale}))
              .value();
        }) == 0);
  CHECK(memory == expected);
}

TEST_CASE("a conversion in place needs a temporary of a fixed size, and a move in place none") {
  constexpr std::size_t rows = 3;
  constexpr std::size_t pitch = 400'010;
  floats memory = ramp<float>(rows * pitch);
  const auto pixels = view(memory, haft::strided_nd<3>{{rows, 100'001, 3}, {pitch, 4, -1}}, 2);
  CHECK(allocations_in([&] { haft::copy(pixels, pixels).value(); }) == 0);
  std::size_t tasks = 0;
  const thread_per_task run{&tasks};
  const haft::executor threads{GENERATE(1U, 2U), run};
  const std::size_t allocated = haft::test::bytes_allocated_in(
      [&] { haft::copy(pixels, pixels, haft::affine{.axis = 2, .scale = {2, 4, 8}}, threads).value(); });
  CHECK(allocated < threads.threads() * 520 * 1024);
  floats expected = ramp<float>(memory.size());
  for (std::size_t k = 0; k < expected.size(); ++k) {
    if (k % pitch < 400'004) expected[k] *= std::array{8.F, 4.F, 2.F, 1.F}[k % pitch % 4];
  }
  CHECK((memory == expected));
}

TEST_CASE("small static copies permute, cast and overlap like any other") {
  floats square = ramp<float>(9);
  const auto matrix = haft::borrow(square, haft::dense<3, 3>{}).value();
  REQUIRE(succeeds(haft::copy(haft::permute<1, 0>(matrix), matrix)));
  CHECK(square == floats{0, 3, 6, 1, 4, 7, 2, 5, 8});
  square[0] = -1;
  const auto narrow = haft::allocate<u8>(haft::dense<3, 3>{}).value();
  REQUIRE(succeeds(haft::copy(haft::flip<0>(matrix), narrow)));
  const auto mapped = haft::map(narrow, haft::access::read).value();
  CHECK(bytes(mapped.data(), mapped.data() + 9) == bytes{2, 5, 8, 1, 4, 7, 0, 3, 6});
}

TEST_CASE("large copies do not allocate") {
  bytes source(std::size_t{512} * 600 * 3);
  bytes moved(source.size());
  floats converted(source.size());
  const auto from = haft::permute<2, 1, 0>(packed(source, 512, 600, 3));
  const floats scales(600, 2);
  CHECK(allocations_in([&] {
          haft::copy(from, packed(moved, 3, 600, 512)).value();
          haft::copy(from, packed(converted, 3, 600, 512), haft::affine{.axis = 1, .scale = scales}).value();
        }) == 0);
}

TEST_CASE("an executor gets a large copy in tasks, and no small one") {
  std::size_t tasks = 0;
  const thread_per_task run{&tasks};
  floats source = ramp<float>(std::size_t{700} * 900);
  floats destination(source.size());
  REQUIRE(succeeds(haft::copy(packed(source, 70, 90), packed(destination, 70, 90), haft::executor{4, run})));
  CHECK(tasks == 0);

  const floats biases = ramp<float>(700);
  const auto from = haft::permute<1, 0>(packed(source, 700, 900));
  REQUIRE(succeeds(haft::copy(from, packed(destination, 900, 700), haft::affine{.axis = 1, .bias = biases}, {4, run})));
  CHECK(tasks == 4);
  std::size_t wrong = 0;
  for (std::size_t k = 0; k < destination.size(); ++k) {
    wrong += destination[k] == source[(k % 700 * 900) + (k / 700)] + biases[k % 700] ? 0U : 1U;
  }
  CHECK(wrong == 0);
}

TEST_CASE("fills and channel blocks are spread over an executor too") {
  std::size_t tasks = 0;
  const thread_per_task run{&tasks};
  const haft::executor threads{2, run};
  constexpr std::size_t pixels = 100'000;
  floats plain = ramp<float>(6 * pixels);
  floats blocked(8 * pixels);
  const auto blocks = packed(blocked, 2, pixels, 4);
  REQUIRE(succeeds(haft::fill(blocks, 5, threads)));
  CHECK(std::exchange(tasks, 0) == 2);
  CHECK((blocked == floats(blocked.size(), 5)));

  REQUIRE(succeeds(haft::pack_channels<0>(packed(plain, 6, pixels), blocks, threads)));
  CHECK(std::exchange(tasks, 0) == 6);  // the whole block, the last one's channels, and its spare lanes
  CHECK(floats(blocked.end() - 4, blocked.end()) == floats{499'999, 599'999, 0, 0});
  REQUIRE(succeeds(haft::pack_channels<0>(packed(plain, 6, pixels), blocks, {}, 9, threads)));
  CHECK(std::exchange(tasks, 0) == 6);
  CHECK(blocked.back() == 9);

  floats back(plain.size());
  REQUIRE(succeeds(haft::unpack_channels<0>(blocks, packed(back, 6, pixels), threads)));
  CHECK(tasks == 4);
  CHECK((back == plain));
}

TEST_CASE("an executor with no loop does the work in order, on the calling thread") {
  std::vector<std::size_t> done;
  haft::executor{}.for_each(3, [&](std::size_t index) { done.push_back(index); });
  CHECK(done == std::vector<std::size_t>{0, 1, 2});
}

TEST_CASE("an executor's loop may be a plain function") {
  struct loops {
    static void backwards(std::size_t count, haft::executor::task task) noexcept {
      while (count != 0) task(--count);
    }
  };
  for (const haft::executor& threads : {haft::executor{2, loops::backwards}, haft::executor{2, &loops::backwards}}) {
    std::vector<std::size_t> done;
    threads.for_each(3, [&](std::size_t index) { done.push_back(index); });
    CHECK(done == std::vector<std::size_t>{2, 1, 0});
  }
}

TEST_CASE("a plan keeps its own scales and runs on any frame of its layout") {
  bytes first{1, 2, 3, 4, 5, 6};
  bytes second{6, 5, 4, 3, 2, 1};
  floats planes(6);
  const auto frame = [](bytes& pixels) { return haft::permute<1, 0>(packed(pixels, 2, 3)); };
  const auto plan =
      [&] {
        floats scales{1, 10, 100};
        auto made =
            haft::plan_copy(frame(first), packed(planes, 3, 2), haft::affine{.axis = 0, .scale = scales, .bias = 1});
        std::fill(scales.begin(), scales.end(), 0.F);
        return made;
      }()
          .value();
  CHECK(allocations_in([&] { plan.run(frame(first), packed(planes, 3, 2)).value(); }) == 0);
  CHECK(planes == floats{2, 5, 21, 51, 301, 601});
  REQUIRE(succeeds(plan.run(frame(second), packed(planes, 3, 2))));
  CHECK(planes == floats{7, 4, 51, 21, 401, 101});

  CHECK(
      fails(plan.run(packed(first, 3, 2), packed(planes, 3, 2)), errc::shape_mismatch, {"source", "[1, 3]", "[2, 1]"}));
  CHECK(fails(plan.run(frame(first), packed(planes, 2, 3)), errc::shape_mismatch, {"destination"}));
  CHECK(fails(haft::plan_copy(frame(first), packed(planes, 2, 3)), errc::shape_mismatch));
}

TEST_CASE("a plan handles overlap, threads and empty tensors") {
  floats memory = ramp<float>(std::size_t{600} * 600);
  const auto square = packed(memory, 600, 600);
  const auto plan = haft::plan_copy(haft::permute<1, 0>(square), square).value();
  REQUIRE(succeeds(plan.run(haft::permute<1, 0>(square), square)));
  CHECK(memory[1] == 600);

  std::size_t tasks = 0;
  floats restored(memory.size());
  const thread_per_task run{&tasks};
  REQUIRE(succeeds(plan.run(haft::permute<1, 0>(square), packed(restored, 600, 600), {3, run})));
  CHECK(tasks == 3);
  CHECK((restored == ramp<float>(restored.size())));

  const auto none = packed(memory, 0, 5);
  CHECK(succeeds(haft::plan_copy(none, none).value().run(none, none)));
}

}  // namespace copy_test
