#include "runtime/support.hpp"

#include <array>

namespace runtime_any_tensor_test {
namespace {

using namespace haft;
using namespace haft::test;

using matrix_view = tensor<const float, strided_nd<2>, sub_view>;

TEST_CASE("an any_tensor allocates once, frees, and its views follow") {
  const any_tensor root = unallocated(f32_info({2, 3})).value();
  const any_tensor row = index(root, 0, 1).value();
  CHECK_FALSE(row.has_memory());
  CHECK(fails(map(row, access::read), errc::unbound, {"allocate()"}));
  REQUIRE(succeeds(root.allocate()));
  CHECK(fails(root.allocate(), errc::invalid_state));
  holding(root, ramp<float>(6));
  CHECK(read(row) == floats{3, 4, 5});
  CHECK(row.root() == root.root());
  CHECK(row.root() != ramp_of({1}).root());
  {
    const auto open = map(row, access::read).value();
    CHECK(fails(root.free(), errc::busy));
  }
  REQUIRE(succeeds(root.free()));
  CHECK(fails(map(row, access::read), errc::unbound));
}

TEST_CASE("a view and a mapping outlive their root") {
  any_tensor root = ramp_of({4});
  any_tensor tail = slice(root, {2}, {2}).value();
  root = {};
  CHECK(read(tail) == floats{2, 3});
  const auto mapped = map(tail, access::read).value();
  tail = {};
  CHECK(mapped.as<const float, dense<2>>().value()(1) == 3);
}

TEST_CASE("assignment keeps the data, and takes the new shape") {
  any_tensor kept = ramp_of({2});
  const any_tensor& same = kept;
  kept = same;
  CHECK(read(kept) == floats{0, 1});
  kept = ramp_of({2, 2});
  CHECK(listed(kept.extents()) == integers{2, 2});
  CHECK(read(kept) == floats{0, 1, 2, 3});
}

TEST_CASE("what a storage lacks is an error") {
  floats memory(4);
  const any_tensor borrowed = borrow(memory, f32_info({4})).value();
  CHECK(fails(borrowed.allocate(), errc::unsupported, {"owned", "passthrough"}));
  CHECK(fails(view(ramp_of({4})).free(), errc::unsupported, {"sub_view"}));
  CHECK(fails(view(ramp_of({4})).resize(f32_info({2})), errc::unsupported));
  CHECK(fails(ramp_of({4}).bind(memory), errc::unsupported, {"imported"}));
  CHECK(fails(ramp_of({4}).unbind(), errc::unsupported));
  CHECK(fails(borrowed.release_if_unused(), errc::unsupported));
  CHECK_FALSE(borrowed.root().has_value());
  CHECK(fails(unbound<sealed_device>(nullptr, f32_info({1})), errc::unsupported, {"sealed cannot import"}));
}

TEST_CASE("a handle that was made by default fails as unbound") {
  const any_tensor none;
  CHECK_FALSE(none);
  CHECK_FALSE(none.has_memory());
  CHECK(fails(none.allocate(), errc::unbound));
  CHECK(fails(map(none, access::read), errc::unbound));
  CHECK(fails(copy(none, ramp_of({})), errc::unbound));
  CHECK(fails(clone(none), errc::unbound));
  CHECK(fails(reshape(none, {1}), errc::unbound));
  CHECK(fails(none.as<matrix_view>(), errc::unbound));
  CHECK_FALSE(any_tensor(tensor<float, dense<2>>{}));
}

TEST_CASE("a move leaves no quantization without scales behind") {
  tensor_info info = tensor_info::make(dtype::u8, {2}).value().with_quantization({.axis = 0, .scales = {2, 4}}).value();
  any_tensor steps = holding(allocate(info).value(), std::vector<std::uint8_t>{1, 1});
  any_tensor& same = steps;
  steps = std::move(same);
  const any_tensor reals = ramp_of({2});
  REQUIRE(succeeds(copy(steps, reals)));
  CHECK(read(reals) == floats{2, 4});

  // NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
  const any_tensor taken = std::move(steps);
  CHECK(fails(flip(steps, 0), errc::unbound));
  CHECK(fails(index(steps, 0, 1), errc::unbound));
  const tensor_info kept = std::move(info);
  CHECK(kept == taken.info());
  CHECK(info.quantization() == nullptr);
  // NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
}

TEST_CASE("release_if_unused waits for the last view, copy and mapping") {
  auto typed = allocate<float>(dense<4>{}).value();
  {
    const auto reader = view(typed);
    CHECK_FALSE(typed.release_if_unused().value());
  }
  {
    const auto mapped = map(typed, access::read).value();
    CHECK_FALSE(typed.release_if_unused().value());
  }
  CHECK(typed.has_memory());
  CHECK(typed.release_if_unused().value());
  CHECK_FALSE(typed.has_memory());

  const any_tensor root = ramp_of({2, 2});
  auto reader = root.as<matrix_view>().value();
  CHECK_FALSE(root.release_if_unused().value());
  CHECK(values_of(reader) == floats{0, 1, 2, 3});
  reader = {};
  CHECK(root.release_if_unused().value());
  CHECK_FALSE(root.has_memory());
  CHECK(succeeds(root.allocate()));
}

TEST_CASE("any typed handle goes in, and a checked cast gives it back") {
  using box = padded<extents<2, 2>, padding<1, 1>, padding<0, 1>>;
  auto typed = allocate<float>(box{}).value();
  write_ramp(typed);
  const root_id id = typed.root();
  CHECK(any_tensor(typed).storage() == storage_kind::sub_view);

  const any_tensor erased = std::move(typed);
  CHECK(erased.storage() == storage_kind::owned);
  CHECK(erased.root() == id);
  CHECK(erased.is_on<host>());
  CHECK(listed(erased.strides()) == integers{4, 1});
  CHECK(values_of(erased.as<tensor<float, box>>().value()) == floats{0, 1, 2, 3});
  CHECK(values_of(erased.as<matrix_view>().value()) == floats{0, 1, 2, 3});

  CHECK(fails(erased.as<tensor<int, strided_nd<2>>>(), errc::invalid_argument,
              {"(f32 [2, 2], strides [4, 1], owned, on host)", "(i32 [?, ?], strides [?, ?], owned, on host)"}));
  CHECK(fails(erased.as<tensor<float, dense<2, 2>>>(), errc::invalid_argument, {"dense"}));
  CHECK(fails(erased.as<tensor<float, strided_nd<3>>>(), errc::invalid_argument));
  CHECK(fails(erased.as<tensor<float, strided<extents<2, 3>, strides<4, 1>>>>(), errc::invalid_argument));
  CHECK(fails(erased.as<tensor<float, padded<extents<2, 2>, padding<0, 2>, padding<0, 0>>>>(), errc::invalid_argument));
  CHECK(fails(erased.as<tensor<float, box, imported>>(), errc::invalid_argument, {"imported"}));
  CHECK(fails(erased.as<tensor<float, box, owned, plain_device<0>>>(), errc::invalid_argument, {"on plain"}));
  CHECK(fails(view(erased).as<tensor<float, box>>(), errc::invalid_argument));
  CHECK(fails(read_only(erased).as<tensor<float, box, sub_view>>(), errc::invalid_argument, {"const f32"}));

  floats memory = ramp<float>(4);
  const any_tensor backwards = flip<0>(borrow(memory, dense<4>{}).value());
  CHECK(read(backwards) == floats{3, 2, 1, 0});
  CHECK(backwards.as<tensor<float, strided_nd<1>, passthrough>>().value().data() == &memory[3]);
}

TEST_CASE("devices of one name are told apart") {
  calls log;
  const any_tensor made = allocate<plain_device<0>>(&log, f32_info({4})).value();
  CHECK(made.device_name() == "plain");
  CHECK(made.context<plain_device<0>>()->to == &log);
  CHECK_FALSE(made.is_on<plain_device<1>>());
  CHECK(fails(made.context<host>(), errc::invalid_argument, {"on plain, not on host"}));
}

TEST_CASE("an import is checked against its length, and a failed one keeps the last") {
  floats first{1, 2, 3, 4};
  floats second{5, 6, 7, 8};
  int released = 0;
  const any_tensor frame = import_memory(first, f32_info({4}), {.on_release = [&] { ++released; }}).value();
  const any_tensor tail = slice(frame, {2}, {2}).value();

  const auto both_refuse = [&](auto source, errc code, std::string_view phrase) {
    CHECK(fails(frame.can_bind(source), code, {phrase}));
    CHECK(fails(frame.bind(source), code, {phrase}));
  };
  std::array<int, 4> others{};
  floats longer(5);
  both_refuse(std::span(second).first(3), errc::too_small, "needs 16 bytes, got 12");
  both_refuse(std::span(others), errc::invalid_argument, "holds i32");
  both_refuse(std::as_writable_bytes(std::span(longer)).subspan(1), errc::misaligned, "alignment of 4");
  both_refuse(7, errc::unsupported, "not a int");
  CHECK(read(tail) == floats{3, 4});
  CHECK(released == 0);

  CHECK(frame.can_bind(second).value() == sharing::shared);
  REQUIRE(succeeds(frame.bind(std::as_writable_bytes(std::span(second)))));
  CHECK(read(tail) == floats{7, 8});
  CHECK(released == 1);
  REQUIRE(succeeds(frame.unbind()));
  CHECK_FALSE(tail.has_memory());
}

TEST_CASE("const memory is never writable") {
  const floats constant{1, 2};
  const any_tensor rebound = unbound(f32_info({2})).value();
  REQUIRE(succeeds(rebound.bind(constant)));
  for (const any_tensor& one : {import_memory(constant, f32_info({2})).value(), borrow(constant, f32_info({2})).value(),
                                any_tensor(borrow(constant, dense<2>{}).value()), rebound}) {
    CHECK(fails(map(one, access::write), errc::read_only));
    CHECK(fails(use<host>(one, access::read_write), errc::read_only));
    CHECK(fails(fill(flip(one, 0).value(), 0), errc::read_only));
    CHECK(fails(copy(ramp_of({2}), one), errc::read_only));
    const auto mapped = map(one, access::read).value();
    STATIC_REQUIRE(std::same_as<decltype(mapped.data()), const void*>);
    CHECK(mapped.view().value().is_read_only());
    CHECK(read(mapped.view().value()) == constant);
  }
}

TEST_CASE("options of one number are not taken for braced extents") {
  CHECK(allocate(f32_info({2}), {.alignment = 256})->memory_info()->alignment >= 256);
  CHECK(allocate(f32_info({2}), {256})->memory_info()->alignment >= 256);
  CHECK(allocate<float>(dense<4>{}, {.alignment = 256})->memory_info()->alignment >= 256);
  CHECK(allocate<float>(dense<4>{}, {256})->memory_info()->alignment >= 256);
}

TEST_CASE("a root resizes within its capacity") {
  any_tensor tokens = allocate(f32_info({4, 16}), {.alignment = 256, .capacity = 640}).value();
  CHECK(tokens.memory_info()->alignment >= 256);
  REQUIRE(succeeds(tokens.resize(f32_info({1, 10, 16}))));
  CHECK(fails(tokens.resize(f32_info({11, 16})), errc::too_small, {"704", "640"}));
  CHECK(fails(tokens.resize(tensor_info::make(dtype::u8, {1}).value()), errc::invalid_argument));
  CHECK(listed(tokens.extents()) == integers{1, 10, 16});
}

TEST_CASE("a use gives the native handle and the offset") {
  calls log;
  const any_tensor root = allocate<plain_device<0>>(&log, f32_info({8})).value();
  auto used = use<plain_device<0>>(slice(root, {3}, {2}).value(), access::write).value();
  CHECK(used.offset() == 3);
  CHECK((used.rank() == 1 && used.size() == 2 && used.extent(0) == 2 && used.stride(0) == 1));
  CHECK(used.byte_offset() == 12);
  CHECK(fails(root.free(), errc::busy));
  const void* const native = used.native();
  CHECK(succeeds(used.end()));
  CHECK(log == calls{"use", "end"});
  const auto mapped = map(root, access::read).value();
  CHECK(mapped.data() == native);
  CHECK((listed(mapped.extents()) == integers{8} && listed(mapped.strides()) == integers{1}));
  CHECK(fails(use<host>(root, access::read), errc::invalid_argument));

  const any_tensor secret = allocate<sealed_device>(&log, f32_info({8})).value();
  CHECK(succeeds(use<sealed_device>(secret, access::read)));
  CHECK(fails(map(secret, access::read), errc::unsupported, {"sealed"}));
  CHECK(fails(copy(secret, root), errc::unsupported));
}

TEST_CASE("unsqueeze adds an axis anywhere, and scales follow theirs") {
  const any_tensor columns = permute(ramp_of({2, 3}), {1, 0}).value();
  const std::array shapes{integers{1, 3, 2}, integers{3, 1, 2}, integers{3, 2, 1}};
  const any_tensor steps = with_quantization(ramp_of<std::uint8_t>({3, 2}), {.axis = 1, .scales = {1, 2}}).value();
  for (std::size_t axis = 0; axis < shapes.size(); ++axis) {
    const any_tensor wider = unsqueeze(columns, axis).value();
    CHECK(listed(wider.extents()) == shapes[axis]);
    CHECK(read(wider) == floats{0, 3, 1, 4, 2, 5});
    CHECK(unsqueeze(steps, axis).value().info().quantization()->axis == (axis == 2 ? 1 : 2));
  }
  CHECK(listed(unsqueeze(ramp_of({}), 0).value().extents()) == integers{1});
  CHECK(fails(unsqueeze(columns, 3), errc::invalid_argument, {"position 3"}));
  CHECK(fails(unsqueeze(ramp_of(integers(max_rank, 1)), 0), errc::invalid_argument, {"at most 8"}));
}

TEST_CASE("views give the elements of a worked example") {
  const any_tensor root = ramp_of({4, 5});
  const any_tensor box = slice(root, {1, 1}, {2, 3}).value();
  CHECK(read(box) == floats{6, 7, 8, 11, 12, 13});
  CHECK(read(slice(box, {1, 2}, {1, 2}, {1, -2}).value()) == floats{13, 11});
  CHECK(read(slice(box, 1, 1, 2).value()) == floats{7, 8, 12, 13});
  CHECK(read(flip(box, 0).value()) == floats{11, 12, 13, 6, 7, 8});
  CHECK(read(index(box, 1, 2).value()) == floats{8, 13});
  CHECK(read(permute(box, {1, 0}).value()) == floats{6, 11, 7, 12, 8, 13});
  CHECK(read(reorder(with_order(box, "HW").value(), "WH").value()) == floats{6, 11, 7, 12, 8, 13});
  CHECK(read(reshape(box, {2, 1, 3}).value()) == read(box));
  CHECK(read(broadcast(index(box, 0, 0).value(), {2, 3}).value()) == floats{6, 7, 8, 6, 7, 8});
  CHECK(read<std::uint16_t>(reinterpret(slice(root, {0, 1}, {1, 1}).value(), dtype::u16).value()) ==
        std::vector<std::uint16_t>{0, 0x3f80});
  CHECK(flip(ramp_of({0}), 0).value().empty());

  CHECK(fails(slice(root, {3, 3}, {2, 3}), errc::out_of_range));
  CHECK(fails(slice(root, {0}, {1, 1}), errc::invalid_argument, {"2 axes, got 1"}));
  CHECK(fails(index(root, 0, 4), errc::out_of_range));
  CHECK(fails(flip(root, 2), errc::invalid_argument, {"no axis 2"}));
  CHECK(fails(permute(root, {0, 0}), errc::invalid_argument));
  CHECK(fails(reorder(root, "WH"), errc::invalid_argument));
  CHECK(fails(reshape(root, {21}), errc::shape_mismatch, {"20", "21"}));
  CHECK(fails(reshape(box, {6}), errc::invalid_argument, {"without a copy"}));
  CHECK(fails(broadcast(box, {3, 3}), errc::shape_mismatch));
  CHECK(fails(reinterpret(root, dtype::f64), errc::shape_mismatch));
  if constexpr (alignof(double) > alignof(float)) {
    CHECK(fails(reinterpret(slice(root, {0, 1}, {1, 2}).value(), dtype::f64), errc::misaligned));
  }
}

}  // namespace
}  // namespace runtime_any_tensor_test
