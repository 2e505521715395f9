// Linux dma-bufs as tensors, with no GPU API.
#pragma once

#include <haft/dma_buf/buffer.hpp>
#include <haft/dma_buf/fence.hpp>
#include <haft/dma_buf/heap.hpp>
#include <haft/dma_buf/memory.hpp>
#include <haft/haft.hpp>
