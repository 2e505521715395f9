// Pillow, in the Python that HAFT_BENCH_PYTHON names. That process times only the call of `resize`.
#include "workload.hpp"

#include <haft/core/error.hpp>

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace image_bench {
namespace {

/// It replaces the pixels in the file with the seconds and the result.
constexpr const char* script = R"(
import sys, time, timeit
from PIL import Image
path, (width, height, to_width, to_height) = sys.argv[1], map(int, sys.argv[3:])
picture = Image.frombytes("RGB", (width, height), open(path, "rb").read())
resize = lambda: picture.resize((to_width, to_height), Image.Resampling[sys.argv[2]])
seconds = min(timeit.repeat(resize, timer=time.thread_time, number=1, repeat=5))
open(path, "wb").write(f"{seconds}:".encode() + resize().tobytes())
)";

std::function<double()> with_pillow(const workload& work) {
  if (work.makes_planes() || std::getenv("HAFT_BENCH_PYTHON") == nullptr) return {};
  return [=] {
    const auto file = std::filesystem::temp_directory_path() / ("haft-pillow-" + std::to_string(getpid()));
    std::ofstream(file, std::ios::binary)
        .write(reinterpret_cast<const char*>(work.source), std::streamsize{3} * work.width * work.height);
    const std::string command = haft::detail::join("\"$HAFT_BENCH_PYTHON\" -c '", script, "' '", file.string(), "' ",
                                                   work.to == task::bicubic ? "BICUBIC " : "BILINEAR ", work.width, " ",
                                                   work.height, " ", work.to_width, " ", work.to_height);
    if (std::system(command.c_str()) != 0) throw std::runtime_error("Pillow failed");
    double seconds = 0;
    std::ifstream made(file, std::ios::binary);
    (made >> seconds)
        .ignore()
        .read(static_cast<char*>(work.destination), std::streamsize{3} * work.to_width * work.to_height);
    std::filesystem::remove(file);
    return seconds;
  };
}

const peer& pillow_peer = peers().emplace_back(peer{"pillow", with_pillow});

}  // namespace
}  // namespace image_bench
