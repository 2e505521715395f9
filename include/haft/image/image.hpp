// Pictures, and the one pass that makes a network's input of them.
#pragma once

#include <haft/haft.hpp>
#include <haft/image/formats.hpp>
#include <haft/image/resample.hpp>
#include <haft/image/resample_plan.hpp>
