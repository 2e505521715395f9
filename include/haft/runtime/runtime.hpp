// Tensors whose types are known only at run time. It needs only the standard library. To copy them, also include
// <haft/runtime/kernels.hpp> in one source file.
#pragma once

#include <haft/haft.hpp>
#include <haft/runtime/access.hpp>
#include <haft/runtime/any_group.hpp>
#include <haft/runtime/any_tensor.hpp>
#include <haft/runtime/copy.hpp>
#include <haft/runtime/edge.hpp>
#include <haft/runtime/factory.hpp>
#include <haft/runtime/grow.hpp>
#include <haft/runtime/make.hpp>
#include <haft/runtime/registry.hpp>
#include <haft/runtime/share.hpp>
#include <haft/runtime/tensor_info.hpp>
#include <haft/runtime/views.hpp>
