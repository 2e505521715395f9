// The factories that the tests of edges connect.
#pragma once

#include "runtime/support.hpp"

namespace haft::test {

inline const void* address_of(const any_tensor& tensor) {
  const auto mapped = map(tensor, access::read).value();
  return mapped.data();
}

struct factories {
  calls log;
  factory_registry registry;

  factories() {
    for (const auto& one : {make_factory("cpu", {.alignment = 256}), make_factory("padded", {.padding = {.right = 1}}),
                            make_factory("private", {.imports = memory_source::none, .exports = memory_source::none}),
                            make_factory<plain_device<0>>(&log, "npu"), make_factory<sealed_device>(&log, "sealed")}) {
      registry.add(one.value()).value();
    }
  }

  result<edge_plan> plan(std::vector<std::string> from, std::vector<std::string> to, edge_options options = {}) const {
    return plan_edge(registry, {"conv", std::move(from)}, {"relu", std::move(to)}, options);
  }

  /// As "producer strategy consumer".
  std::string choice(std::vector<std::string> from, std::vector<std::string> to, edge_options options = {}) const {
    const edge_plan made = plan(std::move(from), std::move(to), options).value();
    return made.producer_factory + " " + std::string(name_of(made.strategy)) + " " + made.consumer_factory;
  }

  any_tensor ramp_on(const char* id, const axis_list& extents) const {
    const any_tensor made = registry.find(id)->allocate(f32_info(extents)).value();
    return holding(made, ramp<float>(static_cast<std::size_t>(made.size())));
  }
};

}  // namespace haft::test
