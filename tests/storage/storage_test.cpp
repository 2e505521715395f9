// What is particular to the host's handles. The conformance suite has what all devices share.
#include "support/allocation_count.hpp"
#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/haft.hpp>

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <numeric>
#include <thread>
#include <vector>

namespace storage_test {
namespace {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;

template <class Storage, class T = float, class Layout = dense<2, 3>>
using of = tensor<T, Layout, Storage>;

static_assert(sizeof(of<passthrough>) == sizeof(float*) && std::is_trivially_copyable_v<of<passthrough>>);
static_assert(sizeof(of<passthrough, float, dense<dynamic, 3>>) == sizeof(float*) + 8);
static_assert(std::copyable<of<sub_view>>);
static_assert(std::movable<of<owned>> && !std::copy_constructible<of<owned>> && !std::is_copy_assignable_v<of<owned>>);
static_assert(std::movable<of<imported>> && !std::copy_constructible<of<imported>>);

// Handles convert to views that are const or fix less, and never the other way.
static_assert(std::convertible_to<of<passthrough>, of<passthrough, const float, strided_nd<2>>>);
static_assert(std::convertible_to<const of<owned>&, of<sub_view, const float, dense_nd<2>>>);
static_assert(std::convertible_to<of<owned>&&, of<owned, const float, dense_nd<2>>>);
static_assert(!std::constructible_from<of<owned, const float>, of<owned>&>);
static_assert(!std::constructible_from<of<sub_view>, of<sub_view, const float>>);
static_assert(!std::constructible_from<of<sub_view>, of<sub_view, float, dense_nd<2>>>);
static_assert(!std::constructible_from<of<passthrough>, of<owned>&> &&
              !std::constructible_from<of<sub_view>, of<passthrough>>);

// Nothing hands out a writable pointer to const elements, or for reading.
static_assert(std::same_as<decltype(std::declval<of<passthrough, const float>>().data()), const float*>);
static_assert(std::same_as<decltype(test::address_in(map(of<owned>{}, access::read).value())), const float*>);
static_assert(std::same_as<decltype(use(of<owned>{}, access::read).value().native()), const float*>);
static_assert(std::same_as<decltype(reinterpret<int>(of<owned, const float>{}))::value_type::element_type, const int>);

struct counting_resource {
  std::size_t limit = SIZE_MAX;
  std::size_t skew = 0;
  std::size_t held = 0;

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    if (bytes > limit) return nullptr;
    held += bytes;
    return static_cast<std::byte*>(allocator{}.allocate(bytes + skew, alignment)) + skew;
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    held -= bytes;
    allocator{}.deallocate(static_cast<std::byte*>(memory) - skew, bytes + skew, alignment);
  }
};

std::uintptr_t address_of(const handle auto& tensor) {
  return reinterpret_cast<std::uintptr_t>(test::address_in(map(tensor, access::read).value()));
}

}  // namespace

TEST_CASE("a borrowed tensor is the caller's memory, from the origin given") {
  floats memory = test::ramp<float>(8);
  const auto plain = borrow(memory, dense<2, 3>{}).value();
  CHECK(plain.data() == memory.data());
  plain(1, 2) = 50;
  CHECK(memory[5] == 50);
  CHECK(values_of(borrow(memory, strided_nd<2>{{2, 2}, {-4, 1}}, 6).value()) == floats{6, 7, 2, 3});
  CHECK(values_of(borrow(memory, padded_nd<2>{{1, 2}, {1, 1}, {9, 0}}).value()) == floats{4, 50});
  CHECK(borrow(memory, dense<>{}, 7).value()() == 7);
  CHECK(borrow(std::span<float>{}, dense_nd<2>{0, 3}, 100).value().empty());
}

TEST_CASE("foreign memory is checked against the span, and the error has the numbers") {
  std::vector<std::uint8_t> memory(273588);
  const auto rows = pad_to<2, 16>(dense<1, 300, 300, 3>{});
  CHECK(succeeds(borrow(memory, rows)));
  CHECK(succeeds(import_memory(memory, rows)));
  CHECK(fails(borrow(std::span{memory}.first(273587), rows), errc::too_small, {"needs 273588 bytes, got 273587"}));
  CHECK(fails(import_memory(std::span{memory}.first(270000), rows), errc::too_small, {"273588", "270000"}));
  CHECK(fails(import_memory(memory, rows, {.tail_slack = 1}), errc::too_small, {"273589"}));
  CHECK(fails(borrow(memory, strided_nd<1>{{4}, {-2}}), errc::too_small, {"6 bytes before", "origin"}));
  CHECK(fails(borrow(memory, dense<4>{}, INT64_MAX), errc::overflow));
  CHECK(fails(borrow(memory, strided_nd<1>{{4}, {-2}}, INT64_MIN), errc::overflow));
  CHECK(fails(borrow(memory, dense_nd<1>{-1}), errc::invalid_argument));
}

TEST_CASE("an aligned allocation has its slack, and an import must have its alignment") {
  const auto root = allocate<std::uint8_t>(dense<100>{}, {.alignment = 256, .tail_slack = 16}).value();
  CHECK(address_of(root) % 256 == 0);
  CHECK(root.size() == 100);
  const auto mapped = map(root, access::write).value();
  std::memset(mapped.data(), 1, 116);
  CHECK(std::accumulate(mapped.data(), mapped.data() + 116, 0) == 116);

  const std::span base(mapped.data(), 100);
  CHECK(succeeds(import_memory(base.subspan(16), dense<8>{}, {.alignment = 16})));
  CHECK(fails(import_memory(base.subspan(4), dense<8>{}, {.alignment = 16}), errc::misaligned, {"16 bytes, got 4"}));
  CHECK(fails(import_memory(base, dense<8>{}, {.alignment = 48}), errc::invalid_argument, {"48"}));
  CHECK(fails(allocate<float>(dense<1>{}, {.alignment = 0}), errc::invalid_argument));
  CHECK(fails(allocate<float>(dense<1>{}, {.tail_slack = SIZE_MAX}), errc::overflow));
  CHECK(fails(allocate<float>(dense<1>{}, {.capacity = SIZE_MAX}), errc::overflow));
}

TEST_CASE("misaligned memory is imported as a snapshot where that is allowed") {
  const floats weights{1.5F, -2, 3.25F};
  alignas(64) std::array<std::byte, 96> file{};
  std::memcpy(&file[70], weights.data(), 12);
  const std::span<float> stored{reinterpret_cast<float*>(&file[70]), 3};
  CHECK(fails(import_memory(stored, dense<3>{}), errc::misaligned, {"alignment of 4", "got 2"}));

  int released = 0;
  auto root = import_memory(stored, dense<3>{}, {.allow_snapshot = true, .on_release = [&] { ++released; }}).value();
  CHECK(root.can_bind(stored, {.allow_snapshot = true}).value() == sharing::copied);
  file = {};
  CHECK(values_of(root) == weights);
  CHECK(root.memory_info()->sharing == sharing::copied);
  CHECK(fails(fill(root, 0), errc::read_only, {"snapshot"}));
  CHECK(released == 0);

  alignas(256) std::array<float, 4> aligned{4, 5, 6, 7};
  root.bind(aligned, {.origin = 1, .alignment = 256, .allow_snapshot = true}).value();
  CHECK(released == 1);
  CHECK(values_of(root) == floats{5, 6, 7});
  CHECK(reinterpret_cast<std::uintptr_t>(use(root, access::read).value().native()) % 256 == 0);

  root.bind(aligned, {.alignment = 256, .allow_snapshot = true}).value();
  CHECK(root.memory_info()->sharing == sharing::shared);
}

TEST_CASE("an allocation holds a layout with negative strides") {
  const auto backwards = allocate<float>(strided_nd<2>{{2, 3}, {-3, -1}}).value();
  test::write_ramp(backwards);
  const auto mapped = map(backwards, access::read).value();
  CHECK(floats(mapped.data() - 5, mapped.data() + 1) == floats{5, 4, 3, 2, 1, 0});
}

TEST_CASE("the caller's allocator gives the memory, and gets it back after the last view") {
  counting_resource resource{.limit = 1000};
  auto root = allocate<float>(dense<10>{}, {.allocator = resource}).value();
  auto part = slice<0, 2, 3>(root);
  root = {};
  CHECK(resource.held == 40);
  part = {};
  CHECK(resource.held == 0);

  CHECK(fails(allocate<float>(dense<251>{}, {.allocator = resource}), errc::out_of_memory, {"1004"}));
  resource.skew = 8;
  CHECK(fails(allocate<float>(dense<10>{}, {.allocator = resource}), errc::misaligned, {"64", "8"}));
  CHECK(resource.held == 0);
}

TEST_CASE("an allocator may reach the tensor that it allocates for") {
  struct meddling_resource : counting_resource {
    std::function<void()> first;

    void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
      std::exchange(first, [] {})();
      return counting_resource::allocate(bytes, alignment);
    }
  } resource;
  auto root = unallocated<float>(dense<16>{}, {.allocator = resource}).value();
  resource.first = [&] { CHECK(root.release_if_unused().value()); };
  CHECK(succeeds(root.allocate()));
  CHECK(resource.held == 64);

  root.free().value();
  resource.first = [&] { CHECK(succeeds(root.allocate())); };
  CHECK(fails(root.allocate(), errc::invalid_state, {"allocated already"}));
  CHECK(resource.held == 64);
}

TEST_CASE("assigning a root takes its shape, and assigning it to itself keeps its data") {
  auto root = allocate<float>(dense_nd<1>{2}).value();
  root = allocate<float>(dense_nd<1>{3}).value();
  test::write_ramp(root);
  auto& same = root;
  root = std::move(same);
  CHECK(values_of(root) == floats{0, 1, 2});

  const tensor<const float, strided_nd<1>> taken = std::move(root);
  CHECK(values_of(taken) == floats{0, 1, 2});
  CHECK_FALSE(taken.memory_info().value().writable);
  // NOLINTBEGIN(bugprone-use-after-move): that is what is tested
  CHECK(fails(map(root, access::read), errc::unbound, {"moved from"}));
  CHECK(fails(root.allocate(), errc::unbound));
  CHECK(fails(root.context(), errc::unbound));
  // NOLINTEND(bugprone-use-after-move)
}

TEST_CASE("binding again moves every view, and neither copies nor allocates") {
  floats a{1, 2, 3, 4};
  floats b{5, 6, 7, 8};
  auto root = import_memory(a, dense<4>{}).value();
  const auto tail = slice<0, 2, 2>(root);
  CHECK(values_of(tail) == floats{3, 4});
  CHECK(test::allocations_in([&] {
          root.bind(b).value();
          map(tail, access::read).value().end().value();
        }) == 0);
  CHECK(values_of(tail) == floats{7, 8});
  b[3] = 9;
  CHECK(fails(root.bind(std::span{a}.first(3)), errc::too_small, {"needs 16 bytes, got 12"}));
  CHECK(values_of(tail) == floats{7, 9});
  CHECK(tail.root() != import_memory(b, dense<4>{}).value().root());
}

TEST_CASE("an adopted vector is not copied, and one that is refused is untouched") {
  std::vector<float> elements{1, 2, 3, 4, 5, 6};
  const float* const first = elements.data();
  // NOLINTBEGIN(bugprone-use-after-move): a call that fails moves nothing
  CHECK(fails(adopt(std::move(elements), dense<7>{}), errc::too_small, {"28", "24"}));
  REQUIRE(elements.size() == 6);
  const auto last = index<0, 1>(adopt(std::move(elements), dense<2, 3>{}).value());
  // NOLINTEND(bugprone-use-after-move)
  const auto mapped = map(last, access::read).value();
  CHECK(mapped.data() == first + 3);
  CHECK(mapped(2) == 6);
  CHECK(mapped.extents() == std::array<std::int64_t, 1>{3});
  CHECK(mapped.size() == 3);
  CHECK(adopt(std::vector<float>{}, dense<dynamic, 6>{0})->empty());
}

TEST_CASE("a release callback may bind the root again") {
  floats a{1};
  floats b{2};
  auto root = unbound<float>(dense<1>{}).value();
  root.bind(a, {.on_release = [&] { root.bind(b).value(); }}).value();
  CHECK(succeeds(root.unbind()));
  CHECK(values_of(root) == floats{2});
}

/// Imports host memory, and has no room to keep a callback.
struct forgetful_device : host {
  static constexpr device_capabilities capabilities{.imports = true, .maps = true};

  struct owner : host::owner {
    using host::owner::owner;
    // NOLINTNEXTLINE(performance-unnecessary-value-param): a device takes the callback over
    static result<void> on_release(release_callback /*callback*/) { return error(errc::out_of_memory, "no room"); }
  };
  static result<owner> import_from(context /*unused*/, host_bytes memory, const import_request& /*request*/) {
    return owner(describe(memory));
  }
};

TEST_CASE("what a refused callback owns may call the root as it goes") {
  floats memory(4);
  auto root = unbound<float, forgetful_device>({}, dense<4>{}).value();
  bool found_unbound = false;
  std::shared_ptr<void> owned(nullptr, [&](void* /*none*/) { found_unbound = !root.has_memory(); });
  CHECK(fails(root.bind(memory, {.on_release = [kept = std::move(owned)] {}}), errc::out_of_memory));
  CHECK(found_unbound);
}

TEST_CASE("resizing keeps the address, and is not a crop") {
  auto root = allocate<float>(dense<1, dynamic, 16>{10}).value();
  const std::uintptr_t address = address_of(root);
  CHECK(succeeds(root.resize(dense<1, dynamic, 16>{4})));
  CHECK(address_of(root) == address);
  CHECK(succeeds(root.resize(dense<1, dynamic, 16>{10})));
  CHECK(address_of(root) == address);
  CHECK(fails(root.resize(dense<1, dynamic, 16>{11}), errc::too_small, {"704", "640"}));

  const auto whole = allocate<float>(dense<1, 2, 8, 4>{}).value();
  test::write_ramp(whole);
  const auto cut = slice(whole, {0, 0, 0, 0}, {1, 2, 3, 4}).value();
  CHECK(cut.strides() == std::array<std::int64_t, 4>{64, 32, 4, 1});
  floats expected(24);
  std::iota(expected.begin(), expected.begin() + 12, 0.F);
  std::iota(expected.begin() + 12, expected.end(), 32.F);
  CHECK(values_of(cut) == expected);
}

TEST_CASE("resizing a padded root makes room for its padding and its slack") {
  auto root = allocate<float>(padded_nd<1>{{4}, {2}, {2}}, {.tail_slack = 8}).value();
  const std::uintptr_t start = address_of(root) - 8;
  CHECK(succeeds(root.resize({{3}, {5}, {0}})));
  CHECK(address_of(root) == start + 20);
  CHECK(fails(root.resize({{4}, {2}, {3}}), errc::too_small, {"44", "40"}));
}

TEST_CASE("resizing an import keeps the alignment that was asked for") {
  alignas(64) std::array<float, 16> memory{};
  auto root = import_memory(memory, padded_nd<1>{{8}, {4}, {0}}, {.alignment = 16}).value();
  CHECK(fails(root.resize({{8}, {1}, {0}}), errc::misaligned, {"16", "got 4"}));
  CHECK(test::address_in(map(root, access::read).value()) == &memory[4]);
  CHECK(succeeds(root.resize({{8}, {8}, {0}})));
}

TEST_CASE("a view that its root's new memory no longer covers is refused") {
  floats large(8);
  floats small(2);
  auto root = import_memory(large, dense_nd<1>{0}).value();
  CHECK(succeeds(root.resize(dense_nd<1>{8})));
  const auto tail = slice(root, {6}, {2}).value();
  CHECK(succeeds(root.resize(dense_nd<1>{2})));
  CHECK(succeeds(map(tail, access::read)));
  CHECK(succeeds(root.bind(small)));
  CHECK(fails(map(tail, access::read), errc::too_small, {"32", "8"}));
}

TEST_CASE("an import that starts empty keeps its origin and its alignment for a resize") {
  alignas(64) std::array<float, 16> memory{};
  memory[8] = 8;
  auto root = import_memory<const float>(memory, dense_nd<1>{0}, {.origin = 8}).value();
  CHECK(succeeds(root.resize(dense_nd<1>{1})));
  CHECK(values_of(root) == floats{8});
  CHECK(fails(root.resize(dense_nd<1>{9}), errc::too_small));
  CHECK(fails(import_memory(memory, dense_nd<1>{0}, {.origin = 1, .alignment = 64}), errc::misaligned));
  CHECK(fails(import_memory(memory, dense_nd<1>{0}, {.origin = INT64_MAX}).value().resize(dense_nd<1>{1}),
              errc::too_small));
}

TEST_CASE("an empty function or a null pointer is no release callback") {
  CHECK_FALSE(release_callback(std::function<void()>{}));
  CHECK_FALSE(release_callback(static_cast<void (*)()>(nullptr)));
  CHECK(release_callback(std::function<void()>([] {})));
}

TEST_CASE("asking about a view's memory never makes its root busy") {
  floats memory(4);
  auto root = import_memory(memory, dense<4>{}).value();
  std::atomic<bool> stop = false;
  std::thread asker([&stop, part = view(root)] {
    while (!stop) static_cast<void>(reinterpret<int>(part));
  });
  int refused = 0;
  for (int round = 0; round < 20'000; ++round) refused += root.bind(memory) ? 0 : 1;
  stop = true;
  asker.join();
  CHECK(refused == 0);
}

TEST_CASE("fill casts its value as copy does") {
  const auto bytes = allocate<std::uint8_t>(dense<1>{}).value();
  fill(bytes, 300).value();
  CHECK(values_of(bytes) == std::vector<std::uint8_t>{255});
  fill(bytes, 2.5).value();
  CHECK(values_of(bytes) == std::vector<std::uint8_t>{2});
}

}  // namespace storage_test
