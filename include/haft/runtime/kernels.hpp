// Defines `copy` and `fill` of an `any_tensor`, with the kernels for all element types. Include it in exactly one
// source file of a program, and of each plug-in that copies. Give that file nothing else to do: it is slow to compile.
#pragma once

#include <haft/copy/fill.hpp>
#include <haft/detail/erased/kernel_table.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/detail/host_copy/box_walk.hpp>
#include <haft/runtime/copy.hpp>
#include <haft/runtime/views.hpp>

namespace haft::detail::include_haft_runtime_kernels_hpp_in_one_source_file {

using any_leased_region = leased_region<any_memory>;

/// Calls `work` with the region on the typed device that has the same hooks.
template <class Work>
result<void> with_device(any_leased_region region, bool has_host_hook, const Work& work) {
  if (region.memory().table->capabilities.addressable) return work(region_on<host>(std::move(region)));
  if (has_host_hook) return work(region_on<any_device<true>>(std::move(region)));
  return work(region_on<any_device<false>>(std::move(region)));
}

/// For a copy that has been checked and is not empty.
inline result<void> run(any_leased_region in, any_leased_region out, const element_conversion& conversion,
                        const executor& threads) {
  const copy_request request{conversion, threads, kernel_table::kernels_for(conversion)};
  const device_table& from = *in.memory().table;
  const device_table& to = *out.memory().table;
  if (from.capabilities.addressable && to.capabilities.addressable) {
    const auto first = [](const any_leased_region& side) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the placement of host memory is its address
      return reinterpret_cast<std::byte*>(static_cast<std::uintptr_t>(side.memory().info.where.start)) +
             side.held.offset;
    };
    return request.run_on_host(first(in), in.layout, first(out), out.layout);
  }
  return with_device(std::move(in), from.download != nullptr, [&](auto read) {
    return with_device(std::move(out), to.upload != nullptr,
                       [&](auto written) { return route_copy(std::move(read), std::move(written), request); });
  });
}

inline element_conversion cast_between(dtype from, dtype to) noexcept {
  return {from, to, from == to ? conversion_kind::move : conversion_kind::cast};
}

inline element_conversion by_quantization(dtype from, dtype to, conversion_kind kind,
                                          const quantization& given) noexcept {
  const quantize lists = borrowed(given);
  return {from, to, kind, lists.axis, lists.scale, 0.F, lists.zero_point};
}

/// The caller's conversion with the tensors' types, after the checks of a typed copy.
inline result<element_conversion> checked_conversion(element_conversion given, const tensor_info& from,
                                                     const tensor_info& to) {
  if (from.quantization() != nullptr || to.quantization() != nullptr) {
    return fail(errc::invalid_argument, "a copy of ", from.to_string(), " to ", to.to_string(),
                " takes no conversion, as a quantization is one; for the integers use haft::without_quantization");
  }
  given.source = from.type();
  given.destination = to.type();
  if (given.kind == conversion_kind::cast) return cast_between(from.type(), to.type());
  if (given.kind == conversion_kind::affine) {
    HAFT_TRY((check_conversion<float, float>(affine{.axis = given.axis, .scale = given.scale, .bias = given.bias},
                                             to.extents())));
    return given;
  }
  const bool quantizes = given.kind == conversion_kind::quantize;
  const dtype integers = quantizes ? to.type() : from.type();
  if (!is_quantizable(integers) || !is_real(quantizes ? from.type() : to.type())) {
    return fail(errc::invalid_argument, quantizes ? "cannot quantize " : "cannot dequantize ", name_of(from.type()),
                " to ", name_of(to.type()), ": that is between floating point and an integer of up to 32 bits");
  }
  HAFT_TRY(check_quantization({.axis = given.axis, .scale = given.scale, .zero_point = given.zero_point}, to.extents(),
                              integers));
  return given;
}

/// What to add to the integers, if the two differ by no more than that.
inline std::optional<std::int64_t> shift_between(const quantization& from, const quantization& to) {
  if (from.axis != to.axis || from.scales != to.scales || from.zero_points.size() != 1 || to.zero_points.size() != 1) {
    return std::nullopt;
  }
  return std::int64_t{to.zero_points[0]} - from.zero_points[0];
}

inline element_conversion adding(dtype from, dtype to, float bias) noexcept {
  return {from, to, conversion_kind::affine, std::nullopt, 1.F, bias};
}

/// The conversion that keeps the values, or none where that takes two.
inline result<std::optional<element_conversion>> implied_conversion(const tensor_info& from, const tensor_info& to) {
  const quantization* const read = from.quantization();
  const quantization* const written = to.quantization();
  if (read == nullptr && written == nullptr) return cast_between(from.type(), to.type());
  if (is_real(to.type())) return by_quantization(from.type(), to.type(), conversion_kind::dequantize, *read);
  if (is_real(from.type())) return by_quantization(from.type(), to.type(), conversion_kind::quantize, *written);
  if (read == nullptr || written == nullptr) {
    return fail(errc::invalid_argument, "cannot tell what a copy of ", from.to_string(), " to ", to.to_string(),
                " means; use haft::with_quantization or haft::without_quantization on one of them");
  }
  if (*read == *written) return cast_between(from.type(), to.type());
  const auto shift = shift_between(*read, *written);
  if (!shift || size_of(from.type()) > 2 || size_of(to.type()) > 2) return std::nullopt;  // beyond what a float holds
  return adding(from.type(), to.type(), static_cast<float>(*shift));
}

/// The two conversions that requantize: to floats and back, or for a shift to doubles, which hold any 32-bit integer.
inline std::array<element_conversion, 2> requantizing_steps(const tensor_info& from, const tensor_info& to) {
  if (const auto shift = shift_between(*from.quantization(), *to.quantization())) {
    const std::int64_t low = *shift % 65536;  // a bias is a float, so each step adds a part that one holds exactly
    return {adding(from.type(), dtype::f64, static_cast<float>(*shift - low)),
            adding(dtype::f64, to.type(), static_cast<float>(low))};
  }
  return {by_quantization(from.type(), dtype::f32, conversion_kind::dequantize, *from.quantization()),
          by_quantization(dtype::f32, to.type(), conversion_kind::quantize, *to.quantization())};
}

/// Whether writing some of the destination could change what another part of the copy has yet to read.
inline bool parts_interfere(const any_leased_region& in, const any_leased_region& out) noexcept {
  const bool in_place = placement_of(in.elements()) == placement_of(out.elements()) &&
                        in.element_bytes == out.element_bytes &&
                        std::equal(in.layout.strides.begin(), in.layout.strides.end(), out.layout.strides.begin());
  return !in_place && may_share_bytes(in.elements(), out.elements());
}

/// A device may refuse to write only some elements, as those that are mapped for reading. That has to be known before
/// the first box is written. If the device could write there is no such mapping, and if not the boxes will be mapped
/// anyway.
inline result<void> check_writable_throughout(const any_leased_region& out) {
  const device_table& device = *out.memory().table;
  if (device.capabilities.addressable || device.could_use(out.memory(), access_mode::write)) return {};
  using erased = any_device<false>;
  return host_scope<erased>::open(region_on<erased>(out.part(0, out.layout)), access_mode::read_write)
      .and_then([](host_scope<erased> mapped) { return mapped.end(); });
}

/// Takes one box of elements after another through a temporary on the host, which is about as large as a cache.
inline result<void> run_in_two_steps(const any_leased_region& in, const any_leased_region& out,
                                     const std::array<element_conversion, 2>& steps, const executor& threads) {
  const dtype between = steps[0].destination;
  const std::int64_t most =
      to_index(std::clamp<std::size_t>(threads.threads(), 1, 64) * (std::size_t{1} << 20) / size_of(between));
  engine::box_walk box(in.layout, out.layout, parts_interfere(in, out) ? in.layout.count() : most);
  if (box.packed().count() < in.layout.count()) HAFT_TRY(check_writable_throughout(out));
  HAFT_TRY_ASSIGN(const tensor_info info, tensor_info::make(between, {box.packed().count()}));
  HAFT_TRY_ASSIGN(const any_tensor memory, haft::allocate(info));
  HAFT_TRY_ASSIGN(const any_leased_region temporary, any_handles::lease(memory, access_mode::read_write));
  const auto of_box = [&box](const element_conversion& whole) {
    if (!whole.axis) return whole;
    const auto axis = static_cast<std::size_t>(*whole.axis);
    return whole.for_channels(box.start(axis), box.packed().extents[axis]);
  };
  const auto in_box = [&box](const any_leased_region& whole) {
    return whole.part(box.offset_in(whole.layout), box.within(whole.layout));
  };
  do {
    HAFT_TRY(run(in_box(in), temporary.part(0, box.packed()), of_box(steps[0]), threads));
    HAFT_TRY(run(temporary.part(0, box.packed()), in_box(out), of_box(steps[1]), threads));
  } while (box.advance());
  return {};
}

inline result<void> copy_by_position(const any_tensor& source, const any_tensor& destination,
                                     const element_conversion* given, const executor& threads) {
  HAFT_TRY(check_geometries(infos::axes(source.info()).view(), infos::axes(destination.info()).view()));
  std::optional<element_conversion> conversion;
  if (given != nullptr) {
    HAFT_TRY_ASSIGN(conversion, checked_conversion(*given, source.info(), destination.info()));
  } else {
    HAFT_TRY_ASSIGN(conversion, implied_conversion(source.info(), destination.info()));
  }
  if (source.empty()) return {};
  HAFT_TRY_ASSIGN(any_leased_region in, any_handles::lease(source, access_mode::read));
  HAFT_TRY_ASSIGN(any_leased_region out, any_handles::lease(destination, access_mode::write));
  if (conversion) return run(std::move(in), std::move(out), *conversion, threads);
  return run_in_two_steps(in, out, requantizing_steps(source.info(), destination.info()), threads);
}

// NOLINTBEGIN(misc-definitions-in-headers): that is what this header is for

result<void> copy_any(const any_tensor& source, const any_tensor& destination, const element_conversion* given,
                      const executor& threads) {
  HAFT_TRY(any_handles::check_host_access(source, access_mode::read));
  HAFT_TRY(any_handles::check_host_access(destination, access_mode::write));
  const std::string_view from = source.info().order();
  const std::string_view to = destination.info().order();
  if (from.empty() || to.empty() || from == to) return copy_by_position(source, destination, given, threads);
  const auto matched = reorder(source, to);
  HAFT_TRY(matched);
  return copy_by_position(*matched, destination, given, threads);
}

result<void> fill_any(const any_tensor& destination, dtype type, const void* value) {
  HAFT_TRY(any_handles::check_host_access(destination, access_mode::write));
  const geometry to = infos::axes(destination.info()).view();
  HAFT_TRY(check_geometries(to, to));
  if (destination.empty()) return {};

  alignas(long double) std::array<std::byte, sizeof(long double)> pattern{};
  const auto convert = [&](const element_conversion& conversion, const void* one) {
    const copy_request request{conversion, {}, kernel_table::kernels_for(conversion)};
    return request.run_on_host(static_cast<const std::byte*>(one), {}, pattern.data(), {});
  };
  const quantization* const quantized = destination.info().quantization();
  HAFT_TRY(convert(cast_between(type, quantized != nullptr ? dtype::f32 : destination.type()), value));
  if (quantized != nullptr) {
    std::array<float, 1> real{};
    std::memcpy(real.data(), pattern.data(), sizeof(float));
    if (quantized->axis) {  // each channel has another pattern
      const auto repeated = broadcast(*haft::borrow(real, tensor_info{}), destination.extents());
      HAFT_TRY(repeated);
      return copy_by_position(*repeated, destination, nullptr, {});
    }
    HAFT_TRY(
        convert(by_quantization(dtype::f32, destination.type(), conversion_kind::quantize, *quantized), real.data()));
  }

  auto out = any_handles::lease(destination, access_mode::write);
  HAFT_TRY(out);
  const auto move = element_conversion::move_of(destination.type());
  return fill_region(region_on<any_device<false>>(std::move(*out)), std::span(pattern).first(size_of(move.source)),
                     {move, {}, kernel_table::kernels_for(move)});
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace haft::detail::include_haft_runtime_kernels_hpp_in_one_source_file
