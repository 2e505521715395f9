// The one file of the program that compiles the kernels of `any_tensor`. The plug-in copies nothing, so it needs none.
#include <haft/runtime/kernels.hpp>
