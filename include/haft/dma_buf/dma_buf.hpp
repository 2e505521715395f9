// Linux dma-bufs as tensors, with no GPU API. v4l2.hpp, which brings in the macros of videodev2.h, is apart.
#pragma once

#include <haft/dma_buf/buffer.hpp>
#include <haft/dma_buf/fence.hpp>
#include <haft/dma_buf/frame.hpp>
#include <haft/dma_buf/frame_copy.hpp>
#include <haft/dma_buf/heap.hpp>
#include <haft/dma_buf/memory.hpp>
#include <haft/haft.hpp>
