#include <haft/runtime/runtime.hpp>
