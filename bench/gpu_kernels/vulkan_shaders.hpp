// The SPIR-V of the Vulkan baselines, so that the benchmark needs no shader compiler.
#pragma once

#include <array>
#include <cstdint>

namespace kernel_bench {

// clang-format off
/// layout(local_size_x = 128) in;
/// void main() {}
inline constexpr std::array<std::uint32_t, 35> nothing_shader{
    0x7230203, 0x10000, 0, 5, 0, 0x20011, 1, 0x3000e, 0, 1, 0x5000f, 5, 1, 0x6e69616d, 0, 0x60010, 1, 17, 0x80, 1, 1,
    0x20013, 2, 0x30021, 3, 2, 0x50036, 2, 1, 0, 3, 0x200f8, 4, 0x100fd, 0x10038};

/// layout(local_size_x = 256) in;
/// layout(binding = 0) readonly buffer a { uvec4 from[]; };
/// layout(binding = 1) writeonly buffer b { uvec4 to[]; };
/// void main() { uint i = gl_GlobalInvocationID.x; if (i < to.length()) to[i] = from[i]; }
inline constexpr std::array<std::uint32_t, 241> copy_shader{
    0x7230203, 0x10300, 0x8000b, 39, 0, 0x20011, 1, 0x6000b, 1, 0x4c534c47, 0x6474732e, 0x3035342e, 0, 0x3000e, 0, 1,
    0x6000f, 5, 2, 0x6e69616d, 0, 3, 0x60010, 2, 17, 0x100, 1, 1, 0x40047, 3, 11, 28, 0x40047, 4, 6, 16, 0x40048, 5,
    0, 25, 0x50048, 5, 0, 35, 0, 0x30047, 5, 2, 0x40047, 6, 34, 0, 0x40047, 6, 33, 1, 0x40047, 7, 6, 16, 0x40048, 8,
    0, 24, 0x50048, 8, 0, 35, 0, 0x30047, 8, 2, 0x40047, 9, 34, 0, 0x40047, 9, 33, 0, 0x40047, 10, 11, 25, 0x20013,
    11, 0x30021, 12, 11, 0x40015, 13, 32, 0, 0x40017, 14, 13, 3, 0x40020, 15, 1, 14, 0x4003b, 15, 3, 1, 0x4002b, 13,
    16, 0, 0x40020, 17, 1, 13, 0x40017, 18, 13, 4, 0x3001d, 4, 18, 0x3001e, 5, 4, 0x40020, 19, 12, 5, 0x4003b, 19, 6,
    12, 0x40015, 20, 32, 1, 0x20014, 21, 0x4002b, 20, 22, 0, 0x3001d, 7, 18, 0x3001e, 8, 7, 0x40020, 23, 12, 8,
    0x4003b, 23, 9, 12, 0x40020, 24, 12, 18, 0x4002b, 13, 25, 0x100, 0x4002b, 13, 26, 1, 0x6002c, 14, 10, 25, 26, 26,
    0x50036, 11, 2, 0, 12, 0x200f8, 27, 0x50041, 17, 28, 3, 16, 0x4003d, 13, 29, 28, 0x50044, 13, 30, 6, 0, 0x4007c,
    20, 31, 30, 0x4007c, 13, 32, 31, 0x500b0, 21, 33, 29, 32, 0x300f7, 34, 0, 0x400fa, 33, 35, 34, 0x200f8, 35,
    0x60041, 24, 36, 9, 22, 29, 0x4003d, 18, 37, 36, 0x60041, 24, 38, 6, 22, 29, 0x3003e, 38, 37, 0x200f9, 34,
    0x200f8, 34, 0x100fd, 0x10038};
// clang-format on

}  // namespace kernel_bench
