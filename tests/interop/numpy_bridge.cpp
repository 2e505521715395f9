// haft behind a C interface, for numpy_test.py. A call that fails gives null or false, and leaves its message.
#include <haft/interop/dlpack_any.hpp>
#include <haft/storage/make.hpp>
#include <haft/view/permute.hpp>

#include <cstring>
#include <numeric>
#include <string>
#include <vector>

namespace {

std::string message;
int live_ramps = 0;

template <class T>
bool noted(const haft::result<T>& outcome) {
  if (!outcome) message = outcome.error().message();
  return outcome.has_value();
}

haft::any_tensor* boxed(haft::result<haft::any_tensor> made) {
  return noted(made) ? new haft::any_tensor(std::move(*made)) : nullptr;
}

template <class Owner>
void* handed_over(haft::result<Owner> made) {
  return noted(made) ? made->release() : nullptr;
}

/// In bytes, of the element that is this far along in row-major order.
std::int64_t byte_offset(const haft::any_tensor& of, std::int64_t position) {
  std::int64_t offset = 0;
  for (std::size_t axis = of.rank(); axis-- > 0; position /= of.extents()[axis]) {
    offset += position % of.extents()[axis] * of.strides()[axis];
  }
  return offset * static_cast<std::int64_t>(size_of(of.type()));
}

}  // namespace

extern "C" {

const char* last_message() { return message.c_str(); }

haft::any_tensor* import_legacy(DLManagedTensor* given) { return boxed(haft::from_dlpack(given)); }
void* export_legacy(const haft::any_tensor* tensor) { return handed_over(haft::to_dlpack(*tensor)); }
#if HAFT_DLPACK_VERSIONED
haft::any_tensor* import_versioned(DLManagedTensorVersioned* given) { return boxed(haft::from_dlpack(given)); }
void* export_versioned(const haft::any_tensor* tensor) { return handed_over(haft::to_dlpack_versioned(*tensor)); }
#endif
void drop(haft::any_tensor* tensor) { delete tensor; }

const char* type_name(const haft::any_tensor* tensor) { return (message = name_of(tensor->type())).c_str(); }
const void* address(const haft::any_tensor* tensor) {
  const auto mapped = map(*tensor, haft::access::read).value();
  return mapped.data();
}

/// The elements in row-major order, as haft's layout has them.
void gather(const haft::any_tensor* tensor, std::byte* out) {
  const auto mapped = map(*tensor, haft::access::read).value();
  const std::size_t size = size_of(tensor->type());
  for (std::int64_t i = 0; i < tensor->size(); ++i, out += size) {
    std::memcpy(out, static_cast<const std::byte*>(mapped.data()) + byte_offset(*tensor, i), size);
  }
}

bool zero_first(const haft::any_tensor* tensor) {
  const auto mapped = map(*tensor, haft::access::read_write);
  if (noted(mapped)) std::memset(mapped->data(), 0, size_of(tensor->type()));
  return mapped.has_value();
}

/// From a typed handle: 0 to 5 as two rows, transposed and then flipped, so [[2, 5], [1, 4], [0, 3]].
void* export_ramp() {
  std::vector<float> memory(6);
  std::iota(memory.begin(), memory.end(), 0.F);
  const std::span all(memory);
  ++live_ramps;
  const auto root =
      haft::import_memory(all, haft::dense<2, 3>{}, {.on_release = [kept = std::move(memory)] { --live_ramps; }});
  return handed_over(haft::to_dlpack(haft::flip<0>(haft::permute<1, 0>(root.value()))));
}
int count_ramps() { return live_ramps; }

}  // extern "C"
