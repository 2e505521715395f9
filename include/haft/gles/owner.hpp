// A block of a buffer object: the reference to it, and its owner.
#pragma once

#include <haft/gles/context_state.hpp>

#include <bit>

namespace haft::detail::gl {

struct reference {
  context_state* context = nullptr;
  store buffer{};
  block_info info{};  // `where.start` is the offset in the buffer

  GLuint native() const noexcept { return buffer.name; }
  std::size_t native_offset() const noexcept { return static_cast<std::size_t>(info.where.start); }
  byte_range bytes() const noexcept { return {native_offset(), native_offset() + info.where.bytes}; }
  friend bool operator==(const reference&, const reference&) = default;
};

/// The first `bytes` of a buffer.
inline reference describe(context_state& context, store buffer, std::size_t bytes, sharing kind) noexcept {
  buffer.uploads_overtake = context.uploads_overtake;
  // Each context counts its names from 1.
  const std::uint64_t space = reinterpret_cast<std::uintptr_t>(&context) ^ std::rotl(std::uint64_t{buffer.name}, 48);
  return {&context,
          buffer,
          {.where = {space, 0, bytes},
           .alignment = buffer_alignment,
           .sharing = kind,
           .route = kind == sharing::none ? "glBufferData" : "buffer name"}};
}

class owner {
 public:
  enum class claim {
    none,     ///< A piece of an arena, or a name that stays the caller's.
    offered,  ///< The caller's name, until the import is accepted.
    held,
  };

  owner(const reference& block, claim kind) : context_(block.context->shared_from_this()), block_(block), claim_(kind) {
    if (kind == claim::held) context_->hold(block_.native());
  }
  owner(owner&&) = default;
  owner& operator=(owner other) noexcept {
    std::swap(context_, other.context_);
    std::swap(block_, other.block_);
    std::swap(claim_, other.claim_);
    std::swap(callback_, other.callback_);
    return *this;
  }
  ~owner() {
    if (!context_) return;
    context_->discard({.buffer = claim_ == claim::held ? block_.native() : 0, .callback = std::move(callback_)});
  }

  const reference& get() const noexcept { return block_; }

  /// Called once an import has been accepted, with a callback or an empty one.
  result<void> on_release(release_callback callback) {
    if (claim_ == claim::offered || context_->is_held(block_.native())) {  // what was adopted once stays so
      context_->hold(block_.native());
      claim_ = claim::held;
    }
    callback_ = std::move(callback);
    return {};
  }

 private:
  remains_slot context_;
  reference block_;
  claim claim_;
  release_callback callback_;
};

}  // namespace haft::detail::gl
