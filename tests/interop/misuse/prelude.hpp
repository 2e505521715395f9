// What the cases of misuse.cpp work with. It is precompiled once.
#pragma once

#include <haft/interop/dlpack.hpp>
#include <haft/interop/elements.hpp>
#include <haft/interop/opencv.hpp>
#include <haft/interop/print.hpp>

#include "device/remote_device.hpp"

template <class T = float, class Storage = haft::owned, class Device = haft::host>
using matrix = haft::tensor<T, haft::dense<2, 3>, Storage, Device>;
