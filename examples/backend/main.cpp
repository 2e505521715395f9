// One network, written once, runs unpooled and pooled, on the host and on OpenCL. All four results must be identical.
//
//   backend [--device NAME] [--output FILE] [--forget-shortcuts]
//
// The last option declares two lifetimes too short, to show that the comparison catches it.
#include "host_kernels.hpp"
#include "model.hpp"
#include "opencl_kernels.hpp"
#include "plan_picture.hpp"

#include <bit>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using example::memory;

struct outcome {
  std::vector<float> values;
  haft::arena_plan plan;
  std::vector<haft::buffer_request> tensors;
  std::vector<std::string> names;
};

template <class Device>
outcome infer(const typename Device::context& context, memory kind) {
  example::network<Device> net(context, kind);
  const auto image = net.tensor("image", 64, 64, 3);
  const auto output = example::build_model(net, image);
  return {net.run(image, output), net.group().plan().value(), net.group().requests().value(), net.names()};
}

/// Outputs that had died away or blown up would agree whatever happened to the memory.
void check_lively(const std::vector<float>& values) {
  const auto ordinary = std::count_if(values.begin(), values.end(), [](float value) { return std::isnormal(value); });
  if (2 * ordinary <= std::ssize(values)) throw std::runtime_error("most outputs are zero or not finite");
}

void check_same(const std::string& run, const outcome& got, const outcome& expected) {
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    if (std::bit_cast<std::uint32_t>(got.values.at(i)) != std::bit_cast<std::uint32_t>(expected.values[i])) ++wrong;
  }
  if (wrong == 0) return;
  throw std::runtime_error(run + ", " + std::to_string(wrong) + " of " + std::to_string(expected.values.size()) +
                           " outputs differ from the host's unpooled run");
}

void print_bytes(const char* where, const outcome& pooled) {
  std::size_t unpooled = 0;
  for (const haft::buffer_request& tensor : pooled.tensors) unpooled += tensor.bytes;
  const std::size_t saved = unpooled - pooled.plan.arena_bytes;
  std::printf("  %-6s %10zu %10zu %12zu %10zu (%.0f%%)\n", where, unpooled, pooled.plan.arena_bytes,
              pooled.plan.lower_bound, saved, 100 * static_cast<double>(saved) / static_cast<double>(unpooled));
}

void save_picture(const outcome& pooled, const std::string& path) {
  std::ofstream file(path);
  example::draw_plan(file, pooled.plan, pooled.tensors, pooled.names);
  file.close();
  if (!file) throw std::runtime_error("cannot write " + path);
}

}  // namespace

int main(int argc, char** argv) try {
  std::string device;
  std::string output = "plan.svg";
  memory pooled = memory::pooled;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if ((argument == "--device" || argument == "--output") && i + 1 < argc) {
      (argument == "--device" ? device : output) = argv[++i];
    } else if (argument == "--forget-shortcuts") {
      pooled = memory::forgetful;
    } else {
      std::fputs("usage: backend [--device NAME] [--output FILE] [--forget-shortcuts]\n", stderr);
      return 2;
    }
  }

  const auto gpu = haft::opencl::context::open(device).value();
  std::printf("device: %s (%s)\n", gpu.device().name.c_str(), gpu.device().platform_name.c_str());

  const outcome expected = infer<haft::host>({}, memory::unpooled);
  check_lively(expected.values);
  const outcome on_host = infer<haft::host>({}, pooled);
  check_same("pooled on the host", on_host, expected);
  check_same("unpooled on OpenCL", infer<haft::opencl::buffer>(gpu, memory::unpooled), expected);
  const outcome on_opencl = infer<haft::opencl::buffer>(gpu, pooled);
  check_same("pooled on OpenCL", on_opencl, expected);

  std::printf("bytes for %zu tensors:\n  %-6s %10s %10s %12s %10s\n", on_host.tensors.size(), "", "unpooled", "arena",
              "lower bound", "saved");
  print_bytes("host", on_host);
  print_bytes("OpenCL", on_opencl);
  std::printf("verified: all %zu outputs are identical in the four runs\n", expected.values.size());
  save_picture(on_opencl, output);
  std::printf("plan:   %s\n", output.c_str());
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "backend: %s\n", failure.what());
  return 1;
}
