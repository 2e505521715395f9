// import_bench [--device=NAME] [Google Benchmark's flags]
//
// The time to get a 4K NV12 frame to where a kernel can read it. Each iteration ends with a tiny kernel on the frame
// and a wait for it, so that a driver cannot put the work off. "resident" is that kernel alone.
#include "common/kernel.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

#include <benchmark/benchmark.h>

#include <cstdio>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

namespace dma_buf = haft::dma_buf;
namespace opencl = haft::opencl;
using sample = std::uint8_t;
using device_frame = dma_buf::frame<const sample, opencl::imported_dma_buf>;

constexpr std::int64_t width = 3840;
constexpr std::int64_t height = 2160;
constexpr std::int64_t frame_bytes = width * height * 3 / 2;
using all_bytes = haft::dense<frame_bytes>;

// It reads a sample of each page, so that pages which are mapped lazily are paid for.
constexpr const char* source = R"(
kernel void sum_pages(global const uchar* frame, long bytes, global uint* sum) {
  uint total = 0;
  for (long at = get_global_id(0) * 4096; at < bytes; at += get_global_size(0) * 4096) total += frame[at];
  sum[get_global_id(0)] = total;
})";

class workload {
 public:
  explicit workload(const opencl::context& on) : gpu_(on) {
    const dma_buf::heap heap = dma_buf::heap{}.allocate(1) ? dma_buf::heap{} : dma_buf::heap::memfd();
    benchmark::AddCustomContext("heap", heap.name());
    for (std::size_t slot = 0; slot < 4; ++slot) {
      buffers_.push_back(heap.allocate(frame_bytes + 4096).value());
      on_host_.push_back(haft::import_memory<sample, dma_buf::memory>({}, buffers_[slot], all_bytes{}).value());
      paint(slot, 0);
    }
  }

  /// Each takes the frame in one slot of the ring.
  std::map<std::string, std::function<void(std::size_t)>> ways() {
    decltype(ways()) found;
    found.emplace("upload", [this](std::size_t slot) {
      haft::copy(on_host_[slot], uploaded_).value();
      consume(uploaded_);
    });
    found.emplace("snapshot", [this](std::size_t slot) {
      gpu_.allow_sources(haft::memory_source::none);
      consume(import_frame(buffers_[slot], true).y());
      gpu_.allow_sources(haft::memory_source::all);
    });
    const auto shared = dma_buf::import_frame<const sample, opencl::imported_dma_buf>(gpu_, buffers_[0], layout_);
    benchmark::AddCustomContext("route", shared ? std::string(shared->y().memory_info()->route)
                                                : "nothing is shared: " + shared.error().message());
    if (!shared) return found;

    for (const dma_buf::buffer& buffer : buffers_) ring_.push_back(import_frame(buffer));
    found.emplace("import_new_fd", [this](std::size_t slot) {
      consume(import_frame(dma_buf::buffer::share(buffers_[slot].fd()).value()).y());
    });
    found.emplace("import_kept_buffer", [this](std::size_t slot) { consume(import_frame(buffers_[slot]).y()); });
    found.emplace("imported_ring",
                  [this](std::size_t slot) { consume(ring_[slot].crop({0, 0, width, height}).value().y()); });
    return found;
  }

  void resident() const { consume(uploaded_); }

  /// Paints each frame anew, so that a stale copy cannot pass.
  void check(const std::string& name, const std::function<void(std::size_t)>& way) {
    for (std::size_t slot = 0; slot < buffers_.size(); ++slot) {
      std::uint32_t missing = paint(slot, ++paintings_);
      way(slot);
      const auto sums = haft::map(sums_, haft::access::read).value();
      for (std::int64_t i = 0; i < sums.extent(0); ++i) missing -= sums(i);
      if (missing != 0) throw std::runtime_error(name + " gave the kernel other bytes than the frame's");
    }
  }

 private:
  /// Gives the sum that the kernel should find.
  std::uint32_t paint(std::size_t slot, std::int64_t seed) const {
    const auto bytes = haft::map(on_host_[slot], haft::access::write).value();
    std::uint32_t sum = 0;
    for (std::int64_t at = 0; at < frame_bytes; ++at) {
      const auto value = static_cast<sample>((at % 101) + seed);
      bytes(at) = value;
      if (at % 4096 == 0) sum += value;
    }
    return sum;
  }

  device_frame import_frame(const dma_buf::buffer& buffer, bool allow_snapshot = false) const {
    return dma_buf::import_frame<const sample, opencl::imported_dma_buf>(gpu_, buffer, layout_,
                                                                         {.allow_snapshot = allow_snapshot})
        .value();
  }

  void consume(const haft::handle auto& frame) const {
    {
      const auto in = haft::use(frame, haft::access::read).value();
      const auto out = haft::use(sums_, haft::access::write).value();
      kernel_.run(gpu_.queue(), sums_.extents(), in.native(), frame_bytes, out.native()).value();
    }
    gpu_.finish().value();
  }

  opencl::context gpu_;
  dma_buf::frame_layout layout_ = dma_buf::contiguous_frame(dma_buf::pixel_format::nv12, width, height).value();
  example::kernel kernel_ = example::kernel::build(gpu_, source, "sum_pages").value();
  haft::tensor<sample, all_bytes, haft::owned, opencl::buffer> uploaded_ =
      haft::allocate<sample, opencl::buffer>(gpu_, all_bytes{}).value();
  haft::tensor<std::uint32_t, haft::dense<256>, haft::owned, opencl::buffer> sums_ =
      haft::allocate<std::uint32_t, opencl::buffer>(gpu_, haft::dense<256>{}).value();
  std::vector<dma_buf::buffer> buffers_;
  std::vector<haft::tensor<sample, all_bytes, haft::imported, dma_buf::memory>> on_host_;
  std::vector<device_frame> ring_;
  std::int64_t paintings_ = 0;
};

/// Ends with each time as a ratio to the upload's: of the medians, if there are repetitions.
class ratio_reporter : public benchmark::ConsoleReporter {
 public:
  ratio_reporter() : ConsoleReporter(OO_None) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      if (run.aggregate_name.empty() || run.aggregate_name == "median") {
        times_[run.run_name.function_name] = run.GetAdjustedRealTime();
      }
    }
  }

  void Finalize() override {
    if (!times_.contains("upload")) return;
    std::printf("\n%-20s %10s %14s\n", "", "us", "upload / this");
    for (const auto& [name, time] : times_)
      std::printf("%-20s %10.1f %14.2f\n", name.c_str(), time, times_["upload"] / time);
  }

 private:
  std::map<std::string, double> times_;
};

void time_way(const std::string& name, const std::function<void(std::size_t)>& way) {
  const auto loop = [way](benchmark::State& state) {
    std::size_t frame = 0;
    while (state.KeepRunning()) way(frame++ % 4);
  };
  benchmark::RegisterBenchmark(name.c_str(), loop)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  constexpr std::string_view flag = "--device=";
  const bool named = argc == 2 && std::string_view(argv[1]).starts_with(flag);
  if (!named && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const auto gpu = opencl::context::open(named ? argv[1] + flag.size() : "").value();
  benchmark::AddCustomContext("device", gpu.device().name);

  workload frames(gpu);
  for (const auto& [name, way] : frames.ways()) {
    frames.check(name, way);
    time_way(name, way);
  }
  time_way("resident", [&](std::size_t /*slot*/) { frames.resident(); });
  ratio_reporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::Shutdown();
} catch (const std::exception& failure) {
  std::fprintf(stderr, "import_bench: %s\n", failure.what());
  return 1;
}
