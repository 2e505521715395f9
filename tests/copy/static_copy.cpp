// Compiled to assembly and read by check-plain-moves.
#include <haft/haft.hpp>

using matrix = haft::tensor<float, haft::dense<4, 4>, haft::passthrough>;

// NOLINTBEGIN(misc-use-internal-linkage): the functions must be emitted
extern "C" bool copy_4x4(matrix source, matrix destination) { return haft::copy(source, destination).has_value(); }

extern "C" bool transpose_4x4(matrix source, matrix destination) {
  return haft::copy(haft::permute<1, 0>(source), destination).has_value();
}
// NOLINTEND(misc-use-internal-linkage)
