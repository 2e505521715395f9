// From the typed arguments of `resample` to a call: the checks, the jobs and the leases.
#pragma once

#include <haft/detail/copy/transfer.hpp>
#include <haft/detail/image/route.hpp>
#include <haft/image/picture.hpp>

namespace haft::detail::imaging {

/// The destination as [images, channels, rows, columns].
template <handle Destination>
axes<4> batch_axes(const Destination& of) noexcept {
  static_assert(Destination::rank() == 3 || Destination::rank() == 4,
                "haft: resample writes [channels, rows, columns], or a batch of those; for packed pixels pass "
                "haft::reorder<hwc, chw>(tensor)");
  axes<4> all{{1, 1, 1, 1}, {}};
  for (std::size_t axis = 0; axis < Destination::rank(); ++axis) {
    all.extents[4 - Destination::rank() + axis] = of.extent(axis);
    all.strides[4 - Destination::rank() + axis] = of.stride(axis);
  }
  return all;
}

/// What a call writes, apart from the memory. It borrows the lists of the conversion and of the border.
struct output {
  axes<4> layout;
  copy_request request;  ///< Its axis is the caller's until `check` has passed, and then one of the four.
  image::resample_options options;

  std::span<const std::int64_t, 3> image_extents() const noexcept { return std::span(layout.extents).last<3>(); }

  result<void> check(std::size_t rank, std::size_t images) {
    const geometry given{std::span(layout.extents).last(rank), std::span(layout.strides).last(rank)};
    const auto [count, channels, height, width] = layout.extents;
    if (channels != 1 && channels != 3) {
      return fail(errc::shape_mismatch, "a destination of extents ", given.extents, " has ", channels,
                  " channels, and needs 3 for R, G and B or 1 for grey; for packed pixels pass haft::reorder<",
                  rank == 4 ? "nhwc, nchw" : "hwc, chw", ">(tensor)");
    }
    if (std::cmp_not_equal(count, images)) {
      return fail(errc::shape_mismatch, "there are ", images, " images to write, and the destination has room for ",
                  count, "; give it one index of its first axis for each");
    }
    HAFT_TRY(check_size("the destination", width, height));
    if (rank == 4 && request.conversion.axis == 0 && count != 3 && request.conversion.scale.size() == 3) {
      return fail(errc::invalid_argument,
                  "the conversion has 3 values for axis 0, which counts the images of the batch ", given.extents,
                  "; the channels are axis 1");
    }
    HAFT_TRY(check_copy(given, given, request.conversion));
    if (request.conversion.axis) *request.conversion.axis += to_index(4 - rank);
    return check_options(options, channels);
  }
};

/// The pixels are floats by the time that they are converted. To `dequantize` them is then an `affine`.
template <class D, class Conversion>
class float_conversion {
  static_assert(!packed<D>, "haft: resample writes whole bytes; resample to a wider type, and haft::copy that");

 public:
  explicit float_conversion(const Conversion& given) : given_(given) {
    if constexpr (std::same_as<Conversion, dequantize>) {
      static_assert(real<D>, "haft: dequantize writes floating point; for integers use haft::affine");
      const std::size_t count = std::max(given.scale.size(), given.zero_point.size());
      const auto at = [](const auto& list, std::size_t k) { return k < list.size() || !list.is_list() ? list[k] : 0; };
      const auto bias = [&](std::size_t k) {
        return -static_cast<float>(at(given.zero_point, k)) * at(given.scale, k);
      };
      made_ = {.axis = given.axis, .scale = given.scale, .bias = bias(0)};
      for (std::size_t k = 0; (given.scale.is_list() || given.zero_point.is_list()) && k < count; ++k)
        biases_.push_back(bias(k));
      if (!biases_.empty()) made_.bias = biases_;
    }
  }
  float_conversion(const float_conversion&) = delete;
  float_conversion& operator=(const float_conversion&) = delete;
  ~float_conversion() = default;

  /// It borrows from this.
  result<copy_request> request(const executor& threads, [[maybe_unused]] std::span<const std::int64_t> extents) const {
    if constexpr (std::same_as<Conversion, dequantize>) {
      HAFT_TRY(check_conversion(erase_conversion<std::int32_t, D>(given_), extents));
      return make_request<float, D>(made_, threads);
    } else {
      return make_request<float, D>(given_, threads);
    }
  }

 private:
  const Conversion& given_;
  affine made_{};
  std::vector<float> biases_;
};

template <class Device, class From, class Sample>
device_hooks hooks_of(const resample_kernels& on_host) noexcept {
  device_hooks hooks{.on_host = &on_host};
  if constexpr (requires { &Device::resample_from_host; }) {
    hooks.from_host = Device::resample_from_host;
    hooks.sample_move = make_request<Sample, Sample>(cast{});
    if constexpr (std::same_as<typename Device::reference, typename From::reference>) {
      hooks.from_device = Device::resample_on_device;
    }
  }
  return hooks;
}

/// Sets the windows of the pictures, and runs the call.
inline result<void> run_jobs(std::span<source_picture> sources, std::span<const resample_job> jobs,
                             const route_end& destination, const output& to, const device_hooks& hooks) {
  resample_call call{sources, jobs, destination, to.request, {}, hooks.sample_move};
  call.sample_move.threads = to.request.threads;
  for (std::size_t k = 0; k < 3; ++k) call.border[k] = to.options.border[std::min(k, to.options.border.size() - 1)];
  for (std::size_t k = 0; k < jobs.size(); ++k) {
    source_picture& source = sources[call.picture_of(k)];
    source.read = jobs[k].color.components;
    for (const std::size_t size : {0U, 1U}) {
      const image::rectangle& window = jobs[k].windows[size];
      source.windows[size] = source.windows[size].width == 0 ? window : bounds(source.windows[size], window);
    }
  }
  return route_resample(call, hooks);
}

/// For jobs that were planned for these pictures and this output.
template <class Sample, class Storage, class From, class To>
result<void> lease_and_run(std::span<const image::picture<Sample, Storage, From>> given,
                           std::span<const resample_job> jobs, const copy_end<To>& destination, const output& to,
                           const device_hooks& hooks) {
  if (jobs.empty()) return {};
  few<std::array<std::optional<leased_region<From>>, 3>> leases(given.size());
  few<source_picture> sources(given.size());
  for (std::size_t nth = 0; nth < given.size(); ++nth) {
    sources[nth].facts = pictures::facts(given[nth]);
    for (std::size_t k = 0; k < 3; ++k) {
      const axes<2> layout = axes_of(given[nth].components()[k].layout());
      HAFT_TRY_ASSIGN(auto leased, lease_region(given[nth].components()[k], layout.view(), access_mode::read));
      sources[nth].components[k] =
          route_end_of(leases[nth][k].emplace(std::move(leased)), access_mode::read).part(0, {});
    }
  }
  HAFT_TRY_ASSIGN(const auto out, destination.lease(access_mode::write));
  return run_jobs(sources.all(), jobs, route_end_of(out, access_mode::write), to, hooks);
}

template <class Picture, handle Destination>
result<void> run(std::span<const Picture> given, std::span<const resample_job> jobs, const Destination& destination,
                 const output& to, const resample_kernels& on_host = best_resample_kernels()) {
  static_assert(sizeof(typename accessed<typename Destination::element_type, access_mode::write>::type) != 0);
  return lease_and_run(given, jobs, end_of(destination, to.layout.view()), to,
                       hooks_of<typename Destination::device_type, typename Picture::component_view::device_type,
                                typename Picture::component_view::value_type>(on_host));
}

/// There is one job for each of `placed`. `given` has one picture for all of them or one for each, and `crops` is empty
/// or has one for each. `on_host` is for tests.
template <class Picture, handle Destination, class Conversion>
result<void> resample(std::span<const Picture> given, std::span<const image::rectangle> crops,
                      const Destination& destination, const image::resample_options& options,
                      const Conversion& conversion, const executor& threads, std::span<image::transform> placed,
                      const resample_kernels& on_host = best_resample_kernels()) {
  const float_conversion<typename Destination::value_type, Conversion> from_floats(conversion);
  HAFT_TRY_ASSIGN(const copy_request request, from_floats.request(threads, destination.extents()));
  output to{batch_axes(destination), request, options};
  HAFT_TRY(to.check(Destination::rank(), placed.size()));
  if (options.crop && !crops.empty())
    return fail(errc::invalid_argument, "give either a list of crops or the option `crop`");
  few<resample_job> jobs(placed.size());
  for (std::size_t k = 0; k < placed.size(); ++k) {
    const auto job = plan_job(pictures::facts(given[given.size() == 1 ? 0 : k]),
                              crops.empty() ? options.crop : crops[k], options, to.image_extents());
    if (!job)
      return placed.size() == 1 ? job.error() : fail(job.error().code(), "image ", k, ": ", job.error().message());
    jobs[k] = *job;
    placed[k] = job->placed;
  }
  return run(given, jobs.all(), destination, to, on_host);
}

}  // namespace haft::detail::imaging
