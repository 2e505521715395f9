// `image::resample` of 1080p NV12 frames to normalised planes of floats.
//
// `ratio` is a row's time over that of a raw copy of the bytes that are read and written. `us` is the time for each of
// ten calls in a row, and `alone_us` that of one call and the wait for it.
#include "device.hpp"

#include <cmath>
#include <cstring>

namespace kernel_bench {
namespace {

namespace image = haft::image;

/// What the host makes of the same frames.
std::vector<float> on_host(const resample_task& task) {
  std::vector<float> made(static_cast<std::size_t>(task.batch.extent(0) * task.batch.stride(0)));
  std::vector<std::uint8_t> bytes(task.frames * frame_bytes);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = source_element<std::uint8_t>(i);
  std::vector<image::picture<std::uint8_t>> frames;
  frames.reserve(task.frames);
  for (std::size_t nth = 0; nth < task.frames; ++nth) {
    frames.push_back(
        picture_in(haft::borrow(std::span(bytes).subspan(nth * frame_bytes), haft::dense<frame_bytes>{}).value()));
  }
  task.run(frames, haft::borrow(made, task.batch).value());
  return made;
}

void measure(benchmark::State& state, const device& gpu, const resample_task& task) {
  const std::vector<float> right = on_host(task);
  const auto [images, channels, rows, columns] = task.batch.extents();
  const place to{
      {images, channels, rows, columns}, {channels * rows * columns, rows * columns, columns, 1}, 0, std::ssize(right)};
  const auto accepts = [&](position index, const std::byte* found) {
    float value = 0;
    std::memcpy(&value, found, sizeof value);
    return std::abs(value - right[to.at(index)]) < 0.003F;  // 0.2 of 255
  };
  const action work = gpu.on->resampler(task);
  const auto ratio =
      gpu.measure(state, work, {haft::dtype::f32, to, accepts}, (task.frames * frame_bytes) + (4 * right.size()));
  if (!ratio) return;
  std::vector<double> in_a_row;
  std::vector<double> alone;
  for (int round = 0; round < 21; ++round) {
    in_a_row.push_back(gpu.seconds_for(work, 10));
    alone.push_back(gpu.seconds_for(work, 1));
  }
  state.counters["ratio"] = *ratio;
  state.counters["us"] = median(in_a_row) * 1e6;
  state.counters["alone_us"] = median(alone) * 1e6;
}

}  // namespace

void add_resample_rows(const api_entry& entry) {
  const auto add = [&](const std::string& name, const resample_task& task) {
    add_row(entry, "resample/" + name, 11,
            [=](benchmark::State& state, const device& gpu) { measure(state, gpu, task); });
  };
  const image::resample_options letterbox{.fit = image::fit::letterbox, .border = 114};
  add("32_frames", {32, true, haft::dense_nd<4>{32, 3, 640, 640}, letterbox});
  add("32_frames_in_one_buffer", {32, false, haft::dense_nd<4>{32, 3, 640, 640}, letterbox});
  add("one_frame", {1, true, haft::dense_nd<4>{1, 3, 640, 640}, letterbox});
  add("64_crops", {1, true, haft::dense_nd<4>{64, 3, 224, 224}, {}, 1});
  add("64_moving_crops", {1, true, haft::dense_nd<4>{64, 3, 224, 224}, {}, 100});
  add("antialiased", {1, true, haft::dense_nd<4>{1, 3, 224, 224}, {.filter = image::filter::antialiased}});
}

}  // namespace kernel_bench
