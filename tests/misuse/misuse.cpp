// Each #ifdef is a mistake that must not compile. Its comment is a phrase that the compiler's first error must have.
#include "prelude.hpp"

// With no case defined, nothing is left of these functions.
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, misc-use-internal-linkage)
using namespace haft;

void on_the_host(matrix<>& root, matrix<const float>& constant, matrix<float, imported>& bound,
                 matrix<float, passthrough>& borrowed, std::vector<float>& memory) {
#ifdef copying_a_result  // take a result's value with .value()
  copy(allocate<float>(dense<2, 3>{}), root).value();
#endif
#ifdef mapping_a_result  // take a result's value with .value()
  (void)map(allocate<float>(dense<2, 3>{}), access::read).value();
#endif
#ifdef slicing_a_result  // take a result's value with .value()
  (void)slice(slice(root, {0, 0}, {2, 2}), {0, 0}, {1, 1}).value();
#endif
#ifdef reordering_a_result  // take a result's value with .value()
  (void)reorder<hwc, chw>(reshape(root, dense<1, 2, 3>{})).size();
#endif
#ifdef indexing_a_result  // this is a result; take its value
  const auto mapped = map(root, access::write);
  mapped(0, 0) = 1;
#endif
#ifdef borrowing_unpacked_nibbles  // 4-bit elements lie two in a byte
  std::vector<i4> values(6);
  (void)borrow(values, dense<6>{});
#endif
#ifdef byte_strides_of_nibbles  // 4-bit elements have no strides in bytes
  (void)byte_strides<u4>(dense<2, 4>{});
#endif
#ifdef taking_a_value_from_haft_try  // write HAFT_TRY_ASSIGN
  const auto made = HAFT_TRY(clone(root));
#endif
#ifdef dropping_a_result  // this call can fail
#pragma GCC diagnostic error "-Wunused-result"
  fill(root, 0);
#endif
#ifdef copying_a_root  // a root is move-only
  const auto second = root;
#endif
#ifdef assigning_a_root  // a root is move-only
  bound = bound;
#endif
#ifdef copying_a_mapping  // a mapping's elements with .view()
  copy(map(constant, access::read).value(), root).value();
#endif
#ifdef copying_a_vector  // haft::borrow(span, layout)
  copy(memory, root).value();
#endif
#ifdef copying_to_a_pointer  // haft::borrow(span, layout)
  copy(root, memory.data()).value();
#endif
#ifdef mapping_with_no_mode  // give a mode
  (void)map(root).value();
#endif
#ifdef using_with_the_enum  // give a mode
  (void)use(root, access_mode::read).value();
#endif
#ifdef allocating_no_element_type  // name the element type
  (void)allocate(dense<6>{}).value();
#endif
#ifdef allocating_braced_extents  // extents go in a layout
  (void)allocate<float>({2, 3}).value();
#endif
#ifdef borrowing_with_braced_extents  // extents go in a layout
  (void)borrow(memory, {2, 3}).value();
#endif
#ifdef reshaping_to_braced_extents  // extents go in a layout
  (void)reshape(root, {3, 2}).value();
#endif
#ifdef keeping_a_temporary_list  // this list is only borrowed
  const affine kept{.axis = 0, .scale = std::vector<float>(2)};
#endif
#ifdef five_values_in_braces  // braces take up to four values
  const affine kept{.axis = 0, .scale = {1.F, 2.F, 3.F, 4.F, 5.F}};
#endif
#ifdef a_quantization_without_designators  // name each field
  const quantize kept{1, 128};
#endif
#ifdef an_affine_without_designators  // name each field
  const affine kept{2, -1};
#endif
#ifdef a_dequantization_that_starts_with_empty_braces  // name each field
  const dequantize kept{{}, 2, 1};
#endif
#ifdef a_real_axis  // an axis is an integer
  const affine kept{.axis = 0.5F};
#endif
#ifdef a_real_zero_point  // a zero point is a std::int32_t
  const dequantize kept{.scale = 0.1F, .zero_point = 127.9F};
#endif
#ifdef a_wide_zero_point  // a zero point is a std::int32_t
  const dequantize kept{.scale = 0.1F, .zero_point = root.size()};
#endif
#ifdef keeping_a_temporary_loop  // keep the lambda in a variable
  const executor kept{2, [](std::size_t, executor::task) {}};
#endif
#ifdef a_new_axis_past_the_end  // from 0 to the rank
  (void)unsqueeze<3>(root);
#endif
#ifdef writing_through_a_const_port  // this tensor is read-only
  (void)port<const float, dense<6>>().attach(memory, access::write);
#endif
#ifdef writing_const_elements  // this tensor is read-only
  (void)map(constant, access::write);
#endif
#ifdef using_const_elements_to_write  // this tensor is read-only
  (void)use(constant, access::read_write);
#endif
#ifdef copying_into_const_elements  // this tensor is read-only
  (void)copy(root, constant);
#endif
#ifdef filling_const_elements  // this tensor is read-only
  (void)fill(constant, 1);
#endif
#ifdef binding_const_memory  // const memory needs a read-only tensor
  (void)bound.bind(std::as_const(memory));
#endif
#ifdef binding_another_type  // not of the tensor's type
  std::vector<int> other(6);
  (void)bound.bind(other);
#endif
#ifdef binding_an_owned_tensor  // only an imported tensor binds
  (void)root.bind(memory);
#endif
#ifdef allocating_a_passthrough  // only an owned tensor allocates
  (void)borrowed.allocate();
#endif
#ifdef freeing_an_import  // an imported one has unbind()
  (void)bound.free();
#endif
#ifdef releasing_a_view  // only an owned or imported root releases
  (void)view(root).release_if_unused();
#endif
#ifdef resizing_a_view  // only a root resizes
  (void)view(root).resize({});
#endif
#ifdef growing_a_fixed_extent  // make it haft::dynamic
  (void)grow<0>(root, 9);
#endif
#ifdef growing_an_import  // only an owned root grows
  auto foreign_rows = unbound<float>(dense_nd<1>{1}).value();
  (void)grow<0>(foreign_rows, 9);
#endif
#ifdef the_root_of_a_passthrough  // a passthrough has no root
  (void)borrowed.root();
#endif
#ifdef borrowing_a_pointer  // give the memory with its length
  (void)borrow(memory.data(), dense<6>{});
#endif
#ifdef borrowing_a_temporary  // keep it in a variable
  (void)borrow(std::vector<float>(6), dense<6>{});
#endif
#ifdef indexing_without_a_mapping  // haft::map(tensor
  root(0, 0) = 1;
#endif
#ifdef a_view_of_a_temporary_mapping  // keep the mapping in a variable
  (void)map(root, access::read).value().view();
#endif
#ifdef a_pointer_from_a_temporary_mapping  // keep the mapping in a variable
  (void)map(root, access::read).value().data();
#endif
#ifdef an_arrow_on_a_temporary_mapping  // would outlive this mapping or use
  (void)map(root, access::read)->view();
#endif
#ifdef reinterpreting_part_of_an_element  // no whole number of the new elements
  (void)reinterpret<double>(root);
#endif
#ifdef too_few_indices  // exactly one value for each axis
  borrowed(0) = 1;
#endif
#ifdef a_short_origin  // exactly one value for each axis
  (void)slice(root, {0}, {1, 1});
#endif
#ifdef a_short_list_of_strides  // exactly one value for each axis
  (void)strided_nd<3>{{2, 2, 3}, {8, 3}};
#endif
#ifdef a_value_for_a_static_extent  // one for each `dynamic` entry
  (void)dense<2, dynamic>{2, 3};
#endif
#ifdef minus_one_as_an_extent  // write haft::dynamic
  (void)dense<2, -1>{};
#endif
#ifdef nine_axes  // at most 8 axes
  (void)dense_nd<9>{};
#endif
#ifdef strides_for_extents  // write strided<haft::extents
  (void)strided<strides<1>, extents<2>>{};
#endif
#ifdef a_static_layout_that_overflows  // layout_arithmetic_overflows_64_bits
  constexpr auto steps = byte_strides<float>(dense<2, INT64_MAX / 2>{});
#endif
#ifdef a_static_tensor_that_overflows  // larger than can be addressed
  (void)tensor<float, dense<INT64_MAX / 2>>{};
#endif
#ifdef a_struct_as_an_element  // one more axis
  (void)matrix<std::pair<int, int>>{};
#endif
#ifdef copying_unequal_extents  // copy needs equal extents
  (void)copy(permute<1, 0>(root), borrowed);
#endif
#ifdef copying_unequal_ranks  // copy needs equal ranks
  (void)copy(index<0, 0>(root), borrowed);
#endif
#ifdef quantizing_to_float  // quantize goes from floating point to an integer
  (void)copy(root, borrowed, quantize{});
#endif
#ifdef repeating_an_axis  // each axis of the tensor exactly once
  (void)permute<0, 0>(root);
#endif
#ifdef an_axis_order_of_another_rank  // the same letters
  (void)reorder<nhwc, nchw>(root);
#endif
#ifdef an_axis_that_is_not_there  // no such axis
  (void)flip<2>(root);
#endif
#ifdef a_static_slice_past_the_end  // does not fit the axis
  (void)slice<1, 2, 2>(root);
#endif
#ifdef a_static_index_past_the_end  // outside the axis
  (void)index<0, 2>(root);
#endif
#ifdef reshaping_to_another_count  // reshape keeps the number of elements
  (void)reshape(root, dense<5>{});
#endif
#ifdef broadcasting_a_longer_axis  // must be 1 or stay the same
  (void)broadcast(root, dense<2, 6>{});
#endif
}

// The overloads that explain mistakes take no call that is right, nor one that is meant for a user's own function.
namespace mine {

int copy(const matrix<>& /*from*/, std::span<float> /*to*/);
int use(const matrix<const float, sub_view>& /*read*/);
template <class Anything>
int view(const Anything& /*given*/);

int calls(matrix<>& root, std::vector<float>& memory, const result<int>& outcome) {
  static_assert(!std::is_invocable_v<result<int>, int>);
  (void)allocate<float, dense<6>>(dense<6>{});
  (void)unbound<float, host, dense<6>>(host::context{}, dense<6>{});
  return copy(root, memory) + use(root) + view(outcome);
}

}  // namespace mine

#ifndef ONLY_HAFT_HPP
void with_a_group(matrix<>& root, matrix<float, passthrough>& borrowed) {
#ifdef starting_a_view  // declare a use of a view with used_now
  (void)memory_group<>().start(view(root));
#endif
#ifdef nesting_a_view  // give the root, and an offset in bytes
  (void)memory_group<>().put_inside(view(root), view(root));
#endif
#ifdef a_lifetime_for_a_passthrough  // from this group's add()
  (void)memory_group<>().pin(borrowed);
#endif
}

void with_a_kit() {
#ifdef a_kit_with_no_device  // a kit needs `using device
  (void)conformance::run_checks<host>();
#endif
#ifdef a_kit_with_no_kernel  // a kit needs `add_one
  struct kit {
    using device = host;
    device::context context;
  };
  (void)conformance::run_checks<kit>();
#endif
}

#ifdef WITH_OPENCL
void on_opencl(const opencl::context& gpu, matrix<float, imported, opencl::protected_dma_buf>& secret) {
#ifdef allocating_with_no_context  // a device needs its context
  (void)allocate<float, opencl::buffer>(dense<6>{}).value();
#endif
#ifdef allocating_with_no_device  // then the device whose context this is
  (void)allocate<float>(gpu, dense<6>{}).value();
#endif
#ifdef allocating_with_only_a_device  // name the element type
  (void)unbound<opencl::buffer>(gpu, dense<6>{}).value();
#endif
#ifdef allocating_in_a_result  // this is a result; take its value
  (void)allocate<float, opencl::buffer>(opencl::context::open(), dense<6>{}).value();
#endif
#ifdef a_passthrough_of_imported_memory  // does not offer this storage
  (void)sizeof(matrix<float, passthrough, opencl::imported_host>);
#endif
#ifdef a_passthrough_of_a_dma_buf  // does not offer this storage
  (void)sizeof(matrix<float, passthrough, dma_buf::memory>);
#endif
#ifdef borrowing_in_a_temporary_context  // keep the context in a variable
  (void)borrow<float, opencl::buffer>(opencl::context(gpu), cl_mem{}, dense<6>{});
#endif
#ifdef allocating_protected_memory  // does not offer this storage
  (void)allocate<float, opencl::protected_dma_buf>(gpu, dense<6>{});
#endif
#ifdef pooling_protected_memory  // has no memory groups
  const memory_group<opencl::protected_dma_buf> group(gpu);
#endif
#ifdef mapping_protected_memory  // the host cannot reach
  (void)map(secret, access::read);
#endif
#ifdef copying_protected_memory  // the host cannot reach
  (void)copy(secret, matrix<>{});
#endif
#ifdef filling_protected_memory  // the host cannot reach
  (void)fill(secret, 0);
#endif
#ifdef queueing_a_copy_of_protected_memory  // protected memory cannot be copied
  (void)opencl::copy_async(secret, matrix<>{});
#endif
#ifdef queueing_a_copy_on_the_host  // for others use haft::copy
  (void)opencl::copy_async(matrix<>{}, matrix<>{});
#endif
#ifdef queueing_a_fill_on_the_host  // for others use haft::fill
  (void)opencl::fill_async(matrix<>{}, 0);
#endif
#ifdef queueing_a_mapping_on_the_host  // for others use haft::map
  (void)opencl::map_async(matrix<>{}, access::read);
#endif
#ifdef a_cl_mem_with_no_element_type  // write import_memory<T, Device>
  (void)import_memory<opencl::buffer>(gpu, cl_mem{}, dense<6>{});
#endif
#ifdef host_memory_as_a_cl_mem  // opencl::imported_host a span
  (void)import_memory<float, opencl::buffer>(gpu, std::span<float>{}, dense<6>{});
#endif
}
#endif
#endif
#ifndef ONLY_HAFT_HPP
void with_pictures(const image::picture<std::uint8_t>& photo, const std::vector<image::rectangle>& crops,
                   matrix<>& root, tensor<float, dense<3, 2, 2>>& planes, matrix<std::uint8_t>& bytes,
                   matrix<std::uint8_t, passthrough>& lent) {
#ifdef a_picture_of_floats  // samples are std::uint8_t or std::uint16_t
  (void)image::grey(root);
#endif
#ifdef pixels_without_channels  // pixels are [rows, columns, channels]
  (void)image::rgb(bytes);
#endif
#ifdef planes_of_two_storages  // are all borrowed or none is
  (void)image::yuv(bytes, lent, lent, {});
#endif
#ifdef resampling_into_a_matrix  // resample writes [channels, rows, columns]
  (void)image::resample(photo, root);
#endif
#ifdef resampling_crops_into_one_image  // a list fills a batch
  (void)image::resample(photo, crops, planes);
#endif
#ifdef resampling_into_const_elements  // this tensor is read-only
  (void)image::resample(photo, read_only(planes));
#endif
}
#endif
// NOLINTEND(misc-unused-parameters, misc-use-internal-linkage)
