// A copy with its types as values: what a device's own `copy` hook gets, and what runs between two mappings.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/copy/copy_report.hpp>
#include <haft/copy/executor.hpp>
#include <haft/detail/copy/checks.hpp>
#include <haft/detail/copy/host_engine.hpp>

#include <cstddef>

namespace haft {
namespace detail {

struct requests;

}  // namespace detail

/// What a device's `copy` hook is asked to do. It borrows the conversion's lists and the executor for that call.
class copy_request {
 public:
  copy_request() = default;
  /// For `copy`.
  copy_request(const element_conversion& of, const executor& on, const detail::host_kernels& kernels) noexcept
      : conversion(of), threads(on), kernels_(kernels) {}

  element_conversion conversion;
  executor threads;

  /// Null unless the copy is only to be explained. The hook of a device that has `explain_map` then adds its work to
  /// the report, and touches no memory. The hooks of other devices never get such a request.
  copy_report* report() const noexcept { return detail::executors::report_of(threads); }

  /// Does the copy between host addresses, or explains it. They are those of the elements at (0, ..., 0), and the
  /// extents are equal.
  result<void> run_on_host(const std::byte* source, geometry from, std::byte* destination, geometry to) const {
    return detail::host_engine::run_copy(source, from, destination, to, conversion, kernels_, threads, 1);
  }

 private:
  friend detail::requests;

  detail::host_kernels kernels_;
};

namespace detail {

/// The way in for haft's own devices and plans.
struct requests {
  static auto& kernels(auto& of) noexcept { return of.kernels_; }

  /// The plain move of the narrower type, or of the destination's if they are equally wide.
  static copy_request narrow_move(const copy_request& of) noexcept {
    const bool widens = size_of(of.conversion.source) < size_of(of.conversion.destination);
    return {element_conversion::move_of(widens ? of.conversion.source : of.conversion.destination),
            of.threads,
            {.converting = {of.kernels_.narrow_moves}, .narrow_moves = of.kernels_.narrow_moves}};
  }

  static copy_request source_move(const copy_request& of) noexcept {
    return {
        element_conversion::move_of(of.conversion.source), of.threads, {.converting = {of.kernels_.converting.moves}}};
  }
};

/// The request borrows the conversion's lists.
template <class S, class D, class Conversion>
copy_request make_request(const Conversion& conversion, const executor& threads = {}) noexcept {
  copy_request request{erase_conversion<S, D>(conversion), threads, kernels_of<S, D, Conversion>()};
  requests::kernels(request).narrow_moves = narrow_move_kernels<S, D>();
  return request;
}

}  // namespace detail
}  // namespace haft
