// What a plug-in defines: one C function, through the macro HAFT_PLUGIN.
#pragma once

#include <haft/runtime/factory.hpp>
#include <haft/runtime/library.hpp>
#include <haft/version.hpp>

#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <vector>

namespace haft {

class plugin_loader;

/// Of the interface between an application and its plug-ins. A plug-in loads if its major number is the application's,
/// and its minor number is no newer.
struct plugin_version {
  std::uint32_t major = 1;
  std::uint32_t minor = 0;

  friend bool operator==(const plugin_version&, const plugin_version&) = default;
};

/// An object of the application's own interface, such as a backend that runs layers.
class plugin_object {
 public:
  plugin_object() = default;
  /// `Interface` is the type that the application will ask for, so convert to it first.
  template <class Interface>
  plugin_object(std::shared_ptr<Interface> object) noexcept
      : type_(&detail::key_of<Interface>), object_(std::move(object)) {}

  explicit operator bool() const noexcept { return object_ != nullptr; }

  /// Fails, naming both types, if it is of another. It may add `const`.
  template <class Interface>
  result<std::shared_ptr<Interface>> as() const {
    if (object_ && (*type_ == detail::key_of<Interface> || *type_ == detail::key_of<std::remove_const_t<Interface>>)) {
      return std::static_pointer_cast<Interface>(std::const_pointer_cast<void>(object_));
    }
    return detail::fail(errc::unsupported, "the plug-in offers ", object_ ? type_->name : "no object", ", not ",
                        detail::key_of<Interface>.name);
  }

 private:
  friend plugin_loader;

  const detail::type_key* type_ = nullptr;
  std::shared_ptr<const void> object_;
};

/// What a plug-in gives the application. Each part keeps the library loaded.
struct plugin_contents {
  std::vector<factory> factories{};
  plugin_object object{};
};

namespace detail {

/// What a program and a plug-in must have in common. They run each other's inline code on shared state, so that is the
/// whole release of haft, the standard library, and the sizes of the types that cross, which show its debugging modes.
constexpr std::uint64_t plugin_abi() noexcept {
#if defined(_LIBCPP_VERSION)
  constexpr std::uint64_t standard_library = _LIBCPP_ABI_VERSION;
#else
  constexpr std::uint64_t standard_library = 0;
#endif
  std::uint64_t mixed = hash_of_text(HAFT_VERSION_STRING);
  for (const std::uint64_t fact : std::initializer_list<std::uint64_t>{
           standard_library, sizeof(std::string), sizeof(std::vector<float>), sizeof(long double), sizeof(any_tensor),
           sizeof(factory_state), sizeof(device_table), sizeof(control_block<host>), sizeof(copy_request),
           sizeof(map_request), sizeof(import_options), sizeof(arena_plan), sizeof(plan_options),
           sizeof(buffer_request), sizeof(result<plugin_contents>)}) {
    mixed = mix(mixed, fact);
  }
  return mixed;
}

/// A C struct, which the loader reads before it trusts anything else. Its first five fields never change.
struct plugin_entry {
  std::uint64_t abi;
  std::uint32_t major;
  std::uint32_t minor;
  const char* id;
  const char* release;  // of haft
  /// `code` is a `library`, and `contents` an empty `std::optional<result<plugin_contents>>`.
  void (*open)(const void* code, void* contents);
};

/// An exception becomes an error here, since its own code would be unloaded under it.
template <result<plugin_contents> (*Open)(const library&)>
void open_plugin(const void* code, void* contents) noexcept {
  auto& outcome = *static_cast<std::optional<result<plugin_contents>>*>(contents);
#if defined(__cpp_exceptions)
  try {
    outcome.emplace(Open(*static_cast<const library*>(code)));
  } catch (const bad_result_access& thrown) {
    outcome.emplace(thrown.error());
  } catch (const std::bad_alloc&) {
    outcome.emplace(fail(errc::out_of_memory, "it ran out of memory as it opened"));
  } catch (const std::exception& thrown) {
    outcome.emplace(fail(errc::driver, thrown.what()));
  } catch (...) {
    outcome.emplace(fail(errc::driver, "it threw an exception"));
  }
#else
  outcome.emplace(Open(*static_cast<const library*>(code)));
#endif
}

}  // namespace detail
}  // namespace haft

/// Defines a plug-in's entry point, `haft_plugin_entry`. Write it once, outside any namespace. `id` is a literal, the
/// two numbers are a `plugin_version`, and `open` names a `result<plugin_contents> (const haft::library&)`.
///
/// The plug-in and the program must have the same C++ ABI, `operator new`, release of haft and standard library, with
/// the same debugging mode. The loader checks the last two, and the sizes of the types that cross. The compiler,
/// optimisation, symbol visibility, RTTI and exceptions may differ.
///
/// Types are equal by name and size. Names match between g++ and clang, except that of a class in an inline namespace
/// of the caller's. Default template arguments are sure to match only where the type is itself that template, and all
/// its parameters are types.
#define HAFT_PLUGIN(id, major, minor, open)                                                                        \
  extern "C" HAFT_DETAIL_EXPORTED const void* haft_plugin_entry() {                                                \
    static constexpr haft::detail::plugin_entry haft_entry{                                                        \
        haft::detail::plugin_abi(), (major), (minor), (id), HAFT_VERSION_STRING, haft::detail::open_plugin<open>}; \
    return &haft_entry;                                                                                            \
  }                                                                                                                \
  static_assert(true)
