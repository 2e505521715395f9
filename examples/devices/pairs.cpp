// Tries each pair of GPU APIs: one writes a tensor, and the other has to read the same values.
#include "common/gpu_apis.hpp"
#include "reports.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace {

struct opened : example::gpu {
  std::string api;
};

const haft::tensor_info& page() {
  static const haft::tensor_info info = haft::tensor_info::make(haft::dtype::i32, {1024}).value();
  return info;
}

haft::result<void> check_values(const haft::any_tensor& of, int value) {
  std::vector<int> found(1024);
  HAFT_TRY(haft::copy(of, haft::borrow(found, page()).value()));
  if (std::ranges::count(found, value) == std::ssize(found)) return {};
  return haft::error(haft::errc::driver, "the reader did not see what was written");
}

/// The values change after the import, which only shared memory passes on.
haft::result<void> try_sharing(const haft::allocator& memory, const opened& writer, const opened& reader) {
  HAFT_TRY_ASSIGN(const haft::any_tensor written, writer.allocate(page(), memory));
  HAFT_TRY_ASSIGN(const haft::any_tensor read, reader.import_tensor(written));
  for (const int value : {42, 43}) {
    HAFT_TRY(haft::fill(written, value));
    HAFT_TRY(check_values(read, value));
  }
  return {};
}

haft::result<void> try_copying(const opened& writer, const opened& reader) {
  HAFT_TRY_ASSIGN(const haft::any_tensor written, writer.allocate(page(), {}));
  HAFT_TRY_ASSIGN(const haft::any_tensor read, reader.allocate(page(), {}));
  HAFT_TRY(haft::fill(written, 44));
  HAFT_TRY(haft::copy(written, read));
  return check_values(read, 44);
}

haft::result<std::string> verdict(const std::vector<opened>& all, const opened& writer, const opened& reader) {
  std::string reason;
  for (const opened& maker : all) {
    if (!maker.shareable) continue;
    const auto shared = try_sharing(*maker.shareable, writer, reader);
    if (shared) return "shared, in memory from " + maker.api;
    if (shared.error().code() != haft::errc::unsupported) return shared.error();
    if (reason.empty()) reason = shared.error().message();
  }
  HAFT_TRY(try_copying(writer, reader));
  return "copied: " + (reason.empty() ? "only CUDA and Vulkan make shareable memory" : reason);
}

}  // namespace

bool report_pairs(const std::string& device) {
  std::vector<opened> all;
  std::cout << "The device that each API opens\n" << std::left;
  for (const example::gpu_api& api : example::gpu_apis()) {
    const auto gpu = api.open(device);
    std::cout << "  " << std::setw(11) << api.name << (gpu ? gpu->device : "none: " + gpu.error().message()) << '\n';
    if (gpu) all.push_back({*gpu, api.name});
  }

  bool sound = true;
  std::cout << "A tensor from one API to another\n";
  for (const opened& writer : all) {
    for (const opened& reader : all) {
      if (&writer == &reader) continue;
      const auto found = verdict(all, writer, reader);
      std::cout << "  " << std::setw(22) << writer.api + " to " + reader.api
                << (found ? *found : "FAILED: " + found.error().message()) << '\n';
      sound = sound && found;
    }
  }
  return sound;
}
