// A `resample` that is checked once, and run for every frame.
#pragma once

#include <haft/copy/copy_plan.hpp>
#include <haft/image/resample.hpp>

#include <memory>
#include <vector>

namespace haft {
namespace detail::imaging {

/// What a plan keeps. It never changes once made.
struct kept_resample {
  kept_resample(const picture_facts& from, const output& into, const resample_job& planned)
      : source(from), to(into), job(planned) {
    keep_list(to.request.conversion.scale, scales_);
    keep_list(to.request.conversion.bias, biases_);
    keep_list(to.request.conversion.zero_point, zero_points_);
    keep_list(to.options.border, border_);
  }
  kept_resample(const kept_resample&) = delete;  // the output points at the lists
  kept_resample& operator=(const kept_resample&) = delete;
  ~kept_resample() = default;

  /// Strides may differ, since the job does not depend on them.
  result<void> check(const picture_facts& from, const axes<4>& into) const {
    const auto is_like = [&](std::size_t k) {
      return from.components[k].rows == source.components[k].rows &&
             from.components[k].columns == source.components[k].columns;
    };
    if (!is_like(0) || !is_like(1) || from.model != source.model || from.color != source.color ||
        from.sample_bytes != source.sample_bytes) {
      return fail(errc::shape_mismatch, "the plan is for a picture of ", source.width(), "x", source.height(),
                  " in one format and colour space, and this one of ", from.width(), "x", from.height(),
                  " is not like it");
    }
    return check_geometries(to.layout.view(), into.view());
  }

  picture_facts source;
  output to;
  resample_job job;

 private:
  std::vector<float> scales_;
  std::vector<float> biases_;
  std::vector<std::int32_t> zero_points_;
  std::vector<float> border_;
};

}  // namespace detail::imaging

namespace image {

/// A `resample` into elements of type `D`. It holds no tensor, and has its own copy of the lists. It is cheap to copy,
/// and any number of threads may run it at once. A run allocates nothing while no more than 21 threads work at once,
/// which is what the static buffers hold.
template <class D>
class resample_plan {
 public:
  /// Use `plan_resample`.
  explicit resample_plan(std::shared_ptr<const detail::imaging::kept_resample> kept) noexcept
      : kept_(std::move(kept)) {}

  // There is no move, so no plan is ever empty.
  resample_plan(const resample_plan&) = default;
  resample_plan& operator=(const resample_plan&) = default;
  ~resample_plan() = default;

  const image::transform& transform() const noexcept { return kept_->job.placed; }

  /// Takes any picture with the planned size, subsampling and colour space, and any destination with the planned
  /// extents. It fails on others as a shape mismatch.
  template <class Sample, class Storage, class Device, handle Destination>
  result<void> run(const picture<Sample, Storage, Device>& source, const Destination& destination,
                   const executor& threads = {}) const {
    static_assert(std::same_as<typename Destination::value_type, D>,
                  "haft: this was planned for another element type; make another plan with image::plan_resample");
    detail::imaging::output to = kept_->to;
    to.layout = detail::imaging::batch_axes(destination);
    to.request.threads = threads;
    HAFT_TRY(kept_->check(detail::imaging::pictures::facts(source), to.layout));
    return detail::imaging::run(std::span(&source, 1), {&kept_->job, 1}, destination, to);
  }

 private:
  std::shared_ptr<const detail::imaging::kept_resample> kept_;
};

/// Plans `resample(source, destination, options, conversion)`, and fails where that would refuse its arguments. It
/// looks only at their layouts, so they need no memory yet.
template <class Sample, class Storage, class Device, handle Destination, class Conversion = detail::cast>
result<resample_plan<typename Destination::value_type>> plan_resample(const picture<Sample, Storage, Device>& source,
                                                                      const Destination& destination,
                                                                      const resample_options& options = {},
                                                                      const Conversion& conversion = {}) {
  namespace imaging = detail::imaging;
  using written = typename Destination::value_type;
  const imaging::float_conversion<written, Conversion> from_floats(conversion);
  HAFT_TRY_ASSIGN(const copy_request request, from_floats.request({}, destination.extents()));
  imaging::output to{imaging::batch_axes(destination), request, options};
  HAFT_TRY(to.check(Destination::rank(), 1));
  const imaging::picture_facts facts = imaging::pictures::facts(source);
  HAFT_TRY_ASSIGN(const imaging::resample_job job, imaging::plan_job(facts, options.crop, options, to.image_extents()));
  return resample_plan<written>(std::make_shared<const imaging::kept_resample>(facts, to, job));
}

}  // namespace image
}  // namespace haft
