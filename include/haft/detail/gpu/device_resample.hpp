// `image::resample` into a GPU's buffer. Each way gives false where it cannot, and the host does the work instead.
#pragma once

#include <haft/detail/gpu/transfer.hpp>
#include <haft/detail/gpu_kernels/resample_launch.hpp>

#include <numeric>

namespace haft::detail::gpu {

/// Finds the block of a side that is on a GPU.
using block_finder = const block& (*)(const route_end&);

class device_resample {
 public:
  device_resample(const imaging::resample_call& call, block_finder block_of)
      : call_(call),
        block_of_(block_of),
        out_(block_of(call.destination)),
        context_(*out_.context),
        sources_(call.jobs.size()) {}

  /// The pictures are on a GPU too.
  result<bool> from_device() {
    HAFT_TRY(context_.enter(callbacks::run));
    for (const imaging::source_picture& picture : call_.pictures) {
      for (const route_end& component : picture.components) {
        const block& in = block_of_(component);
        // Commands on two buffers over one range of the host's memory are undefined.
        if (in.context != &context_ || !in.kernels.read ||
            (in.aliases(out_) && (in.is_foreign_memory() || out_.is_foreign_memory())))
          return false;
      }
    }
    if (!has_kernel()) return false;
    for (std::size_t job = 0; job < call_.jobs.size(); ++job) {
      const imaging::source_picture& picture = call_.pictures[call_.picture_of(job)];
      place(job, picture.facts, [&](std::size_t k) {
        const block& in = block_of_(picture.components[k]);
        return std::pair(in.buffer, to_index(in.start) + picture.components[k].offset);
      });
    }
    const auto reading = [&](const route_end& component) { return operand{block_of_(component), access_mode::read}; };
    if (call_.pictures.size() == 1) {
      const auto& [a, b, c] = call_.pictures.front().components;
      return launch(std::array{operand{out_, access_mode::write}, reading(a), reading(b), reading(c)},
                    [] { return result<bool>(true); });
    }
    std::vector operands{operand{out_, access_mode::write}};
    for (const imaging::source_picture& picture : call_.pictures) {
      for (const route_end& component : picture.components) {
        if (operands.size() == 1 || operands.back().memory != block_of_(component))
          operands.push_back(reading(component));
      }
    }
    return launch(operands, [] { return result<bool>(true); });
  }

  /// The pictures are on the host. Their windows are sent to a buffer of the context's, as they are.
  result<bool> from_host() {
    HAFT_TRY(context_.enter(callbacks::run));
    if (!has_kernel()) return false;
    imaging::few<staged_picture> staged(call_.pictures.size());
    std::size_t bytes = 0;
    for (std::size_t nth = 0; nth < call_.pictures.size(); ++nth) {
      if (!staged[nth].arrange(call_.pictures[nth], bytes, context_.traits.max_allocation / 2)) return false;
    }
    // The context keeps the room for one picture, however large, so that a stream of them allocates nothing.
    const stage_pool::loan kept = context_.stages.take();
    const bool is_passing = call_.pictures.size() > 1 && bytes > context_.stages.chunk_bytes;
    HAFT_TRY_ASSIGN(const native_buffer room, kept->scratch(bytes, !is_passing));
    for (std::size_t job = 0; job < call_.jobs.size(); ++job) {
      const staged_picture& picture = staged[call_.picture_of(job)];
      place(job, picture.facts, [&](std::size_t k) { return std::pair(room, picture.origins[k]); });
    }
    return launch(std::array{operand{out_, access_mode::write}}, [&]() -> result<bool> {
      for (std::size_t nth = 0; nth < call_.pictures.size(); ++nth) {
        auto is_sent = send(call_.pictures[nth], staged[nth], room);
        if (!is_sent.value_or(false)) return is_sent;
      }
      return true;
    });
  }

 private:
  /// Where a picture's windows lie once they are sent. Components that are side by side stay so, and all gaps are
  /// closed.
  struct staged_picture {
    struct piece {
      std::size_t leader;
      axes<3> on_host;  ///< Rows, columns and the components.
      values<3> strides;
      std::int64_t start;
    };

    imaging::picture_facts facts;
    std::array<std::int64_t, 3> origins{};  ///< In bytes, of each component's (0, 0), which need not have been sent.
    std::array<piece, 3> pieces{};
    std::size_t count = 0;

    /// Adds to `bytes`. Gives false if they would pass `most`.
    bool arrange(const imaging::source_picture& of, std::size_t& bytes, std::size_t most) noexcept {
      const imaging::interleaving side_by_side(of);
      const auto sample = to_index(of.facts.sample_bytes);
      facts = of.facts;
      for (std::size_t leader = 0; leader < of.read; ++leader) {
        if (side_by_side.leader[leader] != leader) continue;
        std::int64_t apart = 0;
        for (std::size_t k = 0; k < of.read; ++k)
          apart = std::gcd(apart, side_by_side.leader[k] == leader ? side_by_side.lane[k] : 0);
        apart = std::max<std::int64_t>(apart, 1);
        const std::int64_t lanes = ((side_by_side.lanes_of(leader) - 1) / apart) + 1;
        const image::rectangle& window = of.windows[imaging::size_class(leader)];
        const imaging::component_facts& from = of.facts.components[leader];
        const std::int64_t size = window.width * window.height * lanes * sample;
        if (std::cmp_greater(size, most - std::min(bytes, most))) return false;
        pieces[count++] = {leader,
                           {{window.height, window.width, lanes}, {from.row_stride, from.column_stride, apart}},
                           {window.width * lanes, lanes, 1},
                           to_index(bytes)};
        for (std::size_t k = 0; k < of.read; ++k) {
          if (side_by_side.leader[k] != leader) continue;
          facts.components[k].row_stride = window.width * lanes;
          facts.components[k].column_stride = lanes;
          origins[k] =
              to_index(bytes) +
              (((side_by_side.lane[k] / apart) - (((window.top * window.width) + window.left) * lanes)) * sample);
        }
        bytes += align_up(static_cast<std::size_t>(size), vector_bytes);
      }
      return true;
    }
  };

  bool has_kernel() const {
    return has_kernels_for(out_, access_mode::write) && kernel_cache::can_convert(call_.request.conversion);
  }

  /// `origin_of(k)` gives a component's buffer, and the offset there of its (0, 0).
  template <class Origin>
  void place(std::size_t job, const imaging::picture_facts& facts, const Origin& origin_of) {
    const imaging::resample_job& planned = call_.jobs[job];
    const auto sample = to_index(facts.sample_bytes);
    for (std::size_t k = 0; k < 3; ++k) {
      const std::size_t read = k < planned.color.components ? k : 0;
      const auto [in, origin] = origin_of(read);
      const auto [first, x, y] = planned.walk(read, facts.components[read]);
      const imaging::plane_sampling& size = planned.samplings[imaging::size_class(read)];
      const std::int64_t start = origin + (first * sample);
      const reach span = byte_span(axes<2>{{size.y.samples, size.x.samples}, {y, x}}.view(), facts.sample_bytes);
      sources_[job][k] = {in.id, in.bytes, {start, x * sample, y * sample}, {start + span.begin, start + span.end}};
    }
  }

  result<bool> send(const imaging::source_picture& picture, const staged_picture& staged,
                    const native_buffer& room) const {
    const placement where{static_cast<std::uint64_t>(room.id), 0, room.bytes};
    const block in{.context = &context_,
                   .buffer = room,
                   .info = {.where = where, .alignment = context_.traits.buffer_alignment},
                   .guard = where};
    const std::size_t sample = picture.facts.sample_bytes;
    for (const staged_picture::piece& one : std::span(staged.pieces).first(staged.count)) {
      const route_end from =
          host_end(const_cast<std::byte*>(picture.address(one.leader, picture.window_offset(one.leader))),
                   one.on_host.view(), sample);
      const region<host::reference> on_host{from, {from.host_data, from.info}};
      auto is_sent = transfer::run({.way = direction::upload,
                                    .on_host = on_host,
                                    .on_device = {{one.start, {one.on_host.extents, one.strides}, sample}, in},
                                    .request = call_.sample_move,
                                    .may_map = false});
      if (!is_sent.value_or(false)) return is_sent;
    }
    return true;
  }

  /// `before` runs once the kernels are known to do the work.
  template <class Before>
  result<bool> launch(std::span<const operand> operands, const Before& before) {
    resample_launch kernels;
    const result<void> prepared =
        kernels.prepare(context_.kernels, call_, sources_.all(), operand_of(out_, call_.destination));
    if (!prepared) return left_to_host(prepared.error(), nullptr);
    auto is_ready = before();
    if (!is_ready.value_or(false)) return is_ready;
    return run_on_device(operands, nullptr, [&] { return kernels.enqueue(); });
  }

  const imaging::resample_call& call_;
  block_finder block_of_;
  const block& out_;
  context_state& context_;
  imaging::few<picture_operand> sources_;
};

}  // namespace haft::detail::gpu
