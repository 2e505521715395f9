// Copies and fills on one GPU, each timed in turn with the API's own buffer copy of as many bytes. It is built once for
// OpenCL and once for OpenGL ES.
//
// `share` is a row's bandwidth over that baseline's, counting the bytes of the elements that are read and written.
// HAFT_TEST_DEVICE picks the device by name. On a GPU, the smaller tensor of each row has 256 MiB or more.
#ifdef HAFT_BENCH_GLES
#include "gles_device.hpp"
#else
#include "opencl_device.hpp"
#endif

#include <haft/detail/host_copy/convert_element.hpp>
#include <haft/haft.hpp>

#include <benchmark/benchmark.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace {

using kernel_bench::raw_device;
using u8 = std::uint8_t;
using indices = std::array<std::int64_t, 4>;
constexpr std::string_view axes = "nchw";

/// Where one tensor's elements lie.
struct side {
  std::string_view order;  ///< Of the axes, the outermost first. A capital runs backwards; a missing one is broadcast.
  indices margins{};       ///< How much larger the tensor is that this one is cut from, at its middle.

  struct place {
    indices strides{};
    std::int64_t origin = 0;
    std::int64_t size = 1;

    std::size_t at(const indices& index) const {
      return static_cast<std::size_t>(std::inner_product(index.begin(), index.end(), strides.begin(), origin));
    }
  };

  place of(const indices& extents) const {
    place made;
    for (std::size_t i = order.size(); i-- > 0;) {
      const bool is_flipped = order[i] < 'a';
      const std::size_t axis = axes.find(static_cast<char>(order[i] | ' '));
      made.strides[axis] = is_flipped ? -made.size : made.size;
      made.origin += made.size * (margins[axis] / 2 + (is_flipped ? extents[axis] - 1 : 0));
      made.size *= extents[axis] + margins[axis];
    }
    return made;
  }
};

/// The source is these words, which are floats from -64 to 256 with random low bytes.
std::uint32_t word_at(std::size_t index) {
  const auto mixed = static_cast<std::uint32_t>((index ^ (index >> 13)) * 0x9e3779b97f4a7c15U >> 32);
  return std::bit_cast<std::uint32_t>(static_cast<float>(mixed) * (320 * 0x1p-32F) - 64);
}

template <class T>
T source_element(std::size_t index) {
  const std::size_t byte = index * sizeof(T);
  const std::array words{word_at(byte / 4), word_at(byte / 4 + 1)};
  return std::bit_cast<std::array<T, 8 / sizeof(T)>>(words)[byte % 4 / sizeof(T)];
}

struct device : raw_device {
  std::size_t tensor_bytes = std::size_t{gpu.device().is_gpu() ? 256U : 16U} << 20;
  std::size_t buffer_bytes = std::min(tensor_bytes * 5 + (std::size_t{256} << 20), largest_buffer() / 4 * 4);
  buffer source = make_buffer(buffer_bytes);
  buffer destination = make_buffer(buffer_bytes);

  explicit device(const char* name) : raw_device(name != nullptr ? name : "") {
    std::vector<std::uint32_t> words(std::size_t{1} << 22);
    for (std::size_t done = 0; done < buffer_bytes; done += words.size() * 4) {
      for (std::size_t i = 0; i < words.size(); ++i) words[i] = word_at(done / 4 + i);
      write(source, done, std::as_bytes(std::span{words}).first(std::min(words.size() * 4, buffer_bytes - done)));
    }
    // A driver may take a second or two of work to raise its clocks.
    for (double spent = 0; spent < 2;) spent += 10 * seconds_for([this] { copy_bytes(tensor_bytes); }, 10);
  }

  void copy_bytes(std::size_t bytes) const { copy(source, destination, bytes); }

  template <class Work>
  double seconds_for(const Work& work, int calls) const {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }

  /// Compares the first element, the last and 200,000 others with `expected(index)`.
  template <class D, class Expected>
  bool holds(const indices& extents, const side::place& to, const Expected& expected) const {
    static std::vector<std::byte> found(buffer_bytes);
    read(destination, std::span{found}.first(static_cast<std::size_t>(to.size) * sizeof(D)));
    std::minstd_rand random;
    for (int sample = 0; sample < 200'000; ++sample) {
      indices index{};
      for (std::size_t axis = 0; axis < index.size() && sample != 0; ++axis) {
        index[axis] = sample == 1 ? extents[axis] - 1 : static_cast<std::int64_t>(random()) % extents[axis];
      }
      const auto value = std::bit_cast<std::array<std::byte, sizeof(D)>>(expected(index));
      if (std::memcmp(value.data(), &found[to.at(index) * sizeof(D)], sizeof(D)) != 0) return false;
    }
    return true;
  }
};

device& the_device() {
  static device one(std::getenv("HAFT_TEST_DEVICE"));
  return one;
}

bool any_wrong = false;

template <class D, class Expected>
bool verify(benchmark::State& state, const indices& extents, const side::place& to, const Expected& expected) {
  if (the_device().holds<D>(extents, to, expected)) return true;
  any_wrong = true;
  state.SkipWithError("the result is wrong");
  return false;
}

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// `work` runs first over what the baseline left, so a row cannot pass on another's result.
template <class D, class Work, class Expected>
void measure(benchmark::State& state, const indices& extents, const side::place& to, std::size_t bytes,
             const Work& work, const Expected& expected) {
  const device& on = the_device();
  on.copy_bytes(static_cast<std::size_t>(to.size) * sizeof(D));
  work();
  if (!verify<D>(state, extents, to, expected)) return;
  const int calls = on.gpu.device().is_gpu() ? 10 : 1;
  std::vector<double> own;
  std::vector<double> baseline;
  for ([[maybe_unused]] const auto turn : state) {
    baseline.push_back(on.seconds_for([&] { on.copy_bytes(bytes / 128 * 64); }, calls));
    own.push_back(on.seconds_for(work, calls));
    state.SetIterationTime(own.back());
  }
  state.counters["GB/s"] = static_cast<double>(bytes) / median(own) * 1e-9;
  state.counters["baseline_GB/s"] = static_cast<double>(bytes) / median(baseline) * 1e-9;
  state.counters["share"] = median(baseline) / median(own);
  state.SetLabel(on.gpu.device().name);
}

/// Puts as many images in a batch as it takes to reach the size.
indices batch_of(const std::array<std::int64_t, 3>& image, std::size_t element_bytes) {
  const std::int64_t bytes = image[0] * image[1] * image[2] * static_cast<std::int64_t>(element_bytes);
  return {(static_cast<std::int64_t>(the_device().tensor_bytes) + bytes - 1) / bytes, image[0], image[1], image[2]};
}

std::size_t count_of(const indices& extents) {
  return static_cast<std::size_t>(extents[0] * extents[1] * extents[2] * extents[3]);
}

template <class T>
auto tensor_in(raw_device::buffer buffer, const indices& extents, const side::place& at) {
  return haft::borrow<T, raw_device::memory>(the_device().gpu, buffer, haft::strided_nd<4>{extents, at.strides},
                                             at.origin)
      .value();
}

template <class Run>
void add(const std::string& name, const std::array<std::int64_t, 3>& image, Run run) {
  const std::string full = haft::detail::join(name, "/", image[0], "x", image[1], "x", image[2]);
  benchmark::RegisterBenchmark(full.c_str(), run)->UseManualTime()->Iterations(5)->Unit(benchmark::kMicrosecond);
}

template <class S, class D, class Conversion>
D converted(S value, const Conversion& conversion, [[maybe_unused]] std::size_t channel) {
  if constexpr (std::same_as<Conversion, haft::detail::cast>) {
    return haft::detail::element_cast<D>(value);
  } else if constexpr (std::same_as<Conversion, haft::affine>) {
    return haft::detail::convert_element<D, Conversion>(value, conversion.scale[channel], conversion.bias[channel]);
  } else {
    return haft::detail::convert_element<D, Conversion>(value, conversion.scale[channel],
                                                        conversion.zero_point[channel]);
  }
}

/// `image` is c, h and w. Lists run along c.
template <class S, class D = S, class Conversion = haft::detail::cast>
void add_copy(const std::string& name, const std::array<std::int64_t, 3>& image, side source, side destination,
              Conversion conversion = {}) {
  const std::string types = haft::detail::join(name_of(haft::dtype_of<S>), std::same_as<S, D> ? "" : "_",
                                               std::same_as<S, D> ? "" : name_of(haft::dtype_of<D>));
  add(haft::detail::join(name, "/", types, "/", source.order, "_", destination.order), image,
      [=](benchmark::State& state) {
        const indices extents = batch_of(image, std::min(sizeof(S), sizeof(D)));
        const side::place from = source.of(extents);
        const side::place to = destination.of(extents);
        const auto in = tensor_in<const S>(the_device().source, extents, from);
        const auto out = tensor_in<D>(the_device().destination, extents, to);
        const std::size_t read = std::min(count_of(extents), static_cast<std::size_t>(from.size));
        measure<D>(
            state, extents, to, read * sizeof(S) + count_of(extents) * sizeof(D),
            [&] { haft::copy(in, out, conversion).value(); },
            [&](const indices& index) {
              return converted<S, D>(source_element<S>(from.at(index)), conversion, static_cast<std::size_t>(index[1]));
            });
      });
}

template <class T>
void add_fill(const std::array<std::int64_t, 3>& image, side destination) {
  add(haft::detail::join("fill/", name_of(haft::dtype_of<T>), "/", destination.order), image,
      [=](benchmark::State& state) {
        const indices extents = batch_of(image, sizeof(T));
        const side::place to = destination.of(extents);
        const auto out = tensor_in<T>(the_device().destination, extents, to);
        measure<T>(
            state, extents, to, count_of(extents) * sizeof(T), [&] { haft::fill(out, 77).value(); },
            [](const indices& /*index*/) { return T{77}; });
      });
}

/// The time for each of many small copies, beside that for each of as many launches of a kernel that does nothing.
void small_copy(benchmark::State& state) {
  device& on = the_device();
  const auto raw = [&] { on.launch_nothing(on.source, on.destination); };
  const indices extents{1, 3, 16, 16};
  const side::place from = side{"nhwc"}.of(extents);
  const side::place to = side{"nchw"}.of(extents);
  const auto in = tensor_in<const u8>(on.source, extents, from);
  const auto out = tensor_in<float>(on.destination, extents, to);
  const std::array scales{1.F, 2.F, 3.F};
  const haft::affine conversion{.axis = 1, .scale = scales};
  const auto own = [&] { haft::copy(in, out, conversion).value(); };
  raw();
  on.copy_bytes(count_of(extents) * sizeof(float));
  own();
  const auto expected = [&](const indices& index) {
    return converted<u8, float>(source_element<u8>(from.at(index)), conversion, static_cast<std::size_t>(index[1]));
  };
  if (!verify<float>(state, extents, to, expected)) return;
  std::vector<double> own_times;
  std::vector<double> raw_times;
  for ([[maybe_unused]] const auto turn : state) {
    raw_times.push_back(on.seconds_for(raw, 200));
    own_times.push_back(on.seconds_for(own, 200));
    state.SetIterationTime(own_times.back());
  }
  state.counters["raw_us"] = median(raw_times) * 1e6;
  state.counters["extra_us"] = (median(own_times) - median(raw_times)) * 1e6;
  state.SetLabel(on.gpu.device().name);
}

void add_rows() {
  using haft::f16;
  constexpr side planes{"nchw"};
  constexpr side pixels{"nhwc"};
  constexpr side transposed{"ncwh"};
  constexpr std::array<std::int64_t, 3> frame{3, 1080, 1920};
  static constexpr std::array scales{0.0171F, 0.0175F, 0.0174F};
  static constexpr std::array biases{-2.12F, -2.04F, -1.80F};
  static const std::vector<float> many_scales = [] {
    std::vector<float> made(256);
    for (std::size_t i = 0; i < made.size(); ++i) made[i] = 1 + static_cast<float>(i) / 100;
    return made;
  }();
  const haft::affine normalise{.axis = 1, .scale = scales, .bias = biases};
  const haft::quantize per_axis{.axis = 1, .scale = many_scales};

  add_copy<float>("layout", {1, 8192, 8192}, planes, transposed);
  add_copy<float>("layout", {1, 1000, 3000}, planes, transposed);
  for (const auto& image : {frame,
                            {4, 512, 512},
                            {16, 128, 128},
                            {24, 56, 56},
                            {64, 112, 112},
                            {100, 75, 80},
                            {130, 75, 80},
                            {197, 24, 32},
                            {255, 52, 52},
                            {256, 14, 14},
                            {2048, 7, 7}}) {
    add_copy<float>("layout", image, planes, pixels);
    add_copy<float>("layout", image, pixels, planes);
  }

  add_copy<u8, float>("normalise", frame, pixels, planes, normalise);
  add_copy<u8, float>("normalise", {3, 224, 224}, {"nhwc", {0, 0, 33, 35}}, planes, normalise);
  add_copy<u8, float>("normalise", frame, {"nhwC", {0, 1, 0, 0}}, planes, normalise);
  add_copy<u8, float>("normalise", frame, pixels, pixels, normalise);
  add_copy<u8, f16>("normalise", frame, pixels, planes, normalise);

  add_copy<float>("awkward", {1, 4099, 4097}, planes, transposed);
  add_copy<float>("awkward", {3, 299, 299}, pixels, planes);
  add_copy<float>("awkward", {37, 61, 53}, planes, pixels);
  add_copy<float>("awkward", {3, 1001, 1003}, {"nchw", {0, 0, 6, 6}}, planes);
  add_copy<f16>("awkward", {1, 8192, 8192}, planes, transposed);
  add_copy<f16>("awkward", {1, 4099, 4097}, planes, transposed);
  add_copy<f16>("awkward", {64, 112, 112}, planes, pixels);
  add_copy<f16>("awkward", frame, pixels, planes);
  add_copy<u8>("awkward", {1, 8192, 8192}, planes, transposed);
  add_copy<u8>("awkward", {1, 4099, 4097}, planes, transposed);
  add_copy<u8>("awkward", {64, 112, 112}, pixels, planes);
  add_copy<u8>("awkward", frame, pixels, planes);
  add_copy<u8>("awkward", frame, planes, pixels);
  add_copy<u8>("awkward", {3, 1001, 1003}, {"nhwc", {0, 0, 6, 6}}, pixels);
  add_copy<u8>("awkward", {3, 224, 224}, {"nchw", {0, 0, 33, 35}}, planes);

  add_copy<float, f16>("convert", frame, planes, planes);
  add_copy<f16, float>("convert", frame, planes, planes);
  add_copy<u8, float>("convert", frame, planes, planes);
  add_copy<double, float>("convert", frame, planes, planes);
  add_copy<std::int32_t, float>("convert", frame, planes, planes);
  add_copy<float, std::int32_t>("convert", frame, planes, planes);
  add_copy<std::int64_t, std::int32_t>("convert", frame, planes, planes);
  add_copy<std::int64_t, float>("convert", frame, planes, planes);
  add_copy<float>("scale", frame, planes, planes, normalise);
  add_copy<double>("scale", frame, planes, planes, normalise);
  add_copy<float, u8>("convert", frame, planes, pixels, haft::affine{.scale = 0.9F, .bias = 3.F});
  add_copy<float, std::int8_t>("quantize", {256, 56, 56}, planes, planes, per_axis);
  add_copy<float, std::int8_t>("quantize", {256, 56, 56}, pixels, pixels, per_axis);
  add_copy<float, std::int8_t>("quantize", {256, 56, 56}, planes, pixels, per_axis);
  add_copy<std::int8_t, float>("dequantize", {256, 56, 56}, pixels, pixels,
                               haft::dequantize{.axis = 1, .scale = many_scales});

  add_copy<u8>("flip", frame, {"nhwC"}, pixels);
  add_copy<u8>("flip", frame, {"nchW"}, planes);
  add_copy<u8>("rotate", frame, {"nHwc"}, {"nwhc"});
  add_copy<double>("wide", {1, 4096, 4096}, planes, transposed);
  add_copy<double>("wide", frame, planes, pixels);
  add_copy<float>("blocks_of_4", {16, 3136, 4}, {"nhcw"}, planes);
  add_copy<float, f16>("blocks_of_4", {16, 3136, 4}, {"nhcw"}, planes);
  add_copy<f16>("blocks_of_4", {16, 3136, 4}, transposed, planes);
  add_copy<f16>("heads", {32, 2048, 64}, {"nhcw"}, planes);
  add_copy<u8>("broadcast", frame, {"nhw"}, pixels);
  add_copy<u8>("drop_alpha", frame, {"nhwc", {0, 1, 0, 0}}, pixels);
  add_copy<u8>("keep_alpha", frame, pixels, {"nhwc", {0, 1, 0, 0}});

  add_fill<float>({3, 1001, 1003}, {"nchw", {0, 0, 6, 6}});
  add_fill<u8>({3, 1001, 1003}, {"nhwc", {0, 0, 6, 6}});
  add_fill<float>(frame, {"nhwc", {0, 1, 0, 0}});

  benchmark::RegisterBenchmark("small_copy", small_copy)
      ->UseManualTime()
      ->Iterations(21)
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 1;
  add_rows();
  benchmark::RunSpecifiedBenchmarks();
  return any_wrong ? 1 : 0;
}
