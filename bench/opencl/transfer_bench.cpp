// transfer_bench [Google Benchmark's flags]
//
// Copies across the bus, and small ones within the device, each beside the raw OpenCL call that moves the same bytes.
// The two take turns, and a row's ratio is that of their medians. HAFT_TEST_DEVICE picks the device by name.
#include "../thread_pool.hpp"

#include <haft/opencl/opencl.hpp>

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

namespace opencl = haft::opencl;
using action = std::function<void()>;
using u8 = std::uint8_t;

constexpr std::int64_t side = 8192;
constexpr std::size_t bytes = side * side * sizeof(float);
const haft::dense_nd<2> square{side, side};

double median(std::vector<double>& values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double microseconds(const action& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

class comparison {
 public:
  explicit comparison(const opencl::context& on) : gpu_(on) {}

  /// Each time is of one call and the wait for the queue.
  void until_done(const std::string& name, int rounds, const action& ours, const action& raw) const {
    add(name, rounds, ours, raw, [this](const action& work) {
      return microseconds([&] {
        work();
        clFinish(gpu_.queue());
      });
    });
  }

  /// Each time is of one call in a burst, without the wait.
  void until_enqueued(const std::string& name, const action& ours, const action& raw) const {
    add(name, 200, ours, raw, [this](const action& work) {
      constexpr int burst = 100;
      const double all = microseconds([&] {
        for (int nth = 0; nth < burst; ++nth) work();
      });
      clFinish(gpu_.queue());
      return all / burst;
    });
  }

 private:
  static void add(const std::string& name, int rounds, const action& ours, const action& raw,
                  const std::function<double(const action&)>& time) {
    const auto loop = [=](benchmark::State& state) {
      time(raw);
      time(ours);
      std::vector<double> our_times;
      std::vector<double> raw_times;
      while (state.KeepRunning()) {
        raw_times.push_back(time(raw));
        our_times.push_back(time(ours));
      }
      state.counters["haft"] = median(our_times);
      state.counters["raw"] = median(raw_times);
    };
    benchmark::RegisterBenchmark(name.c_str(), loop)->Iterations(rounds);
  }

  const opencl::context& gpu_;
};

class table : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    std::printf("| Work | haft, us | Raw, us | Raw / haft |\n|---|--:|--:|--:|\n");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const double ours = run.counters.at("haft");
      const double raw = run.counters.at("raw");
      std::printf("| %s | %.2f | %.2f | %.2f |\n", run.run_name.function_name.c_str(), ours, raw, raw / ours);
    }
    std::fflush(stdout);
  }
};

template <class T>
void paint(const haft::tensor<T, haft::dense_nd<2>>& here, std::int64_t seed) {
  const auto values = haft::map(here, haft::access::write).value();
  for (std::int64_t k = 0; k < here.size(); ++k) values.data()[k] = static_cast<T>((k + seed) % 251);
}

/// Sends a tensor there and back, by the ways that are timed.
template <class T>
void check_round_trip(const haft::tensor<T, haft::dense_nd<2>>& here, const haft::handle auto& there,
                      const haft::executor& threads, std::int64_t seed) {
  paint(here, seed);
  haft::copy(here, there, threads).value();
  haft::fill(here, 0).value();
  haft::copy(there, here, threads).value();
  const auto values = haft::map(here, haft::access::read).value();
  for (std::int64_t k = 0; k < here.size(); ++k) {
    if (values.data()[k] != static_cast<T>((k + seed) % 251)) throw std::runtime_error("a transfer changed a value");
  }
}

void* address_of(const haft::handle auto& here) {
  const auto mapped = haft::map(here, haft::access::read_write).value();
  return mapped.data();
}
cl_mem buffer_of(const haft::handle auto& there) { return haft::use(there, haft::access::read).value().native(); }

void run(const opencl::context& gpu) {
  const haft::bench::thread_pool pool(8);
  const haft::executor threads{pool.size(), pool};
  const auto there = haft::allocate<float, opencl::buffer>(gpu, square).value();
  const auto other = haft::allocate<float, opencl::buffer>(gpu, square).value();
  const auto pinned = haft::allocate<float>(square, {.allocator = opencl::pinned(gpu)}).value();
  const auto pageable = haft::allocate<float>(square).value();
  const auto pixels = haft::allocate<u8>(square, {.allocator = opencl::pinned(gpu)}).value();
  check_round_trip(pinned, there, {}, 1);
  check_round_trip(pageable, there, {}, 2);
  check_round_trip(pageable, there, threads, 3);
  check_round_trip(pinned, haft::permute<1, 0>(there), {}, 4);
  check_round_trip(pixels, there, {}, 5);

  cl_command_queue queue = gpu.queue();
  cl_mem buffer = buffer_of(there);
  const auto write = [=](void* from, std::size_t size) -> action {
    return [=] {
      opencl::check(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, from, 0, nullptr, nullptr), "write").value();
    };
  };
  const auto read = [=](void* to, std::size_t size) -> action {
    return [=] {
      opencl::check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, to, 0, nullptr, nullptr), "read").value();
    };
  };
  const auto copy = [](const auto& from, const auto& to, haft::executor on = {}) -> action {
    return [from = haft::permute<0, 1>(from), to = haft::permute<0, 1>(to), on] { haft::copy(from, to, on).value(); };
  };
  const auto corner = [](const auto& of, std::int64_t rows, std::int64_t columns) {
    return haft::slice(of, {0, 0}, {rows, columns}).value();
  };
  void* const locked = address_of(pinned);
  void* const plain = address_of(pageable);

  const comparison rows(gpu);
  rows.until_done("Pinned upload", 21, copy(pinned, there), write(locked, bytes));
  rows.until_done("Pinned download", 21, copy(there, pinned), read(locked, bytes));
  rows.until_done(
      "Pinned upload, asynchronous", 21, [&] { opencl::copy_async(pinned, there).value(); }, write(locked, bytes));
  rows.until_done(
      "Pinned download, asynchronous", 21, [&] { opencl::copy_async(there, pinned).value(); }, read(locked, bytes));
  rows.until_done("Pageable upload", 15, copy(pageable, there), write(plain, bytes));
  rows.until_done("Pageable upload, 8 threads", 15, copy(pageable, there, threads), write(plain, bytes));
  rows.until_done("Pageable download", 9, copy(there, pageable), read(plain, bytes));
  rows.until_done("Pageable download, 8 threads", 9, copy(there, pageable, threads), read(plain, bytes));
  rows.until_done("Pinned upload, transposed", 9, copy(pinned, haft::permute<1, 0>(there)), write(locked, bytes));
  rows.until_done("Pinned upload, u8 to f32; raw sends f32", 9, copy(pixels, there), write(locked, bytes));
  rows.until_done("Pinned download, f32 to u8; raw sends f32", 9, copy(there, pixels), read(locked, bytes));
  for (const std::int64_t columns : {4096, 256, 64}) {
    const std::string name = ", rows of " + std::to_string(columns * 4) + " bytes; raw sends as many in one run";
    const auto size = static_cast<std::size_t>(side * columns * 4);
    const auto part = corner(there, side, columns);
    rows.until_done("Pinned upload" + name, 9, copy(corner(pinned, side, columns), part), write(locked, size));
    rows.until_done("Pageable upload" + name, 9, copy(corner(pageable, side, columns), part), write(plain, size));
    rows.until_done("Pageable download" + name, 9, copy(part, corner(pageable, side, columns)), read(plain, size));
  }
  rows.until_done("Upload of 4 KiB", 501, copy(corner(pageable, 1, 1024), corner(there, 1, 1024)), write(plain, 4096));
  rows.until_done("Download of 4 KiB", 501, copy(corner(there, 1, 1024), corner(pageable, 1, 1024)), read(plain, 4096));

  const action map_all = [=] {
    void* const at =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr, nullptr);
    opencl::check(clEnqueueUnmapMemObject(queue, buffer, at, 0, nullptr, nullptr), "unmap").value();
  };
  const auto map = [](const auto& view) -> action {
    return [view] { haft::map(view, haft::access::read_write).value().end().value(); };
  };
  rows.until_done("Mapping 64x64; raw maps the buffer", 9, map(corner(there, 64, 64)), map_all);
  rows.until_done("Mapping a column; raw maps the buffer", 9, map(corner(there, side, 1)), map_all);

  const action raw_copy = [=, to = buffer_of(other)] {
    opencl::check(clEnqueueCopyBuffer(queue, buffer, to, 0, 0, 4096, 0, nullptr, nullptr), "copy").value();
  };
  rows.until_enqueued("Copy of 4 KiB, enqueued", copy(corner(there, 1, 1024), corner(other, 1, 1024)), raw_copy);
  rows.until_enqueued("Transposed copy of 4 KiB, enqueued",
                      copy(corner(there, 32, 32), haft::permute<1, 0>(corner(other, 32, 32))), raw_copy);

  std::printf("%s (%s)\n\n", gpu.device().name.c_str(), gpu.device().version.c_str());
  table reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  const auto gpu = opencl::context::open(name != nullptr ? name : "").value();
  run(gpu);
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
} catch (const std::exception& failure) {
  std::fprintf(stderr, "transfer_bench: %s\n", failure.what());
  return 1;
}
