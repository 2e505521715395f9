// Appends tokens one at a time to a cache of 8 heads and 128 f16 values, and prints the time for each token.
#include <haft/haft.hpp>
#include <haft/runtime/runtime.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <vector>

namespace {

using namespace haft;
using strided_cache = strided<extents<8, dynamic, 128>, strides<dynamic, 128, 1>>;
using dense_cache = dense<8, dynamic, 128>;
using token_type = tensor<f16, dense<8, 1, 128>>;

template <class Layout>
void append(const token_type& token, std::int64_t tokens, bool reserves) {
  auto cache = allocate<f16>(Layout(dense_cache{0})).value();
  if (reserves) reserve(cache, {8, tokens, 128}).value();
  for (std::int64_t at = 0; at < tokens; ++at) {
    grow<1>(cache, at + 1).value();
    copy(token, slice<1>(cache, at, 1).value()).value();
  }
}

void append_erased(const any_tensor& token, std::int64_t tokens, bool reserves) {
  any_tensor cache = allocate<f16>(dense_cache{0}).value();
  if (reserves) reserve(cache, {8, tokens, 128}).value();
  for (std::int64_t at = 0; at < tokens; ++at) {
    grow(cache, 1, at + 1).value();
    copy(token, slice(cache, 1, at, 1).value()).value();
  }
}

/// The baseline knows the final length, and only writes.
void write_in_place(const token_type& token, std::int64_t tokens) {
  const auto cache = allocate<f16>(dense_cache{tokens}).value();
  for (std::int64_t at = 0; at < tokens; ++at) copy(token, slice<1>(cache, at, 1).value()).value();
}

struct row {
  const char* name;
  std::function<void(std::int64_t)> run;
  std::int64_t most_tokens = INT64_MAX;
};

}  // namespace

int main() {
  const token_type token = allocate<f16>(dense<8, 1, 128>{}).value();
  fill(token, 1).value();
  const std::vector<row> rows{
      {"whole from the start", [&](std::int64_t n) { write_in_place(token, n); }},
      {"reserved", [&](std::int64_t n) { append<strided_cache>(token, n, true); }},
      {"from empty", [&](std::int64_t n) { append<strided_cache>(token, n, false); }},
      {"any_tensor, reserved", [&](std::int64_t n) { append_erased(token, n, true); }},
      {"any_tensor, from empty", [&](std::int64_t n) { append_erased(token, n, false); }},
      {"dense, from empty", [&](std::int64_t n) { append<dense_cache>(token, n, false); }, 1024}};

  std::printf("%-24s %8s %10s %14s\n", "cache", "tokens", "ns/token", "over baseline");
  for (const std::int64_t tokens : {1024, 16'384, 65'536}) {
    std::vector<double> least(rows.size(), 1e300);
    for (int round = 0; round < 9; ++round) {
      for (std::size_t i = 0; i < rows.size() && tokens <= rows[i].most_tokens; ++i) {
        const auto start = std::chrono::steady_clock::now();
        rows[i].run(tokens);
        const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
        least[i] = std::min(least[i], taken.count() / static_cast<double>(tokens));
      }
    }
    for (std::size_t i = 0; i < rows.size() && tokens <= rows[i].most_tokens; ++i) {
      std::printf("%-24s %8d %10.0f %14.2f\n", rows[i].name, static_cast<int>(tokens), least[i], least[i] / least[0]);
    }
  }
}
