// Every kernel puts each element in its place, and writes nothing else.
#include "random_case.hpp"

#include <set>

namespace haft::test::layout_test {
namespace {

using kernels::kernel_family;
using kernels::source_kind;
using path = std::pair<kernel_family, source_kind>;

const std::set<path> all_paths{
    {kernel_family::elements, source_kind::strided}, {kernel_family::elements, source_kind::pattern},
    {kernel_family::rows, source_kind::strided},     {kernel_family::rows, source_kind::pattern},
    {kernel_family::rows, source_kind::aligned},     {kernel_family::rows, source_kind::shifted},
    {kernel_family::rows, source_kind::reversed},    {kernel_family::tiles, source_kind::strided},
    {kernel_family::tiles, source_kind::wrapping}};

bool has_all_paths(const std::set<path>& taken) {
  return std::includes(taken.begin(), taken.end(), all_paths.begin(), all_paths.end());
}

/// Gives a conversion lists along an axis, with values that differ from channel to channel.
class with_lists {
 public:
  with_lists(const element_conversion& plain, const numbers& extents, std::size_t axis) : conversion_(plain) {
    if (plain.kind == conversion_kind::move || plain.kind == conversion_kind::cast || axis >= extents.size()) return;
    for (std::int32_t i = 0; i < extents[axis]; ++i) {
      scales_.push_back(0.5F + static_cast<float>(i) / 64);
      biases_.push_back(static_cast<float>(i % 11));
      zero_points_.push_back(i % 53);
    }
    conversion_.axis = static_cast<std::int64_t>(axis);
    conversion_.scale = scales_;
    if (plain.kind == conversion_kind::affine) conversion_.bias = biases_;
    if (plain.kind != conversion_kind::affine) conversion_.zero_point = zero_points_;
  }
  const element_conversion& get() const { return conversion_; }

 private:
  element_conversion conversion_;
  std::vector<float> scales_, biases_;
  std::vector<std::int32_t> zero_points_;
};

constexpr element_conversion move(dtype type) { return element_conversion::move_of(type); }
constexpr element_conversion normalise{dtype::u8, dtype::f32, conversion_kind::affine};
const std::vector<element_conversion> many_conversions{move(dtype::u8),
                                                       move(dtype::u8),
                                                       move(dtype::f16),
                                                       move(dtype::f32),
                                                       move(dtype::f64),
                                                       move(dtype::long_double),
                                                       normalise,
                                                       {dtype::f32, dtype::i8, conversion_kind::quantize},
                                                       {dtype::u8, dtype::i64, conversion_kind::cast},
                                                       {dtype::i64, dtype::f16, conversion_kind::cast}};

/// Random copies and fills. Returns the paths that they took.
std::set<path> sweep(kernel_device& gpu, const kernels::kernel_limits& limits,
                     const std::vector<element_conversion>& conversions, std::size_t cases,
                     std::int64_t most_elements) {
  rig device(gpu, limits);
  case_maker maker(most_elements);
  std::set<path> taken;
  for (std::size_t i = 0; i < cases; ++i) {
    const copy_case given = maker.next();
    const with_lists conversion(conversions[i % conversions.size()], given.extents, i % 3);
    const bool is_fill = i % 7 == 0 && conversion.get().kind == conversion_kind::move;
    REQUIRE((is_fill ? device.fills(given, size_of(conversion.get().source)) : device.copies(given, conversion.get())));
    CHECK(device.plan.local_bytes <= limits.local_bytes);
    taken.emplace(device.plan.variant.family, device.plan.variant.reads);
  }
  return taken;
}

kernels::kernel_limits tiny(kernel_device& gpu) {
  kernels::kernel_limits limits = specialised(gpu);
  limits.group_size = 6;
  limits.local_bytes = 700;
  limits.floats = kernels::float_quality::nearest;
  return limits;
}

TEST_CASE_METHOD(any_api, "one program copies and fills any layout", "[device][layer][simulator]") {
  kernels::kernel_limits limits = universal(gpu);
  if (!limits.optimises) limits.group_size = 8;  // a simulator is slow
  CHECK(sweep(gpu, limits, many_conversions, 150, 200) ==
        std::set<path>{{kernel_family::universal, source_kind::strided}});
}

struct named_case {
  const char* name;
  copy_case layouts;
  element_conversion conversion;
  path expected;
};

/// A few of each kernel's cases, each with more than one work-group.
std::vector<named_case> common_cases() {
  const auto reorder = [](const numbers& extents, const std::vector<std::size_t>& from,
                          const std::vector<std::size_t>& to) {
    return copy_case{extents, {strides_of(extents, from)}, {strides_of(extents, to)}};
  };
  constexpr path tiles{kernel_family::tiles, source_kind::strided};
  constexpr path wrapping{kernel_family::tiles, source_kind::wrapping};
  return {
      {"a transpose", reorder({128, 192}, {0, 1}, {1, 0}), move(dtype::f32), tiles},
      {"an odd transpose", reorder({2, 131, 67}, {0, 1, 2}, {0, 2, 1}), move(dtype::f32), tiles},
      {"pixels to planes", reorder({3, 37, 131}, {1, 2, 0}, {0, 1, 2}), move(dtype::f32), tiles},
      {"a transpose of bytes", reorder({301, 259}, {0, 1}, {1, 0}), move(dtype::u8), tiles},
      {"a normalised crop", {{3, 40, 131}, {{1, 450, 3}, 7}, {{5240, 131, 1}}}, normalise, tiles},
      {"planes to pixels", reorder({3, 37, 331}, {0, 1, 2}, {1, 2, 0}), move(dtype::u8), wrapping},
      {"BGR to RGB", {{9001, 3}, {{3, -1}}, {{3, 1}, 5}}, move(dtype::u8), wrapping},
      {"a rotation", {{70, 131, 3}, {{-393, 3, 1}}, {{3, 210, 1}}}, move(dtype::u8), wrapping},
      {"a crop",
       {{70, 331}, {{350, 1}, 3}, {{333, 1}, 9}},
       move(dtype::u8),
       {kernel_family::rows, source_kind::shifted}},
      {"a mirror", {{70, 331}, {{331, -1}}, {{331, 1}}}, move(dtype::u8), {kernel_family::rows, source_kind::reversed}},
      {"one channel",
       {{70, 331}, {{1000, 3}}, {{331, 1}}},
       move(dtype::u8),
       {kernel_family::rows, source_kind::strided}},
      {"scales along rows",
       {{301, 30}, {{1, 304}, 2}, {{1, 304}, 2}},
       normalise,
       {kernel_family::rows, source_kind::aligned}},
      {"RGB into RGBA",
       {{3001, 3}, {{3, 1}}, {{4, 1}}},
       move(dtype::u8),
       {kernel_family::elements, source_kind::strided}},
      {"an unaligned buffer",
       {{70, 131}, {{1, 70}, 0, true}, {{131, 1}}},
       move(dtype::u8),
       {kernel_family::elements, source_kind::strided}},
  };
}

void check_common_cases(rig& device) {
  for (const named_case& each : common_cases()) {
    INFO(each.name);
    CHECK(device.copies(each.layouts, with_lists(each.conversion, each.layouts.extents, 0).get()));
    CHECK(path{device.plan.variant.family, device.plan.variant.reads} == each.expected);
  }
  CHECK(device.fills({{70, 331}, {}, {{340, 1}, 3}}, 1));
  CHECK(device.plan.variant.family == kernel_family::rows);
}

TEST_CASE_METHOD(any_api, "common layouts take the kernel that is meant for them", "[device]") {
  rig device(gpu, specialised(gpu));
  check_common_cases(device);
  for (const std::int64_t planes : {51, 165}) {  // large enough for tiles that hold whole pixels
    CHECK(device.copies({{planes, 6400}, {{6400, 1}}, {{1, planes}}}, move(dtype::f32)));
    CHECK((device.plan.variant.reads == source_kind::wrapping || specialised(gpu).group_size < 256));
  }
}

TEST_CASE_METHOD(any_api, "common layouts take the same kernels within a phone's limits", "[.sweep]") {
  kernels::kernel_limits limits = specialised(gpu);
  limits.group_size = 64;
  limits.local_bytes = 4096;
  rig device(gpu, limits);
  check_common_cases(device);
}

TEST_CASE_METHOD(any_api, "random layouts and conversions work within tiny limits", "[simulator][.sweep]") {
  const std::set<path> taken = sweep(gpu, tiny(gpu), many_conversions, 120, 1200);
  CHECK(taken.contains({kernel_family::rows, source_kind::aligned}));
  CHECK(taken.contains({kernel_family::tiles, source_kind::wrapping}));
}

TEST_CASE_METHOD(any_api, "tiles fit a phone's limits", "[device][simulator]") {
  kernels::kernel_limits limits = specialised(gpu);
  limits.group_size = 64;
  limits.local_bytes = 2048;
  rig device(gpu, limits);
  for (const std::int64_t width : {3, 67}) {
    CHECK(device.copies({{width, 6000 / width}, {{1, width}}, {{6000 / width + 2, 1}}}, move(dtype::f32)));
    CHECK(device.plan.variant.family == kernel_family::tiles);
    CHECK(device.plan.local_bytes <= limits.local_bytes);
  }
}

TEST_CASE_METHOD(any_api, "random moves of bytes take every path", "[simulator][.sweep]") {
  CHECK(has_all_paths(sweep(gpu, tiny(gpu), {move(dtype::u8)}, 200, 1200)));
}

TEST_CASE_METHOD(any_api, "tiny limits work on the device", "[device]") {
  const kernels::kernel_limits limits = tiny(gpu);
  rig device(gpu, limits);
  for (const named_case& each : common_cases()) {
    if (each.conversion.source != dtype::u8 || each.conversion.kind != conversion_kind::move) continue;
    if (each.expected.first == kernel_family::rows && each.expected.second != source_kind::shifted) continue;
    INFO(each.name);
    CHECK(device.copies(each.layouts, each.conversion));
    CHECK(device.plan.local_bytes <= limits.local_bytes);
  }
}

TEST_CASE_METHOD(any_api, "a copy that reaches further than a launch can is split", "[device]") {
  kernels::kernel_limits limits = universal(gpu);
  limits.base_alignment = std::max<std::int64_t>(limits.base_alignment, 64);
  limits.largest_range = 4 * limits.base_alignment;
  sweep(gpu, limits, many_conversions, 60, 300);
  limits.specialise_from = 0;
  limits.largest_range = 20'000;
  rig device(gpu, limits);
  CHECK(device.copies({{301, 259}, {{259, 1}, 70}, {{1, 301}, 3}}, move(dtype::u8)));
  CHECK(device.plan.variant.family == kernel_family::tiles);
  CHECK(kernels::bytes_in(device.plan.destination_range) <= limits.largest_range);
}

TEST_CASE_METHOD(any_api, "an element of any size up to 16 bytes is filled in", "[device]") {
  rig small(gpu, universal(gpu));
  for (std::size_t bytes = 1; bytes <= 16; ++bytes) CHECK(small.fills({{5, 7}, {}, {{9, 1}, 1}}, bytes));
  CHECK(rig(gpu, specialised(gpu)).fills({{50, 70}, {}, {{90, 1}, 1}}, 12));
}

TEST_CASE_METHOD(any_api, "every kernel copies many large random layouts", "[.sweep]") {
  CHECK(has_all_paths(sweep(gpu, specialised(gpu), many_conversions, 2500, 100'000)));
}

}  // namespace
}  // namespace haft::test::layout_test
