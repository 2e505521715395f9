// What the host makes of one element, with types as values.
#pragma once

#include <haft/copy/request.hpp>

#include <cstddef>

namespace haft::test {

using element_function = void (*)(const element_conversion&, std::size_t channel, const std::byte* from, std::byte* to);

/// Null for a conversion that `copy` does not compile, such as quantizing to a float.
element_function host_function(const element_conversion& conversion);

}  // namespace haft::test
