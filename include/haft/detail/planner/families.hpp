// Buffers that lie inside others. An outermost buffer is a root, and with all that lies in it, it is a family.
#pragma once

#include <haft/detail/planner/problem.hpp>

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace haft::detail::planner {

/// Where a buffer lies in its root.
struct family_place {
  index root = none;
  std::size_t offset = 0;
};

/// `noun` is what the caller's user calls a buffer.
inline result<void> check_within(std::string_view noun, std::size_t part, std::size_t part_bytes, inside place,
                                 std::size_t whole_bytes) {
  if (place.offset <= whole_bytes && part_bytes <= whole_bytes - place.offset) return {};
  return fail(errc::out_of_range, noun, " ", part, " of ", part_bytes, " bytes at offset ", place.offset,
              " sticks out of ", noun, " ", place.buffer, ", which has ", whole_bytes);
}

inline result<void> check_part_aligned(std::string_view noun, std::size_t part, std::size_t alignment, inside place) {
  if (place.offset % alignment == 0) return {};
  return fail(errc::misaligned, noun, " ", part, " needs alignment ", alignment, ", but lies ", place.offset,
              " bytes into ", noun, " ", place.buffer);
}

/// For requests that `check_requests` accepts. It takes linear time, however deep they nest.
inline result<std::vector<family_place>> find_places(std::span<const buffer_request> buffers) {
  std::vector<family_place> places(buffers.size());
  std::vector<bool> is_seen(buffers.size());
  std::vector<index> path;  // parts whose places are not known yet, each inside the next
  for (index first = 0; first < buffers.size(); ++first) {
    index at = first;
    for (; places[at].root == none && buffers[at].inside; at = static_cast<index>(buffers[at].inside->buffer)) {
      const inside place = *buffers[at].inside;
      if (place.buffer >= buffers.size()) {
        return fail(errc::invalid_argument, "buffer ", at, " lies inside buffer ", place.buffer,
                    ", but there are only ", buffers.size());
      }
      if (is_seen[at]) {
        return fail(errc::invalid_argument, "buffer ", at, " lies inside itself, in a cycle through buffer ",
                    place.buffer);
      }
      is_seen[at] = true;
      path.push_back(at);
    }
    if (places[at].root == none) places[at].root = at;
    for (; !path.empty(); path.pop_back()) {
      const index part = path.back();
      const inside place = *buffers[part].inside;
      HAFT_TRY(check_within("buffer", part, buffers[part].bytes, place, buffers[place.buffer].bytes));
      places[part] = {places[place.buffer].root, places[place.buffer].offset + place.offset};
      HAFT_TRY(check_part_aligned("buffer", part, buffers[part].alignment, {places[part].root, places[part].offset}));
    }
  }
  return places;
}

}  // namespace haft::detail::planner
