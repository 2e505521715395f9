// `grow` and `reserve` of an `any_tensor`. They copy, so a program that calls them includes <haft/runtime/kernels.hpp>
// in one of its source files.
#pragma once

#include <haft/detail/copy/growth.hpp>
#include <haft/runtime/copy.hpp>
#include <haft/runtime/views.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace haft {
namespace detail {

/// Like `of`, with other extents. It takes the strides unless it is padded.
inline result<tensor_info> grown_info(const tensor_info& of, geometry next) {
  auto made = of.is_padded() ? tensor_info::make(of.type(), next.extents)
                             : infos::strided(of.type(), any_axes::of(next), of.order(), {});
  if (made && of.is_padded()) made = made->with_padding(of.padding_before(), of.padding_after());
  if (made && of.is_padded()) made = made->with_order(of.order());
  if (made && of.quantization() != nullptr) made = made->with_quantization(*of.quantization());
  return made;
}

/// Gives `next` the info that the request leads to.
inline result<relocation> plan_growth(const growth_request& asked, std::int64_t available, tensor_info& next) {
  if (next.is_padded()) {
    const auto roomy = grown_info(next.without_quantization(), {asked.of(asked.room), {}});
    HAFT_TRY(roomy);
    HAFT_TRY_ASSIGN(next, grown_info(next, {asked.of(asked.extents), {}}));
    return asked.settle_row_major(infos::axes(next).view(), *infos::measure(next), available,
                                  infos::measure(*roomy)->allocation);
  }
  const auto plan = plan_strided_growth(asked, width_of(next.type()), available);
  HAFT_TRY(plan);
  HAFT_TRY_ASSIGN(next, grown_info(next, {asked.of(asked.extents), asked.of(plan->strides)}));
  return plan->how;
}

inline result<void> check_grows(const any_tensor& root) {
  HAFT_TRY(any_handles::check_mode(root, access_mode::read_write));
  if (root.storage() == storage_kind::owned) return {};
  return fail(errc::unsupported, "only an owned root grows, and this is (", root.to_string(), ")");
}

inline result<void> grow_root(any_tensor& root, const result<growth_request>& asked) {
  HAFT_TRY(asked);
  const auto available = bytes_available(any_handles::look(root), asked->from);
  HAFT_TRY(available);
  tensor_info next = root.info();
  const auto how = plan_growth(*asked, *available, next);
  HAFT_TRY(how);

  const device_table& table = any_handles::table(root);
  const auto present_elements = [&](const any_holder& at, std::span<const std::int64_t> strides) {
    return any_handles::make(table, at, *infos::strided(root.type(), any_axes::of({root.extents(), strides}), {}, {}),
                             true, {});
  };
  library_tie tie(how->shifts ? any_handles::code(root) : library{});
  any_holder holder = any_handles::holder(root);
  HAFT_TRY(table.relocate(holder, *how, [&](const any_holder& from, const any_holder& to) {
    return haft::copy(present_elements(from, root.strides()), present_elements(to, infos::axes(next).view().strides));
  }));
  any_handles::replace(root, std::move(holder), std::move(next), std::move(tie));
  return {};
}

}  // namespace detail

/// As `grow` of a typed handle with a strided layout, unless the tensor is padded. So a dense tensor may get gaps.
/// Other copies of the handle keep their info, as views do, and can no longer grow the tensor. It fails along an axis
/// that has a scale for each index.
inline result<void> grow(any_tensor& root, std::size_t axis, std::int64_t extent) {
  HAFT_TRY(detail::check_grows(root));
  HAFT_TRY(detail::check_axis(root, axis));
  return detail::grow_root(root, detail::growth_request::to_grow({root.extents(), root.strides()},
                                                                 *detail::infos::measure(root.info()), axis, extent));
}

inline result<void> reserve(any_tensor& root, const axis_list& extents) {
  HAFT_TRY(detail::check_grows(root));
  HAFT_TRY(detail::check_one_each("reserve", extents.size(), root.rank()));
  return detail::grow_root(
      root, detail::growth_request::to_reserve({root.extents(), root.strides()}, *detail::infos::measure(root.info()),
                                               extents.values()));
}

}  // namespace haft
