// The kernel behind `image::resample`, and the numbers that tell it of one picture. detail/image has the rules.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>
#include <haft/detail/image/job.hpp>

#include <bit>
#include <string_view>

namespace haft::detail::gpu {

/// A component of a picture, as one launch reaches it.
struct placed_component {
  uint slot = 0;                ///< Which of the launch's sources it lies in.
  std::int64_t base = 0;        ///< Where that source's range starts in its buffer.
  imaging::sample_walk walk{};  ///< In bytes, from there.
};

inline picture_record record_of(const imaging::resample_job& job,
                                const std::array<placed_component, 3>& components) noexcept {
  using imaging::fixed;
  const auto bits = [](float value) { return std::bit_cast<uint>(value); };
  // A position is that of a pixel's centre, but of its edge for the area filter, and half a sample less for the
  // bilinear.
  const auto axis = [&](const imaging::axis_sampling& along) {
    const fixed start = job.filter == image::filter::area
                            ? along.start
                            : along.center(0) - (job.filter == image::filter::bilinear ? imaging::one_sample / 2 : 0);
    return uvec4{wrapped(start >> 32), wrapped(start), wrapped(along.step >> 32), wrapped(along.step)};
  };
  const imaging::color_math& color = job.color;
  // With one component, the kernel may read that three times.
  const bool has_three = color.components == 3;
  const imaging::plane_sampling& first = job.samplings[0];
  const imaging::plane_sampling& others = job.samplings[has_three ? 1 : 0];
  picture_record made{};
  made.axes[0] = axis(first.x);
  made.axes[1] = axis(first.y);
  made.axes[2] = axis(others.x);
  made.axes[3] = axis(others.y);
  made.lasts = {wrapped(first.x.samples - 1), wrapped(first.y.samples - 1), wrapped(others.x.samples - 1),
                wrapped(others.y.samples - 1)};
  made.visible = {wrapped(job.visible.left), wrapped(job.visible.top), wrapped(job.visible.width),
                  wrapped(job.visible.height)};
  made.gains = {bits(color.gain[0]), bits(color.bias[0]), has_three ? bits(color.gain[1]) : 0,
                has_three ? bits(color.bias[1]) : 0};
  made.mixes = {bits(color.mix[0]), bits(color.mix[1]), bits(color.mix[2]), bits(color.mix[3])};
  for (std::size_t k = 0; k < 3; ++k) {
    const auto& [slot, base, walk] = components[k];
    made.walks[k] = {wrapped(walk.first), wrapped(walk.x), wrapped(walk.y), slot};
    made.low_bases[k] = wrapped(base);
    made.high_bases[k] = wrapped(base >> 32);
  }
  made.low_bases[3] = static_cast<uint>(color.components) | (color.mixes ? 4U : 0U);
  made.high_bases[3] = static_cast<uint>(job.wide());
  return made;
}

/// The loops run over a row's groups of LANES pixels, over bands of rows, and over the images. A work-item makes one
/// such group in each row of its band. With several lanes, it writes whole words.
inline constexpr std::string_view resample_source = R"(
#define BOX 0u
#define BOX_OF_TWO 1u
#define TRIANGLE 2u

STRUCT(plane) { sample_memory first; uint across, down; };

FUNCTION float sample_at(plane of, uint x, uint y, uint bytes) {
  return float(load_sample(samples_after(of.first, x * of.across + y * of.down), bytes));
}

// The whole samples and the fraction, in 32 bits each. The whole ones may be below zero.
FUNCTION uvec2 position(uvec4 axis, uint pixel) {
  uint moved = pixel * axis.w, fraction = moved + axis.y;
  return uvec2(axis.x + pixel * axis.z + mul_hi(pixel, axis.w) + uint(fraction < moved), fraction);
}
FUNCTION uvec2 next_position(uvec2 at, uvec4 axis) {
  uint fraction = at.y + axis.w;
  return uvec2(at.x + axis.z + uint(fraction < at.y), fraction);
}
FUNCTION uint held(int index, uint last) { return uint(clamp(index, 0, int(last))); }

STRUCT(sample_pair) { uint first, second; float weight; };

// A second sample with no weight is the first again, so that its row need not be fetched.
FUNCTION sample_pair pair_at(uvec2 at, uint last, float per_fraction) {
  return MAKE(sample_pair, 3)(held(int(at.x), last), held(int(at.x) + int(at.y != 0u), last), float(at.y) * per_fraction);
}

FUNCTION float between(float a, float b, float weight) { return add_product(a, b - a, weight); }

FUNCTION float blend(plane of, sample_pair x, sample_pair y, uint bytes) {
  return between(between(sample_at(of, x.first, y.first, bytes), sample_at(of, x.second, y.first, bytes), x.weight),
                 between(sample_at(of, x.first, y.second, bytes), sample_at(of, x.second, y.second, bytes), x.weight), y.weight);
}

// `offset` is from the pixel's position to the first sample's lower edge.
STRUCT(sample_span) { uint first, last, kind; float offset, size; };

FUNCTION sample_span span_at(uvec2 at, uvec4 axis, uint last, uint kind) {
  float fraction = float(at.y >> 8) * (1.0f / 16777216.0f),
        size = float(axis.z) + float(axis.w) * (1.0f / 4294967296.0f);
  float low = 0.0f, high = -floor(-fraction - size) - 1.0f;
  if (kind >= TRIANGLE) {
    size = fmax(size, 1.0f);
    float radius = kind == TRIANGLE ? size : 2.0f * size;
    low = floor(fraction - radius + 0.5f);
    high = floor(fraction + radius - 0.5f);
  }
  uint first = held(int(at.x) + int(low), last), end = held(int(at.x) + int(high), last);
  if (kind == BOX_OF_TWO) end = min(end, first + 1u);
  return MAKE(sample_span, 5)(first, end, kind, float(int(first - at.x)) - fraction, size);
}

FUNCTION float weight_of(sample_span span, uint index) {
  float low = span.offset + float(index - span.first), x = fabs(low + 0.5f) * (1.0f / span.size);
  float cubic = x < 1.0f ? (1.5f * x - 2.5f) * x * x + 1.0f : x < 2.0f ? ((2.5f - 0.5f * x) * x - 4.0f) * x + 2.0f : 0.0f;
  float box = (index == span.last ? span.size : low + 1.0f) - (index == span.first ? 0.0f : low);
  return span.kind < TRIANGLE ? box : span.kind == TRIANGLE ? fmax(1.0f - x, 0.0f) : cubic;
}

STRUCT(two_values) { float first, second; };

// The second plane is read only if `has_two`.
FUNCTION two_values weigh(plane first, plane second, bool has_two, sample_span x, sample_span y, uint bytes) {
  float a = 0.0f, b = 0.0f, total = 0.0f;
  ROLLED for (uint column = x.first; column <= x.last; ++column) {
    float down_a = 0.0f, down_b = 0.0f, down = 0.0f;
    ROLLED for (uint row = y.first; row <= y.last; ++row) {
      float weight = weight_of(y, row);
      down_a += weight * sample_at(first, column, row, bytes);
      if (has_two) down_b += weight * sample_at(second, column, row, bytes);
      down += weight;
    }
    float weight = weight_of(x, column);
    a += weight * down_a;
    b += weight * down_b;
    total += weight * down;
  }
  two_values made;
  made.first = a / total;
  made.second = b / total;
  return made;
}

#if HAS_TABLE
FUNCTION uvec4 table_row(JOB_PARAMETERS uint row) {
  uvec2 low = table[2u * row], high = table[2u * row + 1u];
  return uvec4(low.x, low.y, high.x, high.y);
}
#define FIELD(name, row) (HAS_RECORDS == 1u ? table_row(JOB first_row + (row)) : shape.picture.name)
#else
#define FIELD(name, row) shape.picture.name
#endif

FUNCTION void run(JOB_PARAMETERS SOURCE_PARAMETERS uint group, uint item) {
  place at = enter(start(JOB group * GROUP_SIZE + item), job.loops[0]);
  uint column = at.index * LANES;
  at = enter(at, job.loops[1]);
  uint row = at.index * shape.band;
  at = enter(at, job.loops[2]);
  uint end = at.rest == 0u ? min(row + shape.band, shape.rows) : row, first_row = shape.first_record + 13u * at.index;

  uvec4 axes[4], walks[3];
  plane planes[3];
  uvec4 lasts = FIELD(lasts, 4u), visible = FIELD(visible, 5u), gains = FIELD(gains, 6u), mixes = FIELD(mixes, 7u);
  uvec4 low_bases = FIELD(low_bases, 11u), high_bases = FIELD(high_bases, 12u);
  axes[0] = FIELD(axes[0], 0u);
  axes[1] = FIELD(axes[1], 1u);
  axes[2] = FIELD(axes[2], 2u);
  axes[3] = FIELD(axes[3], 3u);
  walks[0] = FIELD(walks[0], 8u);
  walks[1] = FIELD(walks[1], 9u);
  walks[2] = FIELD(walks[2], 10u);
  FOR(k, 3u) {  // a walk has the first sample, the steps along x and y, and the source
    sample_memory whole = find_samples(JOB SOURCE_ARGUMENTS walks[k].w, component(high_bases, k), component(low_bases, k));
    planes[k] = MAKE(plane, 3)(samples_after(whole, walks[k].x), walks[k].y, walks[k].z);
  }
  bool has_three = (low_bases.w & 3u) == 3u;

  // The rows' positions in each size class move on once the rows are visible.
  uvec2 y = position(axes[1], max(row, visible.y) - visible.y), other_y = position(axes[3], max(row, visible.y) - visible.y);
  ROLLED for (; row < end; ++row) {
    uvec4 made[3u * LANES];
    FOR(lane, LANES) {
      uint pixel = column + lane - visible.x;
      uvec2 x = position(axes[0], pixel), other_x = position(axes[2], pixel);
      float values[3];
      FOR(k, 3u) values[k] = as_float(component(shape.border, k));
      if (pixel < visible.z && row - visible.y < visible.w) {
        float a;
        two_values others;
        others.first = others.second = 0.0f;
        if (IS_WIDE == 1u) {
          a = weigh(planes[0], planes[0], false, span_at(x, axes[0], lasts.x, high_bases.w),
                    span_at(y, axes[1], lasts.y, high_bases.w), SAMPLE_BYTES).first;
          if (has_three) {
            others = weigh(planes[1], planes[2], true, span_at(other_x, axes[2], lasts.z, high_bases.w),
                           span_at(other_y, axes[3], lasts.w, high_bases.w), SAMPLE_BYTES);
          }
        } else {
          float per = as_float(shape.per_fraction);
          a = blend(planes[0], pair_at(x, lasts.x, per), pair_at(y, lasts.y, per), SAMPLE_BYTES);
          sample_pair across = pair_at(other_x, lasts.z, per), down = pair_at(other_y, lasts.w, per);
          others.first = blend(planes[1], across, down, SAMPLE_BYTES);
          others.second = blend(planes[2], across, down, SAMPLE_BYTES);
        }
        a = add_product(as_float(gains.y), a, as_float(gains.x));
        float b = add_product(as_float(gains.w), others.first, as_float(gains.z));
        float c = add_product(as_float(gains.w), others.second, as_float(gains.z));
        bool is_mixed = (low_bases.w & 4u) != 0u;
        values[0] = is_mixed ? add_product(a, c, as_float(mixes.x)) : a;
        values[1] = is_mixed ? add_product(add_product(a, b, as_float(mixes.y)), c, as_float(mixes.z)) : b;
        values[2] = is_mixed ? add_product(a, b, as_float(mixes.w)) : c;
        FOR(k, 3u) values[k] = fmin(fmax(values[k], 0.0f), 255.0f);
      }
      if (CHANNELS == 1u) values[0] = values[1];
      FOR(k, 3u) {
        // Packed pixels are written in the order of memory, in which blue may come first.
        float value = PACKS == 1u && shape.is_reversed == 1u ? values[2u - k] : values[k];
        uint channel = at.channel + lane * job.lanes.channel + k * shape.channel.channel;
        made[PACKS == 1u ? 3u * lane + k : LANES * k + lane] = convert(JOB uvec4(as_uint(value), 0u, 0u, 0u), channel);
      }
    }
    FOR(k, 3u) {
      uvec4 word = made[LANES * k];
      UNROLLED for (uint lane = 1u; lane < LANES; ++lane) {
        word.x = (word.x & low_bytes(lane * DESTINATION_BYTES)) | made[LANES * k + lane].x << (8u * lane * DESTINATION_BYTES);
      }
      if (k < CHANNELS) store(JOB at.to + k * shape.channel.to, 0u, LANES * DESTINATION_BYTES, word);
    }
    if (row >= visible.y) {
      y = next_position(y, axes[1]);
      other_y = next_position(other_y, axes[3]);
    }
    at.to += shape.row.to;
    if (UNIVERSAL == 1 || CHANNEL_VARIES == 1) at.channel += shape.row.channel;
  }
}
)";

}  // namespace haft::detail::gpu
