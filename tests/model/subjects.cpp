// The devices, each with the rules that the manual gives it on the driver at hand.
#include "erased_kit.hpp"
#include "kits.hpp"

#ifdef HAFT_TEST_OPENCL
#include "opencl_kits.hpp"
#endif
#ifdef HAFT_TEST_GLES
#include "gles_kit.hpp"
#endif

namespace haft::test::model {
namespace {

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

#ifdef HAFT_TEST_OPENCL

/// Without the layer the driver is PoCL, which imports as the mode `strict` does, or a GPU's with memory of its own.
void add_opencl(std::vector<subject>& all) {
  const auto rig = std::make_shared<const opencl_rig>();
  const char* const plain = rig->gpu.route(memory_source::host) ? "strict" : "discrete";
  const std::string mode = rig->layer != nullptr ? std::string(rig->layer->mode()) : plain;
  const bool is_arm = mode.starts_with("arm");
  add_gpu<opencl_buffer_kit>(
      all, {.excludes = in_opencl_buffer, .borrows = true, .queues_copies = true, .calls_back_late = true}, rig);

  rules shared{.queues_copies = true, .calls_back_late = true, .shares = true};
  if (is_arm || mode == "strict" || mode == "intel") {
    shared.excludes = {
        .by_buffer = is_arm, .by_root = true, .between_roots = true, .by_address = true, .maps_writable = !is_arm};
    add_gpu<imported_host_kit>(all, shared, rig);
  }
  if (mode != "discrete") {
    shared.excludes = {.by_buffer = true,
                       .by_root = true,
                       .acquires = mode == "khr" || mode == "intel",
                       .between_roots = true,
                       .by_address = mode == "strict" || mode == "qcom",
                       .maps_writable = mode == "qcom"};
    add_gpu<imported_dma_buf_kit>(all, shared, rig);
  }
  if (is_arm) {
    add<protected_dma_buf_kit>(all, {.allocates = false, .maps = false, .calls_back_late = true, .shares = true}, rig);
  }
}

#endif

}  // namespace

std::vector<subject> open_subjects() {
  std::vector<subject> all;
  add<host_kit>(all, {.borrows = true});
#ifdef __linux__
  add<dma_buf_kit>(all, {.excludes = {.by_buffer = true}});
#endif
#ifdef HAFT_TEST_OPENCL
  add_opencl(all);
#endif
#ifdef HAFT_TEST_GLES
  add_gpu<gles_kit>(all, {.excludes = {.by_root = true}, .borrows = true, .queues_copies = true});
#endif
  return all;
}

}  // namespace haft::test::model
