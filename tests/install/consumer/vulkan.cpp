#include "round_trip.hpp"

#include <haft/vulkan/vulkan.hpp>

int main() { return survives_round_trip<haft::vulkan::buffer>(haft::vulkan::context::open().value()) ? 0 : 1; }
