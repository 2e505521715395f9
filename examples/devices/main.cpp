// Prints what this machine's GPU drivers share, and tries it.
// Usage: devices [part of a device's name]
#include "reports.hpp"

#include <exception>
#include <iostream>

int main(int argc, char** argv) try {
  bool sound = report_pairs(argc > 1 ? argv[1] : "");
#ifdef EXAMPLE_HAS_OPENCL
  sound = report_opencl_imports() && sound;
#endif
  return sound ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "devices: " << failure.what() << '\n';
  return 1;
}
