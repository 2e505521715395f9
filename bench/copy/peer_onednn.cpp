#include <oneapi/dnnl/dnnl.hpp>

#include "peers.hpp"

namespace haft::bench {
namespace {

copier prepare(const permutation& wanted) {
  if (wanted.elements == permutation::types::bgr_to_normalised) return {};  // a reorder has no bias
  using type = dnnl::memory::data_type;
  const layout_pair layouts = layout_pair::permuted(wanted.extents, wanted.order);
  const dnnl::engine cpu{dnnl::engine::kind::cpu, 0};
  const type read = wanted.elements == permutation::types::f32 ? type::f32 : type::u8;
  const type written = wanted.elements == permutation::types::u8 ? type::u8 : type::f32;
  dnnl::memory from{{layouts.extents, read, layouts.source_strides}, cpu, nullptr};
  dnnl::memory to{{layouts.extents, written, layouts.destination_strides}, cpu, nullptr};
  return [from, to, reorder = dnnl::reorder{from, to}, stream = dnnl::stream{cpu}](const std::byte* source,
                                                                                   std::byte* destination) mutable {
    from.set_data_handle(const_cast<std::byte*>(source));
    to.set_data_handle(destination);
    reorder.execute(stream, from, to);
    stream.wait();
  };
}

const bool joined =
    join({"oneDNN " + std::to_string(dnnl::version()->major) + '.' + std::to_string(dnnl::version()->minor), prepare});

}  // namespace
}  // namespace haft::bench
