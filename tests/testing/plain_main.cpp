// The conformance suite with no test framework, no exceptions and no RTTI, on devices that each have one capability.
#include "device/kits.hpp"
#include "device/remote_device.hpp"

#include <haft/testing/conformance.hpp>

#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <thread>

namespace {

using namespace haft;
using test::remote_device;

/// It only imports. It belongs to the main thread, and refuses memory that it has taken over before.
struct adopting_device : remote_device {
  static constexpr device_capabilities capabilities{.imports = true, .maps = true};
  static inline const std::thread::id home = std::this_thread::get_id();
  static inline std::set<source> adopted;

  static result<owner> import_from(context in, const source& from, const import_request& request) {
    if (adopted.contains(from)) return error(errc::invalid_argument, "this memory was adopted already");
    if (!request.trial) adopted.insert(from);
    return remote_device::import_from(in, from, request);
  }

  static result<std::byte*> map(const reference& memory, map_request request) {
    if (std::this_thread::get_id() != home) return error(errc::invalid_state, "this is the wrong thread");
    return remote_device::map(memory, request);
  }
};

struct adopting_kit {
  using device = adopting_device;
  device::context context;
  bool single_threaded;
  bool import_adopts;

  explicit adopting_kit(bool tells) : single_threaded(tells), import_adopts(tells) {}

  template <class T>
  static device::source foreign(std::size_t count) {
    return device::make_block(std::max<std::size_t>(count * sizeof(T), 1));
  }

  static void add_one(const auto& used) { test::add_one_at(static_cast<float*>(used.native()), used); }
};

/// It only borrows, by a native handle that is not what it would import.
struct borrowing_device : remote_device {
  static constexpr device_capabilities capabilities{.borrows = true, .maps = true};

  struct reference : remote_device::reference {
    block* native() const { return in; }
  };
  struct owner {
    reference get() const { return {}; }
  };

  static result<reference> borrow(context /*unused*/, block* native) {
    if (native == nullptr) return reference{};
    return reference{whole(source(source(), native), sharing::shared).get()};
  }
  static context context_of(const reference& /*unused*/) { return {}; }
};

struct borrowing_kit {
  using device = borrowing_device;
  device::context context;
  std::vector<device::source> kept;

  template <class T>
  device::block* borrowable(std::size_t count) {
    return kept.emplace_back(device::make_block(std::max<std::size_t>(count * sizeof(T), 1))).get();
  }

  static result<void> add_one(const auto& used) {
    test::add_one_at(reinterpret_cast<float*>(used.native()->bytes.get().data), used);
    return {};
  }
};

/// Whether the findings with this status have just these messages, storages or checks.
bool lists(const conformance::report& found, conformance::status status, std::string conformance::finding::* field,
           const std::set<std::string>& expected) {
  std::set<std::string> seen;
  for (const conformance::finding& each : found.findings) {
    if (each.status == status) seen.insert(each.*field);
  }
  if (seen != expected) std::fputs(found.text().c_str(), stderr);
  return seen == expected;
}

}  // namespace

int main() {
  using conformance::finding;
  using conformance::status;
  const conformance::report adopting = conformance::run_checks<adopting_kit>(true);
  const conformance::report untold = conformance::run_checks<adopting_kit>(false);
  const conformance::report borrowing = conformance::run_checks<borrowing_kit>();
  const bool right = lists(adopting, status::failed, &finding::check, {}) &&
                     lists(adopting, status::passed, &finding::storage, {"imported", "sub_view"}) &&
                     lists(adopting, status::skipped, &finding::message,
                           {"the device does not allocate", "the device does not borrow",
                            "the device is bound to one thread", "an import adopts its memory"}) &&
                     lists(untold, status::failed, &finding::check,
                           {"threads write disjoint views of one root",
                            "an imported root is the caller's memory, and its views follow each binding",
                            "foreign memory outlives a binding, and keeps what was written to it",
                            "a release callback runs once, after the last view and mapping"}) &&
                     lists(borrowing, status::failed, &finding::check, {}) &&
                     lists(borrowing, status::passed, &finding::storage, {"passthrough"});
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
