// How a copy is shared out among an executor's tasks.
#include <algorithm>
#include <memory>

#include "engine_checks.hpp"
#include "guarded_copy.hpp"

namespace haft::test {
namespace {

/// Runs each share alone on a cleared destination, and gives how many bytes each wrote. Gives nothing if two shares
/// wrote one byte, which a comparison of values would not show.
std::vector<std::int64_t> bytes_of_shares(const layout_pair& layouts, const engine::copy_job& job, std::ptrdiff_t tasks,
                                          std::size_t skew) {
  const auto size = static_cast<std::size_t>(job.traits.source_size);
  const auto bytes_in = [size](detail::reach span) { return static_cast<std::size_t>(span.end - span.begin) * size; };
  const auto before = [size](detail::reach span) { return static_cast<std::size_t>(-span.begin) * size; };
  const std::vector<std::byte> source(bytes_in(layouts.from().span()), std::byte{1});
  std::vector<std::byte> destination(bytes_in(layouts.to().span()) + (skew * size));
  std::vector<std::byte> taken(destination.size());
  const auto plan = std::make_unique<engine::schedule>();
  engine::make_schedule(*plan, job.nest, job.traits);

  std::vector<std::int64_t> written;
  for (std::ptrdiff_t task = 0; task < tasks; ++task) {
    engine::run_schedule(*plan, job, source.data() + before(layouts.from().span()),
                         destination.data() + (skew * size) + before(layouts.to().span()), {task, tasks});
    written.push_back(0);
    std::byte* const end = destination.data() + destination.size();
    for (auto* at = destination.data();; *at = {}) {
      at = static_cast<std::byte*>(std::memchr(at, 1, static_cast<std::size_t>(end - at)));
      if (at == nullptr) break;
      if (std::exchange(taken.begin()[at - destination.data()], std::byte{1}) != std::byte{0}) return {};
      ++written.back();
    }
  }
  return written;
}

template <class T>
std::string check_shares(const layout_pair& layouts, std::ptrdiff_t tasks, dice& random) {
  const engine::copy_job job =
      engine::make_job(layouts.from(), layouts.to(), element_conversion::move_of(dtype_of<T>),
                       {{&engine::kernels_at<sizeof(T)>(levels_here()[random.below(levels_here().size())])}},
                       random.one_in(2) ? 0 : PTRDIFF_MAX);
  const std::vector<std::int64_t> written = bytes_of_shares(layouts, job, tasks, random.below(16));
  const std::int64_t all = layouts.to().count() * std::int64_t{sizeof(T)};
  if (std::accumulate(written.begin(), written.end(), std::int64_t{0}) != all)
    return layouts.describe() + " has bytes that no task writes, or two";
  const std::int64_t most = *std::max_element(written.begin(), written.end());
  if (most <= (all / tasks) + engine::schedule::tile_bytes) return {};
  return detail::join(layouts.describe(), " gives one of ", tasks, " tasks ", most, " of its ", all, " bytes");
}

std::string check_random_shares() {
  dice random{11};
  for (int round = 0; round < 60; ++round) {
    const layout_pair layouts = random_layouts(random, random.between(1000, 200'000));
    const auto tasks = static_cast<std::ptrdiff_t>(random.between(2, 9));
    std::string fault = random.one_in(2) ? check_shares<std::uint8_t>(layouts, tasks, random)
                                         : check_shares<std::uint32_t>(layouts, tasks, random);
    if (!fault.empty()) return fault;
  }
  return {};
}

/// Short axes, edges that leave slivers, strips, one long row, and a fill.
std::string check_awkward_shares() {
  dice random{12};
  for (const layout_pair& layouts :
       {layout_pair::permuted({8, 5, 5, 5, 5, 32}, {5, 4, 3, 2, 1, 0}), layout_pair::permuted({257, 1025}, {1, 0}),
        layout_pair::permuted({4200, 65}, {1, 0}), layout_pair::permuted({259, 1100}, {1, 0}),
        layout_pair::permuted({300'001}, {0}), layout_pair{{300'001}, {0}, {1}},
        layout_pair::permuted({100'001, 3}, {1, 0})}) {
    if (std::string fault = check_shares<std::uint32_t>(layouts, 7, random); !fault.empty()) return fault;
  }
  return {};
}

}  // namespace

std::vector<engine_check> share_checks() {
  return {{"tasks write disjoint bytes, and as many to within a tile", check_random_shares},
          {"they do on shapes that are hard to cut", check_awkward_shares}};
}

}  // namespace haft::test
