// The 57 transpositions. `ratio` is a row's time over that of a raw copy, and the last row sums them up.
#include "../transpositions.hpp"
#include "device.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kernel_bench {
namespace {

place dense(std::vector<std::int64_t> extents) {
  place made{std::move(extents), {}};
  made.strides.resize(made.extents.size());
  for (std::size_t axis = made.extents.size(); axis-- > 0;) {
    made.strides[axis] = made.size;
    made.size *= made.extents[axis];
  }
  return made;
}

std::string listed(const auto& values) {
  std::string text;
  for (const auto value : values) text += haft::detail::join(text.empty() ? "" : ",", value);
  return text;
}

std::optional<double> run(benchmark::State& state, const device& gpu, const bench::transposition& given) {
  const place source = dense(given.extents);
  place from = source;
  for (std::size_t axis = 0; axis < given.order.size(); ++axis) {
    from.extents[axis] = source.extents[given.order[axis]];
    from.strides[axis] = source.strides[given.order[axis]];
  }
  const place to = dense(from.extents);
  const haft::any_tensor in = gpu.tensor_in(end::source, haft::dtype::f32, from);
  const haft::any_tensor out = gpu.tensor_in(end::destination, haft::dtype::f32, to);
  const auto accepts = [&](position index, const std::byte* found) {
    const std::uint32_t right = word_at(from.at(index));
    return std::memcmp(&right, found, sizeof right) == 0;
  };
  return gpu.measure(
      state, [&] { haft::copy(in, out).value(); }, {haft::dtype::f32, to, accepts}, 2 * sizeof(float) * to.count());
}

}  // namespace

void add_transposition_rows(const api_entry& entry) {
  const auto ratios = std::make_shared<std::vector<double>>();
  for (const bench::transposition& one : bench::transpositions()) {
    add_row(entry, "transposition/" + listed(one.extents) + "/" + listed(one.order), 5,
            [=](benchmark::State& state, const device& gpu) {
              if (const auto ratio = run(state, gpu, one)) state.counters["ratio"] = ratios->emplace_back(*ratio);
            });
  }
  add_row(entry, "transposition/all", 1, [=](benchmark::State& state, const device& /*gpu*/) {
    if (ratios->empty()) return state.SkipWithError("no transposition has run");
    double logs = 0;
    for ([[maybe_unused]] const auto turn : state) {
      for (const double ratio : *ratios) logs += std::log(ratio);
    }
    state.counters["cases"] = static_cast<double>(ratios->size());
    state.counters["geometric_mean"] = std::exp(logs / static_cast<double>(ratios->size()));
    state.counters["worst"] = std::ranges::max(*ratios);
  });
}

}  // namespace kernel_bench
