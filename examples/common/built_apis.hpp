// The headers of the GPU APIs that the program was built with. The build defines a macro for each.
#pragma once

#ifdef EXAMPLE_HAS_CUDA
#include <haft/cuda/cuda.hpp>
#endif
#ifdef EXAMPLE_HAS_GLES
#include <haft/gles/gles.hpp>
#endif
#ifdef EXAMPLE_HAS_OPENCL
#include <haft/opencl/opencl.hpp>
#endif
#ifdef EXAMPLE_HAS_VULKAN
#include <haft/vulkan/vulkan.hpp>
#endif
