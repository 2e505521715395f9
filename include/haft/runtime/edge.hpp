// Carries a producer's tensor to a consumer, as planned.
#pragma once

#include <haft/detail/erased/edge_export.hpp>
#include <haft/runtime/edge_plan.hpp>

#include <optional>
#include <string>

namespace haft {

/// For the consumer's tensor of an edge that copies.
struct connect_options {
  /// Puts it in the group of the consumer's factory. Give its lifetime here, or declare uses of `edge::output`.
  bool pooled = false;
  std::optional<lifetime> steps{};
};

/// For each frame: the producer writes, `run`, the consumer reads `output`, `release`. Move-only.
class edge {
 public:
  /// Makes the consumer's tensor. The producer's need have no memory yet. One whose layout the consumer's kernels
  /// cannot take is copied, whatever the plan. The destination of a copy is allocated now, unless it is pooled. Fails
  /// if `produced` is not of the plan's factory, and for a deferred plan as `plan_edge` does.
  ///
  /// The kernels cannot take a layout that lacks their padding, or that is not dense if they take no sub-tensors. A
  /// view has its root's padding along each of the two innermost axes whose stride it keeps.
  static result<edge> connect(const factory_registry& registry, const edge_plan& plan, const any_tensor& produced,
                              const connect_options& options = {}) {
    HAFT_TRY(detail::any_handles::check_live(produced));
    auto decided = decide(registry, plan, produced);
    HAFT_TRY(decided);
    edge made(std::move(*decided));
    if (made.plan_.consumer_factory != deferred_factory) made.consumer_ = *registry.find(made.plan_.consumer_factory);
    HAFT_TRY(made.attach(produced, options));
    return made;
  }

  edge(edge&&) = default;
  edge& operator=(edge&&) = default;
  ~edge() = default;

  /// The consumer's tensor: a read-only view, which stays the same until `reconnect`.
  const any_tensor& output() const noexcept { return output_; }
  /// As `connect` decided it: the strategy is never deferred.
  const edge_plan& plan() const noexcept { return plan_; }
  /// Why the last run went as it did; before the first, the plan's reason.
  const std::string& reason() const noexcept { return refusal_.empty() ? plan_.reason : refusal_; }

  /// Makes `output` show the producer's present values, and says how. That is the plan's strategy, except that memory
  /// which the consumer's device then refuses to share is copied. Fails as invalid_state if the producer's root has
  /// been resized since it was connected.
  ///
  /// After an export, the producer's memory stays in place until `release`: to free or bind it fails as busy.
  ///
  /// A run that fails to export leaves the output as it was. A direct run fails if the memory lacks the factory's
  /// padding, slack or alignment. A view needs no alignment if the plan's producer is a factory and the consumer takes
  /// sub-tensors.
  result<edge_strategy> run(const executor& threads = {}) {
    HAFT_TRY(detail::any_handles::check_live(produced_));
    if (resizes_of(produced_) != resizes_) {
      return detail::fail(errc::invalid_state, "the producer's tensor has been resized since it was connected as ",
                          produced_.info().to_string(), "; give it to reconnect()");
    }
    if (plan_.strategy == edge_strategy::copy) {
      HAFT_TRY(copy(produced_, consumed_, threads));
    } else if (produced_.empty()) {
      return plan_.strategy;
    } else if (plan_.strategy == edge_strategy::exported) {
      const auto refusal = detail::export_to(consumed_, produced_, threads);
      HAFT_TRY(refusal);
      refusal_.clear();
      if (*refusal) {
        refusal_ = detail::message_from([&] { return "the memory could not be shared: " + (*refusal)->message(); });
        return edge_strategy::copy;
      }
    } else {
      HAFT_TRY(detail::any_handles::look(produced_));
      if (consumer_) HAFT_TRY(detail::check_memory(*consumer_, produced_, is_sub_tensor_));
    }
    return plan_.strategy;
  }

  /// Ends an export, after the work that the consumer has queued on it, so that the producer may write again. Fails as
  /// busy while the consumer maps or uses it. For the other strategies it does nothing.
  result<void> release() { return plan_.strategy == edge_strategy::exported ? consumed_.unbind() : result<void>{}; }

  /// Takes the producer's tensor after a `resize`, or another on its device, and keeps the strategy. It ends an export.
  /// The destination of a copy is resized; beyond its capacity it is replaced, and a pooled one fails as too small.
  /// Afterwards ask for `output` again.
  result<void> reconnect(const any_tensor& produced) {
    HAFT_TRY(detail::any_handles::check_live(produced_));
    HAFT_TRY(detail::any_handles::check_live(produced));
    if (!detail::any_place::of(produced_).holds(produced)) {
      return detail::fail(errc::invalid_argument, "the tensor (", produced.to_string(),
                          ") has another device or context than the one that was connected, on ",
                          produced_.device_name());
    }
    if (consumer_ && plan_.strategy != edge_strategy::copy) {
      if (const auto obstacle = detail::obstacle_in_layout(*consumer_, produced)) {
        return detail::fail(errc::unsupported, *obstacle, ", so (", produced.to_string(),
                            ") needs an edge that copies; connect another");
      }
    }
    return attach(produced, {});
  }

 private:
  explicit edge(edge_plan plan) : plan_(std::move(plan)) {}

  static std::size_t resizes_of(const any_tensor& live) noexcept {
    return detail::any_handles::holder(live).block->resizes;
  }

  /// The plan for this tensor. Its consumer's factory is in the registry, or for a direct edge may be deferred.
  static result<edge_plan> decide(const factory_registry& registry, edge_plan plan, const any_tensor& produced) {
    const detail::device_table& table = detail::any_handles::table(produced);
    if (plan.producer_factory == deferred_factory) {
      return detail::choose_strategy(registry, detail::offer::of(produced, plan.producer_factory), plan.consumer,
                                     plan.options);
    }
    const auto producer = registry.find(plan.producer_factory);
    HAFT_TRY(producer);
    HAFT_TRY(detail::factories::check_home(*producer, produced));
    if (plan.strategy == edge_strategy::direct && plan.consumer_factory == deferred_factory) return plan;
    const auto consumer = registry.find(plan.consumer_factory);
    HAFT_TRY(consumer);
    if (plan.strategy == edge_strategy::copy) return plan;
    if (plan.strategy == edge_strategy::direct) {
      HAFT_TRY(detail::factories::check_home(*consumer, produced));
    } else if (plan.strategy != edge_strategy::exported) {
      return detail::fail(errc::invalid_argument, "a plan from \"", producer->id(), "\" cannot have the strategy ",
                          name_of(plan.strategy), "; take one from plan_edge");
    } else if (const auto obstacle =
                   detail::obstacle_to_export(detail::offer::of(std::string(), *producer), *consumer, {})) {
      return detail::fail(errc::unsupported, "the planned export cannot be made: ", *obstacle);
    }
    auto obstacle = detail::obstacle_in_layout(*consumer, produced);
    if (!obstacle) return plan;
    plan.strategy = edge_strategy::copy;
    plan.reason = std::move(*obstacle);
    if (detail::can_copy(table, *consumer)) return plan;
    return detail::fail(errc::unsupported, plan.reason, ", and (", produced.to_string(), ") cannot be copied to it");
  }

  result<any_tensor> make_consumed(const tensor_info& info, const connect_options& options) const {
    if (plan_.strategy == edge_strategy::exported) return consumer_->unbound(info, access_mode::read);
    return options.pooled ? consumer_->pooled(info.as_dense(), options.steps) : consumer_->allocate(info.as_dense());
  }

  /// Makes or refits the consumer's root, which is to have `wanted`. One that is replaced loses its memory, so that an
  /// earlier `output` shows no stale values.
  result<void> fit_consumed(const tensor_info& info, const tensor_info& wanted, const connect_options& options) {
    const bool copies = plan_.strategy == edge_strategy::copy;
    if (consumed_ && copies) {
      auto resized = consumed_.resize(wanted);
      if (resized || consumed_.storage() == storage_kind::pooled) return resized;
    }
    auto own = make_consumed(info, options);
    HAFT_TRY(own);
    if (consumed_) HAFT_TRY(copies ? consumed_.free() : consumed_.unbind());
    consumed_ = std::move(*own);
    return {};
  }

  /// Copying a quantized tensor's info may throw, so every such copy is made before anything changes.
  result<void> attach(const any_tensor& produced, const connect_options& options) {
    const bool is_part = produced.storage() == storage_kind::sub_view;
    any_tensor view = read_only(produced);
    if (plan_.strategy == edge_strategy::direct) {
      output_ = read_only(produced);
    } else {
      const tensor_info& info = produced.info();
      auto wanted = consumer_->arranged(plan_.strategy == edge_strategy::copy ? info.as_dense() : info);
      HAFT_TRY(wanted);
      HAFT_TRY(fit_consumed(info, *wanted, options));
      output_ = detail::any_handles::make_view(consumed_, std::move(*wanted), 0, false);
    }
    produced_ = std::move(view);
    is_sub_tensor_ = is_part && plan_.producer_factory != deferred_factory && consumer_ && consumer_->has_sub_tensors();
    resizes_ = resizes_of(produced_);
    return {};
  }

  edge_plan plan_;
  std::string refusal_;              // empty unless the last run copied what it was to export
  std::optional<factory> consumer_;  // none if it takes any tensor
  any_tensor produced_;
  std::size_t resizes_ = 0;  // of its root, when it was connected
  bool is_sub_tensor_ = false;
  any_tensor consumed_;  // the consumer's root, unless the edge is direct
  any_tensor output_;
};

}  // namespace haft
