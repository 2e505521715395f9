// Loads the sample backend, sends two tensors from the host through its addition and on to OpenCL, and prints how each
// edge carries its tensor. Usage: sample_host FOLDER [OPENCL_DEVICE]
#include "backend.hpp"

#include <haft/runtime/loader.hpp>
#include <haft/runtime/runtime.hpp>
#if defined(WITH_OPENCL)
#include <haft/opencl/opencl.hpp>
#endif

#include <array>
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

constexpr std::int64_t rows = 32;
constexpr std::int64_t columns = 100;

haft::result<haft::plugin> find_sample(const char* folder) {
  const haft::plugin_search found = haft::plugin_loader({1, 0}).search({folder});
  for (const haft::skipped_file& one : found.skipped) {
    std::printf("skipped %s: %s\n", one.path.c_str(), one.reason.message().c_str());
  }
  for (const haft::plugin& one : found.plugins) {
    if (one.id == "sample") return one;
  }
  return haft::error(haft::errc::no_device, "the folder has no plug-in with the id \"sample\"");
}

/// Where the sum goes next: to OpenCL, or without that to a kernel on the host that needs a border.
haft::result<haft::endpoint> add_next_backend(haft::factory_registry& registry, [[maybe_unused]] const char* device) {
#if defined(WITH_OPENCL)
  const auto gpu = haft::opencl::context::open(device);
  HAFT_TRY(gpu);
  HAFT_TRY(registry.add(haft::make_factory<haft::opencl::buffer>(*gpu, "opencl/buffer").value()));
  HAFT_TRY(registry.add(haft::make_factory<haft::opencl::imported_host>(*gpu, "opencl/shared").value()));
  return haft::endpoint{"OpenCL", {"opencl/buffer", "opencl/shared"}};
#else
  HAFT_TRY(registry.add(haft::make_factory("host/padded", {.padding = {1, 1, 1, 1}}).value()));
  return haft::endpoint{"blur", {"host/padded"}};
#endif
}

struct named_edge {
  std::string name;
  haft::edge edge;

  haft::result<void> run() {
    const auto taken = edge.run();
    HAFT_TRY(taken);
    std::printf("%-18s %-9s %s\n", name.c_str(), std::string(name_of(*taken)).c_str(), edge.reason().c_str());
    return {};
  }
};

haft::result<void> run(const char* folder, const char* device) {
  const auto plugin = find_sample(folder);
  HAFT_TRY(plugin);
  const auto backend = plugin->object.as<app::backend>();
  HAFT_TRY(backend);

  haft::factory_registry registry;
  HAFT_TRY(registry.add(haft::make_factory("host").value()));
  HAFT_TRY(registry.add(plugin->factories));
  const auto next = add_next_backend(registry, device);
  HAFT_TRY(next);

  const haft::tensor_info info = haft::tensor_info::make(haft::dtype::f32, {rows, columns}).value();
  HAFT_TRY((*backend)->supports("add", std::array{info, info}, info));

  // One input is the host factory's. The other is the caller's own, and starts at an odd place.
  const haft::any_tensor a = registry.find("host")->allocate(info).value();
  std::vector<float> own((rows * columns) + 1);
  std::iota(own.begin(), own.end(), -1.F);
  const haft::any_tensor b = haft::borrow(std::span(own).subspan(1), info).value();
  const haft::any_tensor sum = registry.find("sample")->pooled(info, haft::lifetime{0, 1}).value();

  const auto connect = [&](const haft::endpoint& from, const haft::endpoint& to, const haft::any_tensor& produced) {
    const haft::edge_plan plan = haft::plan_edge(registry, from, to).value();
    return named_edge{from.name + " -> " + to.name, haft::edge::connect(registry, plan, produced).value()};
  };
  const haft::endpoint add{"add", {"sample"}};
  named_edge from_a = connect({"a", {"host"}}, add, a);
  named_edge from_b = connect({"b", {"deferred"}}, add, b);
  named_edge onward = connect(add, *next, sum);
  named_edge back =
      connect({next->name, {onward.edge.plan().consumer_factory}}, {"result", {"deferred"}}, onward.edge.output());
  const auto addition = (*backend)->make_workload("add", std::array{from_a.edge.output(), from_b.edge.output()}, sum);
  HAFT_TRY(addition);

  HAFT_TRY(registry.acquire());
  HAFT_TRY(haft::fill(a, 0.5F));
  HAFT_TRY(from_a.run());
  HAFT_TRY(from_b.run());
  HAFT_TRY((*addition)->run());
  HAFT_TRY(onward.run());
  HAFT_TRY(back.run());
  std::vector<float> values(rows * columns);
  HAFT_TRY(haft::copy(back.edge.output(), haft::borrow(values, info).value()));
  for (named_edge* const one : {&back, &onward, &from_b, &from_a}) HAFT_TRY(one->edge.release());
  HAFT_TRY(registry.release());

  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == static_cast<float>(i) + 0.5F) continue;
    return haft::error(haft::errc::driver, "element " + std::to_string(i) + " is " + std::to_string(values[i]));
  }
  std::printf("all %zu sums are right\n", values.size());
  return {};
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 2 || count > 3) {
    std::fputs("usage: sample_host FOLDER [OPENCL_DEVICE]\n", stderr);
    return 2;
  }
  const auto outcome = run(arguments[1], count == 3 ? arguments[2] : "");
  if (!outcome) std::fprintf(stderr, "%s\n", outcome.error().message().c_str());
  return outcome ? 0 : 1;
}
