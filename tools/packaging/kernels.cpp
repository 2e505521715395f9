// The one source file of the targets haft-separate and haft::separate.
#include <haft/runtime/kernels.hpp>
