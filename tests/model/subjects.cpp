// The devices, each with the rules that the manual gives it on the driver at hand.
#include "add_subject.hpp"

#ifdef HAFT_TEST_OPENCL
#include "opencl_kits.hpp"
#endif
#ifdef HAFT_TEST_GLES
#include "gles_kit.hpp"
#endif

namespace haft::test::model {
namespace {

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

std::vector<subject> open_subjects(std::string_view chosen) {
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
  for (const auto& [name, add_it] : subjects_on_request()) {
    if (chosen.find("," + name + ",") != std::string_view::npos) add_it(all);
  }
  return all;
}

}  // namespace haft::test::model
