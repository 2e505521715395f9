// The layer's import extensions. A test's tags are the modes in which it runs.
#include "fixture.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace haft::test::layer::import_test {
namespace {

/// A memfd of two pages, standing for a dma-buf, and the application's own mapping of it.
struct frame {
  static constexpr std::size_t size = 8192;
  int fd = memfd_create("frame", MFD_CLOEXEC);
  std::uint8_t* bytes = nullptr;

  frame() {
    REQUIRE(ftruncate(fd, size) == 0);
    bytes = static_cast<std::uint8_t*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  }
  frame(const frame&) = delete;
  frame& operator=(const frame&) = delete;
  ~frame() {
    munmap(bytes, size);
    close(fd);
  }

  int reopen_read_only() const { return open(("/proc/self/fd/" + std::to_string(fd)).c_str(), O_RDONLY); }
};

bool is_open(int fd) { return fcntl(fd, F_GETFD) != -1; }

struct importer : fixture {
  frame file;

  owner<cl_mem> import_arm(void* memory, std::size_t size, std::vector<cl_import_properties_arm> properties = {}) {
    properties.push_back(0);
    auto* const import = extension<decltype(clImportMemoryARM)>("clImportMemoryARM");
    return {import(context.get(), CL_MEM_READ_WRITE, properties.data(), memory, size, &error), clReleaseMemObject};
  }

  owner<cl_mem> import_arm_fd(int fd, std::size_t size = frame::size, cl_bool is_protected = CL_FALSE) {
    return import_arm(&fd, size,
                      {CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM, CL_IMPORT_TYPE_PROTECTED_ARM,
                       static_cast<cl_import_properties_arm>(is_protected)});
  }

  owner<cl_mem> import_khr(int fd, std::size_t size = frame::size, cl_mem_flags flags = 0, void* host = nullptr) {
    const std::array<cl_mem_properties, 6> properties{
        0x2067, static_cast<cl_mem_properties>(fd), 0x2051, reinterpret_cast<std::uintptr_t>(device), 0, 0};
    return {clCreateBufferWithProperties(context.get(), properties.data(), flags, size, host, &error),
            clReleaseMemObject};
  }

  cl_int hand_over(const char* function, const owner<cl_mem>& buffer) const {
    cl_mem handle = buffer.get();
    auto* const enqueue = extension<decltype(clEnqueueAcquireExternalMemObjectsKHR)>(function);
    return finished(enqueue(queue.get(), 1, &handle, 0, nullptr, nullptr));
  }
  cl_int acquire(const owner<cl_mem>& buffer) const {
    return hand_over("clEnqueueAcquireExternalMemObjectsKHR", buffer);
  }
  cl_int release(const owner<cl_mem>& buffer) const {
    return hand_over("clEnqueueReleaseExternalMemObjectsKHR", buffer);
  }

  owner<cl_mem> import_qcom(void* host, std::size_t size, cl_uint policy = CL_MEM_HOST_WRITEBACK_QCOM) {
    cl_mem_ion_host_ptr description{{0x411D, policy}, file.fd, host};
    return make_buffer(size, CL_MEM_USE_HOST_PTR | CL_MEM_EXT_HOST_PTR_QCOM, &description);
  }

  /// A kernel sees the host's write, and the host the kernel's, with no map or transfer between.
  bool aliases(const owner<cl_mem>& buffer, std::uint8_t& first_byte) {
    first_byte = 41;
    return successor(buffer, buffer) == CL_SUCCESS && first_byte == 42;
  }
};

}  // namespace

TEST_CASE_METHOD(importer, "an extension that the mode lacks is refused", "[strict][discrete][arm][arm-1.0]") {
  CHECK(refused(import_khr(file.fd), CL_INVALID_PROPERTY, "no buffer properties"));
  CHECK(refused(import_qcom(file.bytes, 64), CL_INVALID_VALUE, "not allowed"));
}

TEST_CASE_METHOD(importer, "Arm's host import aliases, within its rules", "[arm][arm-1.0]") {
  two_pages host{};
  auto buffer = import_arm(&host[64], 128);
  CHECK(aliases(buffer, host[64]));
  CHECK(import_arm(&host[1024], 128) == nullptr);
  CHECK(error == CL_INVALID_OPERATION);
  CHECK(import_arm(&host[4096], 128) != nullptr);
  buffer.reset();
  CHECK(import_arm(&host[1024], 128) != nullptr);

  CHECK(refused(import_arm(&host[4], 128), CL_INVALID_VALUE, "cache line"));
  CHECK(refused(import_arm(host.data(), 100), CL_INVALID_VALUE, "cache lines"));
  CHECK(refused(import_arm(host.data(), 0), CL_INVALID_BUFFER_SIZE, "zero"));
  CHECK(refused(import_arm(file.bytes, 4096), CL_INVALID_OPERATION, "CPU mapping of a dma-buf"));
  CHECK(refused(import_arm(host.data(), 4096, {CL_IMPORT_TYPE_PROTECTED_ARM, CL_TRUE}), CL_INVALID_PROPERTY,
                "dma-buf only"));
  CHECK(refused(import_arm(host.data(), 4096, {CL_IMPORT_TYPE_ARM, 1}), CL_INVALID_PROPERTY, "not valid"));

  void* const hole = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(import_arm(hole, 4096) == nullptr);
  CHECK(error == CL_INVALID_OPERATION);
  munmap(hole, 4096);
}

TEST_CASE_METHOD(importer, "Arm's dma-buf import aliases, and needs its fd kept open", "[arm][arm-1.0]") {
  CHECK(aliases(import_arm_fd(file.fd), file.bytes[0]));
  CHECK(layer.log().at(1).properties == std::vector<std::int64_t>{0x40B2, 0x40B4, 0x40B5, 0});
  CHECK(is_open(file.fd));
  CHECK(refused(import_arm_fd(file.fd, frame::size + 1), CL_INVALID_BUFFER_SIZE, "more than the file's 8192"));
  CHECK(import_arm_fd(-1) == nullptr);

  const int read_only = file.reopen_read_only();
  auto buffer = import_arm_fd(read_only);
  const auto result = make_buffer(4);
  CHECK(successor(buffer, result) == CL_SUCCESS);
  CHECK(read(result) == 43);
  CHECK(refused(successor(result, buffer), CL_INVALID_OPERATION, "read-only"));
  close(read_only);
  buffer.reset();
  CHECK(violated("must stay open"));
}

TEST_CASE_METHOD(importer, "protected memory is out of reach of the host and of profiling", "[arm]") {
  const auto buffer = import_arm_fd(file.fd, frame::size, CL_TRUE);
  CHECK(aliases(buffer, file.bytes[0]));
  CHECK(refused(read(buffer), CL_INVALID_OPERATION, "protected"));
  CHECK(refused(map(make_part(buffer, 128, 4), CL_MAP_READ), CL_INVALID_OPERATION, "protected"));
  queue = make_queue(CL_QUEUE_PROFILING_ENABLE);
  CHECK(refused(successor(buffer, buffer), CL_INVALID_OPERATION, "profiling"));
}

TEST_CASE_METHOD(importer, "Arm's version 1.1 allows transfers, but no concurrent write anywhere", "[arm]") {
  const auto buffer = import_arm_fd(file.fd);
  CHECK(fill(buffer, 5) == CL_SUCCESS);
  std::uint8_t* const mapped = map(buffer, CL_MAP_READ | CL_MAP_WRITE);
  mapped[1] = mapped[0] + 1;
  unmap(buffer, mapped);
  CHECK(file.bytes[1] == 6);
  CHECK(refused(fill_on_two_queues(buffer, buffer, 4096), CL_INVALID_OPERATION, "races"));
}

TEST_CASE_METHOD(importer, "Arm's version 1.0 allows only kernels and sub-buffers", "[arm-1.0]") {
  const auto buffer = import_arm_fd(file.fd);
  const auto part = make_part(buffer, 128, 4);
  CHECK(aliases(part, file.bytes[128]));
  CHECK(refused(map(buffer, CL_MAP_READ), CL_INVALID_OPERATION, "1.1.0"));
  CHECK(refused(read(part), CL_INVALID_OPERATION, "1.1.0"));
  CHECK(refused(fill(buffer, 1), CL_INVALID_OPERATION, "1.1.0"));
  CHECK(refused(copy(make_buffer(4), buffer), CL_INVALID_OPERATION, "1.1.0"));
}

TEST_CASE_METHOD(importer, "external memory aliases, between acquire and release", "[khr][intel]") {
  auto buffer = import_khr(dup(file.fd));
  CHECK(refused(read(buffer), CL_INVALID_OPERATION, "not been acquired"));
  CHECK(refused(successor(make_part(buffer, 128, 4), make_buffer(4)), CL_INVALID_OPERATION, "not been acquired"));
  CHECK(refused(release(buffer), CL_INVALID_OPERATION, "not been acquired"));
  CHECK(refused(acquire(make_buffer(4)), CL_INVALID_MEM_OBJECT, "external handle"));

  CHECK(acquire(buffer) == CL_SUCCESS);
  CHECK(refused(acquire(buffer), CL_INVALID_OPERATION, "acquired already"));
  CHECK(aliases(buffer, file.bytes[0]));
  std::uint8_t* const mapped = map(buffer, CL_MAP_READ);
  CHECK(mapped[0] == 42);
  CHECK(refused(release(buffer), CL_INVALID_OPERATION, "mapped"));
  unmap(buffer, mapped);
  CHECK(release(buffer) == CL_SUCCESS);
  CHECK(refused(fill(buffer, 1), CL_INVALID_OPERATION, "not been acquired"));

  acquire(buffer);
  buffer.reset();
  CHECK(violated("still acquired"));
}

TEST_CASE_METHOD(importer, "an external memory import takes its fd only if it succeeds", "[khr][intel]") {
  int fd = dup(file.fd);
  CHECK(refused(import_khr(fd, frame::size + 1), CL_INVALID_BUFFER_SIZE, "more than"));
  CHECK(refused(import_khr(fd, 64, CL_MEM_ALLOC_HOST_PTR), CL_INVALID_VALUE, "not allowed"));
  CHECK(refused(import_khr(fd, 64, 0, file.bytes), CL_INVALID_HOST_PTR, "no host pointer"));
  CHECK(is_open(fd));
  auto buffer = import_khr(fd);
  CHECK(refused(import_khr(fd), CL_INVALID_PROPERTY, "earlier import"));
  buffer.reset();
  CHECK_FALSE(is_open(fd));

  fd = dup(file.fd);
  buffer = import_khr(fd);
  close(fd);
  buffer.reset();
  CHECK(violated("the import took it"));
}

TEST_CASE_METHOD(importer, "Qualcomm's import aliases, given pages and padding", "[qcom]") {
  CHECK(device_value<std::size_t>(CL_DEVICE_PAGE_SIZE_QCOM) == 4096);
  const std::size_t most = frame::size - device_value<std::size_t>(CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM);
  CHECK(most == 8128);
  const auto buffer = import_qcom(file.bytes, most);
  CHECK(aliases(buffer, file.bytes[0]));
  std::uint8_t* const mapped = map(buffer, CL_MAP_READ, 8);
  CHECK(mapped == file.bytes + 8);
  unmap(buffer, mapped);

  two_pages elsewhere{};
  CHECK(refused(import_qcom(file.bytes, most + 1), CL_INVALID_BUFFER_SIZE, "padding"));
  CHECK(refused(import_qcom(file.bytes + 64, 64), CL_INVALID_VALUE, "aligned to a page"));
  CHECK(refused(import_qcom(file.bytes + 4096, 64), CL_INVALID_VALUE, "not a mapping of the fd"));
  CHECK(refused(import_qcom(elsewhere.data(), 64), CL_INVALID_VALUE, "not a mapping of the fd"));
  CHECK(refused(import_qcom(file.bytes, 64, CL_MEM_HOST_UNCACHED_QCOM), CL_INVALID_VALUE, "cache policy"));

  const auto hidden = import_qcom(nullptr, 64, CL_MEM_HOST_IOCOHERENT_QCOM);
  CHECK(aliases(hidden, file.bytes[0]));
  CHECK(refused(map(hidden, CL_MAP_READ), CL_INVALID_OPERATION, "null address"));
}

}  // namespace haft::test::layer::import_test
