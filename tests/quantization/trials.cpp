#include "trials.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

namespace haft::test::narrow {
namespace {

using detail::join;
using detail::narrow_work;

template <class T, std::size_t Count>
T one_of(dice& random, const std::array<T, Count>& all) {
  return all[random.below(Count)];
}

/// Its bytes are random.
model_tensor arranged(dtype type, const int64s& extents, arrangement layout, dice& random) {
  model_tensor made{type, extents, int64s(extents.size())};
  const bool is_any = layout == arrangement::any;
  const std::int64_t in_a_byte = size_in_bits(type) == 4 ? 2 : 1;
  std::vector<std::size_t> order(extents.size());
  std::iota(order.rbegin(), order.rend(), 0U);
  if (layout == arrangement::halves) std::swap(order[0], order[1]);
  for (std::size_t k = 1; is_any && k < order.size(); ++k) {
    if (random.one_in(4)) std::swap(order[k], order[random.below(k)]);
  }
  std::int64_t step = is_any && random.one_in(6) ? random.between(2, 3) : 1;
  for (const std::size_t axis : order) {
    const bool is_flipped = is_any && random.one_in(6);
    made.strides[axis] = is_flipped ? -step : step;
    if (is_flipped) made.origin += (extents[axis] - 1) * step;
    step *= extents[axis];
    if (is_any && random.one_in(3)) step += random.between(1, 5);
    if (axis == order[0] ? layout == arrangement::skewed : layout == arrangement::halves && axis == order[1])
      step += in_a_byte;
  }
  made.origin += layout == arrangement::dense ? 0 : random.between(0, 5);
  made.origin += made.origin % in_a_byte;
  made.bytes.resize(static_cast<std::size_t>(bytes_for(type, step + 6) + 7) / 8 * 8);
  for (std::uint8_t& byte : made.bytes) byte = static_cast<std::uint8_t>(random.bits());
  return made;
}

/// A model's bytes on a device, and its tensor in them.
struct placed_tensor {
  any_tensor bytes;
  any_tensor view;

  static tensor_info bytes_info(const model_tensor& of) {
    return tensor_info::make(dtype::u8, {std::ssize(of.bytes)}).value();
  }

  placed_tensor(const model_tensor& of, const allocator_of_tensors& make) : bytes(make(bytes_info(of))) {
    copy(borrow(of.bytes, bytes_info(of)).value(), bytes).value();
    const tensor_info info = tensor_info::make(of.type, of.extents).value().with_strides(of.strides).value();
    view = detail::any_handles::make_view(reinterpret(bytes, of.type).value(), info, of.origin);
  }

  /// Any NaN will do for another.
  std::string compare(model_tensor expected) const {
    model_tensor found = expected;
    copy(bytes, borrow(found.bytes, bytes_info(found)).value()).value();
    if (found.bytes == expected.bytes) return {};
    std::string fault;
    expected.for_each([&](const int64s& index) {
      if (found.get(index) == expected.get(index) || !fault.empty()) return;
      if (std::isnan(found.value(index)) && std::isnan(expected.value(index)))
        return expected.set(index, found.get(index));
      fault = join(" has ", found.get(index), " for ", expected.get(index), " at ", index);
    });
    if (fault.empty() && found.bytes != expected.bytes) fault = " has a neighbour that was changed";
    return fault.empty() ? fault : join(view.to_string(), " from ", expected.origin, fault);
  }
};

/// Of either sign: mostly a multiple of an eighth of `unit`, among which are the ties, and now and then anything.
long double real_near(long double unit, dice& random) {
  if (random.one_in(200)) return awkward_value(random);
  const long double steps = static_cast<long double>(random.between(-1100, 1100)) / (random.one_in(2) ? 8 : 128);
  return random.one_in(4) ? unit * steps * (1 + std::ldexp(static_cast<long double>(random.between(-9, 9)), -24))
                          : unit * steps;
}

long double any_scale(dice& random) {
  if (random.one_in(12))
    return one_of(random, std::array{0.L, -0.25L, 0x1p-127L, 0x1.8p-130L, 0x1p120L, awkward_value(random)});
  return std::ldexp(random.one_in(2) ? 1 : static_cast<long double>(random.between(1000, 2000)) / 1000,
                    static_cast<int>(random.between(-9, 3)));
}

std::uint64_t quantized_as(dtype type, long double real, long double scale, long double zero_point) {
  const long double steps = real == 0 && scale == 0 ? real : in_float(real / scale);
  if (!is_integer(type)) return pattern_for(type, steps, true);
  return pattern_for(type, (std::isnan(steps) ? 0 : std::nearbyint(steps)) + zero_point);
}

std::uint64_t converted(const copy_trial& trial, long double value, float scale, std::int32_t offset) {
  if (trial.kind == conversion_kind::cast) return pattern_for(trial.to, value);
  if (trial.kind == conversion_kind::dequantize) return pattern_for(trial.to, in_float((value - offset) * scale));
  if (trial.kind == conversion_kind::affine)
    return pattern_for(trial.to, in_float(in_float(in_float(value) * scale) + offset));
  const long double steps = in_float(in_float(value) / scale);
  return is_integer(trial.to) ? pattern_for(trial.to, (std::isnan(steps) ? 0 : std::round(steps)) + offset)
                              : pattern_for(trial.to, steps, true);
}

/// Writes the scales and the zero points that `dynamic_quantize_blocks` must find.
template <class BlockOf>
void find_scales(const block_trial& trial, const model_tensor& reals, BlockOf block_of, std::int32_t zero_point,
                 model_tensor& scales, model_tensor& zero_points) {
  std::map<int64s, std::pair<long double, long double>> ranges;  // NOLINT(misc-const-correctness): the lambda fills it
  reals.for_each([&](const int64s& index) {
    auto& [below, above] = ranges[block_of(index)];
    const long double value = std::isfinite(reals.value(index)) ? reals.value(index) : 0;
    below = std::max(below, -value);
    above = std::max(above, value);
  });
  const long double lowest = lowest_of(trial.codes);
  const long double highest = format_of(trial.codes).largest;
  const long double steps = trial.zero_points ? highest - lowest : std::min(highest - zero_point, zero_point - lowest);
  for (const auto& [block, range] : ranges) {
    const long double size =
        trial.zero_points ? in_float(range.first + range.second) : std::max(range.first, range.second);
    const long double power = size == 0 ? 0 : std::ldexp(1.L, std::min(std::ilogb(size), 128) - std::ilogb(steps));
    scales.set(block, pattern_for(trial.scales, trial.scales == dtype::f8_e8m0 ? power : in_float(size / steps), true));
    if (!trial.zero_points) continue;
    const long double found =
        value_of(trial.codes, quantized_as(trial.codes, range.first, scales.value(block), lowest));
    zero_points.set(block, pattern_for(*trial.zero_points, found));
  }
}

result<void> run_blocks(const block_trial& trial, const setting& where, const std::array<any_tensor, 4>& tensors,
                        std::int32_t zero_point) {
  const auto& [in, out, scales, zero_points] = tensors;
  if (where.run_blocks) {
    detail::narrow_job job{.work = trial.work,
                           .count = trial.zero_points ? 4U : 3U,
                           .block = trial.block,
                           .zero_point = trial.zero_points ? 0 : zero_point};
    job.request.threads = where.threads;
    for (std::size_t k = 0; k < job.count; ++k) {
      const auto mapped = map(tensors[k], access::read_write).value();  // on the host, the address stays good
      job.operands[k] = {detail::host_end(static_cast<std::byte*>(mapped.data()), {}, 1),
                         tensors[k].type(),
                         {tensors[k].extents(), tensors[k].strides()}};
    }
    where.run_blocks(job);
    return {};
  }
  const auto held = where.forbid_mapping ? where.forbid_mapping(out) : nullptr;
  const auto zeros = trial.zero_points ? detail::any_zero_points(zero_points) : zero_point;
  if (trial.work == narrow_work::dequantize)
    return dequantize_blocks(in, out, trial.block, scales, zeros, where.threads);
  if (trial.work == narrow_work::quantize) return quantize_blocks(in, out, trial.block, scales, zeros, where.threads);
  return dynamic_quantize_blocks(in, out, trial.block, scales, zeros, where.threads);
}

int64s any_extents(dice& random, std::int64_t most) {
  int64s extents(random.below(5));
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    const std::int64_t room = axis == 0 ? most : std::min<std::int64_t>(most, axis + 1 == extents.size() ? 600 : 12);
    extents[axis] = random.between(1, room);
    if (extents[axis] > 16 && random.one_in(2)) extents[axis] -= extents[axis] % 16;
    most /= extents[axis];
  }
  return extents;
}

}  // namespace

std::string check(const copy_trial& trial, const setting& where, dice& random) {
  const bool is_narrowing = size_in_bits(trial.to) < size_in_bits(trial.from);
  model_tensor in =
      arranged(trial.from, trial.extents,
               is_narrowing && trial.layout != arrangement::any ? arrangement::dense : trial.layout, random);
  model_tensor out =
      arranged(trial.to, trial.extents,
               !is_narrowing && trial.layout != arrangement::any ? arrangement::dense : trial.layout, random);
  if (size_in_bits(trial.from) > 8)
    in.for_each([&](const int64s& index) { in.set(index, pattern_for(in.type, real_near(1, random))); });
  if (trial.layout == arrangement::any && !in.strides.empty() && random.one_in(8))
    in.strides[random.below(in.strides.size())] = 0;
  const placed_tensor source(in, where.source);
  const placed_tensor destination(out, where.others);

  std::optional<std::int64_t> axis;
  if (!trial.extents.empty() && random.one_in(2)) axis = detail::to_index(random.below(trial.extents.size()));
  std::vector<float> scales(axis ? static_cast<std::size_t>(trial.extents[static_cast<std::size_t>(*axis)]) : 1);
  for (float& scale : scales) scale = static_cast<float>(random.between(1, 24)) / 8;
  const channel_values<float> scale = axis ? channel_values<float>(scales) : scales[0];
  const bool has_offset = is_integer(trial.kind == conversion_kind::dequantize ? trial.from : trial.to);
  const auto offset = static_cast<std::int32_t>(has_offset ? random.between(0, 7) : 0);
  const auto filled = static_cast<double>(real_near(0.1L, random));

  const auto call = [&] {
    const auto held = where.forbid_mapping ? where.forbid_mapping(destination.view) : nullptr;
    const auto with = [&](const auto& conversion) {
      return copy(source.view, destination.view, conversion, where.threads);
    };
    switch (trial.kind) {
      case conversion_kind::move:
        return fill(destination.view, filled);
      case conversion_kind::cast:
        return copy(source.view, destination.view, where.threads);
      case conversion_kind::affine:
        return with(affine{.axis = axis, .scale = scale, .bias = static_cast<float>(offset)});
      case conversion_kind::quantize:
        return with(quantize{.axis = axis, .scale = scale, .zero_point = offset});
      default:
        return with(dequantize{.axis = axis, .scale = scale, .zero_point = offset});
    }
  };
  const result<void> outcome = call();
  out.for_each([&](const int64s& index) {
    const float own = scales[axis ? static_cast<std::size_t>(index[static_cast<std::size_t>(*axis)]) : 0];
    out.set(index, trial.kind == conversion_kind::move ? pattern_for(out.type, filled)
                                                       : converted(trial, in.value(index), own, offset));
  });
  const std::string fault = outcome ? destination.compare(out) : outcome.error().message();
  return fault.empty() ? fault
                       : join("kind ", static_cast<int>(trial.kind), " from ", source.view.to_string(), ": ", fault);
}

std::string check(const block_trial& trial, const setting& where, dice& random) {
  const auto block_of = [&](int64s index) {
    for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] /= trial.block[axis];
    return index;
  };
  int64s counts = trial.extents;
  for (std::size_t axis = 0; axis < counts.size(); ++axis) counts[axis] = ((counts[axis] - 1) / trial.block[axis]) + 1;
  const arrangement plain = trial.layout == arrangement::any ? trial.layout : arrangement::dense;
  model_tensor codes = arranged(trial.codes, trial.extents, trial.layout, random);
  model_tensor reals = arranged(trial.reals, trial.extents, plain, random);
  model_tensor scales = arranged(trial.scales, counts, plain, random);
  model_tensor zero_points = arranged(trial.zero_points.value_or(dtype::u8), counts, plain, random);
  const bool dequantizes = trial.work == narrow_work::dequantize;
  const long double middle = (lowest_of(trial.codes) + format_of(trial.codes).largest + 1) / 2;
  const auto zero_point = static_cast<std::int32_t>(is_integer(trial.codes) ? middle + random.between(-2, 2) : 0);
  scales.for_each([&](const int64s& index) { scales.set(index, pattern_for(scales.type, any_scale(random))); });
  if (!dequantizes) {
    reals.for_each([&](const int64s& index) {
      reals.set(index, pattern_for(reals.type, real_near(scales.value(block_of(index)), random)));
    });
  }

  model_tensor& out = dequantizes ? reals : codes;
  const std::array<placed_tensor, 4> placed{{{dequantizes ? codes : reals, where.source},
                                             {out, where.others},
                                             {scales, where.source},
                                             {zero_points, where.source}}};
  const result<void> outcome =
      run_blocks(trial, where, {placed[0].view, placed[1].view, placed[2].view, placed[3].view}, zero_point);

  if (trial.work == narrow_work::dynamic_quantize) find_scales(trial, reals, block_of, zero_point, scales, zero_points);
  out.for_each([&](const int64s& index) {
    const int64s block = block_of(index);
    const long double zero = trial.zero_points ? zero_points.value(block) : zero_point;
    out.set(index, dequantizes ? pattern_for(out.type, in_float((codes.value(index) - zero) * scales.value(block)))
                               : quantized_as(out.type, reals.value(index), scales.value(block), zero));
  });
  const std::string fault = outcome
                                ? placed[2].compare(scales) + placed[3].compare(zero_points) + placed[1].compare(out)
                                : outcome.error().message();
  if (fault.empty()) return {};
  return join("work ", static_cast<int>(trial.work), " from ", placed[0].view.to_string(), " in blocks of ",
              trial.block, " with ", placed[2].view.to_string(), trial.zero_points ? " and zero points: " : ": ",
              fault);
}

copy_trial any_copy_trial(dice& random, std::int64_t most) {
  constexpr std::array packed{dtype::i4, dtype::u4, dtype::f4_e2m1};
  constexpr std::array others{dtype::i4,      dtype::u4,      dtype::f4_e2m1, dtype::i8,  dtype::u8,
                              dtype::f8_e4m3, dtype::f8_e5m2, dtype::f8_e8m0, dtype::i16, dtype::f16,
                              dtype::bf16,    dtype::i32,     dtype::f32,     dtype::i64, dtype::f64};
  copy_trial made{one_of(random, packed), one_of(random, others), conversion_kind::cast, any_extents(random, most)};
  if (random.one_in(5)) made.to = made.from;
  if (random.one_in(2)) std::swap(made.from, made.to);
  if (random.one_in(3)) made.layout = arrangement::dense;
  const auto kind = static_cast<conversion_kind>(random.below(5));
  const dtype reals = kind == conversion_kind::quantize ? made.from : made.to;
  const dtype codes = kind == conversion_kind::quantize ? made.to : made.from;
  const bool is_allowed = kind == conversion_kind::move ? size_in_bits(made.to) == 4
                          : kind == conversion_kind::affine
                              ? size_of(made.from) < 8 && size_of(made.to) < 8
                              : !is_integer(reals) && size_of(codes) == 1 && codes != dtype::f8_e8m0;
  if (is_allowed) made.kind = kind;
  return made;
}

block_trial any_block_trial(dice& random, std::int64_t most) {
  block_trial made{
      one_of(random, std::array{narrow_work::dequantize, narrow_work::quantize, narrow_work::dynamic_quantize}),
      one_of(random,
             std::array{dtype::i8, dtype::u8, dtype::i4, dtype::u4, dtype::f8_e4m3, dtype::f8_e5m2, dtype::f4_e2m1}),
      one_of(random, std::array{dtype::f32, dtype::f16, dtype::bf16}),
      one_of(random, std::array{dtype::f32, dtype::f16, dtype::bf16, dtype::f8_e8m0}),
      any_extents(random, most),
      {}};
  made.block.assign(made.extents.size(), 1);
  for (int blocked = 0; blocked < 2 && !made.block.empty(); ++blocked) {
    const std::size_t axis = random.one_in(2) ? made.block.size() - 1 : random.below(made.block.size());
    made.block[axis] = one_of(random, std::array<std::int64_t, 8>{1, 2, 3, 16, 32, 48, 128, 1000});
  }
  if (random.one_in(2)) made.layout = random.one_in(2) || made.block.empty() ? arrangement::dense : arrangement::skewed;
  if (is_integer(made.codes) && random.one_in(2))
    made.zero_points = random.one_in(2) ? made.codes : detail::carrier_of(made.codes);
  return made;
}

std::vector<block_trial> usual_block_trials(std::int64_t rows) {
  constexpr narrow_work from = narrow_work::dequantize;
  constexpr narrow_work to = narrow_work::quantize;
  constexpr narrow_work dynamic = narrow_work::dynamic_quantize;
  return {{from, dtype::i8, dtype::f32, dtype::f16, {4 * rows, 32}, {1, 32}, arrangement::skewed},
          {from, dtype::f4_e2m1, dtype::f16, dtype::f8_e8m0, {4 * rows, 2, 16}, {1, 2, 16}, arrangement::halves},
          {from, dtype::u4, dtype::bf16, dtype::f16, {rows + 1, 128}, {16, 1}, arrangement::dense, dtype::u4},
          {dynamic, dtype::f8_e4m3, dtype::f16, dtype::f32, {rows, 192}, {128, 128}, arrangement::dense},
          {to, dtype::u4, dtype::f32, dtype::f16, {4 * rows, 2, 16}, {1, 2, 16}, arrangement::halves},
          {from, dtype::f8_e4m3, dtype::f16, dtype::f32, {rows, 256}, {128, 128}, arrangement::dense},
          {from, dtype::f8_e5m2, dtype::f32, dtype::bf16, {(128 * rows) + 3}, {16}, arrangement::dense},
          {from, dtype::u4, dtype::f32, dtype::f16, {4 * rows, 2, 16}, {1, 2, 16}, arrangement::halves},
          {from, dtype::i4, dtype::f16, dtype::f16, {rows, 1024}, {1, 64}, arrangement::dense, dtype::i8},
          {dynamic, dtype::u4, dtype::bf16, dtype::f16, {rows, 128}, {1, 32}, arrangement::dense, dtype::u4},
          {dynamic, dtype::f4_e2m1, dtype::f32, dtype::f8_e8m0, {4 * rows, 2, 16}, {1, 2, 16}, arrangement::halves},
          {dynamic, dtype::i8, dtype::f16, dtype::f16, {rows, 128}, {1, 32}, arrangement::dense}};
}

}  // namespace haft::test::narrow
