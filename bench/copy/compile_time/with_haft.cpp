// One run-time permute, to be compiled against the clock. ELEMENT is the element type.
#include <haft/haft.hpp>

using shape = std::array<std::int64_t, 4>;

// NOLINTNEXTLINE(misc-use-internal-linkage): with internal linkage it would not be compiled
void permute(std::span<const ELEMENT> source, std::span<ELEMENT> destination, const shape& extents,
             const shape& order) {
  const auto from = haft::permute(haft::borrow(source, haft::dense_nd<4>{extents}).value(), order).value();
  haft::copy(from, haft::borrow(destination, haft::dense_nd<4>{from.extents()}).value()).value();
}
