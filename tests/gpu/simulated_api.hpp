// A GPU API on the core whose queues run nothing until somebody waits for them, so that a missing order always shows.
// It exports memory as memfds, has binary semaphores and no kernels, and records each breach of sharing_driver's rules.
#pragma once

#include "faults/sweep.hpp"

#include <haft/detail/gpu/async_map.hpp>
#include <haft/haft.hpp>

#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <filesystem>

namespace haft::test::simulated {

namespace core = detail::gpu;

struct abilities {
  std::uint8_t gpu = 1;
  std::uint8_t driver = 0;
  bool makes_semaphores = false;
  bool imports_semaphores = true;
  bool imports_memory = true;
};

class call_fault final : public faults::counted_fault {
 public:
  std::string_view name() const override { return "a call of the simulated driver"; }
  bool explains(const error& returned) const override { return returned.code() == errc::driver; }
  bool is_of_driver() const override { return true; }
};

/// All queues share it.
struct machine {
  std::recursive_mutex mutex;
  call_fault calls;
  int breaches = 0;
  int host_waits = 0;  ///< Those that found work to wait for.
  int imports = 0;
  int live_buffers = 0;
  int live_semaphores = 0;
};
inline machine the_machine;

class queue final : public core::driver, core::sharing_driver, core::kernel_driver {
 public:
  explicit queue(abilities given) : core::driver({.name = "a simulated GPU", .buffer_alignment = 64}), can(given) {}

  abilities can;

  /// Gives the place of the command, which has run once `run_to` has reached it.
  std::size_t enqueue(std::function<void()> command) {
    const std::lock_guard lock(the_machine.mutex);
    commands_.push_back(std::move(command));
    return has_run_ + commands_.size();
  }

  // NOLINTNEXTLINE(misc-no-recursion): a wait for a semaphore runs the other queue
  void run_to(std::size_t place) {
    const std::lock_guard lock(the_machine.mutex);
    for (; has_run_ < place; ++has_run_, commands_.pop_front()) commands_.front()();
  }

  result<core::buffer> allocate(std::size_t bytes) override { return new_buffer(bytes, -1); }
  result<core::buffer> share(core::buffer_id id) override {
    const std::lock_guard lock(the_machine.mutex);
    ++record_of(id).holds;
    return core::buffer(*this, id);
  }
  void release(core::buffer_id id) noexcept override {
    const std::lock_guard lock(the_machine.mutex);
    if (--record_of(id).holds != 0) return;
    --the_machine.live_buffers;
    delete &record_of(id);
  }
  result<core::pinned_memory> pin(std::size_t /*bytes*/) override { return core::pinned_memory{}; }

  result<void> acquire_external(core::buffer_id id) override { return set_acquired(id, true); }
  result<void> release_external(core::buffer_id id) override { return set_acquired(id, false); }

  result<void> move(const core::bus& on, const core::rectangle& shape, std::byte* address,
                    std::int64_t offset) override {
    HAFT_TRY(call());
    const std::size_t place = enqueue([=, way = on.way, bytes = bytes_of(on.on_device.id)] {
      shape.for_each_row([&](std::int64_t here, std::int64_t there, std::size_t size) {
        std::byte* const on_device = bytes.get() + offset + there;
        std::memcpy(way == core::direction::upload ? on_device : address + here,
                    way == core::direction::upload ? address + here : on_device, size);
      });
    });
    if (on.last == nullptr) run_to(place);
    if (on.last != nullptr) *on.last = {*this, core::event_id{place + 1}};
    return {};
  }
  result<void> copy(core::buffer_id from, core::byte_range run, core::buffer_id to, std::size_t offset) override {
    HAFT_TRY(call());
    enqueue([=, in = bytes_of(from), out = bytes_of(to)] {
      std::memcpy(out.get() + offset, in.get() + run.begin, run.size());
    });
    return {};
  }
  bool can_fill(core::byte_range /*run*/, std::size_t /*pattern_bytes*/) const noexcept override { return true; }
  result<void> fill(core::buffer_id id, core::byte_range run, std::span<const std::byte> pattern) override {
    HAFT_TRY(call());
    enqueue([run, out = bytes_of(id), kept = std::vector(pattern.begin(), pattern.end())] {
      for (std::size_t i = 0; i < run.size(); ++i) out.get()[run.begin + i] = kept[i % kept.size()];
    });
    return {};
  }

  core::kernel_driver& kernels() noexcept override { return *this; }
  std::string_view lack_of_kernels() const override { return "has no kernels"; }
  core::sharing_driver* sharing() noexcept override { return this; }

  result<core::event> marker() override {
    return call().transform([this] { return core::event(*this, core::event_id{end() + 1}); });
  }
  result<core::event> share(core::event_id id) override { return core::event(*this, id); }
  void release(core::event_id /*id*/) noexcept override {}
  result<core::event_state> state_of(core::event_id id) override {
    const std::lock_guard lock(the_machine.mutex);
    return core::event_state{place_of(id) <= has_run_};
  }
  result<bool> is_pending_elsewhere(core::event_id /*id*/) override { return false; }
  result<void> follow(std::span<const core::event_id> /*events*/) override { return {}; }
  result<void> flush() override { return {}; }
  result<void> wait(core::event_id id) override {
    const std::lock_guard lock(the_machine.mutex);
    if (place_of(id) > has_run_) ++the_machine.host_waits;
    run_to(place_of(id));
    return {};
  }
  result<void> finish() override { return wait(core::event_id{end() + 1}); }

 private:
  struct record {
    std::shared_ptr<std::byte> bytes;
    bool is_held_by_others;
    int holds = 1;
  };

  /// The signal that no wait has consumed yet, if any.
  struct payload {
    std::shared_ptr<queue> by;
    std::size_t place = 0;
  };

  struct semaphore final : core::semaphore {
    semaphore(queue& in, std::shared_ptr<payload> of) : on(in), shared(std::move(of)) { ++the_machine.live_semaphores; }
    semaphore(const semaphore&) = delete;
    semaphore& operator=(const semaphore&) = delete;
    ~semaphore() override {
      --the_machine.live_semaphores;
      if (unpaired() == this) unpaired() = nullptr;
    }

    result<void> signal(core::buffer_id memory) override {
      const std::lock_guard lock(the_machine.mutex);
      HAFT_TRY(call());
      if (shared->by || !record_of(memory).is_held_by_others) ++the_machine.breaches;
      *shared = {on.self.lock(), on.end()};
      return {};
    }
    result<void> wait(core::buffer_id /*memory*/) override {
      const std::lock_guard lock(the_machine.mutex);
      HAFT_TRY(call());
      if (!shared->by) ++the_machine.breaches;
      on.enqueue([signalled = shared] {
        const payload taken = std::exchange(*signalled, {});
        if (taken.by) taken.by->run_to(taken.place);
      });
      return {};
    }

    queue& on;
    std::shared_ptr<payload> shared;
  };

  static result<void> call() {
    const std::lock_guard lock(the_machine.mutex);
    return the_machine.calls.fails_now() ? error(errc::driver, "refused") : result<void>{};
  }

  static record& record_of(core::buffer_id id) noexcept {
    return *std::bit_cast<record*>(static_cast<std::uintptr_t>(id));
  }
  static std::size_t place_of(core::event_id id) noexcept { return static_cast<std::size_t>(id) - 1; }

  std::size_t end() const {
    const std::lock_guard lock(the_machine.mutex);
    return has_run_ + commands_.size();
  }

  static std::shared_ptr<std::byte> bytes_of(core::buffer_id id) {
    const std::lock_guard lock(the_machine.mutex);
    if (record_of(id).is_held_by_others) ++the_machine.breaches;
    return record_of(id).bytes;
  }

  static result<void> set_acquired(core::buffer_id id, bool is_acquired) {
    const std::lock_guard lock(the_machine.mutex);
    HAFT_TRY(call());
    if (std::exchange(record_of(id).is_held_by_others, !is_acquired) != is_acquired) ++the_machine.breaches;
    return {};
  }

  result<core::buffer> new_buffer(std::size_t bytes, int fd) {
    const std::lock_guard lock(the_machine.mutex);
    HAFT_TRY(call());
    void* const mapped =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    std::shared_ptr<std::byte> owned(static_cast<std::byte*>(mapped), [bytes](void* at) { ::munmap(at, bytes); });
    auto* const made = new record{std::move(owned), fd >= 0};
    ++the_machine.live_buffers;
    return core::buffer(*this, core::buffer_id{std::bit_cast<std::uintptr_t>(made)});
  }

  result<core::gpu_identity> identity() override { return core::gpu_identity{{can.gpu}, {can.driver}}; }

  result<core::exported_allocation> make_memory(std::size_t bytes) override {
    HAFT_TRY(call());
    detail::sys::unique_fd made(::memfd_create("simulated", MFD_CLOEXEC));
    if (::ftruncate(made.get(), static_cast<off_t>(bytes)) != 0) return detail::sys::last_error("ftruncate");
    return core::exported_allocation{{*identity(), bytes}, std::move(made)};
  }
  result<core::buffer> import_memory(const core::export_facts& facts, int fd) override {
    if (!can.imports_memory) return error(errc::driver, "the import was refused");
    ++the_machine.imports;
    return new_buffer(static_cast<std::size_t>(facts.bytes), fd);
  }

  bool makes_semaphores() const noexcept override { return can.makes_semaphores; }
  bool imports_semaphores() const noexcept override { return can.imports_semaphores; }

  /// The core imports a semaphore twice right after making it. This is the first of those, until the second comes.
  static semaphore*& unpaired() {
    static thread_local semaphore* one = nullptr;
    return one;
  }
  result<detail::sys::unique_fd> make_semaphore() override {
    HAFT_TRY(call());
    return detail::sys::unique_fd(::memfd_create("semaphore", MFD_CLOEXEC));
  }
  result<std::unique_ptr<core::semaphore>> import_semaphore(int /*fd*/) override {
    const std::lock_guard lock(the_machine.mutex);
    HAFT_TRY(call());
    const semaphore* const first = std::exchange(unpaired(), nullptr);
    auto made = std::make_unique<semaphore>(*this, first != nullptr ? first->shared : std::make_shared<payload>());
    if (first == nullptr) unpaired() = made.get();
    return std::unique_ptr<core::semaphore>(std::move(made));
  }

  static error no_kernels() { return {errc::unsupported, "no kernels"}; }
  result<core::kernel_limits> limits() override { return no_kernels(); }
  result<std::unique_ptr<core::kernel_program>> build(const core::kernel_variant& /*variant*/,
                                                      const core::kernel_limits& /*limits*/) override {
    return no_kernels();
  }
  result<void> launch(const core::kernel_program& /*program*/, const core::kernel_plan& /*plan*/,
                      const core::kernel_buffers& /*buffers*/) override {
    return no_kernels();
  }
  result<core::constant_buffer> make_constants(std::span<const std::byte> /*contents*/) override {
    return no_kernels();
  }

 public:
  std::weak_ptr<queue> self;

 private:
  std::deque<std::function<void()>> commands_;
  std::size_t has_run_ = 0;
};

struct state final : core::context_state {
  explicit state(const std::shared_ptr<queue>& of) : core::context_state(of), own(*of) { of->self = of; }
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() override { static_cast<void>(close()); }

  result<core::import_route> route(memory_source /*kind*/) const override {
    return core::no_route(traits.name, "that", "it is simulated");
  }

  queue& own;
};

using event = core::basic_event<void*>;

struct context : core::basic_context<state, event> {
  using basic_context::basic_context;

  // NOLINTNEXTLINE(modernize-return-braced-init-list): the constructor is explicit
  static context open(abilities can = {}) { return context(*std::make_shared<state>(std::make_shared<queue>(can))); }
};

struct buffer : core::sharing_device<core::basic_device<context, void*>> {
  static constexpr std::string_view name = "simulated::buffer";
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  struct source {};

  static result<owner> allocate(const context& in, const allocation_request& request) {
    if (wants_shareable(request)) return allocate_shareable(in, request);
    HAFT_TRY_ASSIGN(core::buffer made, shared_state(in).driver->allocate(request.bytes));
    const block_info info{.where = {static_cast<std::uint64_t>(made.get()), 0, request.bytes}, .alignment = 64};
    const core::block whole{&shared_state(in), {made.get(), request.bytes}, 0, info, info.where};
    return owner(whole, core::ending::driver_memory, {std::move(made)});
  }

  static result<owner> import_from(const context& in, source /*from*/, const import_request& /*request*/) {
    return in.route(memory_source::native).error();
  }
};

static_assert(device<buffer>);

/// Each test starts with a fresh machine, and has to leave it with no breach, no object and no more open fds.
struct fixture {
  fixture() { the_machine.breaches = the_machine.host_waits = the_machine.imports = 0; }
  fixture(const fixture&) = delete;
  fixture& operator=(const fixture&) = delete;
  ~fixture() {
    CHECK(the_machine.breaches == 0);
    CHECK(the_machine.live_buffers == 0);
    CHECK(the_machine.live_semaphores == 0);
    CHECK(open_exports() == 0);
  }

  /// How many fds of this API's memory and semaphores the process has.
  static int open_exports() {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code gone;
      const std::string target = std::filesystem::read_symlink(entry, gone).string();
      if (target.starts_with("/memfd:simulated") || target.starts_with("/memfd:semaphore")) ++count;
    }
    return count;
  }
};

using row = dense_nd<1>;

inline tensor<int, row, owned, buffer> shareable_row(const context& in, std::int64_t length = 16) {
  return allocate<int, buffer>(in, row{length}, {.allocator = core::shareable(in)}).value();
}

/// Whether each element of a row has this value.
inline bool is_all(const auto& given, int value) {
  std::vector<int> found(static_cast<std::size_t>(given.size()));
  copy(given, borrow(found, row{given.size()}).value()).value();
  return std::ranges::count(found, value) == given.size();
}

}  // namespace haft::test::simulated
