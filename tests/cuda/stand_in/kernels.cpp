// NVRTC, modules and launches. A "cubin" is the source itself, which the host's compiler builds when it is loaded.
#include "on_host.hpp"
#include "state.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace haft::test::stand_in {
namespace {

struct program {
  std::string source;
  std::string target{};  ///< As it was compiled for.
};

struct loaded_module : needed {
  context* in = nullptr;
  void* library = nullptr;
};

struct function {
  std::shared_ptr<loaded_module> of;
  const kernel_facts* facts;
};

struct kernel_objects {
  table<program> programs;
  table<loaded_module> modules;
  table<function> functions;
};

kernel_objects& kernels() {
  static auto* const one = new kernel_objects;
  return *one;
}

constexpr std::array targets{70, 80, 90};

/// Builds are kept in a folder, for all tests and for later runs. A misaligned access traps, as it does on a GPU.
void* build(const std::string& source) {
  std::string text = std::string(before_kernels) + source;
  for (std::size_t at = 0; (at = source.find("__global__", at)) != std::string::npos; ++at) {
    const std::size_t bounds = source.find("__launch_bounds__(", at);
    std::size_t open = source.find('(', at);
    if (bounds < open) open = source.find('(', open + 1);
    const std::size_t name = source.find_last_of(" \n", open) + 1;
    text += "\nDESCRIBE(" + source.substr(name, open - name) + ")\n";
  }
  const std::string command = HAFT_STAND_IN_COMPILER
      " -xc++ -std=c++20 -O1 -w -shared -fPIC -fno-strict-aliasing -ffp-contract=off"
      " -fno-exceptions -fsanitize=alignment -fsanitize-undefined-trap-on-error";
  const std::string library =
      HAFT_STAND_IN_FOLDER "/kernel-" + std::to_string(std::hash<std::string>{}(command + text)) + ".so";
  if (!std::filesystem::exists(library)) {
    const std::string own = library + "." + std::to_string(::getpid());
    std::ofstream(own + ".cu") << text;
    if (std::system((command + " '" + own + ".cu' -o '" + own + "'").c_str()) != 0) return nullptr;
    std::filesystem::remove(own + ".cu");
    std::filesystem::rename(own, library);
  }
  return ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
}

/// NVRTC has statuses of its own. A failure that the test has ordered is its lack of memory, or an internal error.
int enter_nvrtc(const char* name, unsigned kind, const auto& body) {
  const CUresult status = enter(name, kind | uninitialised, [&] { return body(), CUDA_SUCCESS; });
  return status == CUDA_SUCCESS ? 0 : status == CUDA_ERROR_OUT_OF_MEMORY ? 1 : 11;
}

std::string image_of(void* handle, std::string_view kind) {
  const std::shared_ptr<program> built = kernels().programs[handle];
  require(built->target.starts_with(kind), "the program was not compiled to this form");
  return "// " + built->target + "\n" + built->source;
}

void copy_text(const std::string& text, char* into) { std::memcpy(into, text.c_str(), text.size() + 1); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" const char* nvrtcGetErrorString(int status) {
  return status == 1 ? "NVRTC_ERROR_OUT_OF_MEMORY" : "NVRTC_ERROR_INTERNAL_ERROR";
}
extern "C" int nvrtcGetNumSupportedArchs(int* count) {
  return enter_nvrtc(__func__, anywhere, [&] { *count = targets.size(); });
}
extern "C" int nvrtcGetSupportedArchs(int* into) {
  return enter_nvrtc(__func__, anywhere, [&] { std::memcpy(into, targets.data(), sizeof targets); });
}
extern "C" int nvrtcCreateProgram(void** made, const char* source, const char* /*name*/, int /*headers*/,
                                  const char* const* /*texts*/, const char* const* /*names*/) {
  return enter_nvrtc(__func__, anywhere, [&] {
    kernels().programs.add(made, std::make_shared<program>(program{source}));
    ++all().live.programs;
  });
}
extern "C" int nvrtcDestroyProgram(void** handle) {
  return enter_nvrtc(__func__, undoes, [&] { kernels().programs.take(*handle), --all().live.programs; });
}
extern "C" int nvrtcCompileProgram(void* handle, int count, const char* const* options) {
  return enter_nvrtc(__func__, anywhere, [&] {
    constexpr std::string_view key = "--gpu-architecture=";
    for (int i = 0; i < count; ++i) {
      if (std::string_view(options[i]).starts_with(key)) kernels().programs[handle]->target = options[i] + key.size();
    }
  });
}
extern "C" int nvrtcGetProgramLogSize(void* /*handle*/, std::size_t* bytes) {
  return enter_nvrtc(__func__, anywhere, [&] { *bytes = sizeof "the log"; });
}
extern "C" int nvrtcGetProgramLog(void* /*handle*/, char* into) {
  return enter_nvrtc(__func__, anywhere, [&] { copy_text("the log", into); });
}
extern "C" int nvrtcGetCUBINSize(void* handle, std::size_t* bytes) {
  return enter_nvrtc(__func__, anywhere, [&] { *bytes = image_of(handle, "sm_").size() + 1; });
}
extern "C" int nvrtcGetCUBIN(void* handle, char* into) {
  return enter_nvrtc(__func__, anywhere, [&] { copy_text(image_of(handle, "sm_"), into); });
}
extern "C" int nvrtcGetPTXSize(void* handle, std::size_t* bytes) {
  return enter_nvrtc(__func__, anywhere, [&] { *bytes = image_of(handle, "compute_").size() + 1; });
}
extern "C" int nvrtcGetPTX(void* handle, char* into) {
  return enter_nvrtc(__func__, anywhere, [&] { copy_text(image_of(handle, "compute_"), into); });
}

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return enter(__func__, in_context | unsafe, [&] {
    const std::string text = static_cast<const char*>(image);
    require(text.starts_with(is_older_device(current().device) ? "// compute_70\n" : "// sm_90\n"),
            "the device cannot run this image, or has a better one");
    const auto made = std::make_shared<loaded_module>();
    made->in = &current();
    made->library = build(text.substr(text.find('\n')));
    require(made->library != nullptr, "the host's compiler could not build the source");
    ++all().live.modules;
    return kernels().modules.add(handle, made);
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return enter(__func__, in_context | unsafe | undoes, [&] {
    mark_gone(*kernels().modules.take(handle));
    std::erase_if(kernels().functions.all, [](const auto& one) { return one.second->of->is_gone; });
    --all().live.modules;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* made, CUmodule handle, const char* name) {
  return enter(__func__, in_context, [&] {
    const std::shared_ptr<loaded_module> of = kernels().modules[handle];
    const auto* const facts = static_cast<kernel_facts*>(::dlsym(of->library, (name + std::string("_facts")).c_str()));
    if (facts == nullptr) return CUDA_ERROR_NOT_FOUND;
    return kernels().functions.add(made, std::make_shared<function>(function{of, facts}));
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned groups, unsigned groups_y, unsigned groups_z, unsigned group_size,
                        unsigned size_y, unsigned size_z, unsigned shared_bytes, CUstream in, void** arguments,
                        void** /*extra*/) {
  return enter(__func__, in_context, [&] {
    const function kernel = *kernels().functions[handle];
    require(kernel.of->in == &current(), "the kernel is of another context");
    require(groups != 0 && groups <= INT32_MAX && group_size != 0 && group_size <= 1024 && shared_bytes <= 48 * 1024 &&
                groups_y * groups_z * size_y * size_z == 1,
            "the grid or the shared memory is out of range");
    struct alignas(16) chunk : std::array<std::byte, 16> {};
    std::vector<std::vector<chunk>> values;
    needs uses{kernel.of};
    for (std::size_t i = 0; i < kernel.facts->parameters; ++i) {
      const std::size_t bytes = kernel.facts->sizes[i];
      std::memcpy(static_cast<void*>(values.emplace_back((bytes + 15) / 16).data()), arguments[i], bytes);
      const CUdeviceptr address = kernel.facts->are_pointers[i] ? *static_cast<CUdeviceptr*>(arguments[i]) : 0;
      if (address != 0) uses.push_back(reached(address, 1));
    }
    const auto work = [=]() mutable {
      std::vector<void*> places(values.size());
      for (std::size_t i = 0; i < values.size(); ++i) places[i] = values[i].data();
      if (!kernel.facts->run(groups, group_size, shared_bytes, places.data())) {
        note_violation("a kernel wrote outside its shared memory");
      }
    };
    return enqueue(in, {"a kernel", work, uses});
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace haft::test::stand_in
