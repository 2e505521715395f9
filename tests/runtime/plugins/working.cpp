// A whole plug-in. HAFT_TEST_PLUGIN_FAULT makes it fail as it opens.
#include "runtime/devices.hpp"
#include "runtime/plugins/interface.hpp"

#include <haft/runtime/plugin.hpp>

#include <cstdlib>
#include <stdexcept>

namespace {

using namespace haft;

struct own_heap {
  static void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    return allocator().allocate(bytes, alignment);
  }
  static void deallocate(void* memory, std::size_t bytes, std::size_t alignment) {
    allocator().deallocate(memory, bytes, alignment);
  }
};

struct deferring_device : host {
  static constexpr device_capabilities capabilities{.imports = true};
  using context = test::pointing<std::vector<release_callback>>;

  struct owner : host::owner {
    context queue;

    result<void> on_release(release_callback callback) {
      return host::owner::on_release([to = queue.to, callback = std::move(callback)]() mutable {
        to->emplace_back([callback = std::move(callback)]() mutable { callback.run_once(); });
      });
    }
  };

  static result<owner> import_from(context queue, host_bytes bytes, const import_request& request) {
    return owner{*host::import_from({}, bytes, request), queue};
  }
};

struct queued_device : test::plain_device<0> {
  struct event {};
  static result<void> end_use(const reference& /*memory*/, access_mode /*mode*/, event /*done*/) { return {}; }
};

any_tensor make_tensor(const library& code) {
  any_tensor made = allocate<float>(dense<4>{}).value();
  made.keep(code);
  return made;
}

std::pair<any_tensor, any_tensor> make_with_view(const library& code) {
  any_tensor made = allocate<float>(dense<4>{}).value();
  any_tensor earlier = made.as<tensor<float, dense<4>, sub_view>>().value();
  made.keep(code);
  return {std::move(made), std::move(earlier)};
}

factory make_deferring(const library& code, std::vector<release_callback>& queue) {
  factory made = make_factory<deferring_device>(&queue, "deferring").value();
  made.keep(code);
  return made;
}

result<plugin_contents> open(const library& code) {
  struct own_exception : std::runtime_error {
    using std::runtime_error::runtime_error;
  };
  if ([[maybe_unused]] const char* const fault = std::getenv("HAFT_TEST_PLUGIN_FAULT")) {
#ifdef __cpp_exceptions
    if (std::string_view(fault) == "throw") throw own_exception("the firmware is missing");
    if (std::string_view(fault) == "value") make_factory("").value();
    if (std::string_view(fault) == "number") throw 7;
#endif
    return error(errc::no_device, "no such accelerator");
  }
  static test::calls log;
  return plugin_contents{{make_factory("plugin/host", {.allocator = std::make_shared<own_heap>()}).value(),
                          make_factory<test::plain_device<0>>(&log, "plugin/plain").value(),
                          make_factory<queued_device>(&log, "plugin/queued").value()},
                         std::make_shared<test::plugin_services>(
                             test::plugin_services{make_tensor, make_deferring, code, make_with_view})};
}

}  // namespace

HAFT_PLUGIN("working", 2, 1, open);
