// Hands a tensor or a view to the caller's shader.
#pragma once

#include <haft/access/use.hpp>
#include <haft/gles/buffer.hpp>

#include <numeric>

namespace haft::detail::gl {

/// One indexed binding that haft has set, and what the caller had there. A default one has set nothing.
class bound_range {
 public:
  bound_range() = default;

  /// Binds the span, and as much of `wanted` around it as the block has. Both count bytes from the element at (0, ...,
  /// 0).
  static result<bound_range> open(GLuint index, const region<gles::buffer::reference>& elements, reach wanted) {
    const auto& block = elements.memory;
    context_state& state = state_of(block);
    const gles::device_info& device = state.gl.device;
    if (index >= device.max_bindings) {
      return fail(errc::out_of_range, "there is no binding ", index, ": ", device.name, " has ", device.max_bindings);
    }
    const auto in_buffer = [&](std::int64_t offset) {
      const std::int64_t in_block =
          std::clamp<std::int64_t>(elements.offset + offset, 0, to_index(block.info.where.bytes));
      return block.native_offset() + static_cast<std::size_t>(in_block);
    };
    const reach span = byte_span(elements.layout, elements.element_bytes);
    const std::size_t first = in_buffer(std::min(span.begin, wanted.begin));
    const byte_range range{
        first - (first % std::lcm(device.offset_alignment, std::lcm<std::size_t>(elements.element_bytes, 4))),
        std::min(align_up(in_buffer(std::max(span.end, wanted.end)), 4), block.buffer.bytes)};
    if (range.size() > device.max_block_bytes) {
      return fail(errc::unsupported, "the tensor needs a binding of ", range.size(), " bytes, and a shader on ",
                  device.name, " reaches ", device.max_block_bytes, "; bind it a slice at a time");
    }
    return state.gl.guarded([&]() -> result<bound_range> {
      if (!state.take_index(index)) return fail(errc::busy, "binding ", index, " has a tensor already; end that first");
      bound_range made;
      made.state_ = std::static_pointer_cast<context_state>(state.shared_from_this());
      made.callers_ = storage_binding::at(index);
      made.byte_offset_ = to_index(in_buffer(0) - range.begin);
      storage_binding{index, block.native(), to_index(range.begin), to_index(range.size())}.apply();
      HAFT_TRY(check("glBindBufferRange"));
      return made;
    });
  }

  bound_range(bound_range&&) = default;
  ~bound_range() { static_cast<void>(end()); }

  std::int64_t byte_offset() const noexcept { return byte_offset_; }

  result<void> end() {
    const std::shared_ptr<context_state> state = std::move(state_);
    if (!state) return {};
    state->give_index_back(callers_.index);
    HAFT_TRY(state->gl.check_current());
    callers_.restore();
    return {};
  }

 private:
  std::shared_ptr<context_state> state_;
  storage_binding callers_;
  std::int64_t byte_offset_ = 0;
};

}  // namespace haft::detail::gl

namespace haft::gles {

/// A use of a tensor, with its memory at one shader storage binding, until it is destroyed or ended. Then the binding
/// is again what it was. It can be moved, but not assigned to.
template <class T, class Layout>
class [[nodiscard]] binding {
 public:
  /// For `bind`.
  binding(device_use<T, Layout, buffer> used, detail::gl::bound_range range) noexcept
      : use_(std::move(used)), range_(std::move(range)) {}

  /// Where the element at (0, ..., 0) lies from the start of the shader's block: in bytes, and in elements.
  std::int64_t byte_offset() const noexcept { return range_.byte_offset(); }
  std::int64_t offset() const noexcept { return detail::width_of_type<T>.elements_in(byte_offset()); }

  static constexpr std::size_t rank() noexcept { return Layout::rank(); }
  const Layout& layout() const noexcept { return use_.layout(); }
  auto extents() const noexcept { return use_.extents(); }
  auto strides() const noexcept { return use_.strides(); }
  std::int64_t extent(std::size_t axis) const noexcept { return use_.extent(axis); }
  std::int64_t stride(std::size_t axis) const noexcept { return use_.stride(axis); }
  std::int64_t size() const noexcept { return use_.size(); }

  /// Ends it now, without blocking, to see an error that the destructor would drop. It has ended either way.
  result<void> end() {
    const result<void> restored = range_.end();
    return detail::first_error(restored, use_.end());
  }

 private:
  device_use<T, Layout, buffer> use_;
  detail::gl::bound_range range_;
};

/// Takes a `use` of the tensor, and binds it where a shader says `layout(binding = index)`. The range starts at the
/// last offset that GL accepts, so the shader adds `offset()`. It has the tensor's padding and tail slack too. An empty
/// tensor binds nothing.
///
/// Fails as `use` does, as busy while another tensor has that index, and as unsupported if the range is longer than
/// `device_info::max_block_bytes`. Bind such a tensor in slices. `offset()` is 0 for a dense root that is owned or
/// pooled, and the range is whole 32-bit words where the buffer has them.
template <class T, class Layout, class Storage, class Device, access_mode Mode>
auto bind(GLuint index, const tensor<T, Layout, Storage, Device>& of, access_tag<Mode> mode)
    -> result<binding<std::conditional_t<writes(Mode), T, const T>, Layout>> {
  static_assert(std::same_as<Device, buffer>,
                "haft: a shader reaches only a gles::buffer; haft::copy the tensor to one");
  using bound = binding<std::conditional_t<writes(Mode), T, const T>, Layout>;
  HAFT_TRY_ASSIGN(auto used, haft::use(of, mode));
  if (of.empty()) return bound(std::move(used), {});
  const auto layout = detail::device_layout<T>(of.layout());
  HAFT_TRY_ASSIGN(const auto region, detail::lease_region(of, layout.view(), Mode));
  const detail::footprint needs = *detail::measure<T>(of.layout());
  const std::int64_t slack = Storage::is_root ? detail::to_index(region.held.tail_slack) : 0;
  auto range =
      detail::gl::bound_range::open(index, region.elements(), {-needs.origin, needs.allocation - needs.origin + slack});
  HAFT_TRY(range);
  return bound(std::move(used), std::move(*range));
}

}  // namespace haft::gles

template <class T, class Layout>
inline constexpr bool haft::detail::is_scope<haft::gles::binding<T, Layout>> = true;
