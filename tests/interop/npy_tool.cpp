// Usage: npy_tool load|map IN OUT [IN OUT]...
//
// Reads each .npy file and saves it again, for npy_test.py. It prints the tensor's info, or the error.
#include <haft/interop/npy.hpp>

#include <cstdio>
#include <string_view>

int main(int argc, char** argv) {
  int status = 0;
  for (int i = 2; i + 1 < argc; i += 2) {
    const auto read = std::string_view(argv[1]) == "map" ? haft::map_npy(argv[i]) : haft::load_npy(argv[i]);
    const auto saved =
        read.and_then([&](const haft::any_tensor& tensor) { return haft::save_npy(argv[i + 1], tensor); });
    std::puts(saved ? read->info().to_string().c_str() : saved.error().message().c_str());
    if (!saved) status = 1;
  }
  return status;
}
