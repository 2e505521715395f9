// Carries a producer's tensor to a consumer, as planned.
#pragma once

#include <haft/runtime/access.hpp>
#include <haft/runtime/copy.hpp>
#include <haft/runtime/edge_plan.hpp>

#include <memory>
#include <optional>
#include <string>

namespace haft {

/// For the consumer's tensor of an edge that copies.
struct connect_options {
  /// Makes it a managed tensor of the consumer's factory. Give its lifetime here, or declare uses of `edge::output`.
  bool managed = false;
  std::optional<lifetime> steps{};
};

/// For each frame: the producer writes, `run`, the consumer reads `output`, `release`. Move-only.
class edge {
 public:
  /// Makes the consumer's tensor. The producer's need have no memory yet. The destination of a copy is allocated now,
  /// unless it is managed. Fails if `produced` is not of the plan's
  /// factory, and for a deferred plan as `plan_edge` does.
  static result<edge> connect(const factory_registry& registry, const edge_plan& plan, const any_tensor& produced,
                              const connect_options& options = {}) {
    HAFT_TRY(detail::any_handles::check_live(produced));
    const auto decided = decide(registry, plan, produced);
    HAFT_TRY(decided);
    edge made(*decided, produced);
    if (made.plan_.consumer_factory == deferred_factory) return made;
    const auto consumer = registry.find(made.plan_.consumer_factory);
    HAFT_TRY(consumer);
    const factory_options& wanted = detail::factories::state(*consumer).options;
    const bool is_direct = made.plan_.strategy == edge_strategy::direct;
    const bool is_sub_tensor =
        plan.producer_factory != deferred_factory && produced.storage() == storage_kind::sub_view;
    made.alignment_ = is_direct && is_sub_tensor ? 1 : wanted.alignment;  // a sub-tensor starts anywhere
    made.tail_slack_ = wanted.tail_slack;
    if (is_direct) return made;

    const tensor_info packed = produced.info().packed();
    auto own = made.plan_.strategy == edge_strategy::exported ? consumer->unbound(produced.info(), access_mode::read)
               : options.managed                              ? consumer->managed(packed, options.steps)
                                                              : consumer->allocate(packed);
    HAFT_TRY(own);
    made.consumed_ = std::move(*own);
    made.output_ = read_only(made.consumed_);
    return made;
  }

  edge(edge&&) = default;
  edge& operator=(edge&&) = default;
  ~edge() = default;

  /// The consumer's tensor: a read-only view, which stays the same from run to run.
  const any_tensor& output() const noexcept { return output_; }
  /// It is never deferred.
  const edge_plan& plan() const noexcept { return plan_; }
  /// Why the last run went as it did; before the first, the plan's reason.
  const std::string& reason() const noexcept { return reason_; }

  /// Makes `output` show the producer's present values, and says how. That is the plan's strategy, except that memory
  /// which the consumer's device then refuses to share is copied.
  ///
  /// After an export, the producer's memory stays in place until `release`: to free or bind it fails as busy.
  result<edge_strategy> run(const executor& threads = {}) {
    if (plan_.strategy == edge_strategy::exported) return run_export(threads);
    if (plan_.strategy == edge_strategy::copy) {
      HAFT_TRY(copy(produced_, consumed_, threads));
    } else if (!produced_.empty()) {
      HAFT_TRY(detail::any_handles::check_live(produced_));
      const auto memory = detail::memory_facts::of(produced_);
      HAFT_TRY(memory);
      HAFT_TRY(detail::check_aligned(memory->alignment, alignment_));
      if (memory->tail_slack < tail_slack_) {
        return detail::fail(errc::too_small, "\"", plan_.consumer_factory, "\" needs a tail slack of ", tail_slack_,
                            " bytes, got ", memory->tail_slack);
      }
    }
    return plan_.strategy;
  }

  /// Ends an export, after the work that the consumer has queued on it, so that the producer may write again. Fails as
  /// busy while the consumer maps or uses it. For the other strategies it does nothing.
  result<void> release() { return plan_.strategy == edge_strategy::exported ? consumed_.unbind() : result<void>{}; }

 private:
  edge(edge_plan plan, const any_tensor& produced)
      : plan_(std::move(plan)), reason_(plan_.reason), produced_(read_only(produced)), output_(produced_) {}

  static result<edge_plan> decide(const factory_registry& registry, const edge_plan& plan, const any_tensor& produced) {
    if (plan.producer_factory == deferred_factory) {
      const detail::device_table& table = detail::any_handles::table(produced);
      const detail::offer given{produced.to_string(), plan.producer_factory, &table, table.exports, false, &produced};
      return detail::choose_strategy(registry, given, plan.consumer, plan.options);
    }
    const auto producer = registry.find(plan.producer_factory);
    HAFT_TRY(producer);
    HAFT_TRY(detail::factories::check_home(*producer, produced));
    const auto consumer = registry.find(plan.consumer_factory);
    HAFT_TRY(consumer);
    if (plan.strategy == edge_strategy::exported) {
      if (const auto obstacle = detail::obstacle_to_export(detail::offer::of({}, *producer), *consumer, {})) {
        return detail::fail(errc::unsupported, "the planned export cannot be made: ", *obstacle);
      }
      if (!produced.is_dense() && !consumer->has_sub_tensors()) return packing(plan, *producer, *consumer);
    } else if (plan.strategy != edge_strategy::copy) {
      HAFT_TRY(detail::factories::check_home(*consumer, produced));
      const auto wanted = consumer->arranged(produced.info());
      if (produced.storage() != storage_kind::sub_view && (!wanted || *wanted != produced.info())) {
        return detail::fail(errc::invalid_argument, "the tensor (", produced.to_string(), ") lacks the padding of \"",
                            consumer->id(), "\"");
      }
    }
    return plan;
  }

  /// In place of an export of strides that the consumer's kernels do not take.
  static result<edge_plan> packing(edge_plan plan, const factory& producer, const factory& consumer) {
    plan.strategy = edge_strategy::copy;
    plan.reason = detail::join("\"", consumer.id(), "\" has no sub-tensors");
    if (producer.capabilities().maps && consumer.capabilities().maps && consumer.capabilities().allocates) return plan;
    return detail::fail(errc::unsupported, "the planned export cannot be made: ", plan.reason);
  }

  /// Binds the consumer's tensor to the memory of `from`, which is held in place until that binding has ended.
  result<void> bind_to(const any_tensor& from, bool allow_copy) const {
    using detail::any_handles;
    struct loan {
      detail::lease<detail::any_memory> held;
      detail::exported_memory memory;
    };
    auto region = any_handles::lease(from, access_mode::read);
    HAFT_TRY(region);
    const detail::device_table& table = any_handles::table(from);
    auto memory = table.export_memory(region->memory());
    const auto lent = std::make_shared<loan>(loan{std::move(region->held), std::move(memory)});
    const std::int64_t first = lent->memory.offset + lent->held.offset;
    const std::int64_t size = detail::to_index(size_of(from.type()));
    if (first % size != 0) {
      return detail::fail(errc::misaligned, "an offset of ", first, " bytes is no whole number of elements");
    }
    return any_handles::bind(consumed_, {table.exported, lent->memory.value.get()},
                             {.origin = first / size, .allow_copy = allow_copy}, lent);
  }

  /// For an importer that takes no snapshots: whole pages of the same kind of memory, which any device that shares can
  /// share.
  result<void> bind_to_staged(bool as_host_memory, const executor& threads) const {
    using detail::any_handles;
    const tensor_info& info = produced_.info();
    const std::size_t page = std::max<std::size_t>(alignment_, 4096);
    const allocate_options pages{.alignment = page, .capacity = detail::align_up(*info.allocation_bytes(), page)};
    const detail::device_table& table = any_handles::table(produced_);
    const auto context = table.context(any_handles::holder(produced_));
    const auto staged =
        as_host_memory ? allocate(info, pages)
                       : detail::any_place{table, context.get(), any_handles::code(produced_)}.allocate(info, pages);
    HAFT_TRY(staged);
    HAFT_TRY(copy(without_repeats(produced_), without_repeats(*staged), threads));
    return bind_to(*staged, false);
  }

  /// One position of each axis that was broadcast. The tensor is live and not empty.
  static any_tensor without_repeats(const any_tensor& whole) {
    any_tensor part = without_quantization(whole);
    for (std::size_t axis = 0; axis < part.rank(); ++axis) {
      if (part.strides()[axis] == 0) part = *slice_axis(part, axis, 0, 1);
    }
    return part;
  }

  result<edge_strategy> run_export(const executor& threads) {
    HAFT_TRY(detail::any_handles::check_live(produced_));
    if (produced_.empty()) return edge_strategy::exported;
    const bool as_host_memory = detail::any_handles::table(produced_).exports == memory_source::host;
    if (as_host_memory && produced_.capabilities().maps) {  // which carries no fence, so the producer is waited for
      HAFT_TRY(map(produced_, access::read).and_then([](auto mapped) { return mapped.end(); }));
    }
    HAFT_TRY(produced_.memory_info());
    HAFT_TRY(release());  // first, since a driver may refuse two imports of the same pages

    const result<void> shared = bind_to(produced_, false);
    if (!shared && !bind_to(produced_, true) && !bind_to_staged(as_host_memory, threads)) return shared.error();
    reason_ = shared ? plan_.reason : detail::join("the memory could not be shared: ", shared.error().message());
    return shared ? edge_strategy::exported : edge_strategy::copy;
  }

  edge_plan plan_;
  std::string reason_;
  // What the consumer asks of the producer's memory.
  std::size_t alignment_ = 1;
  std::size_t tail_slack_ = 0;
  any_tensor produced_;
  any_tensor consumed_;  // the consumer's root, unless the edge is direct
  any_tensor output_;
};

}  // namespace haft
