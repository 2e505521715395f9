// Adds the CUDA devices to the random model, and CUDA to the kernels' tests.
#include "fixture.hpp"
#include "gpu_kernels/device.hpp"
#include "model/add_subject.hpp"

namespace haft::test::on_cuda::subjects {
namespace {

using model::value;

/// One context for both devices, so that they copy to each other on it.
std::shared_ptr<cuda_fixture> shared_rig() {
  static std::weak_ptr<cuda_fixture> last;
  std::shared_ptr<cuda_fixture> rig = last.lock();
  if (rig == nullptr) last = rig = std::make_shared<cuda_fixture>();
  return rig;
}

/// model/subject_on.hpp says what a kit is.
class model_kit {
  const std::shared_ptr<cuda_fixture> rig_ = shared_rig();

 public:
  const cuda::context context = rig_->gpu;

  std::vector<value> read(const auto& used) const {
    std::vector<value> found(static_cast<std::size_t>(used.extent(0) * used.extent(1) * used.extent(2)));
    const raw_memory out(context, found.size() * sizeof(value));
    rig_->kernels.gather(context.stream(), used, out.get());
    download(context, out.get(), std::as_writable_bytes(std::span(found)));
    return found;
  }
  void write(const auto& used, value first) const { rig_->kernels.scatter(context.stream(), used, first); }
  void allow_sharing(bool allowed) const { context.allow_sources(allowed ? memory_source::all : ~memory_source::host); }

  result<void> finish() const {
    HAFT_TRY(context.finish());
    const std::vector<std::string> broken = played != nullptr ? played->take_violations() : std::vector<std::string>{};
    return broken.empty() ? result<void>{} : error(errc::driver, broken.front());
  }
};

class buffer_kit : public model_kit {
 public:
  using device = cuda::buffer;

  void add_foreign(std::span<const value> contents) {
    upload(context, memory_.emplace_back(context, contents.size_bytes()).get(), std::as_bytes(contents));
  }
  void* native(int foreign) const { return model::nth(memory_, foreign).get(); }
  void* source(int foreign) const { return native(foreign); }
  void peek(int foreign, std::span<value> start) const {
    download(context, native(foreign), std::as_writable_bytes(start));
  }

 private:
  std::vector<raw_memory> memory_;
};

struct imported_host_kit : model::foreign_pages, model_kit {
  using device = cuda::imported_host;
};

const bool has_subjects = [] {
  model::subjects_on_request()["cuda::buffer"] = [](std::vector<model::subject>& all) {
    model::add_gpu<buffer_kit>(all, {.excludes = {.by_root = true}, .borrows = true, .queues_copies = true});
  };
  model::subjects_on_request()["cuda::imported_host"] = [](std::vector<model::subject>& all) {
    model::add_gpu<imported_host_kit>(
        all, {.excludes = {.by_buffer = true, .by_root = true}, .queues_copies = true, .shares = true});
  };
  return true;
}();

class raw_cuda_buffer final : public raw_buffer {
 public:
  /// The allocation ends with the contents, so that a memory checker sees a kernel go past them.
  raw_cuda_buffer(const cuda::context& gpu, const raw_bytes& contents, std::size_t alignment)
      : gpu_(gpu), size_(contents.size()), memory_(gpu, size_ + (alignment % 16)) {
    first_ = memory_.get<std::byte>() + (alignment % 16);
    upload(gpu, first_, contents);
    id = cu::id_of(cu::address_of(first_));
  }
  ~raw_cuda_buffer() override { CHECK(succeeds(gpu_.finish())); }

  raw_bytes read() const override {
    raw_bytes contents(size_);
    download(gpu_, first_, contents);
    return contents;
  }

 private:
  cuda::context gpu_;
  std::size_t size_;
  raw_memory memory_;
  std::byte* first_;
};

struct cuda_kernels : cuda_fixture, kernel_device {
  test::kernels::kernel_driver& driver() override { return shared_state(gpu).cu.kernels(); }
  std::unique_ptr<raw_buffer> make_buffer(const raw_bytes& contents, std::size_t alignment) override {
    return std::make_unique<raw_cuda_buffer>(gpu, contents, alignment);
  }
};

const bool has_cuda_kernels = add_kernel_api<cuda_kernels>("cuda");

}  // namespace
}  // namespace haft::test::on_cuda::subjects
