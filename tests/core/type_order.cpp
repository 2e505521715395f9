// check-type-order compiles this with the names of `dtype` reversed. Any header that ranks two types fails to compile.
#include <haft/core/dtype.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): the headers have to find them
namespace haft {
bool operator<(dtype, dtype) = delete;
bool operator>(dtype, dtype) = delete;
bool operator<=(dtype, dtype) = delete;
bool operator>=(dtype, dtype) = delete;
}  // namespace haft
// NOLINTEND(misc-use-internal-linkage)

#include <haft/detail/gpu_kernels/kernel_cache.hpp>
#include <haft/detail/gpu_kernels/program_text.hpp>
#include <haft/runtime/quantization.hpp>

namespace haft {
namespace {

#ifdef HAFT_TEST_REVERSED
static_assert(static_cast<int>(dtype::boolean) > static_cast<int>(dtype::f32), "the names were not reversed");
#endif

template <class T>
constexpr bool is(dtype type, std::string_view name, std::uint32_t code) {
  return dtype_of<T> == type && size_of(type) == sizeof(T) && name_of(type) == name &&
         detail::gpu::type_code(detail::facts_of(type)) == code;
}
static_assert(is<bool>(dtype::boolean, "bool", 0x00'00'01));
static_assert(is<std::int8_t>(dtype::i8, "i8", 0x00'01'01));
static_assert(is<std::uint16_t>(dtype::u16, "u16", 0x00'02'02));
static_assert(is<std::int32_t>(dtype::i32, "i32", 0x00'01'04));
static_assert(is<unsigned long long>(dtype::u64, "u64", 0x00'02'08));
static_assert(is<f16>(dtype::f16, "f16", 0x05'03'02));
static_assert(is<bf16>(dtype::bf16, "bf16", 0x08'03'02));
static_assert(is<double>(dtype::f64, "f64", 0x0b'03'08));

static_assert(detail::is_real(dtype::bf16) && detail::is_real(dtype::long_double) && !detail::is_real(dtype::u64));
static_assert(detail::is_quantizable(dtype::u32) && !detail::is_quantizable(dtype::boolean) &&
              !detail::is_quantizable(dtype::i64));

}  // namespace
}  // namespace haft
