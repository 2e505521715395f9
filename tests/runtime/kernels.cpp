// The one file of the tests and examples that compiles the kernels of `any_tensor`.
#include <haft/runtime/kernels.hpp>
