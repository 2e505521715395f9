// The conformance suite finds what is wrong with a device, and says where.
#include "device/kits.hpp"
#include "faulty_device.hpp"
#include "support/conformance.hpp"

#include <algorithm>
#include <set>
#include <string>

namespace faults_test {
namespace {

using namespace haft;
using conformance::status;
using test::fault;

struct faulty_kit {
  using device = test::faulty_device;
  device::context context;
  result<void> availability;
  static inline std::size_t made = 0;

  explicit faulty_kit(fault chosen, result<void> says = {}) : availability(std::move(says)) {
    device::active = chosen;
    ++made;
  }

  result<void> available() const { return availability; }

  template <class T>
  static device::source foreign(std::size_t count) {
    return device::make_block(std::max<std::size_t>(count * sizeof(T), 1));
  }

  static void add_one(const auto& used) { test::add_one_at(static_cast<float*>(used.native()), used); }
};

struct kit_without_kernel {
  using device = host;
  device::context context;
};

struct kit_without_memory : kit_without_kernel {
  static void add_one(const auto& /*used*/) {}
};

static_assert(conformance::kit<faulty_kit>);
static_assert(!conformance::kit<int> && !conformance::kit<kit_without_kernel> && !conformance::kit<kit_without_memory>);

bool has(std::string_view text, std::string_view phrase) { return text.find(phrase) != std::string_view::npos; }

/// Runs the one check whose name has this phrase.
conformance::report run(std::string_view phrase, fault chosen, const result<void>& available = {}) {
  const auto matches = [&](std::string_view name) { return has(name, phrase); };
  const auto& names = conformance::check_names;
  REQUIRE(std::count_if(names.begin(), names.end(), matches) == 1);
  return test::run_check<faulty_kit>(*std::find_if(names.begin(), names.end(), matches), chosen, available);
}

conformance::report run_all(fault chosen) {
  conformance::report all;
  for (const std::string_view name : conformance::check_names) {
    const conformance::report found = test::run_check<faulty_kit>(name, chosen);
    all.findings.insert(all.findings.end(), found.findings.begin(), found.findings.end());
  }
  return all;
}

}  // namespace

TEST_CASE("without a fault the device conforms, with a new kit for each check") {
  faulty_kit::made = 0;
  const conformance::report found = test::check_conformance<faulty_kit>(fault::none);
  CHECK(faulty_kit::made == conformance::check_names.size());
  CHECK(found.count(status::skipped) > 0);
  for (const conformance::finding& each : found.findings) {
    CHECK(each.status == (each.storage == "passthrough" ? status::skipped : status::passed));
  }
}

TEST_CASE("each fault is reported by the check that is about it, with the storage, the line and the values") {
  struct example {
    fault chosen;
    std::string_view check;
    std::string_view storage;
    std::string_view file;
    std::string_view message;
  };
  for (const example& each : std::initializer_list<example>{
           {fault::loses_neighbours, "a view of a view", "owned", "access.hpp",
            "14 of 20 values differ, the first at 0: expected {0, 1, 2, 3, 4, 5, 99,"},
           {fault::writes_a_byte_more, "strided and flipped", "owned", "conversions.hpp", "got {..., 238, 83,"},
           {fault::loses_neighbours, "a small view and a column", "owned", "large.hpp", "189 of 192 values differ"},
           {fault::writes_a_byte_more, "packed into blocks", "owned", "conversions.hpp", "values differ"},
           {fault::forgets_write_back, "interleaved neighbours", "owned", "access.hpp", "expected {1, 2, 3, 1, 2, 3}"},
           {fault::fetches_over_large_mapping, "overlapping mappings", "owned", "large.hpp", "expected {..., -2,"},
           {fault::releases_early, "release callback", "imported", "roots.hpp", "expected 0, got 1"},
           {fault::uses_while_mapped, "same memory at once", "owned", "access.hpp", "got success"},
           {fault::carves_at_zero, "caller's arena", "pooled", "groups.hpp", "expected 5, got -1"},
           {fault::ignores_lists, "widening", "owned", "conversions.hpp", "affine by column from a box"},
           {fault::ignores_lists, "planned copy", "owned", "conversions.hpp", "12 of 96 values differ"},
           {fault::drops_zero_point, "narrowing", "owned", "conversions.hpp", "quantize by column from a box"}}) {
    const conformance::report found = run(each.check, each.chosen);
    INFO(each.check << "\n" << found.text());
    REQUIRE_FALSE(found.ok());
    const conformance::finding& first = found.findings.front();
    CHECK(first.status == status::failed);
    CHECK(first.storage == each.storage);
    CHECK(first.file.ends_with(each.file));
    CHECK(first.line > 0);
    CHECK(has(first.message, each.message));
    CHECK(has(found.text(), first.file + ":" + std::to_string(first.line) + ": FAILED: " + first.check));
  }
}

TEST_CASE("a fault fails no check that is about something else") {
  for (const conformance::finding& each : run_all(fault::releases_early).findings) {
    CHECK((each.status == status::failed) == has(each.check, "release callback"));
  }
}

TEST_CASE("a step that fails ends one check on one storage, and all others still run") {
  const conformance::report found = run_all(fault::cannot_map);
  std::set<std::string> failed;
  for (const conformance::finding& each : found.findings) {
    CHECK(each.status != status::passed);
    if (has(each.message, "the bus is down")) failed.insert(each.check);
  }
  CHECK(failed.size() == conformance::check_names.size());
}

#ifdef __cpp_exceptions
TEST_CASE("an exception from a device is a failure on that storage alone") {
  const conformance::report found = run("a view of a view", fault::throws);
  REQUIRE(found.findings.size() == 5);
  CHECK(has(found.findings[0].message, "the device is on fire"));
  CHECK(found.findings[1].storage == "imported");
  CHECK(found.findings[1].status == status::passed);
  CHECK(has(found.text(), "skipped 1: the device does not borrow\n1 passed, 3 failed, 1 skipped\n"));
}
#endif

TEST_CASE("a kit cannot have checks skipped by saying that working memory is unavailable") {
  const conformance::report found = run("resized", fault::none, error(errc::unsupported, "not here"));
  CHECK(found.count(status::failed) == 2);  // allocating and importing both succeed
  CHECK(has(run("resized", fault::none, error(errc::no_device, "no driver")).text(), "no driver\n0 passed, 1 failed"));
}

TEST_CASE("an unknown check is a failure") {
  CHECK(has(test::run_check<faulty_kit>("no such thing", fault::none).text(), "FAILED: no such thing"));
}

}  // namespace faults_test
