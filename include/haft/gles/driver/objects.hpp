// Counts the references to a context's buffers and other objects. GL ignores a deletion on a thread without
// the context, so an object whose last reference goes there stays on the list until `collect`.
#pragma once

#include <haft/detail/gpu/driver.hpp>
#include <haft/gles/driver/egl.hpp>

#include <algorithm>
#include <map>
#include <mutex>
#include <variant>

namespace haft::detail::gl {

using gpu::buffer_id;
using gpu::event_id;
enum class program_id : GLuint { none };
enum class semaphore_id : GLuint { none };
enum class memory_id : GLuint { none };

inline buffer_id id_of(GLuint buffer) noexcept { return static_cast<buffer_id>(buffer); }
inline GLuint buffer_of(buffer_id id) noexcept { return static_cast<GLuint>(id); }
inline GLsync sync_of(event_id id) noexcept { return std::bit_cast<GLsync>(id); }

using object_id = std::variant<buffer_id, event_id, program_id, semaphore_id>;

/// By one of the extensions' functions.
inline void delete_by(const char* function, auto id) noexcept {
  const auto name = static_cast<GLuint>(id);
  if (name != 0) egl_function<void(GL_APIENTRYP)(GLsizei, const GLuint*)>(function)(1, &name);
}

inline void delete_object(const object_id* id) noexcept {
  if (const auto* const buffer = std::get_if<buffer_id>(id)) glDeleteBuffers(1, std::array{buffer_of(*buffer)}.data());
  if (const auto* const sync = std::get_if<event_id>(id)) glDeleteSync(sync_of(*sync));
  if (const auto* const program = std::get_if<program_id>(id)) glDeleteProgram(static_cast<GLuint>(*program));
  if (const auto* const semaphore = std::get_if<semaphore_id>(id)) delete_by("glDeleteSemaphoresEXT", *semaphore);
}

/// Any thread may call it. Releasing a reference needs no memory.
class object_list {
 public:
  struct record {
    std::size_t holds = 0;
    std::uint64_t serial = 0;  ///< Counts the objects in the order of their making.
    bool is_callers = true;
    result<void> outcome{};  ///< Of a sync object: the failure of a download that came before it.
    memory_id memory{};      ///< Of a buffer: the imported memory that it lies in, which is deleted after it.
  };

  /// The caller has the context current. If this throws, the name is not taken over.
  void adopt(object_id name, bool is_callers) {
    const std::lock_guard lock(mutex_);
    ++records_.try_emplace(name, record{0, ++made_, is_callers}).first->second.holds;
  }

  void delete_with(buffer_id name, memory_id memory) noexcept {
    const std::lock_guard lock(mutex_);
    records_.find(name)->second.memory = memory;
  }

  /// Gives false for a name that is not on the list.
  bool hold(object_id name) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = records_.find(name);
    if (found != records_.end()) ++found->second.holds;
    return found != records_.end();
  }

  void release(object_id name, bool is_current) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = records_.find(name);
    if (--found->second.holds != 0) return;
    has_unheld_ = has_unheld_ || !is_current;
    if (!is_current) return;
    delete_entry(*found);
    records_.erase(found);
  }

  /// With the context current.
  void collect() noexcept {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_unheld_, false)) return;
    std::erase_if(records_, [](const auto& one) {
      if (one.second.holds == 0) delete_entry(one);
      return one.second.holds == 0;
    });
  }

  /// Gives an error to the objects from this one on, unless they have one.
  void fail_from(std::uint64_t serial, const result<void>& outcome) noexcept {
    const std::lock_guard lock(mutex_);
    for (auto& [name, entry] : records_) {
      if (entry.serial >= serial) entry.outcome = first_error(entry.outcome, outcome);
    }
  }

  /// A name that is not on the list gives a record with the serial 0.
  record operator[](object_id name) const {
    const std::lock_guard lock(mutex_);
    const auto found = records_.find(name);
    return found != records_.end() ? found->second : record{};
  }

  /// How many buffers there are, and how many other objects.
  std::pair<std::size_t, std::size_t> count() const {
    const std::lock_guard lock(mutex_);
    const auto buffers =
        static_cast<std::size_t>(std::distance(records_.begin(), records_.lower_bound(event_id::none)));
    return {buffers, records_.size() - buffers};
  }

 private:
  static void delete_entry(const std::pair<const object_id, record>& one) noexcept {
    delete_object(&one.first);
    delete_by("glDeleteMemoryObjectsEXT", one.second.memory);
  }

  mutable std::mutex mutex_;
  std::map<object_id, record> records_;
  std::uint64_t made_ = 0;
  bool has_unheld_ = false;
};

}  // namespace haft::detail::gl
