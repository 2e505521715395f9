#include "round_trip.hpp"

#include <haft/opencl/opencl.hpp>

int main() { return survives_round_trip<haft::opencl::buffer>(haft::opencl::context::open().value()) ? 0 : 1; }
