// The OpenGL ES 3.1 backend.
#pragma once

#include <haft/gles/bind.hpp>
#include <haft/gles/buffer.hpp>
#include <haft/gles/context.hpp>
#include <haft/gles/device_info.hpp>
#include <haft/gles/fence.hpp>
#include <haft/haft.hpp>
