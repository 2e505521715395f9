// Runs a copy through the kernels and through a plain loop, and compares every byte of the destination's buffer.
#pragma once

#include "device.hpp"
#include "host_conversion.hpp"

#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace haft::test {

using numbers = std::vector<std::int64_t>;

/// One side of a copy. Its buffer ends with its last element, or with that word if the device has no smaller access.
struct side {
  numbers strides;
  std::int64_t lead = 0;   ///< The elements before its first.
  bool is_skewed = false;  ///< The buffer is aligned only as its elements are.
};

struct copy_case {
  numbers extents;
  side from;
  side to;
};

/// The strides of a tensor with no gaps whose axes lie in this order, the outermost first.
inline numbers strides_of(const numbers& extents, const std::vector<std::size_t>& order) {
  numbers strides(extents.size());
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= extents[order[i]];
  }
  return strides;
}

inline raw_bytes random_bytes(std::size_t count, std::mt19937_64& random) {
  raw_bytes made(count);
  for (std::size_t i = 0; i < count; i += 8) {
    const std::uint64_t word = random();
    std::memcpy(&made[i], &word, std::min<std::size_t>(8, count - i));
  }
  return made;
}

/// The device's own limits, but every copy takes the paths of a large one.
inline kernels::kernel_limits specialised(kernel_device& gpu) {
  kernels::kernel_limits limits = gpu.limits();
  limits.specialise_from = 0;
  return limits;
}

/// The same, but every copy takes the path of a small one.
inline kernels::kernel_limits universal(kernel_device& gpu) {
  kernels::kernel_limits limits = gpu.limits();
  limits.specialise_from = INT64_MAX;
  return limits;
}

inline bool is_floating(dtype type) { return detail::facts_of(type).kind == detail::number_class::floating; }

/// A side in a buffer of its own.
class placed {
 public:
  placed(kernel_device& gpu, const numbers& extents, const side& given, std::size_t element_bytes)
      : gpu_(gpu), operand_{{0, {extents, given.strides}, element_bytes}} {
    const detail::reach span = operand_.layout.span();
    const auto size = static_cast<std::int64_t>(element_bytes);
    const std::int64_t word = gpu.limits().word;
    operand_.offset = (given.lead - span.begin) * size;
    operand_.buffer_bytes = static_cast<std::size_t>((operand_.offset + span.end * size + word - 1) / word * word);
    operand_.alignment = given.is_skewed ? std::min<std::size_t>(element_bytes & (0 - element_bytes), 8) : 16;
  }

  const kernels::kernel_operand& operand() const { return operand_; }
  std::size_t size() const { return operand_.buffer_bytes; }

  /// Zeros make up for contents that are too short.
  void write(raw_bytes contents) {
    contents.resize(size());
    buffer_ = gpu_.make_buffer(contents, operand_.alignment);
    operand_.buffer = buffer_->id;
  }
  raw_bytes read() const { return buffer_->read(); }
  void forbid_reading_lead() { buffer_->forbid_reading(static_cast<std::size_t>(operand_.byte_span().start)); }

  /// Of the element at this index, in bytes.
  std::size_t offset_of(const numbers& index) const {
    std::int64_t steps = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) steps += index[axis] * operand_.layout.strides[axis];
    return static_cast<std::size_t>(operand_.offset + steps * static_cast<std::int64_t>(operand_.element_bytes));
  }

 private:
  kernel_device& gpu_;
  kernels::kernel_operand operand_;
  std::unique_ptr<raw_buffer> buffer_;
};

class rig {
 public:
  kernels::kernel_cache cache;
  kernels::kernel_plan plan{};  ///< Of the last launch.

  rig(kernel_device& gpu, const kernels::kernel_limits& limits) : cache(gpu.driver(), limits), gpu_(gpu) {}

  /// `values` are the source's buffer, or else it is random. A conversion that rounds needs them free of NaN.
  verdict copies(const copy_case& given, const element_conversion& conversion, raw_bytes values = {}) {
    placed from(gpu_, given.extents, given.from, size_of(conversion.source));
    placed to(gpu_, given.extents, given.to, size_of(conversion.destination));
    if (values.empty()) values = ordinary_values(conversion, from.size());
    raw_bytes expected = random_bytes(to.size(), random_);
    from.write(values);
    to.write(expected);
    const element_function convert = host_function(conversion);
    for_each_index(given.extents, [&](const numbers& index) {
      const std::int64_t channel = conversion.axis ? index[static_cast<std::size_t>(*conversion.axis)] : 0;
      convert(conversion, static_cast<std::size_t>(channel), &values[from.offset_of(index)],
              &expected[to.offset_of(index)]);
    });
    const std::string what =
        detail::join(name_of(conversion.source), " to ", name_of(conversion.destination), " by kind ",
                     static_cast<int>(conversion.kind), ", from ", given.from.strides, " + ", given.from.lead);
    from.forbid_reading_lead();
    return check(cache.copy(from.operand(), to.operand(), conversion), given, to, expected, what);
  }

  verdict fills(const copy_case& given, std::size_t element_bytes) {
    placed to(gpu_, given.extents, given.to, element_bytes);
    const raw_bytes pattern = random_bytes(element_bytes, random_);
    raw_bytes expected = random_bytes(to.size(), random_);
    to.write(expected);
    for_each_index(given.extents, [&](const numbers& index) {
      std::memcpy(&expected[to.offset_of(index)], pattern.data(), element_bytes);
    });
    return check(cache.fill(to.operand(), pattern), given, to, expected, detail::join("a fill of ", element_bytes));
  }

 private:
  template <class Visit>
  static void for_each_index(const numbers& extents, Visit visit) {
    numbers index(extents.size());
    for (std::size_t axis = 0; axis != SIZE_MAX;) {
      visit(index);
      for (axis = extents.size() - 1; axis != SIZE_MAX && ++index[axis] == extents[axis]; --axis) index[axis] = 0;
    }
  }

  raw_bytes ordinary_values(const element_conversion& conversion, std::size_t size) {
    raw_bytes values = random_bytes(size, random_);
    if (conversion.kind == conversion_kind::move || !is_floating(conversion.source)) return values;
    const element_conversion scaled{dtype::i16, conversion.source, conversion_kind::affine, {}, 0.01F};
    const element_function convert = host_function(scaled);
    for (std::size_t i = 0; i < size; i += size_of(conversion.source)) convert(scaled, 0, &values[i], &values[i]);
    return values;
  }

  verdict check(const result<kernels::kernel_launch>& launch, const copy_case& given, const placed& to,
                const raw_bytes& expected, const std::string& what) {
    if (!launch) return succeeds(launch);
    plan = launch->plan();
    if (verdict queued = succeeds(launch->enqueue()); !queued) return queued;
    const raw_bytes found = to.read();
    if (std::memcmp(found.data(), expected.data(), found.size()) == 0) return {true, what};
    const auto [is, should_be] = std::mismatch(found.begin(), found.end(), expected.begin());
    return {false, detail::join(what, ", extents ", given.extents, " to ", given.to.strides, " + ", given.to.lead,
                                ", family ", static_cast<int>(plan.variant.family), ": byte ", is - found.begin(),
                                " is ", static_cast<int>(*is), ", not ", static_cast<int>(*should_be))};
  }

  kernel_device& gpu_;
  std::mt19937_64 random_{1};
};

}  // namespace haft::test
