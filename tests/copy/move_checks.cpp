// Plain moves, against a plain index loop and between guard pages.
#include <array>
#include <memory>
#include <string>

#include "engine_checks.hpp"
#include "guarded_copy.hpp"

namespace haft::test {
namespace {

/// A job for each level that this processor has and for the emulated one, each with and without streaming.
template <class T>
std::vector<engine::copy_job> move_jobs(const layout_pair& layouts) {
  static const engine::kernel_set emulated =
      engine::make_kernel_set<wide_emulation, 1>(&engine::kernels_at<1>(engine::best_vector_level()));
  std::vector<const engine::kernel_set*> sets;
  for (const engine::vector_level level : levels_here()) sets.push_back(&engine::kernels_at<sizeof(T)>(level));
  sets.push_back(&emulated);

  static constexpr auto move = element_conversion::move_of(dtype_of<T>);
  std::vector<engine::copy_job> jobs;
  for (const engine::kernel_set* set : sets) {
    for (const std::ptrdiff_t streaming_from : {PTRDIFF_MAX, std::ptrdiff_t{0}}) {
      jobs.push_back(engine::make_job(layouts.from(), layouts.to(), move, {{set}}, streaming_from));
    }
  }
  return jobs;
}

std::vector<engine::copy_job> move_jobs(const layout_pair& layouts, std::size_t size) {
  if (size == 1) return move_jobs<std::uint8_t>(layouts);
  if (size == 2) return move_jobs<std::uint16_t>(layouts);
  if (size == 4) return move_jobs<std::uint32_t>(layouts);
  return size == 8 ? move_jobs<std::uint64_t>(layouts) : move_jobs<long double>(layouts);
}

constexpr std::array<std::size_t, 5> element_sizes{1, 2, 4, 8, sizeof(long double)};

std::string check_move(const layout_pair& layouts, std::size_t size, const std::vector<engine::copy_job>& jobs,
                       dice& random) {
  const copy_case wanted{layouts, size, size, [&](std::span<std::byte> bytes) { fill_with_noise(bytes, random); },
                         [size](const std::byte* from, std::byte* to, const int64s&) { std::memcpy(to, from, size); }};
  return check_jobs(wanted, jobs, random);
}

std::string check_move(const layout_pair& layouts, std::size_t size, dice& random) {
  return check_move(layouts, size, move_jobs(layouts, size), random);
}

std::string check_random_moves(std::uint64_t seed, int rounds) {
  dice random{seed};
  for (int round = 0; round < rounds; ++round) {
    const std::size_t size = element_sizes[random.one_in(3) ? 0 : random.below(element_sizes.size())];
    const std::int64_t bytes = random.between(16, random.one_in(40) ? 1'500'000 : random.one_in(4) ? 2'000 : 60'000);
    const layout_pair layouts = random_layouts(random, bytes / static_cast<std::int64_t>(size));
    if (std::string fault = check_move(layouts, size, random); !fault.empty()) return fault;
  }
  return {};
}

/// Images of 1 to 17 channels, with and without a spare one in each pixel, to and from planes and pixels, with the
/// channels reversed and the rows mirrored.
std::string check_channel_moves() {
  dice random{3};
  for (const std::size_t size : std::span{element_sizes}.first(4)) {
    for (std::int64_t channels = 1; channels <= 17; ++channels) {
      for (unsigned variant = 0; variant < 8; ++variant) {
        const std::int64_t width = random.between(64, 300);
        const int64s extents{5, width, channels};
        const std::int64_t pixel = channels + (variant & 1U);
        const int64s pixels{(width * pixel) + 19, (variant & 2U) != 0 ? -pixel : pixel, (variant & 4U) != 0 ? -1 : 1};
        const int64s planes = packed_strides(extents, {2, 0, 1});
        for (const layout_pair& layouts : {layout_pair{extents, pixels, planes}, layout_pair{extents, planes, pixels},
                                           layout_pair{extents, pixels, packed_strides(extents)}}) {
          if (std::string fault = check_move(layouts, size, random); !fault.empty()) return fault;
        }
      }
    }
  }
  return {};
}

/// The same with enough pixels for the masked kernel, and with gaps of any width in the destination.
std::string check_spaced_pixels() {
  dice random{13};
  for (int round = 0; round < 150; ++round) {
    const std::size_t size = element_sizes[random.below(4)];
    const std::int64_t channels = random.between(1, 5);
    const std::int64_t width = random.between(20, 700);
    const int64s extents{1 + (20'000 / (width * channels * static_cast<std::int64_t>(size))), width, channels};
    const auto side = [&]() -> int64s {
      if (random.one_in(3)) return packed_strides({extents[0], width + random.between(0, 1), channels}, {2, 0, 1});
      const std::int64_t pixel = channels + random.between(0, random.one_in(8) ? 300 : 2);
      return {(width * pixel) + random.between(0, 1), random.one_in(5) ? -pixel : pixel, random.one_in(4) ? -1 : 1};
    };
    if (std::string fault = check_move({extents, side(), side()}, size, random); !fault.empty()) return fault;
  }
  return {};
}

/// Permutations of small matrices of bytes, pairs and triples, with and without padding, alone and in layers.
std::string check_short_rows() {
  dice random{10};
  for (std::int64_t rows = 3; rows <= 18; ++rows) {
    for (std::int64_t columns = 3; columns <= 18; ++columns) {
      for (const std::int64_t cell : {1, 2, 3}) {
        const int64s extents{random.one_in(2) ? 2 : 40, random.between(1, 5), rows, columns, cell};
        const auto strides = [&](int64s order) {
          int64s padded = extents;
          padded[static_cast<std::size_t>(order.back())] += random.one_in(2) ? random.between(1, 3) : 0;
          order.push_back(4);
          return packed_strides(padded, order);
        };
        const layout_pair layouts{extents, strides(identity_order(4)), strides(random.order(4))};
        if (std::string fault = check_move(layouts, 1, random); !fault.empty()) return fault;
      }
    }
  }
  return {};
}

/// Gives each row of one side a page of its own, between guards, and puts the row against one of them. A kernel that
/// reads or writes between rows faults.
std::string check_guards_between_rows(int rounds) {
  dice random{4};
  const auto page = static_cast<std::int64_t>(guarded_memory::page());
  for (int round = 0; round < rounds; ++round) {
    const std::size_t size = element_sizes[random.below(4)];
    const auto bytes = static_cast<std::int64_t>(size);
    const std::int64_t channels = random.between(1, 9);
    const std::int64_t pixel = channels + (random.one_in(3) ? 1 : 0);
    const std::int64_t width = random.between(1, random.one_in(3) ? 4 : 4096 / bytes / pixel);
    const int64s extents{random.between(2, 80), width, channels};
    const int64s apart{2 * page / bytes, random.one_in(4) ? -pixel : pixel, random.one_in(4) ? -1 : 1};
    const int64s packed = packed_strides(extents, random.order(3));
    const detail::reach row = geometry{std::span{extents}.last(2), std::span{apart}.last(2)}.span();

    const guarded_memory rows{static_cast<std::size_t>(2 * page * extents[0]), false};
    for (std::int64_t k = 0; k < extents[0]; ++k) guarded_memory::forbid(rows.bytes().data() + (((2 * k) + 1) * page));
    std::byte* origin = rows.bytes().data() + (random.one_in(2) ? page - (row.end * bytes) : -row.begin * bytes);
    std::vector<std::byte> given(static_cast<std::size_t>(extents[0] * width * channels) * size);
    const auto there = move_jobs({extents, packed, apart}, size);
    const auto back = move_jobs({extents, apart, packed}, size);
    for (std::size_t nth = 0; nth < there.size(); ++nth) {
      fill_with_noise(given, random);
      std::vector<std::byte> returned(given.size());
      engine::run_spread(there[nth], given.data(), origin, {});
      engine::run_spread(back[nth], origin, returned.data(), {});
      if (returned != given) return layout_pair{extents, packed, apart}.describe() + " and back changed the values";
    }
  }
  return {};
}

/// Transpositions large enough for strips, for rows that collide in the cache, and for streaming from the kernel.
std::string check_large_transpositions() {
  dice random{5};
  for (const std::size_t size : std::span{element_sizes}.first(4)) {
    const auto page = static_cast<std::int64_t>(4096 / size);
    for (const layout_pair& layouts :
         {layout_pair{{130, 300}, {page, 1}, {1, 130}}, layout_pair{{1100, 141}, {141, 1}, {1, 1152}},
          layout_pair{{500, 300}, {-page, 1}, {1, -page}}, layout_pair::permuted({300, 2300}, {1, 0}),
          layout_pair::permuted({192, 5, 7, 24}, {3, 2, 1, 0}), layout_pair::permuted({3, 64, 5, 40}, {3, 2, 0, 1}),
          layout_pair{{150, 90, 3}, {-270, 3, 1}, {3, 450, 1}}}) {
      if (std::string fault = check_move(layouts, size, random); !fault.empty()) return fault;
    }
  }
  return {};
}

/// Copies of 8 MiB or more, which may prefetch though they do not stream: a matrix, rows, and one block.
std::string check_distant_moves() {
  dice random{6};
  for (const layout_pair& layouts :
       {layout_pair::permuted({1031, 1040}, {1, 0}), layout_pair::permuted({3, 1500, 12, 20}, {0, 2, 1, 3}),
        layout_pair::permuted({1'100'000}, {0})}) {
    if (8 * layouts.from().count() < 8 << 20) return layouts.describe() + " is too small";
    if (std::string fault = check_move(layouts, 8, random); !fault.empty()) return fault;
  }
  return {};
}

/// Copies that prefetch, and so run their kernels in stretches: a matrix, rows, and pixels to and from planes.
std::string check_prefetching_moves() {
  dice random{6};
  const auto plan = std::make_unique<engine::schedule>();
  for (const std::size_t size : std::span{element_sizes}.first(4)) {
    for (const layout_pair& layouts :
         {layout_pair::permuted({431, 440}, {1, 0}), layout_pair::permuted({3, 70, 12, 72}, {0, 2, 1, 3}),
          layout_pair::permuted({30'011, 5}, {1, 0}), layout_pair::permuted({5, 30'011}, {1, 0}),
          layout_pair{{50, 1001, 3}, {3003, -3, 1}, {1001, 1, 50'050}},
          layout_pair{{50, 1001, 3}, {1001, 1, 50'050}, {3003, -3, 1}}}) {
      std::vector<engine::copy_job> jobs = move_jobs(layouts, size);
      for (engine::copy_job& job : jobs) job.traits.cache_is_distant = true;
      engine::make_schedule(*plan, jobs.back().nest, jobs.back().traits);
      if (plan->lookahead == 0) return layouts.describe() + " does not prefetch";
      if (std::string fault = check_move(layouts, size, jobs, random); !fault.empty()) return fault;
    }
  }
  return {};
}

/// A permutation of short axes, some of them tiny, so that several make each row of a tile.
layout_pair short_axes(dice& random) {
  int64s extents(static_cast<std::size_t>(random.between(4, 5)));
  for (std::int64_t& extent : extents) extent = random.between(2, random.one_in(2) ? 4 : 65);
  int64s order = random.order(extents.size());
  if (random.one_in(4)) {
    order.push_back(std::ssize(extents));
    extents.push_back(3);
  }
  return layout_pair::permuted(extents, order);
}

/// For these, the smallest tile of the widest kernel has more rows than a table, or more bytes than the buffer.
std::string check_tiles_at_their_limits() {
  dice random{14};
  for (const layout_pair& layouts : {layout_pair::permuted({56, 52, 2, 2, 2}, {4, 3, 1, 0, 2}),
                                     layout_pair::permuted({63, 8, 8, 63, 3}, {3, 2, 1, 0, 4})}) {
    if (std::string fault = check_move(layouts, 1, random); !fault.empty()) return fault;
  }
  return {};
}

/// Schedules for tensors of any size, which need no memory: a tile must fit the buffers and tables that it uses.
std::string check_tiles_fit(int rounds) {
  dice random{8};
  const auto plan = std::make_unique<engine::schedule>();
  for (int round = 0; round < rounds; ++round) {
    const bool is_short = round % 2 == 0;
    const auto size = static_cast<std::ptrdiff_t>(element_sizes[random.below(is_short ? 2 : element_sizes.size())]);
    const layout_pair layouts =
        is_short ? short_axes(random) : random_layouts(random, std::int64_t{1} << random.between(8, 19));
    const bool converts = random.one_in(2);
    engine::copy_traits traits = move_jobs(layouts, static_cast<std::size_t>(size)).back().traits;
    for (std::size_t skip = random.below(3); skip > 0 && traits.kernels->narrower != nullptr; --skip) {
      traits.kernels = traits.kernels->narrower;
    }
    traits = {size, converts ? std::ptrdiff_t{1} << random.below(4) : size, converts, random.one_in(2), traits.kernels};
    engine::make_schedule(*plan, {layouts.from(), layouts.to(), std::nullopt}, traits);
    const std::int64_t cells =
        std::int64_t{plan->from.rows.count} * plan->to.rows.count * plan->loops[plan->layer_loop].chunk;
    bool fits = (!plan->gathers && !plan->is_buffered()) || cells * plan->cell <= engine::schedule::buffer_bytes;
    for (const engine::schedule::side& side : {plan->from, plan->to}) {
      fits = fits && (!side.is_listed() || side.rows.count <= engine::schedule::max_table_rows);
    }
    if (!fits) return detail::join(layouts.describe(), " has too large a tile for elements of ", size, " bytes");
  }
  return {};
}

/// Source and destination in one block of memory, against a copy from a snapshot of it.
std::string check_overlapping_moves(int rounds) {
  dice random{7};
  for (int round = 0; round < rounds; ++round) {
    const layout_pair layouts = random_layouts(random, random.between(1, 3000));
    const detail::reach read = layouts.from().span();
    const detail::reach written = layouts.to().span();
    const std::int64_t source = random.between(0, 40) - read.begin;
    const std::int64_t destination = random.between(0, 40) - written.begin;
    std::vector<std::uint16_t> memory(static_cast<std::size_t>(std::max(source + read.end, destination + written.end)));
    fill_with_noise(std::as_writable_bytes(std::span{memory}), random);
    std::vector<std::uint16_t> expected = memory;
    layouts.for_each([&](std::ptrdiff_t from, std::ptrdiff_t to, const int64s& /*index*/) {
      expected[static_cast<std::size_t>(destination + to)] = memory[static_cast<std::size_t>(source + from)];
    });
    std::byte* const bytes = std::as_writable_bytes(std::span{memory}).data();
    const auto done = engine::copy_pointers(
        bytes + (2 * source), layouts.from(), bytes + (2 * destination), layouts.to(),
        element_conversion::move_of(dtype::u16),
        engine::host_kernels_at<std::uint16_t, std::uint16_t, detail::cast>(engine::best_vector_level()), {});
    if (!done || memory != expected) return layouts.describe() + " differs from a copy through a temporary";
  }
  return {};
}

}  // namespace

std::vector<engine_check> move_checks() {
  return {{"random layouts move as a plain loop does", [] { return check_random_moves(1, 2500); }},
          {"channels are split, merged, reversed and dropped", check_channel_moves},
          {"pixels with gaps are moved on either side", check_spaced_pixels},
          {"short rows are transposed", check_short_rows},
          {"large matrices are transposed", check_large_transpositions},
          {"copies beyond the cache move as a plain loop does", check_distant_moves},
          {"copies that prefetch move as a plain loop does", check_prefetching_moves},
          {"nothing between rows is touched", [] { return check_guards_between_rows(300); }},
          {"tiles fit their buffers and tables", [] { return check_tiles_fit(60'000); }},
          {"tiles at those limits move as a plain loop does", check_tiles_at_their_limits},
          {"overlapping tensors move as through a temporary", [] { return check_overlapping_moves(400); }}};
}

}  // namespace haft::test
