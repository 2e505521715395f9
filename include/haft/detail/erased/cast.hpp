// From a layout that is a value back to a typed one.
#pragma once

#include <haft/runtime/any_holder.hpp>
#include <haft/runtime/tensor_info.hpp>

#include <optional>
#include <string>

namespace haft::detail {

/// The layout of type `Layout` that addresses what `info` does, if there is one.
template <layout Layout>
std::optional<Layout> layout_as(const tensor_info& info) {
  constexpr std::size_t rank = Layout::rank();
  if (info.rank() != rank) return std::nullopt;
  const auto listed = [](std::span<const std::int64_t> list) {
    values<rank> all{};
    std::copy_n(list.begin(), rank, all.begin());
    return all;
  };
  const geometry given = infos::axes(info).view();
  const axes<rank> all{listed(given.extents), listed(given.strides)};

  // These constructors keep only the dynamic values, so what is static is compared afterwards.
  const Layout made = [&] {
    if constexpr (is_dense_type<Layout>) {
      return Layout(from_all{}, all.extents);
    } else if constexpr (is_padded_type<Layout>) {
      return Layout(from_all{}, all.extents, listed(info.padding_before()), listed(info.padding_after()));
    } else {
      return Layout(from_all{}, all);
    }
  }();
  if (made.extents() != all.extents) return std::nullopt;
  if constexpr (is_padded_type<Layout>) {
    if (made.before() != listed(info.padding_before()) || made.after() != listed(info.padding_after())) {
      return std::nullopt;
    }
  }
  const values<rank> steps = made.strides();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (steps[axis] != all.strides[axis] && all.extents[axis] != 1 && !given.empty()) return std::nullopt;
  }
  return made;
}

/// A typed handle's type in the words of `any_tensor::to_string`.
template <handle Tensor>
std::string type_text() {
  using layout_type = typename Tensor::layout_type;
  using element_type = typename Tensor::element_type;
  const std::string arrangement = is_dense_type<layout_type> ? ", dense"
                                  : is_padded_type<layout_type>
                                      ? ", padded"
                                      : ", strides " + infos::list_text(layout_type::static_strides);
  return join(std::is_const_v<element_type> ? "(const " : "(", name_of(dtype_of<element_type>), " ",
              infos::list_text(layout_type::static_extents), arrangement, ", ",
              name_of(kind_of<typename Tensor::storage_type>()), ", on ", Tensor::device_type::name, ")");
}

}  // namespace haft::detail
