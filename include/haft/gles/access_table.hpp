// Who has which part of a buffer, and the host's image of the parts that are mapped.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/handle/users.hpp>
#include <haft/device/host.hpp>
#include <haft/gles/buffer_io.hpp>

#include <map>
#include <mutex>
#include <set>
#include <vector>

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
    auto address = or_out_of_memory([&]() -> result<std::byte*> {
      open_buffer& entry = buffers_[buffer.name];
      entry.buffer = buffer;
      open_block& scopes = entry.blocks[block];
      const run_pattern runs(request.elements, block.begin);
      std::set<run_pattern> written;
      if (writes(request.mode)) written.insert(runs);
      HAFT_TRY(make_room(due_, mappings_ + 1));
      HAFT_TRY(entry.fetch(runs, request.mode));
      ++mappings_;
      scopes.host.enter(request.mode);
      scopes.written.merge(written);
      return entry.image.get().data + block.begin;
    });
    if (!address) tidy(buffer.name, block);
    return address;
  }

  /// Calls no GL. True if it was the block's last writer, so that `write_back` has work.
  bool end_host(GLuint name, byte_range block, access_mode mode) {
    const std::lock_guard lock(mutex_);
    open_block& scopes = buffers_[name].blocks[block];
    scopes.host.leave(mode);
    --mappings_;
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
    for (const auto& due : due_) {
      outcome = first_error(outcome, or_out_of_memory([&] {
                              open_buffer& entry = buffers_[due.first];
                              open_block& scopes = entry.blocks[due.second];
                              return scopes.host.writers == 0 ? entry.send(std::exchange(scopes.written, {}))
                                                              : result<void>{};
                            }));
      tidy(due.first, due.second);
    }
    due_.clear();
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
    auto entered = or_out_of_memory([&] {
      buffers_[name].blocks[block].device.enter(mode);
      return result<void>{};
    });
    if (!entered) tidy(name, block);
    return entered;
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
    byte_ranges present;  // where the image is at least as new as the buffer, of the blocks that are on the host
    bool has_lost_blocks = false;  // since `present` was last cut to them
    std::map<byte_range, open_block> blocks;

    result<void> fetch(const run_pattern& runs, access_mode mode) {
      if (image.get().data == nullptr) {
        auto made = host::allocate({}, {.bytes = buffer.bytes, .alignment = buffer_alignment});
        HAFT_TRY(made);
        image = std::move(*made);
      }
      if (has_lost_blocks) HAFT_TRY(forget_lost_blocks());
      const auto needed = runs.coarse(small_gap).ranges();
      HAFT_TRY(needed);
      const auto missing = without(*needed, present);
      HAFT_TRY(missing);
      auto all = united(present, *missing);
      HAFT_TRY(all);
      if (reads(mode) || runs.has_gaps_within(small_gap)) HAFT_TRY(read_ranges(buffer, *missing, image.get().data));
      present = std::move(*all);
      return {};
    }

    /// Once a block has left the host a shader may write it, so the image of it counts no longer.
    result<void> forget_lost_blocks() {
      const auto kept = byte_ranges::of(blocks.size(), [this](auto add) {
        for (const auto& [bytes, scopes] : blocks) {
          if (scopes.is_on_host()) add(bytes);
        }
      });
      HAFT_TRY(kept);
      const auto lost = without(present, *kept);
      HAFT_TRY(lost);
      HAFT_TRY(take_out(present, *lost));
      has_lost_blocks = false;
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

  /// Drops what nobody has any more. It needs no memory.
  void tidy(GLuint name, byte_range block) noexcept {
    const auto found = buffers_.find(name);
    if (found == buffers_.end()) return;
    open_buffer& entry = found->second;
    if (const auto scopes = entry.blocks.find(block); scopes != entry.blocks.end()) {
      if (scopes->second.is_on_host()) return;
      if (!scopes->second.device.any()) entry.blocks.erase(scopes);
    }
    entry.has_lost_blocks = std::ranges::any_of(entry.blocks, [](const auto& one) { return one.second.is_on_host(); });
    if (!entry.has_lost_blocks) {
      entry.image = {};
      entry.present = {};
    }
    if (entry.blocks.empty()) buffers_.erase(found);
  }

  mutable std::mutex mutex_;  // scopes may end on any thread
  std::map<GLuint, open_buffer> buffers_;
  std::vector<std::pair<GLuint, byte_range>> due_;  // with room for one more from each open mapping
  std::size_t mappings_ = 0;
};

}  // namespace haft::detail::gl
