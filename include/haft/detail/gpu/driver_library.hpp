// Finds a driver's functions at run time, so that a program starts on a machine that lacks the driver.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/base/windows.hpp>

#if !defined(_WIN32)
#include <dlfcn.h>
#endif

#include <span>
#include <string_view>
#include <type_traits>

namespace haft::detail::gpu {

/// Where Windows looks for a library besides the program's folder and the system's. Other systems have one way to look.
enum class library_search { system, along_path };

/// A shared library that goes by one of several names. Once it is opened it stays loaded, as drivers expect.
class driver_library {
 public:
  explicit driver_library(std::span<const char* const> names, library_search where = library_search::system) noexcept
      : names_(names), where_(where) {}

  /// What the program is linked with comes first, so that haft and its caller reach the same driver.
  void* find(const char* function) noexcept {
    if (void* const linked = find_linked(function)) return linked;
    return handle() != nullptr ? find_in(handle(), function) : nullptr;
  }

#if defined(_WIN32)
  /// Each function belongs to a library there. One that the program is linked with is loaded, and is found by its name.
  static void* find_linked(const char* /*function*/) noexcept { return nullptr; }

  /// Makes a library stay if it is loaded, and gives null if it is not.
  static void* keep_loaded(const char* name) noexcept {
    HMODULE found = nullptr;
    return ::GetModuleHandleExA(0, name, &found) != 0 ? found : nullptr;
  }

 private:
  static void* load(const char* name, library_search where) noexcept {
    return ::LoadLibraryExA(name, nullptr, where == library_search::system ? LOAD_LIBRARY_SEARCH_DEFAULT_DIRS : 0);
  }
  static void* find_in(void* library, const char* function) noexcept {
    return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(library), function));
  }
#else
  static void* find_linked(const char* function) noexcept { return ::dlsym(RTLD_DEFAULT, function); }

  /// Makes a library stay if it is loaded, and gives null if it is not.
  static void* keep_loaded(const char* name) noexcept { return ::dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD); }

 private:
  static void* load(const char* name, library_search /*where*/) noexcept {
    return ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
  }
  static void* find_in(void* library, const char* function) noexcept { return ::dlsym(library, function); }
#endif

  /// A library that the program has opened itself is preferred, for the same reason.
  void* handle() noexcept {
    for (const char* const name : names_) handle_ = handle_ != nullptr ? handle_ : keep_loaded(name);
    for (const char* const name : names_) handle_ = handle_ != nullptr ? handle_ : load(name, where_);
    names_ = {};
    return handle_;
  }

  std::span<const char* const> names_;
  library_search where_;
  void* handle_ = nullptr;
};

/// The base of an API's table of functions.
struct basic_function_table {
  const char* missing = nullptr;  ///< The first function that was not found.

  template <class Function>
  void set(Function& entry, const char* name, void* found) noexcept {
    entry = reinterpret_cast<Function>(found);
    if (found == nullptr && missing == nullptr) missing = name;
  }
};

/// `call` has the signature of a member of a table of functions, and calls it. Where the table lacks the function, an
/// integer or an enumeration is `Absent` and any other result is null.
template <auto& Table, auto Member, int Absent, class = std::remove_cvref_t<decltype(Table().*Member)>>
struct table_entry;

template <auto& Table, auto Member, int Absent, class Result, class... Arguments>
struct table_entry<Table, Member, Absent, Result (*)(Arguments...)> {
  static Result call(Arguments... arguments) noexcept {
    if (const auto function = Table().*Member) return function(arguments...);
    if constexpr (std::is_integral_v<Result> || std::is_enum_v<Result>) {
      return static_cast<Result>(Absent);
    } else {
      return Result();
    }
  }
};

/// Whether a list of extensions, which has spaces between its names and may be null, has this one.
inline bool lists(const char* names, std::string_view name) {
  return names != nullptr && join(" ", names, " ").find(join(" ", name, " ")) != std::string::npos;
}

}  // namespace haft::detail::gpu

// An API applies each of these to its list of functions. The first declares a member of its `function_table`, and the
// second sets that from `find(name)`. The third makes a function's own name stand for its entry in `functions()`.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared
#define HAFT_DETAIL_TABLE_MEMBER(name) decltype(&::name) name = nullptr;
#define HAFT_DETAIL_TABLE_FIND(name) set(name, #name, find(#name));
#define HAFT_DETAIL_TABLE_ENTRY(name) \
  inline constexpr auto& name = gpu::table_entry<functions, &function_table::name, status_if_absent>::call;
// NOLINTEND(bugprone-macro-parentheses)
