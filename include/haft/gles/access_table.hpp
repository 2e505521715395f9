// Who has which part of a buffer, and the host's image of the parts that are mapped.
#pragma once

#include <haft/device/host.hpp>
#include <haft/device/users.hpp>
#include <haft/gles/buffer_io.hpp>

#include <map>
#include <mutex>
#include <set>

namespace haft::detail::gl {

/// A buffer has no address, and its start suits any binding. This is the most that a driver may ask of an offset, and
/// the host's image has it too.
inline constexpr std::size_t buffer_alignment = 256;

/// GL maps one range of a buffer at a time, and keeps shaders from all of the buffer meanwhile. So a mapping points
/// into an image of the buffer in host memory, which all of its mappings share. Only the bytes that they ask for are
/// fetched, or even touched, and only the elements of writers go back.
///
/// A block is a root's bytes: a whole buffer, or a piece of an arena. What calls GL needs the context to be current.
class access_table {
 public:
  /// Gives the address of the block's first byte.
  result<std::byte*> begin_host(const store& buffer, byte_range block, const map_request& request) {
    const std::lock_guard lock(mutex_);
    if (is_excluded(buffer.name, block, request.mode, &open_block::device)) {
      return fail(errc::busy, "the tensor's memory is in use by a shader, and one side writes; end that use first");
    }
    open_buffer& entry = buffers_[buffer.name];
    entry.buffer = buffer;
    const run_pattern runs(request.elements, block.begin);
    if (const result<void> fetched = entry.fetch(runs, request.mode); !fetched) {
      tidy(buffer.name, block);
      return fetched.error();
    }
    open_block& scopes = entry.blocks[block];
    scopes.host.enter(request.mode);
    if (writes(request.mode)) scopes.written.insert(runs);
    return entry.image.get().data + block.begin;
  }

  /// Calls no GL. True if it was the block's last writer, so that `write_back` has work.
  bool end_host(GLuint name, byte_range block, access_mode mode) {
    const std::lock_guard lock(mutex_);
    open_block& scopes = buffers_[name].blocks[block];
    scopes.host.leave(mode);
    const bool is_due = writes(mode) && scopes.host.writers == 0;
    if (is_due) due_.emplace_back(name, block);
    tidy(name, block);
    return is_due;
  }

  bool has_writes_due() const {
    const std::lock_guard lock(mutex_);
    return !due_.empty();
  }

  /// Sends what writers have left. What the driver refuses is not tried again.
  result<void> write_back() {
    const std::lock_guard lock(mutex_);
    result<void> outcome;
    for (const auto& [name, block] : std::exchange(due_, {})) {
      open_buffer& entry = buffers_[name];
      open_block& scopes = entry.blocks[block];
      if (scopes.host.writers == 0) outcome = first_error(outcome, entry.send(std::exchange(scopes.written, {})));
      tidy(name, block);
    }
    return outcome;
  }

  /// For a buffer that is about to be deleted, whose name may then be given to another.
  void forget(GLuint name) {
    const std::lock_guard lock(mutex_);
    if (std::erase_if(due_, [&](const auto& one) { return one.first == name; }) == 0) return;
    buffers_.erase(name);
  }

  result<void> begin_device(GLuint name, byte_range block, access_mode mode) {
    const std::lock_guard lock(mutex_);
    if (is_excluded(name, block, mode, &open_block::host)) {
      return fail(errc::busy, "the tensor's memory is mapped, and one side writes; end that mapping first");
    }
    buffers_[name].blocks[block].device.enter(mode);
    return {};
  }

  void end_device(GLuint name, byte_range block, access_mode mode) {
    const std::lock_guard lock(mutex_);
    buffers_[name].blocks[block].device.leave(mode);
    tidy(name, block);
  }

  /// Whether a command would miss what a mapping has written, or a mapping what the command writes.
  bool is_held_by_host(GLuint name, byte_range block, access_mode mode) const {
    const std::lock_guard lock(mutex_);
    return is_excluded(name, block, mode, &open_block::host);
  }

 private:
  struct open_block {
    users host;
    users device;
    std::set<run_pattern> written;  // `unmap` does not say which mapping ends, so they go back with the last writer

    bool is_on_host() const noexcept { return host.any() || !written.empty(); }
  };

  struct open_buffer {
    store buffer;
    host::owner image;
    byte_ranges present;  // where the image is at least as new as the buffer; within the blocks that are on the host
    std::map<byte_range, open_block> blocks;

    result<void> fetch(const run_pattern& runs, access_mode mode) {
      if (image.get().data == nullptr) {
        auto made = host::allocate({}, {.bytes = buffer.bytes, .alignment = buffer_alignment});
        HAFT_TRY(made);
        image = std::move(*made);
      }
      const byte_ranges missing = without(runs.coarse(small_gap).ranges(), present);
      if (reads(mode) || runs.has_gaps_within(small_gap)) HAFT_TRY(read_ranges(buffer, missing, image.get().data));
      present = united(present, missing);
      return {};
    }

    result<void> send(const std::set<run_pattern>& written) const {
      if (!written.empty() && glIsBuffer(buffer.name) != GL_TRUE) {  // binding the name would make a new buffer
        return fail(errc::invalid_state, "buffer ", buffer.name, " was deleted before a mapping's writes reached it");
      }
      for (const run_pattern& runs : written) HAFT_TRY(write_runs(buffer, runs, image.get().data));
      return {};
    }
  };

  bool is_excluded(GLuint name, byte_range block, access_mode mode, users open_block::* side) const {
    const auto entry = buffers_.find(name);
    if (entry == buffers_.end()) return false;
    return std::any_of(entry->second.blocks.begin(), entry->second.blocks.end(), [&](const auto& other) {
      const bool unsent = side == &open_block::host && !other.second.written.empty();
      return other.first.overlaps(block) && (unsent || (other.second.*side).exclude(mode));
    });
  }

  /// Once a block has left the host a shader may write it, so the image of it counts no longer.
  void tidy(GLuint name, byte_range block) {
    open_buffer& entry = buffers_[name];
    const open_block& scopes = entry.blocks[block];
    if (scopes.is_on_host()) return;
    if (!scopes.device.any()) entry.blocks.erase(block);
    byte_ranges kept;
    bool keeps_image = false;
    for (const auto& [bytes, other] : entry.blocks) {
      keeps_image = keeps_image || other.is_on_host();
      if (other.is_on_host() && bytes.overlaps(block)) kept = united(kept, {bytes});
    }
    entry.present = without(entry.present, without({block}, kept));
    if (!keeps_image) entry.image = {};
    if (entry.blocks.empty()) buffers_.erase(name);
  }

  mutable std::mutex mutex_;  // scopes may end on any thread
  std::map<GLuint, open_buffer> buffers_;
  std::vector<std::pair<GLuint, byte_range>> due_;
};

}  // namespace haft::detail::gl
