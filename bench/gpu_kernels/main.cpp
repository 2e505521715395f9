// gpu_bench [Google Benchmark's flags]
//
// Copies and fills on one GPU, each timed in turn with a raw call of the same API. A row's name starts with its API, so
// --benchmark_filter=^cuda/ picks one. HAFT_TEST_DEVICE picks the device by name.
#include "device.hpp"

int main(int count, char** arguments) {
  using namespace kernel_bench;
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 1;
  for (const api_entry& entry : all_apis()) {
    add_block_rows(entry);
    add_call_rows(entry);
    add_kernel_rows(entry);
    add_resample_rows(entry);
    add_transposition_rows(entry);
  }
  for (const api_entry& from : all_apis()) {
    for (const api_entry& to : all_apis()) {
      if (&from != &to) add_hand_over_row(from, to);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  return has_any_row_failed() ? 1 : 0;
}
