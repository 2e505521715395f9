// The two devices, their contexts, and each thread's stack of those.
#include "state.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace haft::test::stand_in {
namespace {

constexpr int device_count = 2;

struct context_stack {
  std::array<CUcontext, 8> items{};
  std::size_t size = 0;
};
thread_local context_stack pushed;

std::array<CUcontext, device_count> primaries{};

CUcontext& primary_of(CUdevice device) {
  require(device >= 0 && device < device_count, "there is no such device");
  return primaries.at(static_cast<std::size_t>(device));
}

int driver_version() {
  const char* const given = std::getenv("HAFT_STAND_IN_VERSION");
  return given != nullptr ? std::atoi(given) : 13000;
}

void destroy(CUcontext handle) {
  const std::shared_ptr<context> gone = all().contexts.take(handle);
  run_all();
  std::erase_if(all().running, [&](const auto& one) { return one->in == gone.get(); });
}

}  // namespace

context& current() {
  if (pushed.size == 0) violate("no context is current", CUDA_ERROR_INVALID_CONTEXT);
  return *all().contexts[pushed.items.at(pushed.size - 1)];
}

bool has_current() { return pushed.size != 0; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

/// It makes the library's NVRTC visible to the whole process, unless it plays an older driver, which has none.
CUresult cuInit(unsigned flags) {
  if (std::getenv("HAFT_STAND_IN_VERSION") == nullptr) ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  return enter(__func__, uninitialised, [&] {
    require(flags == 0, "the flags must be 0");
    all().is_initialised = true;
    return CUDA_SUCCESS;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return enter(__func__, uninitialised, [&] { return *version = driver_version(), CUDA_SUCCESS; });
}

CUresult cuDeviceGetCount(int* count) {
  return enter(__func__, anywhere, [&] { return *count = device_count, CUDA_SUCCESS; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return enter(__func__, anywhere, [&] { return primary_of(ordinal), *device = ordinal, CUDA_SUCCESS; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return enter(__func__, anywhere, [&] {
    std::snprintf(name, static_cast<std::size_t>(length), "%s", is_older_device(device) ? "Older GPU" : "Stand-in GPU");
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* id, CUdevice device) {  // NOLINT(*-naming)
  return enter(__func__, anywhere, [&] { return std::memset(id, 0xc0 + device, sizeof *id), CUDA_SUCCESS; });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return enter(__func__, anywhere, [&] { return *bytes = std::size_t{1} << 30, CUDA_SUCCESS; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute question, CUdevice device) {
  return enter(__func__, anywhere, [&] {
    const int is_new = is_older_device(device) ? 0 : 1;
    const std::map<CUdevice_attribute, int> answers{
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 7 + (2 * is_new)},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 2 - (2 * is_new)},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, is_new},
        {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, is_new},
        {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, is_new}};
    require(answers.contains(question), "the stand-in does not know this attribute");
    *value = answers.at(question);
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  return enter(__func__, anywhere,
               [&] { return *flags = 0, *is_active = primary_of(device) != nullptr, CUDA_SUCCESS; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return enter(__func__, anywhere, [&] {
    CUcontext& primary = primary_of(device);
    if (primary == nullptr) all().contexts.add(&primary, std::make_shared<context>(context{device, true}));
    ++all().contexts[primary]->references;
    ++all().live.contexts;
    *handle = primary;
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return enter(__func__, undoes, [&] {
    CUcontext& primary = primary_of(device);
    if (--all().contexts[primary]->references == 0) destroy(std::exchange(primary, nullptr));
    --all().live.contexts;
    return CUDA_SUCCESS;
  });
}

/// By its symbol, since the parameters of `cuCtxCreate` differ among the headers.
CUresult cuCtxCreate_v2(CUcontext* handle, unsigned /*flags*/,  // NOLINT(*-naming)
                        CUdevice device) {
  return enter(__func__, anywhere, [&] {
    ++all().live.contexts;
    all().contexts.add(handle, std::make_shared<context>(context{device}));
    pushed.items.at(pushed.size++) = *handle;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxDestroy(CUcontext handle) {
  return enter(__func__, undoes, [&] {
    require(!all().contexts[handle]->is_primary, "a primary context is released, and not destroyed");
    if (pushed.size != 0 && pushed.items.at(pushed.size - 1) == handle) --pushed.size;
    destroy(handle);
    --all().live.contexts;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return enter(__func__, undoes, [&] {
    all().contexts[handle];
    require(pushed.size < pushed.items.size(), "contexts are pushed and never popped");
    pushed.items.at(pushed.size++) = handle;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return enter(__func__, undoes, [&] {
    require(pushed.size != 0, "no context is current");
    *handle = pushed.items.at(--pushed.size);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return enter(__func__, undoes,
               [&] { return *handle = pushed.size != 0 ? pushed.items.at(pushed.size - 1) : nullptr, CUDA_SUCCESS; });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return enter(__func__, in_context, [&] { return *device = current().device, CUDA_SUCCESS; });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace haft::test::stand_in
