// Puts a device, with its kit and its rules, among the model's subjects.
#pragma once

#include "erased_kit.hpp"
#include "kits.hpp"

#include <map>

namespace haft::test::model {

using views = std::variant<
#ifdef __linux__
    const tensor_on<sub_view, dma_buf::memory>*,
#endif
    const tensor_on<sub_view, erased_device<true>>*, const tensor_on<passthrough, erased_device<true>>*,
    const tensor_on<sub_view, erased_host_import>*, const tensor_on<sub_view, host>*,
    const tensor_on<passthrough, host>*>;

template <class Kit>
void add(std::vector<subject>& all, rules expected, const auto&... arguments) {
  expected.name = Kit::device::name;
  all.push_back({expected, std::unique_ptr<real_device>(new device_on<views, Kit>(arguments...))});
}

template <class Kit>
void add_gpu(std::vector<subject>& all, rules expected, const auto&... arguments) {
  constexpr bool imports_host = std::same_as<typename Kit::device::source, host_bytes>;
  add<erased_kit<std::conditional_t<imports_host, erased_host_import, erased_device<true>>>>(
      all, expected, std::make_shared<Kit>(arguments...));
  all.back().expected.name = Kit::device::name;
}

/// The devices that need a driver of their own to be set up, and so take part only if HAFT_MODEL_DEVICES names them.
/// Each one's file adds itself.
inline auto& subjects_on_request() {
  static std::map<std::string, void (*)(std::vector<subject>&)> all;
  return all;
}

}  // namespace haft::test::model
