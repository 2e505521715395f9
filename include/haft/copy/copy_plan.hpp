// A copy that is checked and planned once, and run for every frame.
#pragma once

#include <haft/copy/copy.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace haft {
namespace detail {

/// Makes the values refer to a copy of their list, if they have one.
template <class T>
void keep_list(channel_values<T>& borrowed, std::vector<T>& list) {
  if (!borrowed.is_list()) return;
  list.assign(borrowed.data(), borrowed.data() + borrowed.size());
  borrowed = list;
}

/// What a `copy_plan` keeps, without the types. It never changes once made.
class kept_copy {
 public:
  template <std::size_t Rank>
  kept_copy(const axes<Rank>& from, const axes<Rank>& to, const element_conversion& conversion,
            const host_kernels& kernels)
      : rank_(Rank), request_{conversion, {}, kernels} {
    std::copy(to.extents.begin(), to.extents.end(), extents_.begin());
    std::copy(from.strides.begin(), from.strides.end(), source_strides_.begin());
    std::copy(to.strides.begin(), to.strides.end(), destination_strides_.begin());
    keep_list(request_.conversion.scale, scales_);
    keep_list(request_.conversion.bias, biases_);
    keep_list(request_.conversion.zero_point, zero_points_);
    if (!to.view().empty()) job_ = host_engine::plan_job(from.view(), to.view(), request_.conversion, kernels);
  }
  kept_copy(const kept_copy&) = delete;  // the request and the job point at the lists
  kept_copy& operator=(const kept_copy&) = delete;

  const copy_request& request() const noexcept { return request_; }

  result<void> check(geometry from, geometry to) const {
    HAFT_TRY(check_side("source", from, source_strides_));
    return check_side("destination", to, destination_strides_);
  }

  result<void> run(const std::byte* source, std::byte* destination, const executor& threads) const {
    return host_engine::run_planned(*job_, source, destination, threads);
  }

 private:
  /// A stride that is never stepped along may differ.
  result<void> check_side(const char* side, geometry given, const values<max_rank>& strides) const {
    const geometry planned{{extents_.data(), rank_}, {strides.data(), rank_}};
    bool same = same_extents(planned, given);
    for (std::size_t axis = 0; same && job_ && axis < rank_; ++axis) {
      same = extents_[axis] == 1 || given.strides[axis] == strides[axis];
    }
    if (same) return {};
    return fail(errc::shape_mismatch, "the copy was planned for a ", side, " of extents ", planned.extents,
                " and strides ", planned.strides, ", got extents ", given.extents, " and strides ", given.strides);
  }

  std::size_t rank_;
  values<max_rank> extents_{};
  values<max_rank> source_strides_{};
  values<max_rank> destination_strides_{};
  std::vector<float> scales_;
  std::vector<float> biases_;
  std::vector<std::int32_t> zero_points_;
  copy_request request_;
  std::shared_ptr<const engine::planned_job> job_;  // null for an empty copy
};

}  // namespace detail

/// A copy from elements of type `S` to elements of type `D`, between two fixed layouts. It holds no tensor, and has its
/// own copy of the conversion's lists. It is cheap to copy, and any number of threads may run it at once.
template <class S, class D>
class copy_plan {
 public:
  /// Use `plan_copy`.
  explicit copy_plan(std::shared_ptr<const detail::kept_copy> kept) noexcept : kept_(std::move(kept)) {}

  // There is no move, so no plan is ever empty.
  copy_plan(const copy_plan&) = default;
  copy_plan& operator=(const copy_plan&) = default;

  /// Does what `copy` would, on any handles with the planned extents and strides. It fails on others as a shape
  /// mismatch, and as `map` does.
  template <handle Source, handle Destination>
  result<void> run(const Source& source, const Destination& destination, const executor& threads = {}) const {
    static_assert(std::same_as<typename Source::value_type, S> && std::same_as<typename Destination::value_type, D>,
                  "haft: this copy was planned for other element types; make another with haft::plan_copy");
    static_assert(sizeof(typename detail::accessed<typename Destination::element_type, access_mode::write>::type) != 0);
    const auto from = detail::axes_of(source.layout());
    const auto to = detail::axes_of(destination.layout());
    HAFT_TRY(kept_->check(from.view(), to.view()));
    constexpr bool is_packed = detail::packed<S> || detail::packed<D>;
    if constexpr (detail::are_on_host<Source, Destination> && !is_packed) {
      return detail::with_host_memory(source, destination, [&](const S* in, D* out) {
        return kept_->run(reinterpret_cast<const std::byte*>(in), reinterpret_cast<std::byte*>(out), threads);
      });
    } else {
      copy_request request = kept_->request();
      request.threads = threads;
      detail::requests::kernels(request).narrow_moves = detail::narrow_move_kernels<S, D>();
      if constexpr (is_packed) {
        return detail::copy_packed(source, destination, request);
      } else {
        return detail::copy_between(detail::end_of(source, from.view()), detail::end_of(destination, to.view()),
                                    request);
      }
    }
  }

 private:
  std::shared_ptr<const detail::kept_copy> kept_;
};

/// Plans `copy(source, destination, conversion)` and fails where that would refuse its arguments. It looks only at the
/// handles' layouts, so they need no memory yet.
template <handle Source, handle Destination, class Conversion = detail::cast>
result<copy_plan<typename Source::value_type, typename Destination::value_type>> plan_copy(
    const Source& source, const Destination& destination, const Conversion& conversion = {}) {
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  detail::assert_equal_extents<Source, Destination>();
  const auto from = detail::axes_of(source.layout());
  const auto to = detail::axes_of(destination.layout());
  const element_conversion erased = detail::erase_conversion<read, written>(conversion);
  HAFT_TRY(detail::check_copy(from.view(), to.view(), erased));
  return copy_plan<read, written>{
      std::make_shared<const detail::kept_copy>(from, to, erased, detail::kernels_of<read, written, Conversion>())};
}

}  // namespace haft
