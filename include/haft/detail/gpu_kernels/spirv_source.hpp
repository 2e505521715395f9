// The kernels as one Vulkan shader, of which specialization constants choose the variant. tools/make-spirv compiles it
// ahead of time into vulkan/driver/spirv.hpp, so only that tool and a test include this.
#pragma once

#include <haft/detail/gpu_kernels/program_text.hpp>
#include <haft/detail/gpu_kernels/specialization.hpp>

#include <string>

namespace haft::detail::gpu {

inline std::string spirv_source() {
  definitions head(kernel_limits{});
  uint id = 0;
  for (const specialization_constant& each : specialization_of({}, 1)) {
    if (id != 0) head.text += join("layout(constant_id = ", id, ") const uint ", each.name, " = 1u;\n");
    ++id;
  }
  for (const optional_function& each : optional_functions_of({})) head.text += join("// optional: ", each.name, "\n");
  head.define("UNIVERSAL", join("int(FAMILY == ", static_cast<uint>(kernel_family::universal),
                                "u || FAMILY == ANY_PICTURES || FAMILY == ANY_NARROW || FAMILY == RANGES)"));
  head.define("SOURCE_TYPE", "(UNIVERSAL == 1 ? job.source_type : FIXED_SOURCE_TYPE)");
  head.define("DESTINATION_TYPE", "(UNIVERSAL == 1 ? job.destination_type : FIXED_DESTINATION_TYPE)");
  head.define("KIND", "(UNIVERSAL == 1 ? job.kind : FIXED_KIND)");
  head.define("READS", "(UNIVERSAL == 1 ? job.reads : FIXED_READS)");
  head.define("SAMPLE_BYTES", "(UNIVERSAL == 1 ? shape.sample_bytes : FIXED_SAMPLE_BYTES)");
  head.define("CHANNELS", "(UNIVERSAL == 1 ? shape.channels : FIXED_CHANNELS)");
  head.define("IS_WIDE", "(UNIVERSAL == 1 ? shape.is_wide : FIXED_IS_WIDE)");
  head.define("SOURCE_BITS", "(UNIVERSAL == 1 ? narrow.source_bits : FIXED_SOURCE_BITS)");
  head.define("DESTINATION_BITS", "(UNIVERSAL == 1 ? narrow.destination_bits : FIXED_DESTINATION_BITS)");
  head.define("SCALE_TYPE", "(UNIVERSAL == 1 ? narrow.scale_type : FIXED_SCALE_TYPE)");
  for (const char* const name : {"MAY_USE_FLOATS", "MAY_USE_INTEGERS", "HAS_TABLE"}) head.flag(name, true);
  head.arguments("tile_shape tile;");
  head.number("ANY_PICTURES", kernel_family::any_pictures);
  head.number("ANY_NARROW", kernel_family::any_narrow);
  head.number("RANGES", kernel_family::ranges);
  head.number("ROWS", kernel_family::rows);
  head.number("TILES", kernel_family::tiles);

  const auto renamed = [](std::string_view name, std::string_view kernel) {
    return join("#define run ", name, "\n", kernel, "#undef run\n");
  };
  return join("#version 450\n#extension GL_EXT_control_flow_attributes : require\n", head.text, glsl_prelude,
              place_source, number_source, convert_source, vector_source, renamed("run_elements", element_source),
              renamed("run_rows", row_source), renamed("run_tiles", tile_source),
              renamed("run_pictures", resample_source), narrow_source, renamed("run_narrow", narrow_kernel_source),
              renamed("run_ranges", range_source), R"(
void run(uint group, uint item) {
  if (FAMILY >= ANY_PICTURES) run_pictures(group, item);
  else if (FAMILY == RANGES) run_ranges(group, item);
  else if (FAMILY >= ANY_NARROW) run_narrow(group, item);
  else if (FAMILY == TILES) run_tiles(group, item);
  else if (FAMILY == ROWS) run_rows(group, item);
  else run_elements(group, item);
}
)");
}

}  // namespace haft::detail::gpu
