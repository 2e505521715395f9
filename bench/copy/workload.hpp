// A copy to time, with its memory and a check of its result.
#pragma once

#include <haft/detail/host_copy/host_copy.hpp>

#include <cmath>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "copy/expected.hpp"
#include "copy/layout_pair.hpp"

namespace haft::bench {

namespace engine = detail::engine;
using test::int64s;
using test::layout_pair;

/// Copies from the source's element at (0, ..., 0) to the destination's.
using copier = std::function<void(const std::byte*, std::byte*)>;

struct workload {
  std::string name;
  layout_pair layouts;
  std::size_t source_size;
  std::size_t destination_size;
  std::function<copier(engine::vector_level, const executor&)> with_haft;
  /// Writes the value that the n-th element of the source's memory starts with.
  std::function<void(std::byte*, std::size_t)> initialise;
  /// Whether an element of the destination is what a plain loop makes of the source's.
  std::function<bool(const std::byte*, const std::byte*, const int64s&)> is_right;

  /// The size of a `memcpy` that reads and writes as many bytes in all. A broadcast element counts each time.
  std::size_t equivalent_bytes() const {
    return static_cast<std::size_t>(layouts.to().count()) * (source_size + destination_size) / 2;
  }
};

/// Lists in the conversion must outlive the workload. Each call does all that `haft::copy` does: checks, plan and run.
template <class S, class D = S, class Conversion = detail::cast>
workload make_workload(const std::string& name, const layout_pair& layouts, const Conversion& conversion = {}) {
  const auto with_haft = [=](engine::vector_level level, const executor& threads) -> copier {
    return [=](const std::byte* source, std::byte* destination) {
      engine::copy_pointers(source, layouts.from(), destination, layouts.to(),
                            detail::erase_conversion<S, D>(conversion),
                            engine::host_kernels_at<S, D, Conversion>(level), threads)
          .value();
    };
  };
  const auto initialise = [](std::byte* element, std::size_t nth) {
    *reinterpret_cast<S*>(element) = detail::element_cast<S>(static_cast<int>((nth + 1) * 2654435761U % 251));
  };
  const auto is_right = [=](const std::byte* from, const std::byte* to, [[maybe_unused]] const int64s& index) {
    if constexpr (engine::is_plain_move<S, D, Conversion>) {
      return std::memcmp(from, to, sizeof(S)) == 0;
    } else {
      const std::size_t channel = test::channel_of(conversion, index);
      const D found = *reinterpret_cast<const D*>(to);
      const D expected = test::expected_element<S, D>(*reinterpret_cast<const S*>(from), conversion, channel);
      // A peer may fuse the product and the sum.
      if constexpr (std::same_as<D, float> && std::same_as<Conversion, affine>)
        return std::abs(found - expected) < 1e-5F;
      return found == expected;
    }
  };
  return {name, layouts, sizeof(S), sizeof(D), with_haft, initialise, is_right};
}

/// Memory that starts on a cache line, as `haft::allocate` gives.
class buffer {
 public:
  explicit buffer(std::size_t bytes) : lines_((bytes / sizeof(line)) + 1) {}
  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }

 private:
  struct alignas(engine::cache_line) line {
    std::array<std::byte, engine::cache_line> bytes;
  };
  std::vector<line> lines_;
};

/// The memory of a workload. `memcpy` runs between the same two buffers, so both see the same pages.
class operands {
 public:
  explicit operands(const workload& work)
      : work_(work),
        source_(room(work.layouts.from(), work.source_size)),
        destination_(room(work.layouts.to(), work.destination_size)) {
    const detail::reach span = work.layouts.from().span();
    for (std::size_t nth = 0; nth < static_cast<std::size_t>(span.end - span.begin); ++nth) {
      work.initialise(source_.data() + (nth * work.source_size), nth);
    }
  }

  void run(const copier& copy) { copy(source(), destination()); }

  /// Each of the threads copies one stretch.
  void run_memcpy(const executor& threads) {
    const std::size_t bytes = work_.equivalent_bytes();
    const std::size_t each = detail::align_up((bytes / threads.threads()) + 1, engine::cache_line);
    threads.for_each(threads.threads(), [&](std::size_t nth) {
      const std::size_t first = std::min(nth * each, bytes);
      std::memcpy(destination_.data() + first, source_.data() + first, std::min(each, bytes - first));
    });
  }

  /// Runs a copy into memory that holds other values, and checks every element.
  bool gets_right(const copier& copy) {
    const std::span all(destination_.data(), room(work_.layouts.to(), work_.destination_size));
    std::memset(all.data(), 0xfd, all.size());
    run(copy);
    if (!checked_.empty() && std::memcmp(checked_.data(), all.data(), all.size()) == 0) return true;
    bool right = true;
    const std::byte* from = source();
    const std::byte* to = destination();
    work_.layouts.for_each([&](std::ptrdiff_t read, std::ptrdiff_t written, const int64s& index) {
      right = right &&
              work_.is_right(from + bytes(read, work_.source_size), to + bytes(written, work_.destination_size), index);
    });
    if (right) checked_.assign(all.begin(), all.end());
    return right;
  }

 private:
  static std::ptrdiff_t bytes(std::int64_t elements, std::size_t size) {
    return static_cast<std::ptrdiff_t>(elements) * static_cast<std::ptrdiff_t>(size);
  }
  std::size_t room(geometry layout, std::size_t size) const {
    return std::max(static_cast<std::size_t>(bytes(layout.span().end - layout.span().begin, size)),
                    work_.equivalent_bytes());
  }
  std::byte* source() { return source_.data() - bytes(work_.layouts.from().span().begin, work_.source_size); }
  std::byte* destination() {
    return destination_.data() - bytes(work_.layouts.to().span().begin, work_.destination_size);
  }

  const workload& work_;
  buffer source_;
  buffer destination_;
  std::vector<std::byte> checked_;  // the last result that was right
};

}  // namespace haft::bench
