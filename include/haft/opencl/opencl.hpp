// The OpenCL backend. dma-buf import, which is for Linux, has headers of its own.
#pragma once

#include <haft/haft.hpp>
#include <haft/opencl/async.hpp>
#include <haft/opencl/async_map.hpp>
#include <haft/opencl/buffer.hpp>
#include <haft/opencl/context.hpp>
#include <haft/opencl/devices.hpp>
#include <haft/opencl/event.hpp>
#include <haft/opencl/imported_host.hpp>
#include <haft/opencl/pinned.hpp>
