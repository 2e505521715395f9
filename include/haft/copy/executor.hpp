// Lets a large copy run on the caller's threads. haft starts none of its own.
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace haft {

struct copy_report;

namespace detail {
struct executors;
}

/// Borrows a parallel loop: something to call as `run(count, task)`, which calls `task(k)` once for each k in
/// [0, count), on any threads and in any order, and returns when all those calls have. Tasks do not throw.
///
///     const auto run = [&](std::size_t count, haft::executor::task task) { pool.parallel_for(count, task); };
///     haft::copy(source, destination, haft::executor{pool.size(), run});
class executor {
 public:
  /// Cheap to copy, and valid until `run` returns.
  class task {
   public:
    void operator()(std::size_t index) const noexcept { call_(work_, index); }

   private:
    friend executor;
    task(const void* work, void (*call)(const void*, std::size_t)) noexcept : work_(work), call_(call) {}

    const void* work_;
    void (*call_)(const void*, std::size_t);
  };

  /// Runs everything on the calling thread.
  constexpr executor() = default;

  /// A copy is cut into at most `threads` tasks. One too small to gain from that does not call `run` at all. Each task
  /// takes an equal stretch of the copy, of 256 KiB or more, and no two write the same byte. Tasks that unpack 4-bit
  /// elements take 128 Ki elements or more, and write atomically a byte that they share.
  template <std::invocable<std::size_t, task> Run>
  executor(std::size_t threads, const Run& run) noexcept
      : threads_(threads), run_(&run), call_([](const void* erased, std::size_t count, task each) {
          (*static_cast<const Run*>(erased))(count, each);
        }) {}

  /// The same for a plain function.
  template <std::invocable<std::size_t, task> Run>
    requires std::is_function_v<Run>
  executor(std::size_t threads, Run* run) noexcept
      : threads_(threads),
        run_(reinterpret_cast<const void*>(run)),
        call_([](const void* erased, std::size_t count, task each) {
          reinterpret_cast<Run*>(const_cast<void*>(erased))(count, each);
        }) {}

  template <std::invocable<std::size_t, task> Run>
  executor(std::size_t /*threads*/, const Run&& /*run*/) noexcept {
    static_assert(std::is_void_v<Run>, "haft: an executor only borrows its loop; keep the lambda in a variable");
  }

  std::size_t threads() const noexcept { return threads_; }

  /// Calls `work(k)` for each k in [0, count).
  template <class Work>
  void for_each(std::size_t count, const Work& work) const {
    const task each{&work, [](const void* erased, std::size_t index) { (*static_cast<const Work*>(erased))(index); }};
    if (call_ != nullptr) {
      call_(run_, count, each);
    } else {
      for (std::size_t index = 0; index < count; ++index) each(index);
    }
  }

 private:
  friend detail::executors;

  copy_report* report_ = nullptr;
  bool is_apart_ = false;
  std::size_t threads_ = 1;
  const void* run_ = nullptr;
  void (*call_)(const void*, std::size_t, task) = nullptr;
};

/// `explain_copy` gives a copy an executor that carries a report. Every route passes its executor on, and whatever
/// would touch memory adds to the report instead.
struct detail::executors {
  static executor explaining(executor threads, copy_report& report) noexcept {
    threads.report_ = &report;
    return threads;
  }

  /// Null unless the copy is only to be explained.
  static copy_report* report_of(const executor& threads) noexcept { return threads.report_; }

  /// For a copy that is explained with made-up addresses, which must not be taken for an overlap.
  static executor apart(executor threads) noexcept {
    threads.is_apart_ = threads.report_ != nullptr;
    return threads;
  }
  static bool is_apart(const executor& threads) noexcept { return threads.is_apart_; }
};

}  // namespace haft
