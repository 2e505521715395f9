// resample_bench [Google Benchmark's flags]
//
// `resample` on one core, in turn with each peer that can do the same work. A peer's counter is haft's time over its
// own, and `memcpy` is haft's time over that of copying the output. HAFT_SWEEP_SEED draws other sizes, and
// HAFT_BENCH_LEVEL lowers haft's vector level.
#include "../copy/timing.hpp"
#include "workload.hpp"

#include <haft/image/image.hpp>

#include <benchmark/benchmark.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>

namespace image_bench {

std::vector<peer>& peers() {
  static std::vector<peer> all;
  return all;
}

namespace {

namespace image = haft::image;
using haft::bench::median;
using haft::bench::seconds_for;
using u8 = std::uint8_t;

int setting(const char* name, int otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : otherwise;
}

/// The scene is smooth, so that every way to scale it has nearly the same result. `x` and `y` run from 0 to 1.
std::array<double, 3> scene(double x, double y) {
  return {128 + (100 * std::sin((4 * x) + y)), 128 + (100 * std::cos((3 * y) - x)), 40 + (170 * x * y)};
}

std::vector<u8> draw(const workload& work) {
  const auto width = static_cast<std::size_t>(work.width);
  const auto height = static_cast<std::size_t>(work.height);
  const auto byte = [](double value) { return static_cast<u8>(std::lround(value)); };
  std::vector<u8> made(work.from == format::nv12 ? width * height * 3 / 2 : width * height * 3);
  for (std::size_t i = 0; i < width * height; ++i) {
    const std::size_t x = i % width;
    const std::size_t y = i / width;
    const auto [r, g, b] =
        scene((static_cast<double>(x) + 0.5) / work.width, (static_cast<double>(y) + 0.5) / work.height);
    const double luma = (0.299 * r) + (0.587 * g) + (0.114 * b);
    if (work.from == format::nv12) {
      const std::size_t pair = (width * (height + (y / 2))) + (x / 2 * 2);
      made[i] = byte(16 + (luma * 219 / 255));
      made[pair] = byte(128 + ((b - luma) / 1.772 * 224 / 255));
      made[pair + 1] = byte(128 + ((r - luma) / 1.402 * 224 / 255));
    } else {
      made[3 * i] = byte(work.from == format::rgb ? r : b);
      made[(3 * i) + 1] = byte(g);
      made[(3 * i) + 2] = byte(work.from == format::rgb ? b : r);
    }
  }
  return made;
}

/// The largest difference from the scene, out of 255. Peers round a letterbox differently, so its edge is left out.
double worst_error(const workload& work) {
  const double ratio = std::min(1.0 * work.to_width / work.width, 1.0 * work.to_height / work.height);
  const double width = work.to == task::letterbox ? work.width * ratio : work.to_width;
  const double height = work.to == task::letterbox ? work.height * ratio : work.to_height;
  const std::ptrdiff_t pixels = std::ptrdiff_t{work.to_width} * work.to_height;
  double worst = 0;
  for (std::ptrdiff_t i = 0; i < pixels; i += 7) {
    const std::ptrdiff_t row = i / work.to_width;
    const double x = static_cast<double>(i % work.to_width) + 0.5 - ((work.to_width - width) / 2);
    const double y = static_cast<double>(row) + 0.5 - ((work.to_height - height) / 2);
    const double inside = std::min({x, y, width - x, height - y});
    if (work.to == task::letterbox && std::abs(inside) < 2) continue;
    for (std::size_t c = 0; c < 3; ++c) {
      const auto channel = static_cast<std::ptrdiff_t>(c);
      const double found =
          work.makes_planes()
              ? (static_cast<const float*>(work.destination)[(channel * pixels) + i] * deviations.at(c)) + means.at(c)
              : static_cast<float>(static_cast<const u8*>(work.destination)[(3 * i) + channel]);
      worst = std::max(worst, std::abs(found - (inside < 0 ? border : scene(x / width, y / height).at(c))));
    }
  }
  return worst;
}

std::function<double()> with_haft(const workload& work) {
  namespace engine = haft::detail::engine;
  const auto level =
      std::min(static_cast<engine::vector_level>(setting("HAFT_BENCH_LEVEL", 9)), engine::best_vector_level());
  const std::int64_t width = work.width;
  const auto pixels =
      haft::borrow(
          std::span(work.source, static_cast<std::size_t>(width * work.height * (work.from == format::nv12 ? 1 : 3))),
          haft::dense_nd<3>{work.height, width, work.from == format::nv12 ? 1 : 3})
          .value();
  const auto source =
      (work.from == format::nv12
           ? image::nv12(width, work.height, {work.source, width}, {work.source + (width * work.height), width},
                         {image::color_matrix::bt601, image::color_range::limited})
       : work.from == format::bgr ? image::bgr(pixels)
                                  : image::rgb(pixels))
          .value();
  const auto timed = [=](const auto& to, const image::resample_options& options, const auto& conversion) {
    return [=] {
      image::transform placed;
      return seconds_for([&] {
        haft::detail::imaging::resample(std::span(&source, 1), {}, to, options, conversion, {}, {&placed, 1},
                                        haft::detail::imaging::resample_kernels_at(level))
            .value();
      });
    };
  };
  const auto count = static_cast<std::size_t>(std::int64_t{3} * work.to_width * work.to_height);
  if (work.makes_planes()) {
    return timed(haft::borrow(std::span(static_cast<float*>(work.destination), count),
                              haft::dense_nd<3>{3, work.to_height, work.to_width})
                     .value(),
                 {.fit = work.to == task::letterbox ? image::fit::letterbox : image::fit::stretch, .border = border},
                 haft::normalize(0, {means[0], means[1], means[2]}, {deviations[0], deviations[1], deviations[2]}));
  }
  const auto packed = haft::borrow(std::span(static_cast<u8*>(work.destination), count),
                                   haft::dense_nd<3>{work.to_height, work.to_width, 3})
                          .value();
  return timed(haft::reorder<haft::hwc, haft::chw>(packed),
               {.filter = work.to == task::bicubic ? image::filter::bicubic : image::filter::antialiased},
               haft::detail::cast{});
}

bool any_wrong = false;
using ratios = std::map<std::string, std::vector<double>>;

void measure(benchmark::State& state, workload work, ratios& kept) {
  const std::vector<u8> source = draw(work);
  const auto bytes =
      static_cast<std::size_t>(std::int64_t{work.makes_planes() ? 12 : 3} * work.to_width * work.to_height);
  const auto memory = haft::allocate<u8>(haft::dense_nd<2>{2, (bytes + 63) / 64 * 64}).value();
  const auto mapped = haft::map(memory, haft::access::read_write).value();
  work.source = source.data();
  work.destination = &mapped(0, 0);

  std::map<std::string, std::function<double()>> contenders{{"haft", with_haft(work)}};
  for (const peer& other : peers()) {
    if (auto run = other.prepare(work)) contenders[other.name] = std::move(run);
  }
  for (const auto& [name, run] : contenders) {
    std::memset(mapped.data(), 0, static_cast<std::size_t>(mapped.size()));
    run();
    // libyuv lines up the corners' centres when it enlarges, and has only six bits for its colour matrix.
    if (const double error = worst_error(work); error > (name == "haft" ? 4 : 10)) {
      any_wrong = true;
      state.SkipWithError((name + " is wrong by " + std::to_string(error)).c_str());
      return;
    }
  }
  contenders["memcpy"] = [&] {
    return seconds_for([&] {
      std::memcpy(&mapped(0, 0), &mapped(1, 0), bytes);
      benchmark::ClobberMemory();
    });
  };

  ratios rounds;
  for ([[maybe_unused]] const auto round : state) {
    const double own = contenders["haft"]();
    state.SetIterationTime(own);
    for (const auto& [name, run] : contenders) {
      if (name != "haft") rounds[name].push_back(own / run());
    }
  }
  for (const auto& [name, all] : rounds) state.counters[name] = kept[name].emplace_back(median(all));
}

/// Adds a row for each size, and one with the geometric mean and the worst of each ratio.
void add_group(const std::string& group, format from, task to, const std::vector<std::array<int, 4>>& sizes) {
  const auto kept = std::make_shared<ratios>();
  for (const auto& [width, height, to_width, to_height] : sizes) {
    const std::string name = haft::detail::join(group, "/", width, "x", height, "/", to_width, "x", to_height);
    const workload work{from, width, height, to, to_width, to_height};
    benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) { measure(state, work, *kept); })
        ->UseManualTime()
        ->Iterations(9)
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RegisterBenchmark((group + "/all").c_str(), [=](benchmark::State& state) {
    for ([[maybe_unused]] const auto once : state) {
      for (const auto& [name, all] : *kept) {
        double logs = 0;
        for (const double ratio : all) logs += std::log(ratio);
        state.counters[name + "_mean"] = std::exp(logs / static_cast<double>(all.size()));
        state.counters[name + "_worst"] = std::ranges::max(all);
      }
    }
  })->Iterations(1);
}

void add_rows() {
  // The ratios 1, 2, 3/4, 1/2, 3/8, 1/3 and 1/4 are those for which libyuv has special code.
  std::vector<std::array<int, 4>> sweep{{1920, 1080, 640, 360}, {1280, 720, 416, 234},    {352, 288, 448, 448},
                                        {640, 480, 640, 480},   {320, 240, 640, 480},     {1280, 720, 960, 540},
                                        {1280, 720, 640, 360},  {1280, 720, 480, 270},    {1280, 720, 320, 180},
                                        {3840, 2160, 224, 224}, {1920, 1080, 1920, 1080}, {224, 224, 224, 224}};
  std::mt19937 random(static_cast<unsigned>(setting("HAFT_SWEEP_SEED", 1)));
  const auto even = [&](double least, double most) {
    return 2 * static_cast<int>(least * std::pow(most / least, static_cast<double>(random()) / 0x1p32) / 2);
  };
  for (int count = 0; count < 40; ++count)
    sweep.push_back({even(160, 4096), even(120, 2304), even(96, 1280), even(96, 1280)});
  add_group("nv12", format::nv12, task::stretch, sweep);

  const std::vector<std::array<int, 4>> inputs{{1920, 1080, 640, 640}, {1280, 720, 416, 416}, {640, 480, 640, 640},
                                               {3840, 2160, 640, 640}, {352, 288, 448, 448},  {1920, 1080, 224, 224}};
  add_group("nv12_letterbox", format::nv12, task::letterbox, inputs);
  add_group("bgr_letterbox", format::bgr, task::letterbox, inputs);
  add_group("bgr", format::bgr, task::stretch, inputs);
  add_group("antialiased", format::rgb, task::triangle, {{1920, 1080, 224, 224}});
  add_group("bicubic", format::rgb, task::bicubic, {{1920, 1080, 224, 224}});
}

}  // namespace
}  // namespace image_bench

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 1;
  image_bench::add_rows();
  benchmark::RunSpecifiedBenchmarks();
  return image_bench::any_wrong ? 1 : 0;
}
