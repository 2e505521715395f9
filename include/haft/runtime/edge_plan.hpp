// Chooses a producer's factory, and how its tensor reaches each consumer. Nothing here touches memory.
#pragma once

#include <haft/detail/erased/edge_rules.hpp>
#include <haft/runtime/registry.hpp>

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace haft {

/// One side of an edge: a layer, a backend, or the application.
struct endpoint {
  std::string name{};                    ///< For messages.
  std::vector<std::string> factories{};  ///< Ids, in order of preference. None means the default.
  std::string default_factory{};         ///< The id that `haft::default_factory` stands for.
  /// For a producer that is a network's input: the kinds of memory in which the caller will bring it.
  memory_source input = memory_source::none;
};

enum class edge_strategy : std::uint8_t {
  direct,    ///< The consumer takes the producer's tensor.
  exported,  ///< The consumer's tensor imports the producer's memory.
  copy,      ///< The consumer has its own tensor, which is copied to.
  deferred,  ///< Not known until `edge::connect` sees the producer's tensor.
};

constexpr std::string_view name_of(edge_strategy strategy) noexcept {
  constexpr std::array<std::string_view, 4> names{"direct", "exported", "copy", "deferred"};
  return static_cast<std::size_t>(strategy) < names.size() ? names[static_cast<std::size_t>(strategy)] : "unknown";
}

struct edge_options {
  bool allow_import = true;
};

struct edge_plan {
  edge_strategy strategy = edge_strategy::deferred;
  std::string producer_factory{};
  std::string consumer_factory{};  ///< `deferred_factory` if the consumer takes any tensor.
  std::string reason{};            ///< Why it is this strategy and no better one, for people.

  // What a deferred edge is decided from.
  endpoint consumer{};
  edge_options options{};
};

struct output_plan {
  std::string factory{};           ///< The producer's.
  std::vector<edge_plan> edges{};  ///< One for each consumer.
};

namespace detail {

/// The endpoint's ids, with its own default in place of `default_factory`. Each is a factory's, or `deferred_factory`.
inline result<std::vector<std::string>> resolve(const factory_registry& registry, const endpoint& side) {
  std::vector<std::string> ids = side.factories;
  if (ids.empty()) ids.emplace_back(default_factory);
  for (std::string& id : ids) {
    if (id == default_factory) {
      if (side.default_factory.empty()) {
        return fail(errc::invalid_argument, "\"", side.name, "\" asks for its default factory, and names none");
      }
      id = side.default_factory;
    }
    if (id == deferred_factory) continue;
    if (const auto found = registry.find(id); !found) {
      return fail(errc::invalid_argument, "\"", side.name, "\": ", found.error().message());
    }
  }
  return ids;
}

/// What the rules ask of the producer's side, which is a factory or else the tensor itself.
struct offer {
  std::string name;
  std::string id;
  const device_table* table;
  memory_source exports;
  bool needs_padding;
  std::shared_ptr<const void> context;
  const any_tensor* tensor = nullptr;

  static offer of(const std::string& name, const factory& made_by) {
    const factory_state& state = factories::state(made_by);
    return {name, made_by.id(), state.table, made_by.export_sources(), made_by.needs_padding(), state.context};
  }

  static offer of(const any_tensor& given, const std::string& id) {
    const any_place home = any_place::of(given);
    const bool is_private = home.table.shares() && !home.table.is_shareable(any_handles::holder(given));
    return {given.to_string(), id,    &home.table, is_private ? memory_source::none : home.table.exports, false,
            home.context,      &given};
  }

  /// The tail slack is unknown while the tensor has no memory.
  bool suits(const factory& consumer) const {
    if (tensor == nullptr) return consumer.id() == id;
    return consumer.is_home_of(*tensor) && !obstacle_in_layout(consumer, *tensor) &&
           (tensor->has_memory() ? check_memory(consumer, *tensor, false).has_value() : !consumer.needs_padding());
  }
};

/// Why the consumer's factory cannot import what is offered, if it cannot.
inline std::optional<std::string> obstacle_to_export(const offer& from, const factory& to,
                                                     const edge_options& options) {
  if (!options.allow_import) return "import is switched off";
  if (from.exports == memory_source::none) return join("\"", from.id, "\" exports nothing");
  const factory_state& importer = factories::state(to);
  if ((from.exports & to.import_sources()) == memory_source::none || !importer.table->imports(*from.table->exported)) {
    return join("\"", to.id(), "\" does not import what \"", from.id, "\" exports");
  }
  if (from.table->shares() &&
      from.table->gpu_of(from.context.get()) != importer.table->gpu_of(importer.context.get())) {
    return join("\"", from.id, "\" and \"", to.id(), "\" are on different GPUs");
  }
  if (from.needs_padding || to.needs_padding())
    return join("\"", from.needs_padding ? from.id : to.id(), "\" needs padding");
  return from.tensor != nullptr ? obstacle_in_layout(to, *from.tensor) : std::nullopt;
}

inline bool can_copy(const device_table& from, const factory& to) noexcept {
  return from.capabilities.maps && to.capabilities().maps && to.capabilities().allocates;
}

/// The first rule that matches any of the consumer's factories wins.
inline result<edge_plan> choose_strategy(const factory_registry& registry, const offer& from, const endpoint& consumer,
                                         const edge_options& options) {
  const auto ids = resolve(registry, consumer);
  HAFT_TRY(ids);
  const auto chosen = [&](edge_strategy strategy, const std::string& id, std::string reason) {
    return edge_plan{strategy, from.id, id, std::move(reason), consumer, options};
  };
  std::vector<factory> accepted;
  for (const std::string& id : *ids) {
    if (id == deferred_factory)
      return chosen(edge_strategy::direct, id, join("\"", consumer.name, "\" takes any tensor"));
    accepted.push_back(*registry.find(id));
    if (from.suits(accepted.back()))
      return chosen(edge_strategy::direct, id, join("\"", consumer.name, "\" accepts \"", id, "\""));
  }

  std::string obstacles;
  for (const factory& to : accepted) {
    const auto obstacle = obstacle_to_export(from, to, options);
    if (!obstacle)
      return chosen(edge_strategy::exported, to.id(), join("\"", to.id(), "\" imports what \"", from.id, "\" exports"));
    if (obstacles.find(*obstacle) == std::string::npos) obstacles += join(obstacles.empty() ? "" : "; ", *obstacle);
  }

  const bool maps = from.table->capabilities.maps;
  for (const factory& to : accepted) {
    if (can_copy(*from.table, to)) return chosen(edge_strategy::copy, to.id(), obstacles);
  }
  return fail(errc::unsupported, "nothing takes a tensor from \"", from.name, "\" (\"", from.id, "\") to \"",
              consumer.name, "\": they share no factory; ", obstacles, "; and ",
              maps ? "none of the consumer's can be allocated and mapped" : "the producer's cannot be mapped");
}

inline result<output_plan> plan_with(const factory_registry& registry, const endpoint& producer, const std::string& id,
                                     std::span<const endpoint> consumers, const edge_options& options) {
  output_plan plan{id};
  for (const endpoint& consumer : consumers) {
    auto one = id == deferred_factory
                   ? edge_plan{edge_strategy::deferred,
                               id,
                               id,
                               join("\"", producer.name, "\" brings its own tensor"),
                               consumer,
                               options}
                   : choose_strategy(registry, offer::of(producer.name, *registry.find(id)), consumer, options);
    HAFT_TRY(one);
    plan.edges.push_back(std::move(*one));
  }
  return plan;
}

/// Counts the copies that the edges make, and one more if the factory cannot import the caller's input.
inline std::ptrdiff_t count_copies(const factory_registry& registry, const endpoint& producer, const output_plan& plan,
                                   const edge_options& options) {
  const auto copies = std::count_if(plan.edges.begin(), plan.edges.end(),
                                    [](const edge_plan& one) { return one.strategy == edge_strategy::copy; });
  if (producer.input == memory_source::none || plan.factory == deferred_factory) return copies;
  const factory own = *registry.find(plan.factory);
  const bool imports =
      options.allow_import && !own.needs_padding() && (own.import_sources() & producer.input) != memory_source::none;
  return imports ? copies : copies + 1;
}

}  // namespace detail

/// Takes the producer's factory that reaches all consumers with the fewest copies, and of equals the first. For an
/// `input`, a factory that cannot import the caller's memory costs one more. Fails on an unknown id, and as
/// unsupported, naming both sides, if no factory reaches them all.
inline result<output_plan> plan_output(const factory_registry& registry, const endpoint& producer,
                                       std::span<const endpoint> consumers, const edge_options& options = {}) {
  const auto ids = detail::resolve(registry, producer);
  HAFT_TRY(ids);
  for (const endpoint& consumer : consumers) HAFT_TRY(detail::resolve(registry, consumer));
  const auto copies = [&](const output_plan& plan) { return detail::count_copies(registry, producer, plan, options); };
  auto best = detail::plan_with(registry, producer, ids->front(), consumers, options);
  for (const std::string& id : std::span(*ids).subspan(1)) {
    auto plan = detail::plan_with(registry, producer, id, consumers, options);
    if (plan && (!best || copies(*plan) < copies(*best))) best = std::move(plan);
  }
  return best;
}

inline result<output_plan> plan_output(const factory_registry& registry, const endpoint& producer,
                                       std::initializer_list<endpoint> consumers, const edge_options& options = {}) {
  return plan_output(registry, producer, std::span(consumers), options);
}

/// For one consumer.
inline result<edge_plan> plan_edge(const factory_registry& registry, const endpoint& producer, const endpoint& consumer,
                                   const edge_options& options = {}) {
  return plan_output(registry, producer, std::span(&consumer, 1), options).transform([](output_plan plan) {
    return std::move(plan.edges.front());
  });
}

}  // namespace haft
