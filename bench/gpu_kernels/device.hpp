// An API whose source buffer has known values, with the means to time work on it and to check the result.
#pragma once

#include "api.hpp"

#include <benchmark/benchmark.h>

#include <array>
#include <bit>

namespace kernel_bench {

/// The source is these words, which are floats from -64 to 256 with random low bytes.
inline std::uint32_t word_at(std::size_t index) {
  const auto mixed = static_cast<std::uint32_t>((index ^ (index >> 13)) * 0x9e3779b97f4a7c15U >> 32);
  return std::bit_cast<std::uint32_t>(static_cast<float>(mixed) * (320 * 0x1p-32F) - 64);
}

template <class T>
T source_element(std::size_t index) {
  const std::size_t byte = index * sizeof(T);
  const std::array words{word_at(byte / 4), word_at(byte / 4 + 1)};
  return std::bit_cast<std::array<T, 8 / sizeof(T)>>(words)[byte % 4 / sizeof(T)];
}

using action = std::function<void()>;
using position = std::span<const std::int64_t>;

/// Where the elements of a tensor lie in a buffer.
struct place {
  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> strides;
  std::int64_t origin = 0;
  std::int64_t size = 1;  ///< The buffer's elements from here on are not the tensor's.

  std::size_t at(position index) const;
  std::size_t count() const;
};

/// What the destination should hold.
struct expectation {
  haft::dtype type;
  place where;
  std::function<bool(position index, const std::byte* found)> accepts;
};

double median(std::vector<double> times);

/// Medians, in seconds for a call.
struct timing {
  double own;
  double baseline;
};

class device {
 public:
  mutable double fastest_copy = 1e9;  ///< In seconds, of `tensor_bytes`.

  explicit device(const api_entry& entry);

  /// Copies until that is as fast as it has ever been, for two seconds at most. Without a CUDA or OpenCL context,
  /// NVIDIA's driver lowers its clocks while the host checks a result.
  void warm_up(double least_seconds) const;

  const std::unique_ptr<api> on;
  const std::size_t tensor_bytes;  ///< 256 MiB on a GPU, and less on a CPU.
  const std::size_t buffer_bytes;

  haft::any_tensor tensor_in(end buffer, haft::dtype type, const place& where) const;

  /// For each of so many calls, with one wait for the queue after them.
  double seconds_for(const action& work, int calls) const;
  /// The two take turns in each of the benchmark's iterations.
  timing compare(benchmark::State& state, const action& own, const action& baseline, int calls) const;

  /// Runs `work` over a plain copy of the source, so that a row cannot pass on another's result. Then it compares the
  /// first element, the last and 200,000 others, and fails the row if one is wrong.
  bool verify(benchmark::State& state, const action& work, const expectation& right) const;
  /// Verifies `work`, and gives its time over that of a raw copy that reads and writes so many bytes in all.
  std::optional<double> measure(benchmark::State& state, const action& work, const expectation& right,
                                std::size_t bytes) const;
};

/// Opens the API at the first call. HAFT_TEST_DEVICE picks the device by name.
haft::result<const device*> device_of(const api_entry& entry);

/// Skips a row, and makes the program fail.
void fail_row(benchmark::State& state, const std::string& reason);
bool has_any_row_failed();

/// Adds "API/NAME". The row is skipped if the API has no device.
void add_row(const api_entry& entry, const std::string& name, int iterations,
             std::function<void(benchmark::State&, const device&)> run);

void add_block_rows(const api_entry& entry);
void add_call_rows(const api_entry& entry);
void add_kernel_rows(const api_entry& entry);
void add_resample_rows(const api_entry& entry);
void add_transposition_rows(const api_entry& entry);
void add_hand_over_row(const api_entry& from, const api_entry& to);

}  // namespace kernel_bench
