// A library that copies an any_tensor, and forgot the kernels.
#include <haft/runtime/copy.hpp>

extern "C" [[gnu::visibility("default")]] bool copies(const haft::any_tensor* from, const haft::any_tensor* to) {
  return haft::copy(*from, *to).has_value();
}
