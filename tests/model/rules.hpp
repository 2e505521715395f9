// What the manual says of each device, as data. Nothing here is asked of haft.
#pragma once

#include <string_view>

namespace haft::test::model {

/// Who may have a memory at the same time.
struct exclusion {
  bool by_buffer = false;       ///< A mapping and a use anywhere in one buffer exclude each other, if either writes.
  bool by_root = false;         ///< So do those of roots whose bytes meet.
  bool acquires = false;        ///< They do even if both read.
  bool between_roots = false;   ///< Two mappings, or two uses, of different objects over the same bytes do too.
  bool by_address = false;      ///< Two such uses do even if both read.
  bool stays_written = false;   ///< What was mapped for writing counts as that until its last mapping ends.
  bool maps_writable = false;   ///< Every mapping counts as one for writing.
  bool guards_readers = false;  ///< A write to elements that are mapped for reading may be refused.
};

inline constexpr exclusion in_opencl_buffer{
    .by_root = true, .between_roots = true, .stays_written = true, .guards_readers = true};

struct rules {
  std::string_view name{};
  exclusion excludes{};
  bool allocates = true;
  bool borrows = false;
  bool maps = true;
  bool queues_copies = false;    ///< It has copies and fills that need no mapping.
  bool calls_back_late = false;  ///< A release callback runs by the next `finish`, where others run it at once.
  /// It shares memory with a driver: by one import at a time, and only while the context allows that.
  bool shares = false;
};

}  // namespace haft::test::model
