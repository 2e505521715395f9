// Each #ifdef is a mistake that must not compile. Its comment is a phrase that the compiler's first error must have.
#include "prelude.hpp"

// With no case defined, nothing is left of this function.
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, misc-use-internal-linkage)
using namespace haft;

void mistakes(matrix<>& root, matrix<const float>& constant, matrix<float, owned, test::remote_device>& remote,
              mapping<float, dense<2, 3>>& mapped, std::ostream& out, DLManagedTensor* given) {
#ifdef walking_a_root  // pass the mapping from haft::map
  (void)elements(root);
#endif
#ifdef walking_a_temporary_mapping  // would outlive their mapping
  (void)elements(map(root, access::read).value());
#endif
#ifdef a_span_of_a_temporary_mapping  // would outlive their mapping
  (void)to_span(std::move(mapped));
#endif
#ifdef a_span_with_gaps  // walk them with haft::elements
  (void)to_span(borrow(std::span<int>{}, strided<extents<2>, strides<2>>{}).value());
#endif
#ifdef printing_device_memory  // print a mapping
  out << remote;
#endif
#ifdef a_mat_of_const_elements  // pass haft::assume_read_only
  (void)to_mat(constant);
#endif
#ifdef a_mat_of_device_memory  // hand over a mapping
  (void)to_mat(remote);
#endif
#ifdef a_mat_of_a_type_that_opencv_lacks  // a cv::Mat holds
  (void)to_mat(matrix<std::int64_t>{});
#endif
#ifdef from_a_mat_to_a_type_that_opencv_lacks  // a cv::Mat holds
  (void)from_mat<bf16>(cv::Mat());
#endif
#ifdef importing_to_a_padded_layout  // does not tell its padding
  (void)from_dlpack<float, padded_nd<2>>(given);
#endif
#ifdef const_elements_in_the_legacy_struct  // use to_dlpack_versioned
  (void)to_dlpack(constant);
#endif
#ifdef exporting_a_mapping_that_is_not_moved  // with std::move
  (void)to_dlpack(mapped);
#endif
#ifdef exporting_a_device_that_dlpack_lacks  // has no name for this device
  (void)to_dlpack(remote);
#endif
#ifdef exporting_long_double  // DLPack has no long double
  (void)to_dlpack(matrix<long double>{});
#endif
}
// NOLINTEND(misc-unused-parameters, misc-use-internal-linkage)
