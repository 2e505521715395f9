// Makes tensors on one device, for code that does not know the device's type.
#pragma once

#include <haft/runtime/any_group.hpp>
#include <haft/runtime/make.hpp>

#include <memory>
#include <optional>
#include <string>

namespace haft {

/// What a backend's kernels need of their tensors, and what they allow.
struct factory_options {
  std::size_t alignment = 1;  ///< Of the start of each tensor's memory, its own or imported: a power of two.
  /// Its own memory starts and ends on a multiple of this power of two. With a page, any driver that shares host
  /// memory can import it.
  std::size_t granularity = 1;
  std::size_t tail_slack = 0;
  border padding{};
  haft::allocator allocator{};
  bool sub_tensors = true;                     ///< Whether the kernels take a tensor that is part of another.
  memory_source imports = memory_source::all;  ///< Narrows what the device can import.
  memory_source exports = memory_source::all;  ///< Narrows what it can export.
};

namespace detail {

struct factory_state {
  std::string id;
  factory_options options;
  const device_table* table;
  std::shared_ptr<const void> context;
  memory_source (*import_sources)(const void* context);
  std::optional<any_group> (*make_group)(const factory_state& self);
};

struct factories;

}  // namespace detail

/// From `make_factory`. It has a memory group for its pooled tensors, which its copies share. Any thread may use it,
/// but only one at a time its group.
class factory {
 public:
  // There is no move, so that a factory is never left without a device.
  factory(const factory&) = default;
  factory& operator=(const factory&) = default;
  ~factory() = default;

  const std::string& id() const noexcept { return state_->id; }
  std::string device_name() const { return std::string(state_->table->name); }
  device_capabilities capabilities() const noexcept { return state_->table->capabilities; }
  bool has_sub_tensors() const noexcept { return state_->options.sub_tensors; }
  // What its kernels need of memory that is bound to one of its tensors.
  std::size_t alignment() const noexcept { return state_->options.alignment; }
  std::size_t tail_slack() const noexcept { return state_->options.tail_slack; }
  border padding() const noexcept { return state_->options.padding; }
  /// Whether its tensors have memory beyond their elements, which another's would lack.
  bool needs_padding() const noexcept { return padding() != border{} || tail_slack() != 0; }
  /// The kinds of foreign memory that its tensors can share, as the context stands now.
  memory_source import_sources() const {
    return state_->import_sources(state_->context.get()) & state_->options.imports;
  }
  /// The kinds of foreign memory that its tensors can be to another device.
  /// A GPU's buffers export only if the factory's allocator is a shareable one.
  memory_source export_sources() const noexcept {
    const bool is_private = state_->table->shares() && detail::allocators::gpu_of(state_->options.allocator) == nullptr;
    return is_private ? memory_source::none : state_->table->exports & state_->options.exports;
  }

  /// Whether a tensor is on this factory's device, and in its context if contexts can be compared.
  bool is_home_of(const any_tensor& given) const { return place().holds(given); }

  /// The info that its tensors get. If it pads, that is row-major with at least its padding. `resize` gives a tensor
  /// exactly the info that it is given, so take that from here.
  result<tensor_info> arranged(const tensor_info& info) const {
    return padding() == border{} ? info : detail::with_border(info, padding());
  }

  /// An owned tensor with no memory yet.
  result<any_tensor> unallocated(const tensor_info& info) const {
    const auto wanted = request(info);
    HAFT_TRY(wanted);
    return with_rules(place().unallocated(wanted->info, wanted->options));
  }

  result<any_tensor> allocate(const tensor_info& info) const {
    const auto wanted = request(info);
    HAFT_TRY(wanted);
    return with_rules(place().allocate(wanted->info, wanted->options));
  }

  /// A tensor of `group()`. Its lifetime can be given here or declared there.
  result<any_tensor> pooled(const tensor_info& info, std::optional<lifetime> steps = {}) const {
    HAFT_TRY(group());
    const auto wanted = request(info);
    HAFT_TRY(wanted);
    const allocate_options& options = wanted->options;
    return group_->add(wanted->info, steps, {options.alignment, options.tail_slack, options.capacity});
  }

  /// An imported tensor with no memory yet. `bind` refuses memory without the factory's alignment, padding and slack.
  /// So does a typed handle that was cast from it.
  result<any_tensor> unbound(const tensor_info& info, access_mode mode = access_mode::read_write) const {
    if (import_sources() == memory_source::none) {
      return detail::fail(errc::unsupported, "the factory \"", id(), "\" imports nothing");
    }
    return with_rules(
        arranged(info).and_then([&](const tensor_info& laid_out) { return place().unbound(laid_out, mode); }));
  }

  /// `slice`, if the parent is at home here and the factory has sub-tensors.
  result<any_tensor> sub_tensor(const any_tensor& parent, const axis_list& origin, const axis_list& extents) const {
    if (!has_sub_tensors()) return detail::fail(errc::unsupported, "the factory \"", id(), "\" has no sub-tensors");
    HAFT_TRY(check_home(parent));
    return slice(parent, origin, extents);
  }

  /// Fails as unsupported if the device cannot allocate.
  result<any_group> group() const {
    if (group_) return *group_;
    return detail::fail(errc::unsupported, "the factory \"", id(), "\" has no memory group: ", state_->table->name,
                        " cannot allocate");
  }

  /// The same factory with an empty group of its own, as for another network or thread.
  factory with_new_group() const { return {state_, library_}; }

  /// As `any_tensor::keep`. The loader calls it on the factories that a plug-in lists.
  void keep(const library& code) {
    state_ = code.kept_by(state_);
    if (group_) group_->keep(code);
    if (!library_) library_ = code;
  }

 private:
  friend detail::factories;

  struct allocation {
    tensor_info info;
    allocate_options options;
  };

  factory(std::shared_ptr<const detail::factory_state> state, const library& code)
      : library_(code), state_(std::move(state)), group_(state_->make_group(*state_)) {
    if (group_) group_->keep(code);
  }

  detail::any_place place() const { return {*state_->table, state_->context, library_}; }

  result<any_tensor> with_rules(result<any_tensor> root) const {
    HAFT_TRY(root);
    detail::memory_rules rules{alignment(), tail_slack(), state_->options.granularity};
    if (padding() != border{}) rules.padded = detail::allocation_reach(*detail::infos::measure(root->info()));
    detail::any_handles::holder(*root).block->set_rules(rules);
    return root;
  }

  result<void> check_home(const any_tensor& given) const {
    if (is_home_of(given)) return {};
    return detail::fail(errc::invalid_argument, "the tensor (", given.to_string(), ") is not of the factory \"", id(),
                        "\", which has another device or context");
  }

  result<allocation> request(const tensor_info& info) const {
    const factory_options& options = state_->options;
    auto laid_out = arranged(info);
    HAFT_TRY(laid_out);
    const auto bytes = laid_out->allocation_bytes();
    HAFT_TRY(bytes);
    const std::size_t whole = detail::align_up(*bytes + options.tail_slack, options.granularity);
    return allocation{std::move(*laid_out),
                      {std::max(options.alignment, options.granularity), options.tail_slack,
                       *bytes == 0 ? 0 : whole - options.tail_slack, options.allocator}};
  }

  library library_;
  std::shared_ptr<const detail::factory_state> state_;
  std::optional<any_group> group_;
};

namespace detail {

/// The way in for haft's own functions.
struct factories {
  static const factory_state& state(const factory& of) noexcept { return *of.state_; }
  static result<void> check_home(const factory& of, const any_tensor& given) { return of.check_home(given); }

  static result<factory> make(factory_state state) {
    if (state.id.empty()) return fail(errc::invalid_argument, "a factory needs an id");
    for (const std::size_t alignment : {state.options.alignment, state.options.granularity}) {
      HAFT_TRY(bytes_to_allocate({}, {alignment, state.options.tail_slack}));
    }
    if (!covers(state.options.padding, {})) {
      return fail(errc::invalid_argument, "padding cannot be negative, got ", sides_of(state.options.padding));
    }
    return factory(std::make_shared<factory_state>(std::move(state)), {});
  }
};

template <class Device>
memory_source import_sources_of([[maybe_unused]] const void* erased) {
  using context = typename Device::context;
  if constexpr (!Device::capabilities.imports) {
    return memory_source::none;
  } else {
    constexpr memory_source kind = kind_of_source<typename Device::source>(Device::capabilities.maps) |
                                   (shares<Device> ? memory_source::shareable : memory_source::none);
    if constexpr (requires(const context& in) { in.import_sources(); }) {
      return kind & static_cast<const context*>(erased)->import_sources();
    }
    return kind;
  }
}

template <class Device>
std::optional<any_group> group_for([[maybe_unused]] const factory_state& state) {
  if constexpr (Device::capabilities.allocates) {
    return any_group(memory_group<Device>(*static_cast<const typename Device::context*>(state.context.get()),
                                          {.allocator = state.options.allocator}));
  }
  return std::nullopt;
}

}  // namespace detail

/// `make_factory<opencl::buffer>(gpu, "gpu")`. Fails on an empty id, an alignment that is no power of two, and negative
/// padding.
template <device Device>
result<factory> make_factory(const typename Device::context& context, std::string id,
                             const factory_options& options = {}) {
  return detail::factories::make({std::move(id), options, &detail::table_of<Device>,
                                  std::make_shared<typename Device::context>(context),
                                  detail::import_sources_of<Device>, detail::group_for<Device>});
}

inline result<factory> make_factory(std::string id, const factory_options& options = {}) {
  return make_factory<host>({}, std::move(id), options);
}

}  // namespace haft
