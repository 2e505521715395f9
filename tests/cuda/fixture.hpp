// A context for a test, on the stand-in or on a real driver, and the calls that its user would make beside haft.
#pragma once

#include "stand_in/control.hpp"
#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/cuda/cuda.hpp>

#include <cstdlib>
#include <string>

/// Calls a function of the driver that haft itself has no need of.
#define HAFT_TEST_RAW(name) HAFT_TEST_RAW_SYMBOL(name)
#define HAFT_TEST_RAW_SYMBOL(name) ::haft::test::on_cuda::raw_function<decltype(&::name)>(#name)

namespace haft::test::on_cuda {

namespace cu = detail::cu;
using floats = std::vector<float>;

/// The library that HAFT_CUDA_STAND_IN names is loaded before haft looks for the driver, unless HAFT_TEST_DEVICE asks
/// for a real one.
inline stand_in::control* load_stand_in() noexcept {
  const char* const device = std::getenv("HAFT_TEST_DEVICE");
  const char* const library = std::getenv("HAFT_CUDA_STAND_IN");
  if (library != nullptr && (device == nullptr || !detail::contains_ignoring_case(device, "NVIDIA"))) {
    if (::dlopen(library, RTLD_NOW) == nullptr) std::fprintf(stderr, "%s\n", ::dlerror());
  }
  return stand_in::find();
}

/// Null on a real driver.
inline stand_in::control* const played = load_stand_in();

template <class Function>
Function raw_function(const char* name) {
  return reinterpret_cast<Function>(detail::gpu::driver_library(cu::library_names).find(name));
}

inline void must(CUresult status) { cuda::check(status, "a call of the test's").value(); }

inline cuda::context open_device() { return cuda::context::open().value(); }
inline const cu::native_context& native_of(const cuda::context& gpu) { return *shared_state(gpu).cu.context; }

/// Makes a call with the context current.
template <class Function, class... Arguments>
void must_in(const cuda::context& gpu, Function function, Arguments... arguments) {
  must(native_of(gpu).status_of(function, arguments...));
}

inline void* as_pointer(CUdeviceptr address) { return std::bit_cast<void*>(static_cast<std::uintptr_t>(address)); }

/// An allocation that haft knows nothing of. The context outlives it.
class raw_memory {
 public:
  raw_memory(const cuda::context& gpu, std::size_t bytes)
      : held_(cu::memory_object::create(native_of(gpu), "cuMemAlloc", cu::cuMemAlloc, bytes).value()) {}

  template <class T = void>
  T* get() const {
    return static_cast<T*>(as_pointer(held_.get()));
  }
  void* release() { return as_pointer(held_.release()); }

 private:
  cu::memory_object held_;
};

/// Both wait for the stream.
inline void upload(const cuda::context& gpu, void* to, std::span<const std::byte> bytes) {
  must_in(gpu, cu::cuMemcpyHtoDAsync, cu::address_of(to), bytes.data(), bytes.size(), gpu.stream());
  must_in(gpu, cu::cuStreamSynchronize, gpu.stream());
}
inline void download(const cuda::context& gpu, const void* from, std::span<std::byte> bytes) {
  must_in(gpu, cu::cuMemcpyDtoHAsync, bytes.data(), cu::address_of(from), bytes.size(), gpu.stream());
  must_in(gpu, cu::cuStreamSynchronize, gpu.stream());
}

/// The user's own kernels, over the elements of a use in row-major order. The context outlives it.
class user_kernels {
 public:
  using three = std::array<std::int64_t, 3>;

  explicit user_kernels(const cuda::context& gpu) : in_(native_of(gpu)) {}

  /// Adds 1 to each float of a use of rank 2. On a GPU it starts so many cycles late.
  void add_one(CUstream stream, const auto& used, long long delay = 0) {
    run(add_one_, "add_one", stream, first_of(used), three{1, used.extent(0), used.extent(1)},
        three{0, used.stride(0), used.stride(1)}, delay);
  }
  /// These two take 16-bit elements and a rank of 3.
  void gather(CUstream stream, const auto& used, void* into) {
    run(gather_, "gather", stream, first_of(used), listed(used.layout().extents()), listed(used.layout().strides()),
        into);
  }
  void scatter(CUstream stream, const auto& used, std::uint16_t first) {
    run(scatter_, "scatter", stream, first_of(used), listed(used.layout().extents()), listed(used.layout().strides()),
        first);
  }

 private:
  static constexpr const char* source = R"(
    struct three { long long x, y, z; };
    #define EACH for (long long n = threadIdx.x; n < extents.x * extents.y * extents.z; n += blockDim.x)
    #define ELEMENT data[n / extents.z / extents.y * steps.x + n / extents.z % extents.y * steps.y + n % extents.z * steps.z]
    extern "C" __global__ void add_one(float* data, three extents, three steps, long long delay) {
    #ifdef __CUDA_ARCH__
      for (const long long start = clock64(); clock64() - start < delay;) {}
    #endif
      EACH ELEMENT += 1;
    }
    extern "C" __global__ void gather(const unsigned short* data, three extents, three steps, unsigned short* out) {
      EACH out[n] = ELEMENT;
    }
    extern "C" __global__ void scatter(unsigned short* data, three extents, three steps, unsigned short first) {
      EACH ELEMENT = first + n;
    })";

  static three listed(const auto& values) { return {values[0], values[1], values[2]}; }
  static void* first_of(const auto& used) { return static_cast<std::byte*>(used.native()) + used.byte_offset(); }

  void run(cu::loaded_kernel& kernel, const char* name, CUstream stream, const auto&... arguments) {
    if (kernel.function == nullptr) kernel = cu::loaded_kernel::build(in_, source, name).value();
    kernel.launch(in_, stream, 1, 32, 0, arguments...).value();
  }

  const cu::native_context& in_;
  cu::loaded_kernel add_one_, gather_, scatter_;
};

/// On the stand-in, a test may break none of its rules, and may leave no object behind.
class driver_watch {
 public:
  driver_watch() {
    if (played == nullptr) return;
    played->forget_calls();
    expected = played->live();
  }
  driver_watch(const driver_watch&) = delete;
  driver_watch& operator=(const driver_watch&) = delete;
  ~driver_watch() {
    if (played == nullptr) return;
    played->hold(false);
    for (const std::string& violation : played->take_violations()) FAIL_CHECK(violation);
    CHECK(played->live() == expected);
  }

  stand_in::object_counts expected;
};

class cuda_fixture : public driver_watch {
 public:
  const cuda::context gpu = open_device();
  user_kernels kernels{gpu};

  cuda_fixture() = default;
  cuda_fixture(const cuda_fixture&) = delete;
  cuda_fixture& operator=(const cuda_fixture&) = delete;
  ~cuda_fixture() { CHECK(succeeds(gpu.finish())); }

  /// Long enough for the host to get ahead of a real GPU.
  static constexpr long long late = 20'000'000;

  /// It counts up from 0 in row-major order.
  auto ramp_on_device(std::int64_t rows, std::int64_t columns) const {
    auto made = allocate<float, cuda::buffer>(gpu, dense_nd<2>{rows, columns}).value();
    write_ramp(made);
    return made;
  }

  /// Queues a kernel that adds 1 to each element, and that has not run when this returns.
  void add_one_late(const auto& to) { kernels.add_one(gpu.stream(), use(to, access::read_write).value(), late); }

  cu::stream_object new_stream() const { return cu::create_stream(native_of(gpu)).value(); }
};

}  // namespace haft::test::on_cuda

namespace haft::test::stand_in {

inline std::ostream& operator<<(std::ostream& out, const object_counts& of) {
  return out << of.contexts << " contexts, " << of.streams << " streams, " << of.events << " events, " << of.modules
             << " modules, " << of.programs << " programs, " << of.allocations << " allocations, " << of.pinned
             << " pinned, " << of.shared << " shared";
}

}  // namespace haft::test::stand_in
