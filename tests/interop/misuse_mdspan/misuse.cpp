// Each #ifdef is a mistake that must not compile. Its comment is a phrase that the compiler's first error must have.
#include "prelude.hpp"

#ifdef a_temporary_mapping  // would outlive their mapping
auto made(list view) { return haft::to_mdspan(haft::map(view, haft::access::read).value()); }
#endif
#ifdef an_index_type_as_the_layout  // the first argument of to_mdspan
auto made(list view) { return haft::to_mdspan<int>(view); }
#endif
#ifdef a_static_extent_beyond_the_index_type  // name a wider one
auto made(list view) { return haft::to_mdspan<std::layout_right, std::uint8_t>(view); }
#endif
#ifdef another_accessor  // only std::default_accessor
auto made(std::mdspan<float, std::extents<int, 2>, std::layout_right, other_accessor> given) {
  return haft::from_mdspan(given);
}
#endif
#ifdef a_layout_without_strides  // has no strides
auto made(std::mdspan<float, std::extents<int, 2>, tiled_layout> given) { return haft::from_mdspan(given); }
#endif
