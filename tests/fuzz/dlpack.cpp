// DLPack structs of either kind: their import as typed handles and as an any_tensor, and their export again.
#include "block.hpp"
#include "place.hpp"

#include <haft/interop/dlpack_any.hpp>
#include <haft/runtime/views.hpp>

#include <cstring>

namespace haft::fuzz::dlpack {
namespace {

#if HAFT_DLPACK_VERSIONED
using versioned = DLManagedTensorVersioned;
#else
/// The members of DLPack 1.0's struct, by which haft knows it.
struct versioned {
  struct {
    std::uint32_t major;
    std::uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(versioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

struct known_type {
  std::uint8_t code;
  std::uint8_t bits;
  dtype type;
  std::size_t alignment;
};

constexpr std::array<known_type, 16> known_types{{{1, 16, dtype::u16, 2},
                                                  {1, 8, dtype::u8, 1},
                                                  {1, 32, dtype::u32, 4},
                                                  {1, 64, dtype::u64, alignof(std::uint64_t)},
                                                  {0, 8, dtype::i8, 1},
                                                  {0, 16, dtype::i16, 2},
                                                  {0, 32, dtype::i32, 4},
                                                  {0, 64, dtype::i64, alignof(std::int64_t)},
                                                  {2, 16, dtype::f16, 2},
                                                  {2, 32, dtype::f32, 4},
                                                  {2, 64, dtype::f64, alignof(double)},
                                                  {4, 16, dtype::bf16, 2},
                                                  {6, 8, dtype::boolean, 1},
                                                  {10, 8, dtype::f8_e4m3, 1},
                                                  {12, 8, dtype::f8_e5m2, 1},
                                                  {14, 8, dtype::f8_e8m0, 1}}};

/// The CPU, pinned memory of CUDA and of ROCm, and CUDA's managed memory.
constexpr std::array<std::int32_t, 4> host_devices{1, 3, 11, 13};

/// What a struct says, and the memory behind it. Its deleter frees all that, so a sanitizer sees any later access.
struct contents {
  longs shape;
  longs strides;
  std::optional<block> memory;
  DLManagedTensor legacy{};
  versioned newer{};
  int* deletions = nullptr;
};

/// What must come of a struct. The elements are placed by their addresses.
struct meaning {
  const known_type* element = nullptr;
  place elements{};
  bool is_valid = true;
  bool is_read_only = false;
  bool has_memory = false;  // else its address is made up
};

void describe_type(input& in, DLTensor& tensor, meaning& means) {
  const known_type& plain = known_types[in.flag() ? in.below(known_types.size()) : 0];
  tensor.dtype = {in.mostly<std::uint8_t>(plain.code), in.mostly<std::uint8_t>(plain.bits),
                  in.mostly<std::uint16_t>(in.below(4) == 3 ? in.between(2, 4) : 1)};
  if (tensor.dtype.bits == 4) tensor.dtype.bits = 2;  // the model places elements by their bytes
  for (const known_type& known : known_types) {
    if (known.code == tensor.dtype.code && known.bits == tensor.dtype.bits) means.element = &known;
  }
  means.is_valid = means.is_valid && means.element != nullptr && tensor.dtype.lanes != 0;
}

void describe_layout(input& in, std::size_t rank, DLTensor& tensor, contents& held, meaning& means) {
  const std::int64_t lanes = tensor.dtype.lanes;
  const std::int64_t size = std::max(tensor.dtype.bits / 8, 1);
  tensor.ndim = in.mostly<std::int32_t>(in.below(4) == 3 ? in.below(10) : rank - (lanes == 1 ? 0 : 1));
  held.shape = any_extents(in, static_cast<std::size_t>(std::clamp(tensor.ndim, 0, 9)));
  if (in.flag()) held.strides = any_strides(in, held.shape);
  tensor.shape = in.wild() ? nullptr : held.shape.data();
  tensor.strides = held.strides.empty() ? nullptr : held.strides.data();

  longs extents = held.shape;
  if (lanes != 1) extents.push_back(lanes);
  means.elements = place::row_major(size, extents);
  for (std::size_t axis = 0; axis < held.strides.size(); ++axis) {
    means.elements.strides[axis] = wide(held.strides[axis]) * lanes * size;
  }
  means.is_valid = means.is_valid && tensor.ndim >= 0 && extents.size() <= 8 &&
                   (tensor.shape != nullptr || tensor.ndim == 0) && means.elements.is_valid();
}

/// The memory is real if it can be. Else the address is mostly near an end of the address space.
void describe_memory(input& in, DLTensor& tensor, contents& held, meaning& means) {
  place& elements = means.elements;
  tensor.byte_offset = in.mostly<std::uint64_t>(in.flag() ? in.below(256) : 0);
  if (means.is_valid && in.below(4) != 3) {
    held.memory.emplace(elements.end() - elements.begin(), in.wild() ? in.below(16) : 0);
    means.has_memory = held.memory->data() != nullptr;
  }
  wide first = in.flag() ? wide(UINTPTR_MAX) - elements.end() + 1 : -elements.begin();
  first += in.between(-2, 2) * (in.flag() ? 8 : 1);
  if (means.has_memory) first = wide(reinterpret_cast<std::uintptr_t>(held.memory->data())) - elements.begin();
  const auto address = in.mostly<std::uintptr_t>(first - tensor.byte_offset);
  tensor.data = std::bit_cast<void*>(address);
  elements.first = wide(address) + tensor.byte_offset;
  means.has_memory = means.has_memory && elements.first == first;

  const auto device = in.mostly<std::int32_t>(host_devices[in.below(host_devices.size())]);
  const std::array<std::int32_t, 2> fields{device, in.number<std::int32_t>(0, 1)};
  std::memcpy(&tensor.device, fields.data(), sizeof(fields));
  means.is_valid = means.is_valid && std::ranges::count(host_devices, device) != 0;
  if (!means.is_valid || elements.empty()) return;
  means.is_valid = address != 0 && tensor.byte_offset <= PTRDIFF_MAX && elements.begin() > 0 &&
                   elements.end() <= UINTPTR_MAX && elements.first.as<std::uint64_t>() % means.element->alignment == 0;
}

/// The ways to ask for a tensor. Each says which descriptions it takes.
struct as_any {
  static constexpr std::size_t rank = 3;
  static bool takes(const meaning& /*means*/) { return true; }
  static auto call(auto&& managed) { return from_dlpack(std::forward<decltype(managed)>(managed)); }
};

template <class T, class Layout>
struct as_typed {
  static constexpr std::size_t rank = Layout::rank();
  static bool takes(const meaning& means) {
    const place& given = means.elements;
    if (means.element->type != dtype::u16 || given.rank() != rank) return false;
    if (means.is_read_only && !std::is_const_v<T>) return false;
    if constexpr (std::same_as<Layout, dense<dynamic, 3>>) return given.extents[1] == 3 && given.is_dense();
    if constexpr (rank == 2) return given.empty() || given.extents[1] == 1 || given.strides[1] == sizeof(T);
    return true;
  }
  static auto call(auto&& managed) { return from_dlpack<T, Layout>(std::forward<decltype(managed)>(managed)); }
};

wide address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

void check_tensor(input& in, const any_tensor& found, const meaning& means) {
  const place& expected = means.elements;
  check_axes(expected, found.extents(), found.strides());
  FUZZ_EXPECT(found.type() == means.element->type && expected.count() == found.size());
  FUZZ_ACCEPTS(in, map(found, access::read_write), !means.is_read_only);
  const auto mapped = map(found, access::read);
  if (!FUZZ_ACCEPTS(in, mapped, true) || expected.empty()) return;
  FUZZ_EXPECT(address_of(mapped->data()) == expected.first);
  FUZZ_EXPECT(expected.end() - expected.begin() == found.memory_info()->capacity);
  if (!means.has_memory) return;

  const std::int64_t position = expected.any_position(in);
  const longs indices = expected.indices(position);
  result<any_tensor> one = found;
  for (const std::int64_t at : indices) one = index(*one, 0, at);
  const auto element = map(*one, access::read);
  std::array<std::byte, 8> mark{};
  mark.fill(std::byte{0x5A});
  const auto size = static_cast<std::size_t>(expected.element);
  void* const written = std::bit_cast<void*>(expected.at(position).as<std::uintptr_t>());
  std::memcpy(written, mark.data(), size);
  FUZZ_EXPECT(element->data() == written && std::memcmp(element->data(), mark.data(), size) == 0);
}

void check_export(const DLTensor& found, const meaning& means) {
  const auto rank = static_cast<std::size_t>(found.ndim);
  check_axes(means.elements, {found.shape, rank}, {found.strides, rank});
  FUZZ_EXPECT(found.dtype.code == means.element->code && found.dtype.bits == means.element->bits);
  FUZZ_EXPECT(found.dtype.lanes == 1 && found.device.device_type == kDLCPU && found.byte_offset == 0);
  FUZZ_EXPECT(address_of(found.data) == (means.elements.empty() ? 0 : means.elements.first));
}

/// Makes views, exports and imports of the tensor, and drops them in any order. The deleter waits for the last that has
/// elements.
void pass_on(input& in, any_tensor&& root, const meaning& means, const int& deletions) {
  struct holder {
    std::shared_ptr<void> what;
    bool holds;
  };
  check_tensor(in, root, means);
  std::vector<holder> holders;
  for (std::size_t more = in.below(4); more > 0; --more) {
    const std::size_t kind = in.below(4);
    if (kind == 0) {
      holders.push_back({std::make_shared<any_tensor>(view(root)), true});
      continue;
    }
    const bool vouches = in.flag();
    auto exported = vouches ? to_dlpack(root, assume_read_only) : to_dlpack(root);
    if (!FUZZ_ACCEPTS(in, exported, vouches || !means.is_read_only)) continue;
    check_export((*exported)->dl_tensor, means);
    if (kind == 1) {
      holders.push_back({std::move(*exported), !root.empty()});
      continue;
    }
    auto again = from_dlpack(std::move(*exported));
    FUZZ_ACCEPTS(in, again, true);
    meaning writable = means;
    writable.is_read_only = false;
    check_tensor(in, *again, writable);
    holders.push_back({std::make_shared<any_tensor>(std::move(*again)), !root.empty()});
  }
  holders.push_back({std::make_shared<any_tensor>(std::move(root)), true});
  while (!holders.empty()) {
    FUZZ_EXPECT(deletions == 0 || std::ranges::none_of(holders, &holder::holds));
    holders.erase(holders.begin() + static_cast<std::ptrdiff_t>(in.below(holders.size())));
  }
}

template <class Way, class Managed>
void offer(input& in, Managed& managed, std::unique_ptr<contents> held, meaning means) {
  describe_type(in, managed.dl_tensor, means);
  describe_layout(in, Way::rank, managed.dl_tensor, *held, means);
  describe_memory(in, managed.dl_tensor, *held, means);

  int deletions = 0;
  held->deletions = &deletions;
  const bool has_deleter = in.below(8) != 7;
  if (has_deleter) {
    managed.manager_ctx = held.release();
    managed.deleter = [](Managed* self) {
      const std::unique_ptr<contents> mine(static_cast<contents*>(self->manager_ctx));
      ++*mine->deletions;
    };
  }
  const auto bytes = [&] { return std::bit_cast<std::array<std::byte, sizeof(Managed)>>(managed); };
  const auto before = bytes();

  dlpack_ptr<Managed> owner(&managed);
  const bool by_owner = in.flag();
  auto made = by_owner ? Way::call(std::move(owner)) : Way::call(owner.get());
  // NOLINTBEGIN(bugprone-use-after-move): only a call that succeeds moves from it
  if (made && !by_owner) static_cast<void>(owner.release());
  FUZZ_EXPECT(deletions == 0 && (owner == nullptr) == made.has_value() && bytes() == before);
  if (FUZZ_ACCEPTS(in, made, means.is_valid && Way::takes(means))) {
    any_tensor root(std::move(*made));
    if constexpr (!std::same_as<Way, as_any>) means.is_read_only = root.is_read_only();
    pass_on(in, std::move(root), means, deletions);
  }
  owner.reset();
  // NOLINTEND(bugprone-use-after-move)
  FUZZ_EXPECT(deletions == (has_deleter ? 1 : 0));
}

template <class Way>
void either_struct(input& in) {
  auto held = std::make_unique<contents>();
  DLManagedTensor& legacy = held->legacy;
  versioned& newer = held->newer;
  if (in.flag()) return offer<Way>(in, legacy, std::move(held), {});
  newer.version = {in.mostly<std::uint32_t>(1), in.number<std::uint32_t>(0, 3)};
  newer.flags = in.number<std::uint64_t>(0, 7);
  offer<Way>(in, newer, std::move(held), {.is_valid = newer.version.major == 1, .is_read_only = newer.flags % 2 == 1});
}

}  // namespace
}  // namespace haft::fuzz::dlpack

void haft::fuzz::fuzz_dlpack(input& in) {
  using namespace dlpack;
  using pitched = strided<extents<dynamic, dynamic>, strides<dynamic, 1>>;
  constexpr std::array ways{
      either_struct<as_any>, either_struct<as_any>, either_struct<as_typed<const std::uint16_t, strided_nd<3>>>,
      either_struct<as_typed<std::uint16_t, dense<dynamic, 3>>>, either_struct<as_typed<std::uint16_t, pitched>>};
  ways[in.below(ways.size())](in);
}
