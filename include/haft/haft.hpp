// All of haft that runs on the host. It needs only the standard library.
#pragma once

#include <haft/access/map.hpp>
#include <haft/access/use.hpp>
#include <haft/copy/channel_blocks.hpp>
#include <haft/copy/clone.hpp>
#include <haft/copy/copy.hpp>
#include <haft/copy/copy_plan.hpp>
#include <haft/copy/explain.hpp>
#include <haft/copy/fill.hpp>
#include <haft/copy/grow.hpp>
#include <haft/copy/port.hpp>
#include <haft/core/counting_allocator.hpp>
#include <haft/layout/axis_order.hpp>
#include <haft/layout/dense.hpp>
#include <haft/layout/padded.hpp>
#include <haft/layout/sizes.hpp>
#include <haft/layout/strided.hpp>
#include <haft/storage/make.hpp>
#include <haft/storage/share.hpp>
#include <haft/storage/tensor.hpp>
#include <haft/version.hpp>
#include <haft/view/mistakes.hpp>
#include <haft/view/permute.hpp>
#include <haft/view/reshape.hpp>
#include <haft/view/slice.hpp>
#include <haft/view/view.hpp>
