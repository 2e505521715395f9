#include "sweep.hpp"

#include <string>

namespace haft::test::faults {
namespace {

std::string text_of(const trial::place& where) { return where.file_name() + (":" + std::to_string(where.line())); }

/// Whatever ends a trial, the test's own code then runs unharmed.
class ordered_failure {
 public:
  ordered_failure(fault& of, std::size_t nth, lasting how_long) : fault_(of) { of.order(nth, how_long); }
  ordered_failure(const ordered_failure&) = delete;
  ordered_failure& operator=(const ordered_failure&) = delete;
  ~ordered_failure() { fault_.cancel(); }

 private:
  fault& fault_;
  heap_watch watch_{true};
};

struct tally {
  std::size_t injected = 0;
  std::size_t returned = 0;
};

/// Gives whether the failure struck.
bool run_trial(fault& of, std::size_t nth, lasting how_long, const std::function<void(trial&)>& scenario,
               const sweep_options& options, tally& all) {
  INFO("failing " << of.name() << ", number " << nth << (how_long == lasting::once ? "" : " and all after it"));
  const std::ptrdiff_t blocks = live_heap_blocks();
  const std::ptrdiff_t bytes = live_tensor_bytes();
  trial one(of, how_long);
  bool has_struck = false;
  {
    const ordered_failure failure(of, nth, how_long);
    scenario(one);
    has_struck = one.has_returned_failure() || of.has_struck();
  }
  options.afterwards();
  REQUIRE(eventually([&] { return one.have_callbacks_run_once(); }));
  eventually([&] { return live_tensor_bytes() == bytes && (options.shares_context || live_heap_blocks() <= blocks); });
  REQUIRE(live_tensor_bytes() == bytes);
  if (!options.shares_context) REQUIRE(live_heap_blocks() <= blocks);
  all.injected += has_struck ? 1U : 0U;
  all.returned += one.has_returned_failure() ? 1U : 0U;
  return has_struck;
}

}  // namespace

void trial::expect(bool holds, const place& where) {
  if (holds) return;
  const heap_watch unwatched(false);
  FAIL_CHECK("not as expected at " << text_of(where));
}

release_callback trial::callback(std::size_t number) {
  is_made_.at(number) = true;
  return [&runs = runs_.at(number)] { ++runs; };
}

bool trial::have_callbacks_run_once() const {
  for (std::size_t number = 0; number < runs_.size(); ++number) {
    if (runs_[number] != (is_made_[number] ? 1 : 0)) return false;
  }
  return true;
}

void trial::note_failure(const error* returned, const place& where) {
  const heap_watch unwatched(false);
  const bool has_struck = fault_.has_struck();
  fault_.cancel();
  has_returned_failure_ = has_returned_failure_ || has_struck;
  if (has_struck && (returned != nullptr ? fault_.explains(*returned) : &fault_ == &heap_fault())) return;
  FAIL("the ordered failure does not explain \"" << (returned != nullptr ? returned->message() : "std::bad_alloc")
                                                 << "\" at " << text_of(where));
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void trial::give_up(const error& returned, const place& where) {
  const heap_watch unwatched(false);
  FAIL("a second try failed with \"" << returned.message() << "\" at " << text_of(where));
}

void sweep(fault& of, const std::function<void(trial&)>& scenario, const sweep_options& options) {
  tally all;
  for (const lasting how_long : {lasting::once, lasting::until_returned}) {
    for (std::size_t nth = 1; run_trial(of, nth, how_long, scenario, options, all);) ++nth;
    if (options.only_once) break;
  }
  INFO("swept " << of.name() << ": " << all.injected << " injected, " << all.returned << " returned");
#ifndef __cpp_exceptions
  if (&of == &heap_fault()) return;  // only the nothrow forms fail here, and a scenario may use none
#endif
  CHECK(all.returned > 0);
}

}  // namespace haft::test::faults
