// A job's samples in host memory, turned so that rows of the result run along the source's shorter stride.
#pragma once

#include <haft/detail/image/call.hpp>
#include <haft/detail/image/host_kernels.hpp>

namespace haft::detail::imaging {

struct host_component {
  const std::byte* first;
  std::ptrdiff_t x_step;  ///< In bytes.
  std::ptrdiff_t y_step;
  plane_sampling sampling;

  const std::byte* row(std::int64_t y) const noexcept { return first + (y * y_step); }
  std::ptrdiff_t pace() const noexcept { return std::max(x_step, -x_step); }

  friend bool operator==(const host_component&, const host_component&) = default;
};

/// One component, or several that lie side by side in each pixel and are read together. It starts at the first of
/// those.
struct component_group : host_component {
  struct member {
    std::size_t component;
    std::ptrdiff_t lane;
  };

  std::array<member, 3> all{};
  std::size_t count = 0;
  std::ptrdiff_t lanes = 0;    ///< The samples from its first member to its last.
  bool may_read_gaps = false;  ///< A kernel may load the bytes between a row's samples, and ignore them.

  std::span<const member> members() const noexcept { return {all.data(), count}; }
};

class host_source {
 public:
  host_source(const source_picture& picture, const resample_job& job) noexcept
      : sample_bytes(static_cast<std::ptrdiff_t>(picture.facts.sample_bytes)),
        filter(job.filter),
        wide(job.wide()),
        color(job.color) {
    std::array<host_component, 3> components{};
    for (std::size_t k = 0; k < color.components; ++k) {
      sample_walk walk = job.walk(k, picture.facts.components[k]);
      plane_sampling sampling = job.samplings[size_class(k)];
      if (k == 0) is_transposed = std::max(walk.y, -walk.y) < std::max(walk.x, -walk.x);
      if (is_transposed) {
        std::swap(walk.x, walk.y);
        std::swap(sampling.x, sampling.y);
      }
      components[k] = {picture.address(k, walk.first), static_cast<std::ptrdiff_t>(walk.x * sample_bytes),
                       static_cast<std::ptrdiff_t>(walk.y * sample_bytes), sampling};
    }
    const interleaving side_by_side(picture);
    for (std::size_t k = 0; k < color.components; ++k) {
      const host_component& leader = components[side_by_side.leader[k]];
      // TSan would report another thread that wrote in the gaps.
      const bool may_read_gaps = leader.pace() == sample_bytes || !HAFT_DETAIL_THREAD_SANITIZER;
      const bool joins = may_read_gaps && leader.sampling == components[k].sampling;
      add(joins ? leader : components[k], {k, joins ? static_cast<std::ptrdiff_t>(side_by_side.lane[k]) : 0},
          may_read_gaps);
    }
  }

  std::span<const component_group> groups() const noexcept { return {groups_.data(), count_}; }

  std::ptrdiff_t sample_bytes;
  image::filter filter;
  wide_filter wide;
  color_math color;
  bool is_transposed = false;  ///< Its x runs down the destination's columns.

 private:
  void add(const host_component& leader, component_group::member one, bool may_read_gaps) noexcept {
    std::size_t index = 0;
    while (index < count_ && static_cast<const host_component&>(groups_[index]) != leader) ++index;
    if (index == count_) groups_[count_++] = {leader};
    component_group& group = groups_[index];
    group.all[group.count++] = one;
    group.lanes = std::max(group.lanes, one.lane + 1);
    group.may_read_gaps = may_read_gaps;
  }

  std::array<component_group, 3> groups_{};
  std::size_t count_ = 0;
};

/// Some columns of the result, which are made from top to bottom with one set of tables.
struct strip {
  std::int64_t first;
  std::ptrdiff_t pixels;
};

}  // namespace haft::detail::imaging
