// The life of the device's memory, the caller's pointers, and registered host memory.
#include "fixture.hpp"

#include <haft/memory/group.hpp>
#include <haft/runtime/runtime.hpp>

#include <sys/mman.h>

namespace haft::test::on_cuda::memory_test {
namespace {

bool is_known_to_cuda(const cuda::context& gpu, const void* pointer) {
  return cu::pointer_facts::of(native_of(gpu), pointer).value().type != 0;
}

/// No two allocations ever have the same, even at one address. It is 0 where there is none.
unsigned long long allocation_id(const cuda::context& gpu, const void* pointer) {
  unsigned long long id = 0;
  CUpointer_attribute question = CU_POINTER_ATTRIBUTE_BUFFER_ID;
  void* answer = &id;
  must_in(gpu, cu::cuPointerGetAttributes, 1U, &question, &answer, cu::address_of(pointer));
  return id;
}

TEST_CASE_METHOD(driver_watch, "a buffer that is freed lives on for its commands, and nothing waits") {
  const cuda::context gpu = cuda::context::open(GENERATE(from_range(cuda::devices().value()))).value();
  user_kernels kernels(gpu);
  const auto seen = allocate<float, cuda::buffer>(gpu, dense<1, 4>{}).value();
  auto root = allocate<float, cuda::buffer>(gpu, dense<1, 4>{}).value();
  fill(root, 1).value();
  kernels.add_one(gpu.stream(), use(root, access::read_write).value(), 10 * cuda_fixture::late);
  copy(root, seen).value();
  const cuda::event done = gpu.mark().value();
  REQUIRE(succeeds(root.free()));
  CHECK_FALSE(done.is_complete().value());
  REQUIRE(succeeds(root.allocate()));
  fill(root, 9).value();
  CHECK(values_of(seen) == floats(4, 2));
  gpu.finish().value();
  if (played != nullptr) CHECK(played->live().allocations == expected.allocations + 2);
}

TEST_CASE_METHOD(cuda_fixture, "a lack of memory is that error, and leaves the context working") {
  const std::size_t all = gpu.device().max_allocation;
  CHECK(fails(allocate<std::uint8_t, cuda::buffer>(gpu, dense_nd<1>{all}), errc::out_of_memory, {"OUT_OF_MEMORY"}));
  CHECK(fails(allocate<std::uint8_t, cuda::buffer>(gpu, dense_nd<1>{all + 1}), errc::out_of_memory, {"largest"}));
  CHECK(values_of(ramp_on_device(1, 2)) == floats{0, 1});
}

TEST_CASE_METHOD(cuda_fixture, "a pointer into an allocation is borrowed or imported, and checked against its end") {
  const raw_memory memory(gpu, 1024);
  upload(gpu, memory.get(), std::as_bytes(std::span<const float>(ramp<float>(256))));
  float* const inside = memory.get<float>() + 249;
  const auto borrowed = borrow<float, cuda::buffer>(gpu, inside, dense<7>{}).value();
  CHECK(values_of(borrowed) == floats{249, 250, 251, 252, 253, 254, 255});
  CHECK(borrowed.memory_info().value().alignment == 4);
  CHECK(use(borrowed, access::read).value().native() == inside);
  CHECK(cuda::data(use(flip<0>(borrowed), access::read).value()) == inside + 6);
  CHECK(fails(borrow<float, cuda::buffer>(gpu, inside, dense<8>{}), errc::too_small, {"32", "28"}));
  CHECK(fails(import_memory<float, cuda::buffer>(gpu, inside, dense<8>{}), errc::too_small, {"32", "28"}));
  CHECK(fails(borrow<float, cuda::buffer>(gpu, memory.get<char>() + 2, dense<1>{}), errc::misaligned));

  // Two imports in one allocation are as separate as PyTorch's tensors in one of its segments.
  const auto low = import_memory<float, cuda::buffer>(gpu, memory.get<float>() + 1, dense<2, 2>{}).value();
  const auto high = import_memory<float, cuda::buffer>(gpu, inside, dense<2, 2>{}).value();
  REQUIRE(succeeds(copy(permute<1, 0>(low), high)));
  const auto mapped = map(high, access::read_write).value();
  CHECK(succeeds(use(low, access::write)));
  CHECK(mapped(0, 1) == 3);
}

TEST_CASE_METHOD(cuda_fixture, "two pointers that overlap are copied as if through a temporary") {
  const auto root = ramp_on_device(1, 4000);
  float* const first = cuda::data(use(root, access::read_write).value());
  const auto from = borrow<float, cuda::buffer>(gpu, first, dense<3999>{}).value();
  const auto to = import_memory<float, cuda::buffer>(gpu, first + 1, dense<3999>{}).value();
  REQUIRE(succeeds(copy(from, to)));
  CHECK(values_of(to) == ramp<float>(3999));
}

TEST_CASE_METHOD(cuda_fixture, "a pointer that the context's kernels cannot reach is refused") {
  floats pageable(4);
  const auto pinned = allocate<float>(dense<4>{}, {.allocator = cuda::pinned(gpu)}).value();
  for (float* const pointer : {pageable.data(), address_in(map(pinned, access::write).value())}) {
    CHECK(fails(borrow<float, cuda::buffer>(gpu, pointer, dense<4>{}), errc::invalid_argument, {"imported_host"}));
  }
  CHECK(
      fails(import_memory<float, cuda::buffer>(gpu, static_cast<void*>(nullptr), dense<4>{}), errc::invalid_argument));
  const raw_memory memory(gpu, 16);
  CHECK(fails(import_memory<cuda::imported_host>(gpu, std::span(memory.get<float>(), 4), dense<4>{}),
              errc::invalid_argument, {"cuda::buffer"}));
  const cuda::context last = cuda::context::open(cuda::devices().value().back()).value();
  if (last.device().ordinal != 0) {
    CHECK(fails(borrow<float, cuda::buffer>(last, memory.get(), dense<4>{}), errc::invalid_argument, {"of device 0"}));
  }
}

TEST_CASE_METHOD(cuda_fixture, "the end of an import waits, so that the caller can reuse its memory") {
  const raw_memory memory(gpu, 16);
  auto root = import_memory<float, cuda::buffer>(gpu, memory.get(), dense<1, 4>{}).value();
  fill(root, 1).value();
  add_one_late(root);
  if (played != nullptr) CHECK(played->calls("cuEventRecord") == 0);
  const cuda::event done = gpu.mark().value();
  REQUIRE(succeeds(root.unbind()));
  CHECK(done.is_complete().value());
}

TEST_CASE_METHOD(cuda_fixture, "an adopted pointer is freed with its binding, and only if the import succeeds") {
  raw_memory memory(gpu, 16);
  void* const pointer = memory.get();
  const unsigned long long id = allocation_id(gpu, pointer);
  const auto adopt = [&](void* given, std::int64_t count) {
    return import_memory<float, cuda::buffer>(gpu, cuda::adopted{given}, dense_nd<2>{1, count});
  };
  CHECK(fails(adopt(pointer, 5), errc::too_small));
  CHECK(fails(adopt(memory.get<float>() + 1, 1), errc::invalid_argument, {"whole allocation", "4 bytes"}));
  CHECK(unbound<float, cuda::buffer>(gpu, dense<4>{}).value().can_bind(cuda::adopted{pointer}).value() ==
        sharing::shared);
  REQUIRE(allocation_id(gpu, pointer) == id);

  auto root = adopt(memory.release(), 4).value();
  CHECK(fails(adopt(pointer, 4), errc::invalid_argument, {"already"}));
  const auto seen = ramp_on_device(1, 4);
  fill(root, 1).value();
  add_one_late(root);
  copy(root, seen).value();
  REQUIRE(succeeds(root.unbind()));
  CHECK(values_of(seen) == floats(4, 2));
  gpu.finish().value();
  CHECK(allocation_id(gpu, pointer) != id);
}

TEST_CASE_METHOD(cuda_fixture, "host memory at any address is shared, and is the caller's alone afterwards") {
  floats memory{0, 1, 2, 3, 4};
  auto root = import_memory<cuda::imported_host>(gpu, std::span(memory).subspan(1, 3), dense<1, 3>{}).value();
  CHECK(root.memory_info().value().sharing == sharing::shared);
  CHECK(root.memory_info().value().route == "cuMemHostRegister");
  add_one_late(root);
  CHECK(address_in(map(root, access::read).value()) == &memory[1]);
  CHECK(memory == floats{0, 2, 3, 4, 4});
  add_one_late(root);
  REQUIRE(succeeds(root.unbind()));
  CHECK(memory == floats{0, 3, 4, 5, 4});
  CHECK_FALSE(is_known_to_cuda(gpu, &memory[1]));
}

TEST_CASE_METHOD(cuda_fixture, "imports that overlap keep their bytes registered until the last has gone") {
  floats memory(5000);
  const auto part = [&](const cuda::context& in, std::size_t first, std::size_t count) {
    return import_memory<cuda::imported_host>(in, std::span(memory).subspan(first, count), dense_nd<2>{1, count})
        .value();
  };
  auto middle = part(open_device(), 2000, 1000);
  auto whole = part(gpu, 0, 5000);
  auto across = part(gpu, 2999, 2);
  REQUIRE(succeeds(middle.unbind()));
  add_one_late(whole);
  REQUIRE(succeeds(whole.unbind()));
  CHECK(memory == floats(5000, 1));
  CHECK_FALSE(is_known_to_cuda(gpu, memory.data()));
  add_one_late(across);
  REQUIRE(succeeds(across.unbind()));
  CHECK(memory[2999] + memory[3000] == 4);
  CHECK_FALSE(is_known_to_cuda(gpu, &memory[2999]));
  CHECK_FALSE(is_known_to_cuda(gpu, &memory[3000]));
}

TEST_CASE_METHOD(cuda_fixture, "memory that is registered in part is still transferred whole") {
  floats memory = ramp<float>(5000);
  const std::size_t first = GENERATE(0U, 2000U);
  const auto part = import_memory<cuda::imported_host>(gpu, std::span(memory).subspan(first, 8), dense<8>{}).value();
  const auto here = borrow(memory, dense<1, 5000>{}).value();
  const auto root = clone<cuda::buffer>(gpu, here).value();
  add_one_late(root);
  REQUIRE(succeeds(copy(root, here)));
  CHECK(memory.front() == 1);
  CHECK(memory.back() == 5000);
}

TEST_CASE_METHOD(cuda_fixture, "memory that is pinned already is shared as it is") {
  const auto pinned = allocate<float>(dense<4>{}, {.allocator = cuda::pinned(gpu)}).value();
  write_ramp(pinned);
  float* const first = address_in(map(pinned, access::read_write).value());
  add_one_late(import_memory<cuda::imported_host>(gpu, std::span(first, 4), dense<1, 4>{}).value());
  CHECK(values_of(pinned) == floats{1, 2, 3, 4});
  CHECK(is_known_to_cuda(gpu, first));
}

TEST_CASE_METHOD(cuda_fixture, "pages that the host may only read are shared for reading, where the device can") {
  void* const page = ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span weights(static_cast<float*>(page), 4);
  weights[3] = 7;
  ::mprotect(page, 4096, PROT_READ);
  {
    const auto root =
        import_memory<const float, cuda::imported_host>(gpu, weights, dense<4>{}, {.allow_snapshot = true}).value();
    CHECK(values_of(clone<cuda::buffer>(gpu, root).value()) == floats{0, 0, 0, 7});
    if (played != nullptr) CHECK(root.memory_info().value().sharing == sharing::shared);
    if (root.memory_info().value().sharing == sharing::shared) {
      CHECK(fails(import_memory<cuda::imported_host>(gpu, weights, dense<4>{}), errc::read_only, {"another import"}));
    }
  }
  ::munmap(page, 4096);
}

TEST_CASE_METHOD(cuda_fixture, "where host memory is not shared, an import fails or takes a snapshot") {
  CHECK(gpu.import_sources() == (memory_source::host | memory_source::native | memory_source::shareable));
  const cuda::context without = played != nullptr ? cuda::context::open("Older").value() : gpu;
  if (played == nullptr) gpu.allow_sources(memory_source::none);
  floats memory{1, 2};
  const auto import = [&](import_options options) {
    return import_memory<const float, cuda::imported_host>(without, memory, dense<2>{}, std::move(options));
  };
  CHECK(fails(import({}), errc::unsupported, {"allow_snapshot"}));
  const auto snapshot = import({.allow_snapshot = true}).value();
  memory[0] = 9;
  CHECK(snapshot.memory_info().value().sharing == sharing::copied);
  CHECK(values_of(snapshot) == floats{1, 2});
}

TEST_CASE_METHOD(cuda_fixture, "each tensor of a group has its own address in one allocation") {
  memory_group<cuda::buffer> group(gpu);
  const auto first = group.add<float>(dense<3>{}, lifetime{0, 2}).value();
  const auto second = group.add<float>(dense<3>{}, lifetime{1, 3}).value();
  REQUIRE(succeeds(group.acquire()));
  const auto one = use(first, access::write).value();
  const auto other = use(second, access::write).value();
  CHECK(std::abs(cuda::data(one) - cuda::data(other)) == 64);
  CHECK(one.byte_offset() + other.byte_offset() == 0);
}

TEST_CASE_METHOD(cuda_fixture, "any_tensors come from a factory, and an edge shares the host's memory with CUDA") {
  const tensor_info three = tensor_info::make(dtype::f32, {3}).value();
  const auto typed = [](const any_tensor& of) {
    return of.as<tensor<float, dense<3>, sub_view, cuda::buffer>>().value();
  };
  factory_registry registry;
  registry.add(make_factory("cpu").value()).value();
  registry.add(make_factory<cuda::buffer>(gpu, "buffer").value()).value();
  registry.add(make_factory<cuda::imported_host>(gpu, "shared").value()).value();
  const any_tensor produced = registry.find("cpu")->allocate(three).value();
  const any_tensor pooled = registry.find("buffer")->pooled(three, lifetime{0, 1}).value();
  REQUIRE(succeeds(registry.acquire()));

  const edge_plan plan = plan_edge(registry, {"in", {"cpu"}}, {"out", {"buffer", "shared"}}).value();
  auto connected = edge::connect(registry, plan, produced).value();
  write_ramp(produced.as<tensor<float, dense<3>, sub_view>>().value(), 4);
  CHECK(connected.run().value() == edge_strategy::exported);
  REQUIRE(succeeds(copy(connected.output(), pooled)));
  REQUIRE(succeeds(connected.release()));
  CHECK(values_of(typed(pooled)) == floats{4, 5, 6});
  void* const native = use<cuda::buffer>(pooled, access::read).value().native();
  CHECK(values_of(typed(import_memory<cuda::buffer>(gpu, native, three).value())) == floats{4, 5, 6});
}

}  // namespace
}  // namespace haft::test::on_cuda::memory_test
