// Reads and writes DLPack's structs, whatever the device and whether the types are known at compile time or not.
#pragma once

#include <haft/core/dtype.hpp>
#include <haft/detail/interop/foreign.hpp>

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <memory>
#include <optional>

/// Defined as 1 where dlpack.h has `DLManagedTensorVersioned`, which came with DLPack 1.0, and as 0 elsewhere.
#if defined(DLPACK_MAJOR_VERSION) && DLPACK_MAJOR_VERSION >= 1
#define HAFT_DLPACK_VERSIONED 1
#else
#define HAFT_DLPACK_VERSIONED 0
#endif

namespace haft {
namespace detail::dl {

template <class Managed>
concept versioned = requires(Managed managed) { managed.version.major; };

/// `DLManagedTensor` or `DLManagedTensorVersioned`.
template <class Managed>
concept managed = std::same_as<decltype(Managed::dl_tensor), DLTensor> && !std::is_const_v<Managed>;

struct call_deleter {
  template <managed Managed>
  void operator()(Managed* self) const noexcept {
    if (self->deleter != nullptr) self->deleter(self);
  }
};

}  // namespace detail::dl

/// Owns a DLPack struct, and calls its deleter. `release()` gives it to a consumer.
template <class Managed = DLManagedTensor>
using dlpack_ptr = std::unique_ptr<Managed, detail::dl::call_deleter>;

namespace detail::dl {

// DLPack fixes these values for good, and not every dlpack.h has their names.
inline constexpr std::uint8_t bool_code = 6;
inline constexpr std::uint8_t f8_e4m3_code = 10;
inline constexpr std::uint8_t f8_e5m2_code = 12;
inline constexpr std::uint8_t f8_e8m0_code = 14;
inline constexpr std::uint8_t f4_e2m1_code = 17;
inline constexpr std::uint64_t read_only_flag = 1;
inline constexpr std::uint64_t one_in_each_byte_flag = 4;

inline constexpr std::uint32_t major_version = 1;

/// Of the oldest version that has the type, so that the most consumers take it.
constexpr std::uint32_t minor_version(std::uint8_t code) noexcept { return code > bool_code ? 1 : 0; }

constexpr std::optional<std::uint8_t> code_of(dtype type) noexcept {
  switch (type) {
    case dtype::boolean:
      return bool_code;
    case dtype::i4:
    case dtype::i8:
    case dtype::i16:
    case dtype::i32:
    case dtype::i64:
      return kDLInt;
    case dtype::u4:
    case dtype::u8:
    case dtype::u16:
    case dtype::u32:
    case dtype::u64:
      return kDLUInt;
    case dtype::f16:
    case dtype::f32:
    case dtype::f64:
      return kDLFloat;
    case dtype::bf16:
      return kDLBfloat;
    case dtype::f8_e4m3:
      return f8_e4m3_code;
    case dtype::f8_e5m2:
      return f8_e5m2_code;
    case dtype::f8_e8m0:
      return f8_e8m0_code;
    case dtype::f4_e2m1:
      return f4_e2m1_code;
    default:
      return std::nullopt;
  }
}

template <class T>
constexpr bool has_code() noexcept {
  static_assert(code_of(dtype_of<T>).has_value(), "haft: DLPack has no long double; copy the elements to double");
  return true;
}

inline result<dtype> type_of(DLDataType given) {
  for (std::size_t index = 0; index < dtype_table.size(); ++index) {
    const auto type = static_cast<dtype>(index);
    if (code_of(type) == given.code && size_in_bits(type) == given.bits) return type;
  }
  return fail(errc::unsupported, "haft has no element of DLPack's type code ", given.code, " with ", given.bits,
              " bits");
}

/// What a struct says, in haft's terms.
struct description {
  void* data = nullptr;
  std::uint64_t byte_offset = 0;
  std::int32_t device_type = kDLCPU;
  std::int32_t device_id = 0;  // for an export
  dtype type = dtype::u8;
  bool read_only = false;
  std::size_t rank = 0;
  axes<max_rank> all{};

  geometry layout() const noexcept { return {std::span(all.extents).first(rank), std::span(all.strides).first(rank)}; }

  static description of(dtype element, geometry given) noexcept {
    description made{.type = element, .rank = given.rank()};
    std::copy(given.extents.begin(), given.extents.end(), made.all.extents.begin());
    std::copy(given.strides.begin(), given.strides.end(), made.all.strides.begin());
    return made;
  }
};

/// Null strides are row-major. The lanes of a vector type become one more axis, the innermost.
inline result<void> read_layout(const DLTensor& given, description& into) {
  const std::int64_t lanes = given.dtype.lanes;
  if (lanes == 0) return fail(errc::invalid_argument, "the DLPack type has 0 lanes");
  if (given.ndim < 0) return fail(errc::invalid_argument, "the DLPack tensor has ", given.ndim, " axes");
  const auto ndim = static_cast<std::size_t>(given.ndim);
  into.rank = ndim + (lanes == 1 ? 0 : 1);
  if (into.rank > max_rank) {
    return fail(errc::unsupported, "a tensor has at most ", max_rank, " axes, and this one needs ", into.rank);
  }
  if (ndim != 0 && given.shape == nullptr) {
    return fail(errc::invalid_argument, "the DLPack tensor has ", ndim, " axes and a null shape");
  }

  auto& [lengths, steps] = into.all;
  std::copy_n(given.shape, ndim, lengths.begin());
  if (lanes != 1) {
    lengths[ndim] = lanes;
    steps[ndim] = 1;
  }
  std::int64_t dense_step = lanes;  // if it wraps, the tensor is empty or `measure` refuses it
  for (std::size_t axis = ndim; axis-- > 0;) {
    const checked step = given.strides == nullptr ? dense_step : checked(given.strides[axis]) * lanes;
    const bool is_usable = !step.overflowed && step.value != dynamic;
    if (!is_usable && lengths[axis] > 1 && !into.layout().empty())
      return too_large(into.layout().extents, width_of(into.type));
    steps[axis] = is_usable ? step.value : 0;
    dense_step = times(dense_step, lengths[axis]);
  }
  HAFT_TRY(measure(into.layout(), width_of(into.type)));
  return {};
}

/// Checks all that does not depend on the device. Of another major version, it reads nothing but that.
template <managed Managed>
result<description> read(const Managed* managed) {
  if (managed == nullptr) return fail(errc::invalid_argument, "the DLPack struct is null");
  description found;
  if constexpr (versioned<Managed>) {
    if (managed->version.major != major_version) {
      return fail(errc::unsupported, "haft reads DLPack ", major_version, ".x, and this struct is of version ",
                  managed->version.major, ".", managed->version.minor);
    }
    found.read_only = (managed->flags & read_only_flag) != 0;
  }
  const DLTensor& given = managed->dl_tensor;
  const auto type = type_of(given.dtype);
  HAFT_TRY(type);
  if constexpr (versioned<Managed>) {
    if (is_packed(*type) && (managed->flags & one_in_each_byte_flag) != 0) {
      return fail(errc::unsupported, "the DLPack tensor has one ", name_of(*type),
                  " in each byte, and haft holds two; ask the producer for packed elements");
    }
  }
  found.type = *type;
  found.data = given.data;
  found.byte_offset = given.byte_offset;
  // By its bytes, since a newer producer may give a value beyond this header's enumeration.
  found.device_type = std::bit_cast<std::array<std::int32_t, 2>>(given.device)[0];
  HAFT_TRY(read_layout(given, found));
  return found;
}

/// The layout for a typed handle, if the description agrees with its type.
template <class T, layout Layout>
result<Layout> typed_layout(const description& given) {
  static_assert(has_code<T>());
  if (given.type != dtype_of<T>) {
    return fail(errc::invalid_argument, "elements of ", name_of(dtype_of<T>),
                " were asked for, and the DLPack tensor has ", name_of(given.type));
  }
  if (given.read_only && !std::is_const_v<T>) {
    return fail(errc::read_only, "the DLPack tensor is read-only; ask for const elements");
  }
  return fit_layout<Layout>(given.layout());
}

/// A callback for a binding, which runs it only if the import succeeds.
template <managed Managed>
release_callback deleter_of(Managed* managed) {
  if (managed->deleter == nullptr) return {};
  return [managed] { managed->deleter(managed); };
}

/// Empties `owner` if the import has taken its struct over.
template <managed Managed, class Tensor>
result<Tensor> released_on_success(dlpack_ptr<Managed>& owner, result<Tensor> outcome) noexcept {
  if (outcome) static_cast<void>(owner.release());
  return outcome;
}

/// Makes a struct that holds `kept` until its deleter runs. It moves from that only if it succeeds.
template <managed Managed, class Kept>
result<dlpack_ptr<Managed>> write(const description& from, Kept& kept) {
  const auto code = code_of(from.type);
  if (!code) return fail(errc::unsupported, "DLPack has no ", name_of(from.type));
  if (from.read_only && !versioned<Managed>) {
    return fail(
        errc::read_only,
        "the memory is read-only, which the legacy DLPack struct cannot say; use to_dlpack_versioned, or if the "
        "consumer only reads, pass assume_read_only");
  }

  struct state {
    Kept kept;
    axes<max_rank> all;
    Managed managed{};
  };
  auto* const made = new state{std::move(kept), from.all};
  Managed& managed = made->managed;
  managed.manager_ctx = made;
  managed.deleter = [](Managed* self) { delete static_cast<state*>(self->manager_ctx); };
  if constexpr (versioned<Managed>) {
    managed.version = {major_version, minor_version(*code)};
    managed.flags = from.read_only ? read_only_flag : 0;
  }
  managed.dl_tensor = {.data = from.data,
                       .device = {static_cast<DLDeviceType>(from.device_type), from.device_id},
                       .ndim = static_cast<std::int32_t>(from.rank),
                       .dtype = {*code, static_cast<std::uint8_t>(size_in_bits(from.type)), 1},
                       .shape = made->all.extents.data(),
                       .strides = made->all.strides.data(),
                       .byte_offset = from.byte_offset};
  return dlpack_ptr<Managed>(&managed);
}

}  // namespace detail::dl
}  // namespace haft
