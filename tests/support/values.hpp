// The conformance suite's ramps and plain loops, for tests in which an error may throw.
#pragma once

#include <haft/testing/checks/values.hpp>

#include <vector>

namespace haft::test {

// NOLINTBEGIN(misc-unused-using-decls)
using detail::suite::for_each_index;
using detail::suite::ramp;
// NOLINTEND(misc-unused-using-decls)

template <handle Tensor>
std::vector<typename Tensor::value_type> values_of(const Tensor& of) {
  return detail::suite::values_of(of).value();
}

template <handle Tensor>
void write_ramp(const Tensor& of, int first = 0) {
  detail::suite::write_ramp(of, first).value();
}

}  // namespace haft::test
