// What a device is: where memory lives and how it is reached. docs/dev/writing-a-device.md shows how to write one.
#pragma once

#include <haft/core/allocator.hpp>
#include <haft/core/release_callback.hpp>
#include <haft/core/result.hpp>
#include <haft/detail/base/alignment.hpp>
#include <haft/layout/geometry.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace haft {

enum class access_mode { read = 1, write = 2, read_write = 3 };

constexpr bool reads(access_mode mode) noexcept { return mode != access_mode::write; }
constexpr bool writes(access_mode mode) noexcept { return mode != access_mode::read; }

/// How a handle's memory relates to the caller's.
enum class sharing {
  none,    ///< haft allocated it.
  shared,  ///< It is the caller's memory itself.
  copied,  ///< It is a copy of the caller's memory: an import's read-only snapshot, or a port's own tensor.
};

/// Kinds of foreign memory, as flags.
enum class memory_source : unsigned {
  none = 0,
  host = 1,               ///< A host pointer.
  dma_buf = 2,            ///< A Linux dma-buf.
  protected_dma_buf = 4,  ///< One that the host may not reach.
  native = 8,             ///< An object of the device's own API, such as a `cl_mem`.
  shareable = 16,         ///< A GPU's memory that was allocated for several APIs.
  all = 31,
};

constexpr memory_source operator|(memory_source a, memory_source b) noexcept {
  return static_cast<memory_source>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr memory_source operator&(memory_source a, memory_source b) noexcept {
  return static_cast<memory_source>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}
constexpr memory_source operator~(memory_source a) noexcept {
  return static_cast<memory_source>(~static_cast<unsigned>(a)) & memory_source::all;
}
/// Whether `flags` has all of `wanted`.
constexpr bool contains(memory_source flags, memory_source wanted) noexcept { return (flags & wanted) == wanted; }

struct device_capabilities {
  bool allocates = false;    ///< `owned` and `pooled` work.
  bool borrows = false;      ///< `passthrough` works.
  bool imports = false;      ///< `imported` works.
  bool maps = false;         ///< The host can reach the memory through a mapping.
  bool addressable = false;  ///< It is `host`: a pointer is all that it takes to reach the memory.
};

/// Which bytes a block of memory is, so that aliasing shows across handles and devices.
struct placement {
  std::uint64_t space = 0;  ///< 0 for host addresses, else any value that names the outermost allocation.
  std::uint64_t start = 0;
  std::size_t bytes = 0;

  constexpr bool overlaps(const placement& other) const noexcept {
    return space == other.space && start < other.start + other.bytes && other.start < start + bytes;
  }
  constexpr placement piece(std::size_t offset, std::size_t length) const noexcept {
    return {space, start + offset, length};
  }
  friend bool operator==(const placement&, const placement&) = default;
};

/// What a device knows of a block of memory.
struct block_info {
  placement where{};
  std::size_t alignment = 1;  ///< Of its first byte.
  bool writable = true;
  haft::sharing sharing = sharing::none;
  std::string_view route{};  ///< The mechanism behind it, for people to read. A literal.
  /// Of the caller's own host memory, and else 0. A later byte of that may be better aligned than the first.
  std::uintptr_t address = 0;

  /// That the byte at this offset is known to have.
  constexpr std::size_t alignment_at(std::int64_t offset) const noexcept {
    return detail::alignment_at(address != 0 ? SIZE_MAX / 2 + 1 : alignment,
                                address + static_cast<std::uint64_t>(offset));
  }

  /// Of a part of the block, as `carve` makes it.
  constexpr block_info piece(std::size_t offset, std::size_t bytes) const noexcept {
    block_info part = *this;
    part.where = where.piece(offset, bytes);
    part.alignment = alignment_at(static_cast<std::int64_t>(offset));
    if (address != 0) part.address += offset;
    return part;
  }
  friend bool operator==(const block_info&, const block_info&) = default;
};

struct allocation_request {
  std::size_t bytes = 0;      ///< Never 0.
  std::size_t alignment = 1;  ///< A power of two.
  haft::allocator allocator{};
};

struct import_request {
  std::size_t bytes = 0;  ///< How much of the source, from its start, the tensor needs. It may be more than there is.
  bool writable = false;
  bool allow_snapshot = false;
  bool must_copy = false;     ///< A copy is allowed, and the source's address is not aligned as the tensor needs.
  bool trial = false;         ///< The result will be dropped unused, so a snapshot need not be filled.
  std::size_t alignment = 1;  ///< That the first byte of a snapshot should have: a power of two.
};

/// Where a tensor's elements lie in a block. It borrows the layout for one call.
struct element_set {
  std::int64_t offset = 0;  ///< In bytes, of the element at (0, ..., 0).
  geometry layout{};
  std::size_t element_bytes = 1;

  /// The bytes from the lowest element to the highest, counted from the block's start.
  placement byte_span() const noexcept {
    const detail::reach bytes = detail::byte_span(layout, element_bytes);
    return {0, static_cast<std::uint64_t>(offset + bytes.begin), static_cast<std::size_t>(bytes.end - bytes.begin)};
  }
};

struct map_request {
  access_mode mode = access_mode::read;
  bool discard = false;  ///< The whole block is about to be overwritten. An open mapping must still keep its values.
  /// The host touches no byte outside their span, and writes none but their own. So a device may move only those. With
  /// `access_mode::write` their old values are not needed.
  element_set elements{};
};

/// What an arena must respect.
struct arena_limits {
  std::size_t piece_alignment = 1;
  std::size_t max_bytes = PTRDIFF_MAX;
};

/// Host memory, as it is offered for import. It may be written only if the request says so.
using host_bytes = std::span<std::byte>;

/// The event type of a device whose work is done when a call returns.
struct no_event {};

/// The elements of one tensor, as a device's own `copy` and `fill` hooks get them.
template <class Reference>
struct region : element_set {
  const Reference& memory;
};

namespace detail {

[[gnu::cold]] inline error too_short(std::size_t needed, std::size_t given) {
  return fail(errc::too_small, "the memory is too short: the tensor needs ", needed, " bytes, got ", given);
}

template <class D>
concept allocates = requires(const typename D::context& context, const typename D::reference& arena, std::size_t n) {
  { D::allocate(context, allocation_request{}) } -> std::same_as<result<typename D::owner>>;
  { D::carve(arena, n, n) } -> std::same_as<result<typename D::owner>>;
  { D::limits(context) } -> std::same_as<arena_limits>;
};

template <class D>
concept borrows = requires(const typename D::context& context, const typename D::reference& memory) {
  { D::borrow(context, memory.native()) } -> std::same_as<result<typename D::reference>>;
  { D::context_of(memory) } -> std::same_as<typename D::context>;
};

template <class D>
concept imports =
    requires(const typename D::context& context, const typename D::source& source, typename D::owner& memory) {
      { D::import_from(context, source, import_request{}) } -> std::same_as<result<typename D::owner>>;
      { memory.on_release(release_callback{}) } -> std::same_as<result<void>>;
    };

/// A GPU's buffer, which imports shareable memory besides its `source`, and exports it.
template <class D>
concept shares = requires { typename D::shareable_source; };

template <class D>
concept maps = requires(const typename D::reference& memory) {
  { D::map(memory, map_request{}) } -> std::same_as<result<std::byte*>>;
  { D::unmap(memory, access_mode{}) } -> std::same_as<result<void>>;
};

}  // namespace detail

/// A class of static functions and four types: a `context` to make memory in, an RAII `owner` of a block, a `reference`
/// to it that owns nothing, and an `event`. Each capability that it declares calls for more functions.
template <class D>
concept device =
    std::copyable<typename D::context> && std::movable<typename D::owner> && std::regular<typename D::reference> &&
    std::is_trivially_copyable_v<typename D::reference> && std::default_initializable<typename D::event> &&
    requires(const typename D::owner& owner, const typename D::reference& memory, const typename D::event& done) {
      { D::name } -> std::convertible_to<std::string_view>;
      { D::capabilities } -> std::convertible_to<device_capabilities>;
      { owner.get() } -> std::convertible_to<typename D::reference>;
      { memory.info } -> std::convertible_to<block_info>;
      memory.native();
      { D::begin_use(memory, access_mode{}) } -> std::same_as<result<void>>;
      { D::end_use(memory, access_mode{}, done) } -> std::same_as<result<void>>;
    } && (!D::capabilities.allocates || detail::allocates<D>) &&
    (!D::capabilities.borrows || D::capabilities.addressable || detail::borrows<D>) &&
    (!D::capabilities.imports || detail::imports<D>) && (!D::capabilities.maps || detail::maps<D>);

}  // namespace haft
