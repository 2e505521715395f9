// Which bytes of the source the kernels read. Guard pages cannot show that for a gap of a few bytes.
#include <algorithm>
#include <string>
#include <vector>

#include "engine_checks.hpp"
#include "guarded_copy.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define HAFT_TEST_POISONS
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define HAFT_TEST_POISONS
#endif
#endif
#if defined(HAFT_TEST_POISONS)
#include <sanitizer/asan_interface.h>
#endif

namespace haft::test {
namespace {

/// For each byte of the source's span, whether it must not be read.
struct forbidden_bytes {
  const std::byte* start = nullptr;
  std::string marks;  // a string, whose searches are quick even in an unoptimised build
  bool were_read = false;

  void note_window(const std::byte* window) {
    // A window elsewhere is in one of the engine's buffers.
    const std::size_t at = reinterpret_cast<std::uintptr_t>(window) - reinterpret_cast<std::uintptr_t>(start);
    const std::size_t size = marks.size();
    if (at < size)
      were_read |= std::memchr(marks.data() + at, 1, std::min<std::size_t>(engine::lane_bytes, size - at)) != nullptr;
  }
};
forbidden_bytes forbidden;  // NOLINT(*-non-const-global-variables): a kernel has no other way to it

/// Reports each window that a kernel loads, so that the check needs no sanitizer.
template <std::size_t Width>
struct watched : engine::portable<Width> {
  using base = engine::portable<Width>;
  static constexpr bool shuffles = true;

  template <class Kernel, class... Arguments>
  static void enter(Arguments... arguments) noexcept {
    Kernel::template run<watched>(arguments...);
  }

  [[gnu::noinline]] static void load_lanes(typename base::vector& all, const std::byte* from,
                                           const std::ptrdiff_t* offsets, std::size_t every) noexcept {
    for (std::size_t k = 0; k < Width / engine::lane_bytes; ++k) forbidden.note_window(from + offsets[k * every]);
    base::load_lanes(all, from, offsets, every);
  }

  [[gnu::noinline]] static void shuffle(typename base::vector& bytes, const typename base::vector& picks) noexcept {
    base::shuffle(bytes, picks);
  }
};

/// A source of pixels in padded rows, and the axis from which on its gaps may be read.
struct padded_source {
  layout_pair layouts;
  std::size_t row_axis;
};

/// The axes are in the source's order. Its innermost ones make a row of 16 bytes or more, which is padded.
padded_source random_padded_source(dice& random, std::int64_t size) {
  int64s extents;
  int64s strides;
  std::int64_t next = 1;
  std::int64_t reach = 1;
  const auto add = [&](std::int64_t extent) {
    extents.insert(extents.begin(), extent);
    strides.insert(strides.begin(), random.one_in(4) ? -next : next);
    reach += (extent - 1) * next;
    next *= extent;
  };
  add(random.between(1, 9));
  if (reach * size < 16 && random.one_in(3)) next += random.between(1, std::min<std::int64_t>(3, 15 / size));
  if (random.one_in(3)) add(random.between(2, 4));
  if (reach * size < 16 || random.one_in(2)) {
    add(((16 / size + next - 1) / next) + 1 + random.between(0, random.one_in(2) ? 1 : 40));
  }
  const std::size_t in_row = extents.size();
  next += random.one_in(2) ? 8 / size : random.between(1, 16 / size);
  if (random.one_in(3)) add(random.between(2, 9));
  add(std::max<std::int64_t>(random.between(1, random.one_in(2) ? 150'000 : 5'000) / size / next, 2));
  const int64s order = random.one_in(2) ? identity_order(extents.size()) : random.order(extents.size());
  return {{extents, strides, packed_strides(extents, order)}, extents.size() - in_row};
}

/// Marks all but the rows, each from its lowest element to its highest.
std::string padding_of(const padded_source& source, std::int64_t size) {
  const auto& [extents, strides, unused] = source.layouts;
  const detail::reach whole = source.layouts.from().span();
  const detail::reach row =
      geometry{std::span{extents}.subspan(source.row_axis), std::span{strides}.subspan(source.row_axis)}.span();
  std::string marks(static_cast<std::size_t>((whole.end - whole.begin) * size), 1);
  layout_pair rows = source.layouts;
  std::fill(rows.extents.begin() + static_cast<std::ptrdiff_t>(source.row_axis), rows.extents.end(), 1);
  rows.for_each([&](std::ptrdiff_t at, std::ptrdiff_t /*written*/, const int64s& /*index*/) {
    std::memset(marks.data() + ((at + row.begin - whole.begin) * size), 0,
                static_cast<std::size_t>((row.end - row.begin) * size));
  });
  return marks;
}

/// Under AddressSanitizer, makes every kind of load from the padding a fault. It knows memory in units of 8 bytes.
void poison([[maybe_unused]] bool poisons) {
#if defined(HAFT_TEST_POISONS)
  const std::string& marks = forbidden.marks;
  ASAN_UNPOISON_MEMORY_REGION(forbidden.start, marks.size());
  for (std::size_t gap = 0; poisons && (gap = marks.find('\1', gap)) != std::string::npos;) {
    const std::size_t end = std::min(marks.find('\0', gap), marks.size());
    ASAN_POISON_MEMORY_REGION(forbidden.start + gap, end - gap);
    gap = end;
  }
#endif
}

/// Marks all but the elements.
std::string gaps_of(const layout_pair& layouts, std::int64_t size) {
  const detail::reach whole = layouts.from().span();
  std::string marks(static_cast<std::size_t>((whole.end - whole.begin) * size), 1);
  layouts.for_each([&](std::ptrdiff_t at, std::ptrdiff_t /*written*/, const int64s& /*index*/) {
    std::memset(marks.data() + ((at - whole.begin) * size), 0, static_cast<std::size_t>(size));
  });
  return marks;
}

std::string check_padding_is_not_read(int rounds, bool reads_gaps) {
  static constexpr engine::kernel_set narrow = engine::make_kernel_set<watched<16>, 1>(nullptr);
  static constexpr engine::kernel_set wide = engine::make_kernel_set<watched<32>, 1>(&narrow);
  const engine::kernel_set* native = &engine::kernels_at<1>(engine::best_vector_level());
  dice random{9};
  for (int round = 0; round < rounds; ++round) {
    const std::ptrdiff_t size = random.one_in(2) ? 1 : std::ptrdiff_t{1} << random.below(4);
    const padded_source source = random_padded_source(random, size);
    const layout_pair& layouts = source.layouts;
    forbidden.marks = reads_gaps ? padding_of(source, size) : gaps_of(layouts, size);
    const std::vector<std::byte> from(forbidden.marks.size());
    std::vector<std::byte> to(static_cast<std::size_t>(layouts.to().count() * size));
    forbidden.start = from.data();
    poison(true);
    for (const engine::kernel_set* set : {&narrow, &wide, native}) {
      const engine::copy_job job{
          {layouts.from(), layouts.to(), std::nullopt}, {size, size, false, false, set, reads_gaps}, {}, {}};
      engine::run_job(job, from.data() - (layouts.from().span().begin * size), to.data(), {}).value();
    }
    poison(false);
    if (forbidden.were_read) return detail::join(layouts.describe(), " reads padding, with elements of size ", size);
  }
  return {};
}

}  // namespace

std::vector<engine_check> gap_checks() {
  return {{"padding after a row is never read, however short", [] { return check_padding_is_not_read(3000, true); }},
          {"for a race detector, no gap at all is read", [] { return check_padding_is_not_read(500, false); }}};
}

}  // namespace haft::test
