// The names and results that programs may rely on, as one plain program.
#include <haft/haft.hpp>
#include <haft/memory/plan.hpp>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

static_assert(haft::byte_strides<float>(haft::dense<2, 3, 4, 5>{}) == std::array<std::int64_t, 4>{240, 80, 20, 4});
static_assert(sizeof(haft::tensor<float, haft::dense<2, 3>, haft::passthrough, haft::host>) == sizeof(float*));

int main() {
  // A 2x2 BGR frame whose rows are padded to 8 bytes: extents, then strides.
  const std::array<std::uint8_t, 14> pixels{0, 1, 2, 3, 4, 5, 99, 99, 8, 9, 10, 11, 12, 13};
  auto frame = haft::borrow(std::span{pixels}, haft::strided_nd<3>{{2, 2, 3}, {8, 3, 1}}).value();

  // One pass makes planar RGB floats: destination = source * scale[c] + bias[c], c along axis 0.
  auto input = haft::allocate<float>(haft::dense<3, haft::dynamic, haft::dynamic>{2, 2}).value();
  const std::array<float, 3> scale{0.5F, 1.F, 2.F}, bias{0.F, 0.F, -1.F};
  haft::copy(haft::flip<0>(haft::permute<2, 0, 1>(frame)), input, haft::affine{.axis = 0, .scale = scale, .bias = bias})
      .value();

  auto corner = haft::slice(input, {0, 1, 1}, {3, 1, 1}).value();  // origin, extents
  auto mapped = haft::map(corner, haft::access::read).value();
  if (mapped(0, 0, 0) != 6.5F || mapped(2, 0, 0) != 21.F) return 1;

  // Memory that is too short is refused, and the message has the numbers.
  auto refused = haft::borrow(std::span{pixels}.first(13), haft::strided_nd<3>{{2, 2, 3}, {8, 3, 1}});
  if (refused.has_value() || refused.error().message().empty()) return 2;

  // Buffers live on [begin, end). The first and the last can share memory.
  const std::vector<haft::buffer_request> buffers{{.begin = 0, .end = 2, .bytes = 1024, .alignment = 64},
                                                  {.begin = 1, .end = 3, .bytes = 1024, .alignment = 64},
                                                  {.begin = 2, .end = 4, .bytes = 1024, .alignment = 64}};
  auto plan = haft::plan_arena(buffers).value();
  return plan.arena_bytes == 2048 && plan.lower_bound == 2048 && plan.offsets[0] == plan.offsets[2] ? 0 : 3;
}
