// Scenarios of the run-time layer: factories, their groups, and the edges between them.
#pragma once

#include "scenarios.hpp"

#include <haft/runtime/runtime.hpp>

namespace haft::test::faults {

inline tensor_info floats_of(std::int64_t rows, std::int64_t columns) {
  return tensor_info::make(dtype::f32, {rows, columns}).value();
}

template <class Device, class T = float>
matrix<Device, T> typed(trial& t, const any_tensor& given) {
  return t.step([&] { return given.as<matrix<Device, T>>(); });
}

/// A host factory, "cpu", and a "consumer" on the device.
template <class Device>
factory_registry two_factories(trial& t, const typename Device::context& in, const factory_options& producers,
                               const factory_options& consumers) {
  const std::array both{t.step([&] { return make_factory("cpu", producers); }),
                        t.step([&] { return make_factory<Device>(in, "consumer", consumers); })};
  factory_registry registry;
  t.step([&] { return registry.add(both); }, [&] { t.expect(registry.factories().empty()); });
  return registry;
}

/// Both groups are acquired or neither.
template <class Device>
void pooled_tensors(trial& t, const typename Device::context& in, const allocator& from = {}) {
  const factory_registry registry = two_factories<Device>(t, in, {.allocator = from}, {.allocator = from});
  std::array<any_tensor, 2> members;
  for (std::size_t nth = 0; nth < members.size(); ++nth) {
    const factory& maker = registry.factories()[nth];
    members[nth] = t.step([&] { return maker.pooled(floats_of(4, 8), lifetime{0, 1}); },
                          [&] { t.expect(maker.group()->requests()->empty()); });
  }
  t.step([&] { return registry.acquire(); }, [&] { t.expect(!members[0].has_memory() && !members[1].has_memory()); });
  write(t, typed<host>(t, members[0]), counting);
  const auto there = typed<Device>(t, members[1]);
  write(t, there, other);
  overwrite(t, there, other, [&] { return copy(members[0], members[1]); });
  t.step([&] { return registry.release(); }, [&] { t.expect(members[0].has_memory() && members[1].has_memory()); });
}

/// Two frames cross an edge, and then one of another size. Where an export fails, the edge may copy instead.
template <class Device>
void frames_over_edge(trial& t, const typename Device::context& in, edge_strategy planned, const allocator& from = {}) {
  const factory_registry registry = two_factories<Device>(t, in, {.granularity = 4096, .allocator = from}, {});
  const edge_plan plan = t.step([&] {
    return plan_edge(registry, {"conv", {"cpu"}}, {"relu", {"consumer"}},
                     {.allow_import = planned == edge_strategy::exported});
  });
  t.expect(plan.strategy == planned);
  const auto produce = [&](std::int64_t rows) {
    return t.step([&] { return registry.factories()[0].allocate(floats_of(rows, 8)); });
  };
  any_tensor produced = produce(4);
  edge connected = t.step([&] { return edge::connect(registry, plan, produced); });
  const auto carry = [&](slope values) {
    write(t, typed<host>(t, produced), values);
    t.step([&] { return connected.run(); },
           [&] { t.expect(connected.output().has_memory() == (planned == edge_strategy::copy)); });
    expect_values(t, typed<Device, const float>(t, connected.output()), values);
    t.step([&] { return connected.release(); });
  };
  carry(counting);
  carry(other);
  t.step([&] { return produced.free(); });
  produced = produce(6);
  t.step([&] { return connected.reconnect(produced); }, [&] { t.expect(connected.output().extent(0) == 4); });
  carry(counting);
}

}  // namespace haft::test::faults
