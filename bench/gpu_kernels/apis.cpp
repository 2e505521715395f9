// Puts each API's raw calls and its device behind the one interface.
#include "api.hpp"

#ifdef HAFT_BENCH_CUDA
#include "cuda_device.hpp"
#endif
#ifdef HAFT_BENCH_GLES
#include "gles_device.hpp"
#endif
#ifdef HAFT_BENCH_OPENCL
#include "opencl_device.hpp"
#endif
#ifdef HAFT_BENCH_VULKAN
#include "vulkan_device.hpp"
#endif

#include <algorithm>

namespace kernel_bench {
namespace {

template <class Raw>
concept pins = requires(Raw& raw) { raw.make_pinned(std::size_t{}); };

template <class Raw>
class api_of final : public api {
  using memory = typename Raw::memory;

 public:
  explicit api_of(const char* name) : raw_(name) {}

  static api_entry entry() {
    return {Raw::api, pins<Raw>,
            [](const char* name) -> std::unique_ptr<api> { return std::make_unique<api_of>(name); }};
  }

  std::string device_name() const override { return raw_.gpu.device().name; }
  bool is_gpu() const override { return raw_.gpu.device().is_gpu(); }

  std::size_t make_buffers(std::size_t bytes) override {
    bytes = std::min(bytes, raw_.largest_buffer() / 4 * 4);
    source_ = raw_.make_buffer(bytes);
    destination_ = raw_.make_buffer(bytes);
    return bytes;
  }
  void write_source(std::size_t offset, std::span<const std::byte> bytes) override {
    raw_.write(source_, offset, bytes);
  }
  void read_destination(std::span<std::byte> bytes) override { raw_.read(destination_, bytes); }
  void copy_bytes(std::size_t bytes) override { raw_.copy(source_, destination_, bytes); }
  void launch_nothing() override { raw_.launch_nothing(source_, destination_); }
  void upload_pinned([[maybe_unused]] std::size_t bytes) override {
    if constexpr (pins<Raw>) raw_.upload(raw_pinned(bytes), destination_, bytes);
  }
  void download_pinned([[maybe_unused]] std::size_t bytes) override {
    if constexpr (pins<Raw>) raw_.download(source_, raw_pinned(bytes), bytes);
  }
  void finish() override { raw_.finish(); }

  haft::any_tensor tensor_in(end buffer, const haft::tensor_info& info, std::int64_t origin) override {
    const auto native = buffer == end::source ? source_ : destination_;
    if constexpr (requires { Raw::lent(native); }) {
      return haft::import_memory<memory>(raw_.gpu, Raw::lent(native), info, {.origin = origin}).value();
    } else {
      return haft::import_memory<memory>(raw_.gpu, native, info, {.origin = origin}).value();
    }
  }
  std::function<void()> typed_copy(const haft::strided_nd<4>& pixels, const haft::strided_nd<4>& planes,
                                   const haft::affine& conversion) override {
    return [in = haft::borrow<const std::uint8_t, memory>(raw_.gpu, source_, pixels).value(),
            out = haft::borrow<float, memory>(raw_.gpu, destination_, planes).value(),
            conversion] { haft::copy(in, out, conversion).value(); };
  }
  std::function<void()> resampler(const resample_task& task) override {
    const haft::dense_nd<2> layout{task.frames, frame_bytes};
    const auto all = haft::clone(haft::borrow<const std::uint8_t, memory>(raw_.gpu, source_, layout).value()).value();
    std::vector<haft::image::picture<std::uint8_t, haft::sub_view, memory>> frames;
    for (std::size_t nth = 0; nth < task.frames; ++nth) {
      const auto frame = haft::index<0>(all, nth).value();
      frames.push_back(task.are_apart ? picture_in(haft::clone(frame).value()) : picture_in(frame));
    }
    return [task, frames, out = haft::borrow<float, memory>(raw_.gpu, destination_, task.batch).value(),
            call = 0]() mutable { task.run(frames, out, call++); };
  }
  haft::allocator pinned() override { return haft::detail::gpu::pinned(raw_.gpu); }
  haft::result<haft::any_tensor> allocate_shareable(const haft::tensor_info& info) override {
    return haft::allocate<memory>(raw_.gpu, info, {.allocator = shareable(raw_.gpu)});
  }
  haft::result<haft::any_tensor> import_tensor(const haft::any_tensor& from) override {
    return haft::import_memory<memory>(raw_.gpu, from);
  }

 private:
  /// Every transfer has the size of the first.
  std::byte* raw_pinned(std::size_t bytes)
    requires pins<Raw>
  {
    if (pinned_ == nullptr) pinned_ = raw_.make_pinned(bytes);
    return pinned_;
  }

  Raw raw_;
  typename Raw::buffer source_{};
  typename Raw::buffer destination_{};
  std::byte* pinned_ = nullptr;
};

}  // namespace

const std::vector<api_entry>& all_apis() {
  static const std::vector<api_entry> all{
#ifdef HAFT_BENCH_CUDA
      api_of<cuda_device>::entry(),
#endif
#ifdef HAFT_BENCH_VULKAN
      api_of<vulkan_device>::entry(),
#endif
#ifdef HAFT_BENCH_OPENCL
      api_of<opencl_device>::entry(),
#endif
#ifdef HAFT_BENCH_GLES
      api_of<gles_device>::entry(),
#endif
  };
  return all;
}

}  // namespace kernel_bench
