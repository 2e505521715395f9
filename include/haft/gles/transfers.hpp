// Copies and fills that need no image on the host. Each gives false where it cannot serve, and the caller maps instead.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/gles/cell_walk.hpp>
#include <haft/gles/owner.hpp>

#include <bit>
#include <cstring>

namespace haft::detail::gl {

inline bool is_held_by_host(const reference& block, access_mode mode) {
  return block.context->table.is_held_by_host(block.native(), block.bytes(), mode);
}

/// Where the element at (0, ..., 0) is, if the first byte of the tensor's span is at `first`.
inline std::byte* origin_at(std::byte* first, const element_set& of) noexcept {
  return first - byte_span(of.layout, of.element_bytes).begin;
}

/// One command if it is one run of bytes. Else the host's engine reorders and converts straight into the driver's
/// mapping, unless the view is scattered.
inline result<bool> upload(const region<host::reference>& source, const region<reference>& destination,
                           const copy_request& request) {
  const reference& out = destination.memory;
  const run_pattern runs(destination, out.native_offset());
  if (is_held_by_host(out, access_mode::write) || !runs.coarse(small_gap).is_one_run()) return false;
  if (request.conversion.kind == conversion_kind::move) {
    if (const auto walk = cell_walk::between(source, 0, destination, out.native_offset()); walk.rank == 0) {
      HAFT_TRY(write_run(out.buffer, runs.span(), source.memory.data + walk.origin.source));
      return true;
    }
  }
  const map_for purpose = runs.is_one_run() ? map_for::writing_all : map_for::writing_some;
  HAFT_TRY(with_bytes(out.buffer, runs.span(), purpose, [&](std::byte* first) {
    return request.run_on_host(source.memory.data + source.offset, source.layout, origin_at(first, destination),
                               destination.layout);
  }));
  return true;
}

inline result<bool> download(const region<reference>& source, const region<host::reference>& destination,
                             const copy_request& request) {
  const reference& in = source.memory;
  const run_pattern runs(source, in.native_offset());
  if (is_held_by_host(in, access_mode::read) || !runs.coarse(small_gap).is_one_run()) return false;
  HAFT_TRY(with_bytes(in.buffer, runs.span(), map_for::reading, [&](std::byte* first) {
    return request.run_on_host(origin_at(first, source), source.layout, destination.memory.data + destination.offset,
                               destination.layout);
  }));
  return true;
}

inline result<void> copy_by_commands(GLuint from, GLuint to, const cell_walk& walk) {
  const run_copier copier(from, to);
  walk.for_each_cell([&](const cell_walk::position& at) {
    const auto begin = static_cast<std::size_t>(at.source);
    copier.copy({begin, begin + static_cast<std::size_t>(walk.cell)}, static_cast<std::size_t>(at.destination));
  });
  return check("glCopyBufferSubData");
}

/// A move between two buffers of one context: by the shader if it is in words, else by a command for each cell if they
/// are few or long.
inline result<bool> move_on_device(const region<reference>& source, const region<reference>& destination) {
  const reference& in = source.memory;
  const reference& out = destination.memory;
  if (is_held_by_host(in, access_mode::read) || is_held_by_host(out, access_mode::write)) return false;
  const auto walk = cell_walk::between(source, in.native_offset(), destination, out.native_offset());
  const bool by_shader = walk.rank != 0 && walk.is_in_words() && word_shader::may_run();
  constexpr std::ptrdiff_t few_cells = 16;
  if (!by_shader && walk.cells() > few_cells && std::cmp_less(walk.cell, small_gap)) return false;

  const auto move = [&](GLuint from, GLuint to, const cell_walk& cells) {
    return by_shader ? out.context->shader.copy(from, to, cells) : copy_by_commands(from, to, cells);
  };
  if (!may_share_bytes({in.native(), in.native_offset()}, source, {out.native(), out.native_offset()}, destination)) {
    HAFT_TRY(move(in.native(), out.native(), walk));
    return true;
  }
  const auto temporary = new_buffer::create(static_cast<std::size_t>(walk.cells() * walk.cell), GL_STREAM_COPY);
  HAFT_TRY(temporary);
  HAFT_TRY(move(in.native(), temporary->get().name, walk.packed(cell_walk::destination)));
  HAFT_TRY(move(temporary->get().name, out.native(), walk.packed(cell_walk::source)));
  return true;
}

/// By the shader, if it is in words or is one run of bytes, whose ragged ends are then written apart.
inline result<bool> fill_on_device(const region<reference>& destination, std::span<const std::byte> element) {
  const reference& out = destination.memory;
  std::array<std::byte, sizeof(word_pattern)> repeated{};
  if (repeated.size() % element.size() != 0 || is_held_by_host(out, access_mode::write)) return false;
  for (std::size_t i = 0; i < repeated.size(); ++i) repeated[i] = element[i % element.size()];

  auto walk = cell_walk::between(destination, 0, destination, out.native_offset());
  walk.origin.source = 0;
  if ((walk.rank != 0 && !walk.is_in_words()) || !word_shader::may_run()) return false;
  if (!walk.is_in_words()) {  // so an element has one or two bytes, and none straddles a word
    const byte_range run = walk.span(cell_walk::destination);
    const std::size_t begin = std::min(align_up(run.begin, 4), run.end);
    const std::size_t end = std::max(run.end / 4 * 4, begin);
    if (run.begin != begin) HAFT_TRY(write_run(out.buffer, {run.begin, begin}, repeated.data()));
    if (run.end != end) HAFT_TRY(write_run(out.buffer, {end, run.end}, repeated.data()));
    if (begin == end) return true;
    walk.origin.destination = static_cast<std::ptrdiff_t>(begin);
    walk.cell = static_cast<std::ptrdiff_t>(end - begin);
  }
  HAFT_TRY(out.context->shader.fill(out.native(), walk, std::bit_cast<word_pattern>(repeated)));
  return true;
}

}  // namespace haft::detail::gl
