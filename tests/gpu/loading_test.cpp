// A program that links no driver's library, on a machine that has them, lacks them, or has them under a phone's names.
// haft's calls of dlopen and dlsym go through this file, and the argument says which machine they play. The linker's
// --wrap would also catch those of a sanitizer.
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <string_view>

namespace {
void* played_dlopen(const char* library, int flags);
void* played_dlsym(void* library, const char* function);
}  // namespace

#define dlopen played_dlopen
#define dlsym played_dlsym
#include <haft/gles/gles.hpp>
#include <haft/opencl/imported_dma_buf.hpp>
#undef dlopen
#undef dlsym

namespace {

using namespace haft;

std::string_view machine;
int failures = 0;
bool is_switched_on = false;

void expect(bool holds, const char* what) {
  if (holds) return;
  ++failures;
  std::fprintf(stderr, "FAILED: %s\n", what);
}

void switch_on() { is_switched_on = true; }
void* hand_out(const char* function) {
  return is_switched_on ? dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), function) : nullptr;
}

bool says_to_install(const auto& outcome, std::string_view part) {
  return !outcome && outcome.error().code() == errc::no_device &&
         outcome.error().message().find("install") != std::string::npos &&
         outcome.error().message().find(part) != std::string::npos;
}

/// Takes the calls that are written outside the drivers' own namespaces, since any that is not looked up fails to link.
template <class Device>
bool transposes(const typename Device::context& in) {
  std::array values{1.F, 2.F, 3.F, 4.F};
  const auto here = borrow(values, dense<2, 2>{}).value();
  const auto there = allocate<float, Device>(in, dense<2, 2>{}).value();
  if constexpr (std::same_as<Device, gles::buffer>) {
    gles::bind(0, there, access::write).value().end().value();
    borrow<float, Device>(in, use(there, access::read).value().native(), dense<4>{}).value();
    gles::copy_async(here, there).value().on_complete([] {}).value();
  } else if constexpr (std::same_as<Device, opencl::buffer>) {
    const auto used = use(there, access::read).value();
    borrow<float, Device>(in, opencl::sub_buffer(in, used).value().get(), dense<4>{}).value();
    opencl::copy_async(here, there).value().on_complete([] {}).value();
    expect(import_memory<float, opencl::imported_host>(in, values, dense<4>{}, {.allow_snapshot = true}).has_value(),
           "an import");
    const dma_buf::buffer file = dma_buf::heap::memfd().allocate(16).value();
    expect(import_memory<float, opencl::imported_dma_buf>(in, file, dense<4>{}, {.allow_snapshot = true}).has_value(),
           "an import of an fd");
  }
  copy(here, there).value();
  copy(there, permute<1, 0>(here)).value();
  return values == std::array{1.F, 3.F, 2.F, 4.F};
}

void* played_dlopen(const char* library, int flags) {
  const std::string_view name = library;
  if (machine == "desktop" || machine == "old") return dlopen(library, flags);
  if (machine == "bare") return nullptr;
  if (name == "libEGL.so") return dlopen("libEGL.so.1", flags);
  if (name == "libGLESv3.so") return dlopen("libGLESv2.so.2", flags);
  return name == (machine == "mali" ? "libGLES_mali.so" : "libOpenCL-pixel.so") ? dlopen("libOpenCL.so.1", flags)
                                                                                : nullptr;
}

void* played_dlsym(void* library, const char* function) {
  const std::string_view name = function;
  if (machine == "old" && (name == "clEnqueueFillBuffer" || name == "glDispatchCompute")) return nullptr;
  if (machine != "pixel" || library == RTLD_DEFAULT) return dlsym(library, function);
  if (name == "enableOpenCL") return reinterpret_cast<void*>(switch_on);
  if (name == "loadOpenCLPointer") return reinterpret_cast<void*>(hand_out);
  return name.starts_with("cl") ? nullptr : dlsym(library, function);
}

}  // namespace

int main(int /*count*/, char** arguments) {  // NOLINT(bugprone-exception-escape): that fails the test too
  machine = arguments[1];
  expect(dlsym(RTLD_DEFAULT, "clFinish") == nullptr && dlsym(RTLD_DEFAULT, "glFinish") == nullptr,
         "no driver is linked");
  expect(transposes<host>({}), "the host works");
  const auto on_opencl = opencl::context::open();
  const auto on_gles = gles::context::open();
  if (machine == "bare" || machine == "old") {
    const bool is_old = machine == "old";
    expect(says_to_install(on_opencl, is_old ? "clEnqueueFillBuffer" : "ocl-icd-libopencl1"), "OpenCL is refused");
    expect(says_to_install(opencl::context::share(nullptr, nullptr), "OpenCL"), "so is a context of the caller's");
    expect(says_to_install(on_gles, is_old ? "glDispatchCompute" : "libegl1"), "OpenGL ES is refused");
    expect(says_to_install(gles::context::borrow_current(), "EGL"), "so is a context of the caller's");
    return failures;
  }
  expect(transposes<opencl::buffer>(on_opencl.value()), "OpenCL works");
  const auto current = on_gles.value().make_current().value();
  expect(transposes<gles::buffer>(*on_gles), "OpenGL ES works");
  return failures;
}
