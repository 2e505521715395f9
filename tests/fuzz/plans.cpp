// Plan requests: plan_arena, validate_plan, and the lifetimes that a memory group turns into requests.
#include "input.hpp"

#include <haft/layout/dense.hpp>
#include <haft/memory/group.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace haft::fuzz::plans {
namespace {

using request_list = std::vector<buffer_request>;

bool alive_together(const buffer_request& a, const buffer_request& b) {
  return a.bytes != 0 && b.bytes != 0 && a.begin < b.end && b.begin < a.end;
}

bool well_formed(const request_list& buffers) {
  return std::ranges::all_of(buffers, [](const auto& b) { return b.begin < b.end && is_power_of_two(b.alignment); });
}

bool is_safe(const request_list& buffers, const arena_plan& plan) {
  if (!well_formed(buffers) || plan.offsets.size() != buffers.size() || !is_power_of_two(plan.alignment)) return false;
  const auto top = [&](std::size_t i) { return wide(plan.offsets[i]) + buffers[i].bytes; };
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (plan.offsets[i] % buffers[i].alignment != 0 || plan.alignment < buffers[i].alignment) return false;
    if (top(i) > plan.arena_bytes) return false;
    for (std::size_t j = 0; j < i; ++j) {
      if (alive_together(buffers[i], buffers[j]) && top(j) > plan.offsets[i] && top(i) > plan.offsets[j]) return false;
    }
  }
  return true;
}

wide peak_bytes(const request_list& buffers) {
  wide peak;
  for (const buffer_request& at : buffers) {
    wide alive;
    for (const buffer_request& b : buffers) {
      if (b.begin <= at.begin && at.begin < b.end) alive += b.bytes;
    }
    peak = std::max(peak, alive);
  }
  return peak;
}

/// No plan without needless gaps is higher.
wide stacked_height(const request_list& buffers) {
  wide height;
  for (const buffer_request& b : buffers) height += b.bytes == 0 ? 0 : wide(b.bytes) + b.alignment;
  return height;
}

/// The height of the best plan, by dropping the buffers onto each other in every order.
wide least_height(const request_list& buffers) {
  std::vector<std::size_t> order(buffers.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::vector<wide> tops(buffers.size());
  wide least = stacked_height(buffers);
  do {
    wide height;
    for (std::size_t i = 0; i < order.size() && height < least; ++i) {
      const buffer_request& next = buffers[order[i]];
      wide floor;
      for (std::size_t j = 0; j < i; ++j) {
        if (alive_together(next, buffers[order[j]])) floor = std::max(floor, tops[j]);
      }
      tops[i] = floor.rounded_up(next.alignment) + next.bytes;
      height = std::max(height, tops[i]);
    }
    least = std::min(least, height);
  } while (std::next_permutation(order.begin(), order.end()));
  return least;
}

void check_plan(const request_list& buffers, const arena_plan& plan) {
  FUZZ_EXPECT(is_safe(buffers, plan));
  wide highest;
  std::size_t alignment = 1;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    FUZZ_EXPECT(buffers[i].bytes != 0 || plan.offsets[i] == 0);
    highest = std::max(highest, wide(plan.offsets[i]) + buffers[i].bytes);
    alignment = std::max(alignment, buffers[i].alignment);
  }
  FUZZ_EXPECT(highest == plan.arena_bytes && alignment == plan.alignment);
  FUZZ_EXPECT(peak_bytes(buffers) == plan.lower_bound && plan.lower_bound <= plan.arena_bytes);
}

/// Damages a plan and its requests, perhaps harmlessly.
void check_validation(input& in, request_list buffers, arena_plan plan) {
  for (std::size_t edits = in.below(4); edits > 0 && !plan.offsets.empty(); --edits) {
    const std::size_t i = in.below(plan.offsets.size());
    const std::size_t j = in.below(plan.offsets.size());
    const std::size_t kind = in.below(8);
    if (kind == 0) plan.offsets[i] = in.mostly<std::size_t>(plan.offsets[j]);
    if (kind == 1) plan.offsets[i] = in.mostly<std::size_t>(wide(plan.offsets[j]) + buffers[j].bytes);
    if (kind == 2) plan.offsets[i] = in.mostly<std::size_t>(wide(plan.offsets[j]) - buffers[i].bytes);
    if (kind == 3) plan.arena_bytes = in.mostly<std::size_t>(wide(plan.arena_bytes) + in.between(-1, 100));
    if (kind == 4) plan.alignment = in.alignment();
    if (kind == 5) buffers[i].end = in.mostly(buffers[j].end);
    if (kind == 6) buffers[i].bytes = in.mostly<std::size_t>(buffers[j].bytes);
    if (kind == 7) plan.offsets.pop_back();
  }
  FUZZ_ACCEPTS(in, validate_plan(buffers, plan), is_safe(buffers, plan));
}

/// `reachable` is the height of some plan.
void check_capacity(input& in, const request_list& buffers, const arena_plan& quick, wide reachable) {
  const std::array<wide, 4> near{reachable, reachable - 1, wide(quick.arena_bytes) - 1, quick.lower_bound};
  const plan_options options{.capacity = in.mostly<std::size_t>(near[in.below(near.size())]),
                             .budget = in.below(256) << in.below(11)};
  const auto fitted = plan_arena(buffers, options);
  if (FUZZ_JUDGE(in, fitted, quick.arena_bytes <= options.capacity, true)) {
    check_plan(buffers, *fitted);
    FUZZ_EXPECT(fitted->arena_bytes <= options.capacity);
    FUZZ_EXPECT(quick.arena_bytes > options.capacity || *fitted == quick);
  } else if (fitted.error().code() == errc::does_not_fit) {
    FUZZ_EXPECT(reachable > options.capacity);
  } else {
    FUZZ_EXPECT(fitted.error().code() == errc::budget_exhausted && quick.lower_bound <= options.capacity);
  }
  if (in.below(8) == 7) {
    const auto again = plan_arena(buffers, options);
    FUZZ_EXPECT(fitted ? again && *again == *fitted : !again && again.error().message() == fitted.error().message());
  }
}

void check_requests(input& in, const request_list& buffers, std::optional<wide> reachable) {
  const bool valid = well_formed(buffers);
  const auto quick = plan_arena(buffers);
  if (!FUZZ_JUDGE(in, quick, valid && stacked_height(buffers) < SIZE_MAX, valid)) {
    FUZZ_EXPECT(quick.error().code() == (valid ? errc::overflow : errc::invalid_argument));
    check_validation(in, buffers, {SIZE_MAX, 0, 256, std::vector<std::size_t>(buffers.size())});
    return;
  }
  check_plan(buffers, *quick);
  check_validation(in, buffers, *quick);
  if (buffers.size() <= 5) {
    reachable = least_height(buffers);
    FUZZ_EXPECT(*reachable <= quick->arena_bytes);
  }
  if (in.flag()) check_capacity(in, buffers, *quick, reachable.value_or(quick->arena_bytes));
}

void any_requests(input& in) {
  request_list buffers(in.below(in.below(4) == 3 ? 40 : 8));
  const bool mixed = in.flag();
  const std::size_t common = in.alignment();
  for (buffer_request& b : buffers) {
    b.begin = in.number(-4, 20);
    b.end = in.mostly(wide(b.begin) + in.between(1, 12));
    b.bytes = in.number<std::size_t>(0, 255);
    b.alignment = mixed ? in.alignment() : common;
  }
  check_requests(in, buffers, {});
}

/// Fills a rectangle with bricks, so that a plan with no byte to spare exists and the greedy passes often miss it.
void tight_requests(input& in) {
  std::vector<std::size_t> outline(2 + in.below(12));
  const std::size_t height = 4 + in.below(60);
  const std::size_t unit = in.wild() ? SIZE_MAX / height >> in.below(8) : 1 + in.below(64);
  const bool aligned = in.flag();
  request_list buffers;
  while (buffers.size() < 48) {
    const auto first = std::ranges::min_element(outline);
    const std::size_t floor = *first;
    if (floor == height) break;
    const std::size_t top = std::min(height, floor + 1 + in.below(height / 2));
    auto last = first;
    for (std::size_t more = 1 + in.below(8); more > 0 && last != outline.end() && *last == floor; --more) *last++ = top;
    std::size_t alignment = aligned ? std::size_t{1} << in.below(6) : 1;
    while (floor * unit % alignment != 0) alignment /= 2;
    buffers.push_back({first - outline.begin(), last - outline.begin(), (top - floor) * unit, alignment});
    std::swap(buffers.back(), buffers[in.below(buffers.size())]);
  }
  check_requests(in, buffers, wide(height) * unit);
}

/// Declares tensors and lifetimes to a group, and keeps its own record of what must follow from them.
class declarations {
 public:
  explicit declarations(input& in) : in_(in), in_steps_(in.flag()), options_{.alignment = in.alignment()} {}

  void add() {
    const auto length = in_.number(0, 100);
    const pooled_options options{in_.alignment(), in_.number<std::size_t>(0, 16), in_.number<std::size_t>(0, 255)};
    const auto steps = in_steps_ && in_.flag() ? std::optional(any_steps()) : std::nullopt;
    const wide room = std::max(wide(length) * 4, wide(options.capacity));
    const bool valid = length >= 0 && is_power_of_two(options.alignment) && is_power_of_two(options_.alignment) &&
                       (!steps || steps->begin < steps->end);
    const std::size_t alignment = std::max({options.alignment, options_.alignment, sizeof(float)});
    const wide bytes = room == 0 ? 0 : room + options.tail_slack;
    auto added = group_.add<float>(dense<dynamic>{length}, steps, options);
    if (!FUZZ_JUDGE(in_, added, valid && room + options.tail_slack + alignment <= PTRDIFF_MAX,
                    valid && bytes <= PTRDIFF_MAX)) {
      return;
    }
    members_.push_back({std::move(*added), bytes, alignment, steps});
  }

  void declare() {
    if (members_.empty()) return;
    member& one = members_[in_.below(members_.size())];
    const std::size_t kind = in_.below(6);
    if (kind == 5) {
      one.pinned = FUZZ_ACCEPTS(in_, group_.pin(one.handle), true);
    } else if (in_steps_ && kind < 3) {
      const lifetime steps = any_steps();
      if (FUZZ_ACCEPTS(in_, group_.used_during(one.handle, steps), steps.begin < steps.end)) cover(one.steps, steps);
    } else if (in_steps_) {
      const auto step = in_.number(0, 20);
      if (FUZZ_ACCEPTS(in_, group_.used_at(one.handle, step), step != INT64_MAX)) cover(one.steps, {step, step + 1});
    } else if (kind < 2) {
      if (!FUZZ_ACCEPTS(in_, group_.start(one.handle), !one.started)) return;
      one.started = one.open = true;
      tick(one);
    } else if (kind < 4) {
      if (!FUZZ_ACCEPTS(in_, group_.end(one.handle), one.open)) return;
      one.open = false;
      cover(one.steps, {now_ - 1, now_});
    } else if (FUZZ_ACCEPTS(in_, group_.used_now(one.handle), true)) {
      tick(one);
    }
  }

  void check() {
    std::optional<lifetime> all;
    for (const member& one : members_) {
      if (one.steps) cover(all, *one.steps);
    }
    const auto requests = group_.requests();
    const bool complete = std::ranges::all_of(members_, [](const member& one) { return one.steps || one.pinned; });
    if (!FUZZ_ACCEPTS(in_, requests, complete)) return;
    FUZZ_EXPECT(requests->size() == members_.size());
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const member& one = members_[i];
      const buffer_request& got = (*requests)[i];
      const lifetime steps = one.pinned ? all.value_or(lifetime{0, 1}) : *one.steps;
      FUZZ_EXPECT(got.begin == steps.begin && got.end == (one.open ? all->end : steps.end));
      FUZZ_EXPECT(got.alignment == one.alignment && one.bytes <= got.bytes);
    }
    const auto plan = group_.plan();
    if (FUZZ_JUDGE(in_, plan, stacked_height(*requests) <= PTRDIFF_MAX, true)) check_plan(*requests, *plan);
  }

 private:
  struct member {
    tensor<float, dense<dynamic>, pooled> handle;
    wide bytes;
    std::size_t alignment = 1;
    std::optional<lifetime> steps;
    bool started = false;
    bool open = false;
    bool pinned = false;
  };

  static void cover(std::optional<lifetime>& steps, lifetime more) {
    steps = steps ? lifetime{std::min(steps->begin, more.begin), std::max(steps->end, more.end)} : more;
  }

  void tick(member& one) {
    cover(one.steps, {now_, now_ + 1});
    ++now_;
  }

  lifetime any_steps() {
    const auto begin = in_.number(0, 20);
    return {begin, in_.mostly(wide(begin) + in_.between(1, 8))};
  }

  input& in_;
  bool in_steps_;
  group_options options_;
  memory_group<> group_{options_};
  std::vector<member> members_;
  std::int64_t now_ = 0;
};

void declared_requests(input& in) {
  declarations group(in);
  for (std::size_t tensors = in.below(7); tensors > 0; --tensors) group.add();
  for (std::size_t calls = in.below(32); calls > 0; --calls) group.declare();
  group.check();
}

}  // namespace
}  // namespace haft::fuzz::plans

void haft::fuzz::fuzz_plans(input& in) {
  using namespace plans;
  constexpr std::array parts{any_requests, any_requests, tight_requests, declared_requests};
  parts[in.below(parts.size())](in);
}
