// What the public contexts of all APIs have in common.
#pragma once

#include <haft/detail/base/text.hpp>
#include <haft/detail/gpu/basic_event.hpp>

#include <bit>
#include <string>

namespace haft::detail::gpu {

/// A shared handle to the API's `context_state`. The API adds the ways to open one, and its native handles.
template <class State, class Event>
class basic_context {
 public:
  using event_type = Event;

  /// For haft's own use.
  explicit basic_context(context_state& state) : state_(std::static_pointer_cast<State>(state.shared_from_this())) {}

  // There is no move, so that a context is never left without a state.
  basic_context(const basic_context&) = default;
  basic_context& operator=(const basic_context&) = default;
  ~basic_context() = default;

  /// An event for all that is in the queue now. It flushes the queue, so that work on another one can wait for it.
  result<Event> mark() const {
    HAFT_TRY(state_->enter(callbacks::run));
    return state_->driver->mark().transform([this](event made) { return public_event(std::move(made)); });
  }

  /// Makes all that is queued from now on wait for these events, which may be of any queue that shares memory with this
  /// one. It does not block. It fails, and queues nothing, if the driver says that one of them has failed already.
  result<void> barrier(const basic_wait_list<Event>& after) const {
    std::vector<event_id> pending;
    for (auto* const one : after.handles()) {
      HAFT_TRY_ASSIGN(const bool is_pending, state_->driver->is_pending_elsewhere(id_of(one)));
      if (is_pending) pending.push_back(id_of(one));
    }
    return pending.empty() ? result<void>{} : state_->barrier(pending);
  }

  /// Blocks until the queue is empty, and the release callbacks of bindings that have ended have run. First it queues
  /// what the driver refused earlier, and what other threads have left for the context.
  result<void> finish() const { return state_->finish(); }

  /// How this context shares one kind of foreign memory, or why it does not.
  result<import_route> route(memory_source kind) const {
    if (!std::has_single_bit(static_cast<unsigned>(kind)) || !contains(memory_source::all, kind)) {
      return fail(errc::invalid_argument, "ask for the route of one kind of memory at a time");
    }
    if (!contains(allowed_sources(), kind)) {
      return fail(errc::unsupported, "sharing this kind of memory is switched off; see context::allow_sources");
    }
    if (kind != memory_source::shareable) return state_->route(kind);
    HAFT_TRY(state_->identity());
    return import_route{import_mechanism::khr_external, shareable_route};
  }

  /// The kinds of foreign memory that have a route: those that the device offers and that are allowed.
  memory_source import_sources() const {
    memory_source found = memory_source::none;
    for (unsigned bit = 1; bit <= static_cast<unsigned>(memory_source::all); bit *= 2) {
      if (route(memory_source{bit})) found = found | memory_source{bit};
    }
    return found;
  }

  /// From now on, a kind that is not among these is treated as if the device could not share it. At first all are.
  void allow_sources(memory_source kinds) const noexcept { state_->allowed = kinds; }
  memory_source allowed_sources() const noexcept { return state_->allowed; }

  /// The device memory that haft holds in this context: tensors, arenas, snapshots, and the buffers that copies pass
  /// through. Shareable memory counts in the context whose allocator made it. Imported and borrowed memory does not
  /// count, nor does what the driver adds or keeps for commands that are still queued.
  std::size_t live_bytes() const noexcept { return state_->meter->live_bytes(); }
  /// The most that has been live since the context was made, or since `reset_peak`.
  std::size_t peak_bytes() const noexcept { return state_->meter->peak_bytes(); }
  void reset_peak() const noexcept { state_->meter->reset_peak(); }

  friend bool operator==(const basic_context&, const basic_context&) = default;
  friend State& shared_state(const basic_context& of) noexcept { return *of.state_; }

 protected:
  Event public_event(event made) const noexcept { return Event(state_, std::move(made)); }

  std::shared_ptr<State> state_;
};

/// Gives host memory that the context's driver has pinned: `allocate<float>(layout, {.allocator = pinned(gpu)})` is an
/// ordinary host tensor, and a memory group takes it too. It may outlive the context. Pinning is slow, and the system
/// cannot page such memory out, so allocate it once and in moderation.
template <class State, class Event>
allocator pinned(const basic_context<State, Event>& in) noexcept {
  return {shared_state(in).pinned};
}

/// For `context::open(name)`. It matches a part of a device's name or of its maker's, in any case.
struct device_filter {
  std::string_view wanted;
  std::string refused{};  ///< The devices that did not match, for the error.

  bool accepts(const std::string& name, const std::string& maker) {
    if (contains_ignoring_case(name, wanted) || contains_ignoring_case(maker, wanted)) return true;
    const std::string entry = join(name, " (", maker, ")");
    if (refused.find(entry) == std::string::npos) refused += join(refused.empty() ? "" : ", ", entry);
    return false;
  }

  error no_match(std::string_view api) const {
    return fail(errc::no_device, "no ", api, " device is named \"", wanted, "\"; there are: ", refused);
  }
};

}  // namespace haft::detail::gpu
