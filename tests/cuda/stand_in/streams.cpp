// Streams, events and graphs. A command runs as late as CUDA allows: when a call waits for it, or has asked many times.
#include "state.hpp"

#include <algorithm>
#include <utility>

namespace haft::test::stand_in {
namespace {

constexpr int queries_before_running = 16;

struct event {
  context* in = nullptr;
  point at{};
};
using graph = std::vector<command>;

table<event>& events() {
  static auto* const one = new table<event>;
  return *one;
}
table<graph>& graphs() {
  static auto* const one = new table<graph>;
  return *one;
}

bool is_passed(const point& at) { return at.of == nullptr || at.of->queued - at.of->pending.size() >= at.count; }
point end_of(const std::shared_ptr<stream>& of) { return {of, of->queued}; }

// NOLINTNEXTLINE(misc-no-recursion): a command waits only for earlier ones
void run_until(const point& at) {
  while (!is_passed(at)) {
    const command next = std::move(at.of->pending.front());
    for (const point& earlier : next.after) run_until(earlier);
    at.of->pending.pop_front();
    at.of->queries = 0;
    const bool can_run = std::ranges::all_of(next.uses, [](const auto& one) { return one->is_ready && !one->is_gone; });
    if (!can_run && !all().is_lost)
      note_violation(next.what + " ran before its memory was allocated, or after it went");
    if (next.work && (next.uses.empty() || (can_run && !all().is_lost))) next.work();
  }
}

CUresult wait_for(const point& at) {
  if (!is_passed(at)) ++all().stalls;
  run_until(at);
  return CUDA_SUCCESS;
}

CUresult ask_about(const point& at) {
  if (!is_passed(at) && !all().is_held && ++at.of->queries >= queries_before_running) run_until(at);
  return is_passed(at) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/// The streams that this one keeps order with by itself: the legacy stream, or for that all the blocking ones.
std::vector<std::shared_ptr<stream>> partners_of(const stream& one) {
  std::vector<std::shared_ptr<stream>> found;
  for (const auto& other : all().running) {
    const bool is_partner = one.is_blocking && other->is_blocking && one.is_legacy != other->is_legacy;
    if (is_partner && other->in == one.in) found.push_back(other);
  }
  return found;
}

bool is_captured_implicitly(const stream& one) {
  return one.is_legacy && std::ranges::any_of(partners_of(one), [](const auto& other) { return other->is_captured; });
}

std::shared_ptr<stream> uncaptured(CUstream handle) {
  std::shared_ptr<stream> found = stream_of(handle);
  if (!found->is_captured && !is_captured_implicitly(*found)) return found;
  break_captures();
  violate("the stream is being captured", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

/// For a call that asks about all that the stream has.
point tail_of(CUstream handle) {
  const std::shared_ptr<stream> found = uncaptured(handle);
  const auto is_busy = [](const auto& other) { return !other->pending.empty(); };
  if (std::ranges::any_of(partners_of(*found), is_busy) && found->is_legacy) enqueue(handle, {"a wait"});
  return end_of(found);
}

}  // namespace

std::shared_ptr<stream> stream_of(CUstream handle) {
  if (handle != nullptr && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    std::shared_ptr<stream> found = all().streams[handle];
    require(found->in == &current(), "the stream is of another context than the current one");
    return found;
  }
  const std::thread::id owner = handle == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id();
  for (const auto& one : all().running) {
    if (one->is_default && one->in == &current() && one->owner == owner) return one;
  }
  return all().running.emplace_back(std::make_shared<stream>(
      stream{.in = &current(), .is_default = true, .owner = owner, .is_legacy = handle != CU_STREAM_PER_THREAD}));
}

CUresult enqueue(CUstream handle, command next) {
  const std::shared_ptr<stream> on = stream_of(handle);
  if (on->is_captured) {
    on->captured.push_back(std::move(next));
    return on->is_invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  }
  uncaptured(handle);
  for (const auto& other : partners_of(*on)) {
    if (!other->pending.empty()) next.after.push_back(end_of(other));
  }
  on->pending.push_back(std::move(next));
  ++on->queued;
  if (all().is_lost) run_all();
  return CUDA_SUCCESS;
}

void drain(CUstream handle) { wait_for(tail_of(handle)); }

void run_all() {
  for (const auto& one : all().running) run_until(end_of(one));
}

void break_captures() {
  for (const auto& one : all().running) one->is_invalidated = one->is_captured;
}

void mark_gone(needed& object) {
  object.is_gone = true;
  for (const auto& one : all().running) {
    for (const command& waiting : one->pending) {
      if (std::ranges::none_of(waiting.uses, [&](const auto& used) { return used.get() == &object; })) continue;
      if (!all().is_lost) note_violation(waiting.what + " is queued, and still needs what is being destroyed");
    }
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return enter(__func__, in_context, [&] {
    std::erase_if(all().running, [](const auto& one) {
      return !one->is_default && one->pending.empty() && !all().streams.all.contains(one.get());
    });
    ++all().live.streams;
    const stream made{.in = &current(), .is_blocking = (flags & CU_STREAM_NON_BLOCKING) == 0};
    return all().streams.add(handle, all().running.emplace_back(std::make_shared<stream>(made)));
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return enter(__func__, in_context | undoes,
               [&] { return uncaptured(handle), all().streams.take(handle), --all().live.streams, CUDA_SUCCESS; });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* found) {
  return enter(__func__, anywhere, [&] {
    const bool is_default = handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    if (is_default && !has_current()) return CUDA_ERROR_INVALID_CONTEXT;
    *found = reinterpret_cast<CUcontext>(is_default ? &current() : all().streams[handle]->in);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return enter(__func__, in_context | unsafe | asks, [&] { return ask_about(tail_of(handle)); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return enter(__func__, in_context | unsafe | asks, [&] { return wait_for(tail_of(handle)); });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent awaited, unsigned /*flags*/) {
  return enter(__func__, in_context, [&] {
    uncaptured(handle);  // the stand-in captures no event, and a graph cannot depend on one from outside
    return enqueue(handle, {.what = "a wait", .after = {events()[awaited]->at}});
  });
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* argument) {
  return enter(__func__, in_context, [&] {
    return enqueue(handle, {"a host function", [=] { function(argument); }, {std::make_shared<needed>()}});
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  return enter(__func__, in_context,
               [&] { return ++all().live.events, events().add(handle, std::make_shared<event>(event{&current()})); });
}

CUresult cuEventDestroy(CUevent handle) {
  return enter(__func__, in_context | undoes, [&] { return events().take(handle), --all().live.events, CUDA_SUCCESS; });
}

CUresult cuEventRecord(CUevent handle, CUstream in) {
  return enter(__func__, in_context, [&] {
    require(events()[handle]->in == uncaptured(in)->in, "the event and the stream are of different contexts");
    enqueue(in, {"an event"});
    events()[handle]->at = end_of(stream_of(in));
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return enter(__func__, in_context | unsafe | asks, [&] { return ask_about(events()[handle]->at); });
}

CUresult cuEventSynchronize(CUevent handle) {
  return enter(__func__, in_context | unsafe | asks, [&] { return wait_for(events()[handle]->at); });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return enter(__func__, in_context, [&] {
    const std::shared_ptr<stream> found = stream_of(handle);
    if (is_captured_implicitly(*found)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = found->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
              : found->is_captured  ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                    : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  });
}

/// Every capture is in the global mode, which is the strictest.
CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode /*mode*/) {
  return enter(__func__, in_context, [&] {
    require(!uncaptured(handle)->is_legacy, "the legacy stream cannot be captured");
    stream_of(handle)->is_captured = true;
    ++all().captures;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* made) {
  return enter(__func__, in_context, [&] {
    const std::shared_ptr<stream> found = stream_of(handle);
    require(std::exchange(found->is_captured, false), "the stream is not being captured");
    --all().captures;
    const auto commands = std::make_shared<graph>(std::exchange(found->captured, {}));
    if (std::exchange(found->is_invalidated, false)) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return graphs().add(made, commands);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph of, unsigned long long /*flags*/) {
  return enter(__func__, in_context, [&] { return graphs().add(made, std::make_shared<graph>(*graphs()[of])); });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream in) {
  return enter(__func__, in_context, [&] {
    for (const command& one : *graphs()[handle]) enqueue(in, one);
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return enter(__func__, undoes, [&] { return graphs().take(handle), CUDA_SUCCESS; });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return enter(__func__, undoes, [&] { return graphs().take(handle), CUDA_SUCCESS; });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace haft::test::stand_in
