// Prefetches a later tile, a few lines at a time, while the kernels work on this one.
//
// The lines go to the second level of cache, which can wait for several times as many misses as the first.
#pragma once

#include <haft/detail/host_copy/kernels/vectors.hpp>
#include <haft/layout/geometry.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// Goes through the cache lines of one side of a tile, from its lowest address upwards.
class line_walk {
 public:
  /// Starts on a tile of one cell. `add` then gives it its loops, those with the shortest steps first.
  void start(const std::byte* first, std::ptrdiff_t cell) noexcept {
    run_ = reinterpret_cast<std::uintptr_t>(first);
    run_bytes_ = cell;
    runs_left_ = 1;
    rank_ = 0;
    done_ = 0;
    edges_only_ = false;
  }

  void add(std::ptrdiff_t extent, std::ptrdiff_t step) noexcept {
    if (step < 0) run_ += static_cast<std::uintptr_t>(step * (extent - 1));
    const std::ptrdiff_t pace = step < 0 ? -step : step;
    if (rank_ == 0 && pace <= run_bytes_ + cache_line) {
      run_bytes_ += pace * (extent - 1);
    } else if (extent > 1) {
      loops_[rank_++] = {extent, pace, extent};
      runs_left_ *= extent;
    }
  }

  /// For a side whose whole lines are streamed. Those stores would queue behind a miss on a line that is written in
  /// part.
  void keep_edges() noexcept {
    auto offsets = static_cast<std::ptrdiff_t>(run_ % cache_line) | run_bytes_;
    for (std::size_t k = 0; k < rank_; ++k) offsets |= loops_[k].pace;
    if (offsets % cache_line == 0) runs_left_ = 0;
    edges_only_ = true;
  }

  /// Whether the tile is a few long runs, which the processor prefetches by itself.
  bool is_regular() const noexcept { return run_bytes_ >= 2048 && runs_left_ <= 16; }

  /// At least as many as are to be fetched.
  std::ptrdiff_t lines() const noexcept {
    return runs_left_ * (edges_only_ ? 2 : (run_bytes_ + (2 * cache_line) - 2) / cache_line);
  }

  /// It keeps its place in registers, since a store would queue behind those that the kernel streams.
  [[gnu::noinline]] void fetch(std::ptrdiff_t lines) noexcept {
    std::uintptr_t run = run_;
    std::ptrdiff_t done = done_;
    std::ptrdiff_t runs_left = runs_left_;
    std::ptrdiff_t left = loops_[0].left;
    for (; runs_left > 0; --runs_left, done = 0) {
      const std::uintptr_t first = run & ~std::uintptr_t{cache_line - 1};
      const std::ptrdiff_t bytes = static_cast<std::ptrdiff_t>(run - first) + run_bytes_;
      const std::ptrdiff_t stride = edges_only_ ? std::max(bytes - 1, cache_line) : cache_line;
      for (; done < bytes && lines > 0; done += stride, --lines) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): a hint is no access, so the address need not be an object's
        __builtin_prefetch(reinterpret_cast<const void*>(first + static_cast<std::uintptr_t>(done)), 0, 2);
      }
      if (done < bytes) break;
      if (--left > 0) {
        run += static_cast<std::uintptr_t>(loops_[0].pace);
      } else {
        run = carry(run);
        left = loops_[0].extent;
      }
    }
    run_ = run;
    done_ = done;
    runs_left_ = runs_left;
    loops_[0].left = left;
  }

 private:
  struct outer_loop {
    std::ptrdiff_t extent;
    std::ptrdiff_t pace;
    std::ptrdiff_t left;
  };

  /// The run that follows the last one of the first loop.
  std::uintptr_t carry(std::uintptr_t run) noexcept {
    for (std::size_t k = 0; k < rank_; ++k) {
      outer_loop& one = loops_[k];
      if (k > 0 && --one.left > 0) return run + static_cast<std::uintptr_t>(one.pace);
      one.left = one.extent;
      run -= static_cast<std::uintptr_t>(one.pace * (one.extent - 1));
    }
    return run;
  }

  std::array<outer_loop, max_rank> loops_{};
  std::size_t rank_ = 0;
  std::uintptr_t run_ = 0;  // a run is a stretch of memory in which the tile has a part of every line
  std::ptrdiff_t run_bytes_ = 0;
  std::ptrdiff_t done_ = 0;
  std::ptrdiff_t runs_left_ = 0;
  bool edges_only_ = false;
};

/// Kernels report their progress to it, and it prefetches as large a share of the later tile.
class look_ahead {
 public:
  /// A kernel reports at least once in so many bytes.
  static constexpr std::ptrdiff_t interval = 1024;

  line_walk source;
  line_walk destination;

  /// Call it when both walks have their tile. The kernels will report so many bytes in all.
  void spread_over(std::ptrdiff_t bytes) noexcept {
    const std::ptrdiff_t turns = std::max<std::ptrdiff_t>(bytes / interval, 1);
    source_lines_ = (source.lines() + turns - 1) / turns;
    destination_lines_ = (destination.lines() + turns - 1) / turns;
    owed_ = interval / 2;
  }

  HAFT_DETAIL_INLINE void report(std::ptrdiff_t bytes) noexcept {
    owed_ += bytes;
    if (owed_ >= interval) fetch();
  }

 private:
  [[gnu::noinline]] void fetch() noexcept {
    // Long rows that are moved in one go are left to the processor's own prefetcher.
    const std::ptrdiff_t turns = std::min<std::ptrdiff_t>(owed_ / interval, 8);
    owed_ %= interval;
    source.fetch(turns * source_lines_);
    destination.fetch(turns * destination_lines_);
  }

  std::ptrdiff_t source_lines_ = 0;
  std::ptrdiff_t destination_lines_ = 0;
  std::ptrdiff_t owed_ = 0;
};

/// `ahead` is null in a copy that does not prefetch.
HAFT_DETAIL_INLINE void report(look_ahead* ahead, std::ptrdiff_t bytes) noexcept {
  if (ahead != nullptr) [[unlikely]] {
    ahead->report(bytes);
  }
}

}  // namespace haft::detail::engine
