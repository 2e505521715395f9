// Host memory that is offered to a tensor whose element type is a value.
#pragma once

#include <haft/detail/handle/host_range.hpp>
#include <haft/runtime/tensor_info.hpp>

#include <optional>
#include <utility>

namespace haft::detail {

/// A range's bytes, with what its type says of them.
struct host_source {
  host_bytes bytes;
  std::optional<dtype> type;  // none for `std::byte`
  bool writable;

  template <class Range>
  static host_source of(Range&& range) noexcept {
    using held = element_of<Range>;
    host_source made{bytes_of<held>(std::forward<Range>(range)), std::nullopt, !std::is_const_v<held>};
    if constexpr (!std::same_as<std::remove_const_t<held>, std::byte>) made.type = dtype_of<held>;
    return made;
  }

  result<void> check(const tensor_info& info) const {
    if (!type || *type == (is_packed(info.type()) ? dtype::u8 : info.type())) return {};
    return fail(errc::invalid_argument, "the memory holds ", name_of(*type), " and the tensor is ", info.to_string(),
                "; give untyped memory as std::byte");
  }
};

}  // namespace haft::detail
