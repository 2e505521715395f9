#include "dlpack.hpp"

// NOLINTBEGIN(misc-const-correctness): it misses the changes that nested lambdas make
namespace haft::test::faults::dlpack_on_host {
namespace {

TEST_CASE("a DLPack struct that fails to be adopted is still the caller's", "[host]") {
  host_frame memory{};
  producer given(memory.data(), {4, 8});
  sweep(heap_fault(), [&](trial& t) {
    through_dlpack<host>(t, given,
                         [](dlpack_ptr<>&& from) { return from_dlpack<float, dense_nd<2>>(std::move(from)); });
    through_dlpack<host>(t, given, [](dlpack_ptr<>&& from) { return from_dlpack(std::move(from)); });
  });
}

TEST_CASE("a mapping that fails to be exported is still open", "[host]") {
  sweep(heap_fault(), [](trial& t) {
    const auto all = new_matrix<host>(t, {}, 4, 8, counting);
    auto mapped = t.step([&] { return map(all, access::read_write); });
    const float* const first = mapped.data();
    const auto out = t.step([&] { return to_dlpack(std::move(mapped)); }, [&] { t.expect(mapped.data() == first); });
    t.expect(out->dl_tensor.data == first && mapped.data() == nullptr);
  });
}

}  // namespace
}  // namespace haft::test::faults::dlpack_on_host
// NOLINTEND(misc-const-correctness)
