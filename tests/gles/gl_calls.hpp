// Watches the GL calls of a test, and holds them to rules of the specification that drivers do not enforce. The linker
// sends them through gl_calls.cpp.
#pragma once

#include <GLES3/gl31.h>

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace haft::test {

/// One at a time, from before the context is made. It knows buffers by name, so it suits one share group. GL calls
/// change it, even where it is const.
struct gl_watch {
  gl_watch();
  gl_watch(const gl_watch&) = delete;
  gl_watch& operator=(const gl_watch&) = delete;
  ~gl_watch();

  /// What has happened since the last `take`.
  struct tally {
    std::size_t dispatches = 0;
    std::size_t copy_commands = 0;
    std::size_t maps = 0;
    std::size_t bytes_read = 0;     ///< Mapped for reading, or copied to pinned memory.
    std::size_t bytes_written = 0;  ///< Mapped for writing, given to glBufferSubData, or copied from pinned memory.
    GLint64 largest_mapped_buffer = 0;
    std::size_t maps_of_queued_buffers = 0;  ///< Those wait for the device.
    std::size_t finishes = 0;
    std::size_t client_waits = 0;  ///< Calls of glClientWaitSync that may block.
    std::size_t server_waits = 0;
  };
  tally take();

  /// A missing barrier, a dispatch on a mapped buffer or beyond a limit, a deletion with no context current. Where
  /// the vendor is NVIDIA, or HAFT_TEST_GL_VENDOR says so, also a glBufferSubData that could overtake a queued command.
  mutable std::vector<std::string> violations;

  mutable std::set<GLuint> buffers;
  mutable std::size_t other_objects = 0;  ///< Programs and sync objects.

  /// The next call of this function raises GL_OUT_OF_MEMORY and does nothing. glUnmapBuffer unmaps, and gives false.
  mutable std::string fail_next;

  /// Where they are not 0, the driver's limits are reported as these, and enforced.
  GLint64 max_block_bytes = 0;
  GLint offset_alignment = 0;

  /// No fence counts as complete until the next call that blocks.
  mutable bool is_slow = false;
  bool has_no_extensions = false;
  /// Shaders are built with this text of theirs replaced, to play a GPU that computes otherwise.
  std::vector<std::pair<std::string, std::string>> rewrites;

  /// The display lists EGL_EXT_create_context_robustness, whatever the driver has. With `refused`, a context that asks
  /// for it cannot be made.
  enum class robustness { as_driver, played, refused } resets = robustness::as_driver;
  /// The GPU has been reset. Where that is played, it is told once, and only to a context that asked to be told.
  mutable bool is_reset = false;

  // For gl_calls.cpp.
  mutable std::set<void*> notified_contexts;
  mutable tally counts;
  mutable bool out_of_memory = false;
  mutable std::map<GLuint, GLbitfield> barriers_owed;
  mutable std::set<GLuint> in_queue;  ///< Those that a copy or a dispatch has named since the last glFinish.
};

}  // namespace haft::test
