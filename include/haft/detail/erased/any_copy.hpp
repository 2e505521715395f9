// `copy` and `fill` of an `any_tensor`. Only <haft/runtime/kernels.hpp> includes it.
#pragma once

#include <haft/copy/fill.hpp>
#include <haft/detail/copy/packed_walk.hpp>
#include <haft/detail/erased/any_handles.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/detail/host_copy/box_walk.hpp>
#include <haft/runtime/views.hpp>

namespace haft::detail::any_copy {

using any_leased_region = leased_region<any_memory>;

inline copy_request request_for(const element_conversion& conversion, const executor& threads = {}) noexcept {
  using include_haft_runtime_kernels_hpp_in_one_source_file::kernels_for;
  return {conversion, threads, kernels_for(conversion.source, conversion.destination, conversion.kind)};
}

inline const any_reference& reference_of(const void* erased) noexcept {
  return *static_cast<const any_reference*>(erased);
}
inline const device_table& device_of(const route_end& side) noexcept { return *reference_of(side.reference).table; }
inline any_region region_of(const route_end& side) noexcept { return {side, reference_of(side.reference)}; }

/// For the source if `mode` is `read`, and else for the destination. It borrows from `side`.
inline route_end end_of(const any_leased_region& side, access_mode mode) noexcept {
  const any_reference& memory = side.memory();
  route_end end{side.elements(), memory.info, nullptr, &memory};
  if (memory.table->capabilities.addressable) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the placement of host memory is its address
    end.host_data = reinterpret_cast<std::byte*>(static_cast<std::uintptr_t>(memory.info.where.start));
    return end;
  }
  end.map = [](const void* block, const map_request& request) {
    return reference_of(block).table->map(reference_of(block), request);
  };
  end.unmap = [](const void* block, access_mode how, mapping_key key) {
    return reference_of(block).table->unmap(reference_of(block), how, key);
  };
  end.explain_map = [](const void* block, const map_request& request, copy_report& report) {
    reference_of(block).table->explain_map(reference_of(block), request, report);
  };
  if (!writes(mode) && memory.table->download != nullptr) {
    end.with_host = [](const route_end& from, const region<host::reference>& to, const copy_request& request) {
      return device_of(from).download(region_of(from), to, request);
    };
  } else if (writes(mode) && memory.table->upload != nullptr) {
    end.with_host = [](const route_end& to, const region<host::reference>& from, const copy_request& request) {
      return device_of(to).upload(from, region_of(to), request);
    };
  }
  return end;
}

/// For a copy that has been checked and is not empty.
inline result<void> run(const route_end& in, const route_end& out, const element_conversion& conversion,
                        const executor& threads) {
  const copy_request request = request_for(conversion, threads);
  if (in.is_host() && out.is_host()) {
    return copy_between_mappings(in, out, false, request);
  }
  if (in.is_host() || out.is_host()) return copy_with_host(in, out, request);

  // A hook between a device's own blocks also takes those of any device with the same type of reference.
  const device_table& from = device_of(in);
  const device_table& to = device_of(out);
  const auto hook = to.copy != nullptr ? to.copy : from.copy;
  if (hook != nullptr && *from.reference == *to.reference) {
    const result<bool> taken = hook(region_of(in), region_of(out), request);
    HAFT_TRY(taken);
    if (*taken) return {};
  }
  return relay_copy(in, out, reference_of(in.reference) == reference_of(out.reference), request);
}

/// As `narrow_hook_of`.
inline narrow_hook hook_for(const narrow_job& job) noexcept {
  const route_end& out = job[narrow_job::destination].bytes;
  if (out.is_host()) return nullptr;
  for (std::size_t k = job.first_on_device(); k < job.count; ++k) {
    if (job[k].bytes.is_host() || *device_of(job[k].bytes).reference != *device_of(out).reference) return nullptr;
  }
  return device_of(out).run_narrow;
}

/// As `run`, where either type may be packed.
inline result<void> run(const narrow_operand& in, const narrow_operand& out, const element_conversion& conversion,
                        const executor& threads) {
  if (!is_packed(in.type) && !is_packed(out.type)) return run(in.bytes, out.bytes, conversion, threads);
  if (moves_whole_bytes(in.layout, out.layout, conversion)) {
    return run(in.bytes, out.bytes, element_conversion::move_of(dtype::u8), threads);
  }
  const narrow_job job{.operands = {in, out}, .request = request_for(conversion, threads)};
  return engine::run_packed(job, hook_for(job));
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
  HAFT_TRY(check_conversion(given, to.extents()));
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
  if (written == nullptr && is_real(to.type()))
    return by_quantization(from.type(), to.type(), conversion_kind::dequantize, *read);
  if (read == nullptr && is_real(from.type()))
    return by_quantization(from.type(), to.type(), conversion_kind::quantize, *written);
  if (read == nullptr || written == nullptr) {
    return fail(errc::invalid_argument, "cannot tell what a copy of ", from.to_string(), " to ", to.to_string(),
                " means; use haft::with_quantization or haft::without_quantization on one of them");
  }
  if (from.type() != to.type() && (is_real(from.type()) || is_real(to.type()))) return std::nullopt;
  if (*read == *written) return cast_between(from.type(), to.type());
  const auto shift = shift_between(*read, *written);
  if (!shift || size_of(from.type()) > 2 || size_of(to.type()) > 2) return std::nullopt;  // beyond what a float holds
  return adding(from.type(), to.type(), static_cast<float>(*shift));
}

/// The two conversions that requantize: to floats and back, or for a shift to doubles, which hold any 32-bit integer.
inline std::array<element_conversion, 2> requantizing_steps(const tensor_info& from, const tensor_info& to) {
  const auto shift = shift_between(*from.quantization(), *to.quantization());
  if (shift && !is_real(from.type()) && !is_real(to.type())) {
    const std::int64_t low = *shift % 65536;  // a bias is a float, so each step adds a part that one holds exactly
    return {adding(from.type(), dtype::f64, static_cast<float>(*shift - low)),
            adding(dtype::f64, to.type(), static_cast<float>(low))};
  }
  return {by_quantization(from.type(), dtype::f32, conversion_kind::dequantize, *from.quantization()),
          by_quantization(dtype::f32, to.type(), conversion_kind::quantize, *to.quantization())};
}

/// Whether writing some of the destination could change what another part of the copy has yet to read.
inline bool parts_interfere(const route_end& in, const route_end& out) noexcept {
  const auto bytes_of = [](const route_end& side) {
    const placement span = side.byte_span();
    return side.info.where.piece(static_cast<std::size_t>(span.start), span.bytes);
  };
  const bool in_place = bytes_of(in) == bytes_of(out) && in.element_bytes == out.element_bytes &&
                        std::equal(in.layout.strides.begin(), in.layout.strides.end(), out.layout.strides.begin());
  return !in_place && may_share_bytes(in.info.where, in, out.info.where, out);
}

/// A device may refuse to write only some elements, as those that are mapped for reading. That has to be known before
/// the first box is written. If the device could write there is no such mapping, and if not the boxes will be mapped
/// anyway.
inline result<void> check_writable_throughout(const route_end& out) {
  if (out.is_host() || device_of(out).could_use(reference_of(out.reference), access_mode::write)) return {};
  mapped_end mapped(out);
  HAFT_TRY(mapped.open(access_mode::read_write));
  return mapped.close();
}

/// Takes one box of elements after another through a temporary on the host, which is about as large as a cache.
inline result<void> run_in_two_steps(const route_end& in, const route_end& out,
                                     const std::array<element_conversion, 2>& steps, const executor& threads) {
  const dtype between = steps[0].destination;
  const std::int64_t most =
      to_index(std::clamp<std::size_t>(threads.threads(), 1, 64) * (std::size_t{1} << 20) / size_of(between));
  engine::box_walk box(in.layout, out.layout, parts_interfere(in, out) ? in.layout.count() : most);
  copy_report* const report = executors::report_of(threads);
  if (box.packed().count() < in.layout.count() && report == nullptr) HAFT_TRY(check_writable_throughout(out));
  const checked bytes = checked(box.packed().count()) * to_index(size_of(between));
  if (!bytes.is_addressable()) {
    return fail(errc::overflow, "a temporary of ", box.packed().count(), " elements is more than can be addressed");
  }
  HAFT_TRY_ASSIGN(const temporary_memory memory, temporary_memory::make(static_cast<std::size_t>(bytes.value), report));
  const route_end temporary = host_end(memory.block, {0, box.packed(), size_of(between)});
  const auto of_box = [&box](const element_conversion& whole) {
    if (!whole.axis) return whole;
    const auto axis = static_cast<std::size_t>(*whole.axis);
    return whole.for_channels(box.start(axis), box.packed().extents[axis]);
  };
  const auto in_box = [&box](const route_end& whole) {
    return whole.part(box.offset_in(whole.layout), box.within(whole.layout));
  };
  std::optional<copy_report> one_box;
  do {
    HAFT_TRY(run(in_box(in), temporary.part(0, box.packed()), of_box(steps[0]), threads));
    HAFT_TRY(run(temporary.part(0, box.packed()), in_box(out), of_box(steps[1]), threads));
    if (report != nullptr && !one_box) one_box = *report;
  } while (box.advance());
  if (one_box) {  // the other boxes are the same passes, through the same buffers
    one_box->bus_bytes = report->bus_bytes;
    *report = *one_box;
  }
  return {};
}

/// The same where a type is packed. A box could start in the middle of a byte, so the temporary has all elements.
inline result<void> run_in_two_steps(const narrow_operand& in, const narrow_operand& out,
                                     const std::array<element_conversion, 2>& steps, const executor& threads) {
  if (!is_packed(in.type) && !is_packed(out.type)) return run_in_two_steps(in.bytes, out.bytes, steps, threads);
  const dtype between = steps[0].destination;
  const engine::box_walk all(in.layout, out.layout, in.layout.count());
  HAFT_TRY_ASSIGN(const footprint needs, measure(all.packed(), width_of(between)));
  HAFT_TRY_ASSIGN(const temporary_memory memory,
                  temporary_memory::make(static_cast<std::size_t>(needs.allocation), executors::report_of(threads)));
  const narrow_operand temporary{host_end(memory.block, {0, all.packed(), size_of(between)}), between, all.packed()};
  HAFT_TRY(run(in, temporary, steps[0], threads));
  return run(temporary, out, steps[1], threads);
}

/// It borrows from both.
inline narrow_operand operand_of(const any_tensor& tensor, const any_leased_region& leased, access_mode mode) noexcept {
  return {end_of(leased, mode), tensor.type(), infos::axes(tensor.info()).view()};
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
  const auto read = any_handles::lease(source, access_mode::read);
  HAFT_TRY(read);
  const auto written = any_handles::lease(destination, access_mode::write);
  HAFT_TRY(written);
  const narrow_operand in = operand_of(source, *read, access_mode::read);
  const narrow_operand out = operand_of(destination, *written, access_mode::write);
  if (conversion) return run(in, out, *conversion, threads);
  return run_in_two_steps(in, out, requantizing_steps(source.info(), destination.info()), threads);
}

inline result<void> copy(const any_tensor& source, const any_tensor& destination, const element_conversion* given,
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

inline result<void> fill(const any_tensor& destination, dtype type, const void* value, const executor& threads) {
  HAFT_TRY(any_handles::check_host_access(destination, access_mode::write));
  const geometry to = infos::axes(destination.info()).view();
  HAFT_TRY(check_geometries(to, to));
  if (destination.empty()) return {};

  const auto written = any_handles::lease(destination, access_mode::write);
  HAFT_TRY(written);
  const narrow_operand whole = operand_of(destination, *written, access_mode::write);
  const route_end& out = whole.bytes;

  alignas(long double) std::array<std::byte, 16> pattern{};
  const auto convert = [&](const element_conversion& conversion, const void* one) {
    return request_for(between_carriers(conversion))
        .run_on_host(static_cast<const std::byte*>(one), {}, pattern.data(), {});
  };
  const quantization* const quantized = destination.info().quantization();
  HAFT_TRY(convert(cast_between(type, quantized != nullptr ? dtype::f32 : destination.type()), value));
  if (quantized != nullptr) {
    const element_conversion rounding =
        by_quantization(dtype::f32, destination.type(), conversion_kind::quantize, *quantized);
    if (quantized->axis) {  // each channel has another pattern
      constexpr std::array<std::int64_t, max_rank> zeros{};
      const geometry everywhere{to.extents, {zeros.data(), to.rank()}};
      return run(narrow_operand{host_end(pattern.data(), everywhere, sizeof(float)), dtype::f32, everywhere}, whole,
                 rounding, threads);
    }
    alignas(long double) const auto real = pattern;
    HAFT_TRY(convert(rounding, real.data()));
  }

  if (is_packed(whole.type)) {
    engine::saturate_carriers(reinterpret_cast<std::uint8_t*>(pattern.data()), 1, whole.type);
    const narrow_job job =
        fill_job(whole, pattern.data(), request_for(element_conversion::move_of(whole.type), threads));
    return engine::run_packed(job, hook_for(job));
  }
  const std::span<const std::byte> element = std::span(pattern).first(out.element_bytes);
  if (device_of(out).fill != nullptr) {
    const result<bool> taken = device_of(out).fill(region_of(out), element);
    HAFT_TRY(taken);
    if (*taken) return {};
  }
  return fill_through_mapping(out, element, request_for(element_conversion::move_of(destination.type()), threads));
}

}  // namespace haft::detail::any_copy
