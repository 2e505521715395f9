// Compiles CUDA C++ with NVRTC, which is loaded when it is first needed.
#pragma once

#include <haft/cuda/devices.hpp>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace haft::detail::cu {

/// The functions are declared here, since nvrtc.h comes in a package of its own. Each gives 0 if it succeeds.
struct nvrtc_table : gpu::basic_function_table {
  using measure = int (*)(void* program, std::size_t* bytes);
  using fetch = int (*)(void* program, char* into);

  const char* (*error_text)(int status) = nullptr;
  int (*count_targets)(int* count) = nullptr;
  int (*list_targets)(int* targets) = nullptr;
  int (*create)(void** program, const char* text, const char* name, int headers, const char* const* header_texts,
                const char* const* header_names) = nullptr;
  int (*compile)(void* program, int count, const char* const* options) = nullptr;
  int (*destroy)(void** program) = nullptr;
  measure log_size = nullptr, cubin_size = nullptr, ptx_size = nullptr;
  fetch log = nullptr, cubin = nullptr, ptx = nullptr;

  /// A driver runs the code of no later major version than its own.
  explicit nvrtc_table(int driver_version) noexcept {
#if defined(_WIN32)
    static constexpr std::array names{"nvrtc64_140_0.dll", "nvrtc64_130_0.dll", "nvrtc64_120_0.dll",
                                      "nvrtc64_112_0.dll"};
#else
    static constexpr std::array names{"libnvrtc.so.14", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};
#endif
    const auto too_new = static_cast<std::size_t>(std::clamp(14 - (driver_version / 1000), 0, 3));
    gpu::driver_library library(std::span<const char* const>(names).subspan(too_new), gpu::library_search::along_path);
    const auto find = [&](auto& entry, const char* name) { set(entry, name, library.find(name)); };
    find(create, "nvrtcCreateProgram");
    find(error_text, "nvrtcGetErrorString");
    find(count_targets, "nvrtcGetNumSupportedArchs");
    find(list_targets, "nvrtcGetSupportedArchs");
    find(compile, "nvrtcCompileProgram");
    find(destroy, "nvrtcDestroyProgram");
    find(log_size, "nvrtcGetProgramLogSize");
    find(log, "nvrtcGetProgramLog");
    find(cubin_size, "nvrtcGetCUBINSize");
    find(cubin, "nvrtcGetCUBIN");
    find(ptx_size, "nvrtcGetPTXSize");
    find(ptx, "nvrtcGetPTX");
  }

  result<void> check(int status, std::string_view what) const {
    constexpr int out_of_memory = 1;
    if (status == 0) return {};
    return error(status == out_of_memory ? errc::out_of_memory : errc::driver,
                 join(what, " failed with ", std::string_view(error_text(status))), status);
  }

  result<std::string> read(void* program, measure size_of, fetch get, std::string_view what) const {
    std::size_t bytes = 0;
    HAFT_TRY(check(size_of(program, &bytes), what));
    std::string text(bytes, '\0');
    HAFT_TRY(check(get(program, text.data()), what));
    return text;
  }

  /// The latest architecture that it knows and that the device runs.
  result<int> target_for(const cuda::device_info& device) const {
    int count = 0;
    HAFT_TRY(check(count_targets(&count), "nvrtcGetNumSupportedArchs"));
    std::vector<int> targets(static_cast<std::size_t>(count));
    HAFT_TRY(check(list_targets(targets.data()), "nvrtcGetSupportedArchs"));
    std::erase_if(targets, [&](int one) { return one > device.compute_capability; });
    if (!targets.empty()) return *std::max_element(targets.begin(), targets.end());
    return fail(errc::no_device, "this NVRTC cannot compile for ", device.name, ", which is sm_",
                device.compute_capability, "; install the NVRTC of an earlier CUDA");
  }
};

/// Each shared library has its own, as with `functions`.
HAFT_DETAIL_HIDDEN inline const nvrtc_table& nvrtc(int driver_version) noexcept {
  static const nvrtc_table table(driver_version);
  return table;
}

/// Gives what `cuModuleLoadData` takes: a cubin, or PTX for a device that is newer than NVRTC. No product and sum are
/// fused, so that arithmetic gives the host's bits.
inline result<std::string> compile(const std::string& source, const cuda::device_info& device) {
  const nvrtc_table& with = nvrtc(device.driver_version);
  if (with.missing != nullptr) {
    return fail(errc::no_device, "this needs one of haft's kernels, and NVRTC 11.2 or later, which compiles those, ",
                "was not found; put the libnvrtc of CUDA ", device.driver_version / 1000,
                " or earlier on the library path");
  }
  HAFT_TRY_ASSIGN(const int target, with.target_for(device));
  const bool is_exact = target == device.compute_capability;
  const std::string architecture = join("--gpu-architecture=", is_exact ? "sm_" : "compute_", target);
  const std::array options{architecture.c_str(), "--fmad=false", "--std=c++17", "--disable-warnings"};

  void* program = nullptr;
  HAFT_TRY(with.check(with.create(&program, source.c_str(), "haft.cu", 0, nullptr, nullptr), "nvrtcCreateProgram"));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, with.destroy);
  const result<void> compiled =
      with.check(with.compile(program, static_cast<int>(options.size()), options.data()), "nvrtcCompileProgram");
  if (!compiled) {
    std::string log = with.read(program, with.log_size, with.log, "nvrtcGetProgramLog").value_or("").c_str();
    std::replace(log.begin(), log.end(), '\n', ' ');
    return error(compiled.error().code(), join(compiled.error().message(), ": ", log), compiled.error().driver_code());
  }
  return is_exact ? with.read(program, with.cubin_size, with.cubin, "nvrtcGetCUBIN")
                  : with.read(program, with.ptx_size, with.ptx, "nvrtcGetPTX");
}

}  // namespace haft::detail::cu
