// Factories by id.
#pragma once

#include <haft/detail/erased/joint_groups.hpp>
#include <haft/runtime/factory.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace haft {

// Two ids that no factory can have. They stand in an `endpoint`'s list. Those that start with "haft/" are reserved too.

/// The endpoint's own default factory.
inline constexpr const char* default_factory = "default";
/// Of a producer: the caller brings the tensor, and the edge is decided from that. Of a consumer: any tensor will do.
inline constexpr const char* deferred_factory = "deferred";

/// An ordinary value: a program may have any number. Copies share the factories' groups.
class factory_registry {
 public:
  /// Fails if the id is taken or reserved.
  result<void> add(const factory& one) { return add({&one, 1}); }

  /// Adds all of them or none.
  result<void> add(std::span<const factory> several) {
    factory_registry grown = *this;
    for (const factory& one : several) {
      if (one.id() == default_factory || one.id() == deferred_factory || one.id().starts_with("haft/")) {
        return detail::fail(errc::invalid_argument, "the factory id \"", one.id(), "\" is reserved");
      }
      if (grown.find(one.id())) {
        return detail::fail(errc::invalid_argument, "there is a factory \"", one.id(), "\" already");
      }
      grown.factories_.push_back(one);
    }
    *this = std::move(grown);
    return {};
  }

  /// Fails if there is none, and lists those that there are.
  result<factory> find(std::string_view id) const {
    for (const factory& one : factories_) {
      if (one.id() == id) return one;
    }
    std::string known;
    for (const factory& one : factories_) known += detail::join(known.empty() ? "\"" : ", \"", one.id(), "\"");
    return detail::fail(errc::invalid_argument, "there is no factory \"", id, "\"; the registry has ",
                        known.empty() ? "none" : known);
  }

  /// In the order in which they were added.
  std::span<const factory> factories() const noexcept { return factories_; }

  /// Acquires the group of each factory that has pooled tensors. If one fails, nothing changes. Other threads also see
  /// all of it or none, so a `map`, `use` or `copy` beside it may wait for the outcome. The same holds for `release`,
  /// and for a single group.
  result<void> acquire() const {
    detail::joint_acquire all(factories_.size());
    for (const factory& one : factories_) {
      const auto group = one.group();
      if (!group) continue;
      if (const auto list = group->requests(); list && list->empty()) continue;  // stays open to tensors
      if (const auto outcome = all.add(*group); !outcome) return from(one, outcome.error());
    }
    all.commit();
    return {};
  }

  /// Releases every group. Fails as busy, changing nothing, while any pooled tensor is mapped, in use or exported.
  result<void> release() const {
    detail::joint_release all(factories_.size());
    for (const factory& one : factories_) {
      const auto group = one.group();
      if (!group) continue;
      if (const auto outcome = all.add(*group); !outcome) return from(one, outcome.error());
    }
    all.commit();
    return {};
  }

 private:
  static error from(const factory& one, const error& cause) {
    return {cause.code(), detail::join("factory \"", one.id(), "\": ", cause.message()), cause.driver_code()};
  }

  std::vector<factory> factories_;
};

}  // namespace haft
