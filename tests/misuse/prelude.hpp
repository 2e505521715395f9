// What the cases of misuse.cpp work with. It is precompiled once.
#pragma once

#include <haft/haft.hpp>

#ifndef ONLY_HAFT_HPP
#include <haft/image/image.hpp>
#include <haft/memory/group.hpp>
#include <haft/testing/conformance.hpp>
#endif

#if defined(WITH_OPENCL) && !defined(ONLY_HAFT_HPP)
#include <haft/opencl/imported_dma_buf.hpp>
#include <haft/opencl/opencl.hpp>
#endif

#include <vector>

template <class T = float, class Storage = haft::owned, class Device = haft::host>
using matrix = haft::tensor<T, haft::dense<2, 3>, Storage, Device>;

// Instantiated here once, and not again for each case. g++ would put it off until each.
#ifdef __clang__
inline void warm_up(matrix<>& root, matrix<const float>& constant, matrix<float, haft::imported>& bound,
                    matrix<float, haft::passthrough>& borrowed) {
  (void)haft::copy(constant, borrowed);
  (void)haft::map(root, haft::access::read);
  (void)bound.unbind();
}
#endif
