// Runs a copy through the kernels and through a plain loop, and compares every byte of the destination's buffer.
#pragma once

#include "host_conversion.hpp"
#include "support/opencl.hpp"

#include <haft/detail/gpu_kernels/kernel_cache.hpp>
#include <haft/opencl/driver/programs.hpp>

#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace haft::test {

namespace cl = detail::cl;
namespace kernels = detail::gpu;
using raw_bytes = std::vector<std::byte>;
using numbers = std::vector<std::int64_t>;

/// One side of a copy. Its buffer ends with its last element.
struct side {
  numbers strides;
  std::int64_t lead = 0;   ///< The elements before its first.
  bool is_skewed = false;  ///< The buffer is host memory, aligned only as its elements are.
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
inline kernels::kernel_limits specialised(const opencl::context& gpu) {
  kernels::kernel_limits limits = cl::limits_of(gpu.device()).value();
  limits.specialise_from = 0;
  return limits;
}

struct driver_on {
  cl::programs driver;
};

struct cache_on : driver_on, kernels::kernel_cache {
  explicit cache_on(const opencl::context& gpu, const std::optional<kernels::kernel_limits>& given = std::nullopt)
      : driver_on{{gpu.native(), gpu.device(), gpu.queue()}}, kernel_cache(driver, given) {}
};

/// A side in a buffer of its own.
class placed {
 public:
  placed(const opencl::context& gpu, const numbers& extents, const side& given, std::size_t element_bytes)
      : gpu_(gpu), operand_{{0, {extents, given.strides}, element_bytes}}, is_skewed_(given.is_skewed) {
    const detail::reach span = operand_.layout.span();
    operand_.offset = (given.lead - span.begin) * static_cast<std::int64_t>(element_bytes);
    operand_.buffer_bytes = static_cast<std::size_t>(given.lead + span.end - span.begin) * element_bytes;
    operand_.alignment = is_skewed_ ? std::min<std::size_t>(element_bytes, 8) : gpu.device().buffer_alignment;
  }
  placed(const placed&) = delete;
  placed& operator=(const placed&) = delete;
  ~placed() { clFinish(gpu_.queue()); }

  const kernels::kernel_operand& operand() const { return operand_; }
  std::size_t size() const { return operand_.buffer_bytes; }

  void write(const raw_bytes& contents) {
    host_.resize(size() + 32);
    std::byte* const start = host_.data() + (operand_.alignment - reinterpret_cast<std::uintptr_t>(host_.data())) % 16;
    std::memcpy(start, contents.data(), size());
    const cl_mem_flags flags = is_skewed_ ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR;
    buffer_ =
        opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu_.native(), flags, size(), start).value();
    operand_.buffer = cl::id_of(buffer_.get());
  }

  raw_bytes read() const {
    raw_bytes contents(size());
    const cl_int status =
        clEnqueueReadBuffer(gpu_.queue(), buffer_.get(), CL_TRUE, 0, size(), contents.data(), 0, nullptr, nullptr);
    opencl::check(status, "clEnqueueReadBuffer").value();
    return contents;
  }

  /// Of the element at this index, in bytes.
  std::size_t offset_of(const numbers& index) const {
    std::int64_t steps = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) steps += index[axis] * operand_.layout.strides[axis];
    return static_cast<std::size_t>(operand_.offset + steps * static_cast<std::int64_t>(operand_.element_bytes));
  }

 private:
  const opencl::context& gpu_;
  kernels::kernel_operand operand_;
  bool is_skewed_;
  raw_bytes host_;
  opencl::object<cl_mem> buffer_;
};

class rig {
 public:
  cache_on cache;
  kernels::kernel_plan plan{};  ///< Of the last launch.

  rig(const opencl::context& gpu, const kernels::kernel_limits& limits) : cache(gpu, limits), gpu_(gpu) {}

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
    void* const fence = forbid_lead(from);
    verdict found = check(cache.copy(from.operand(), to.operand(), conversion), given, to, expected, what);
    if (fence != nullptr)
      clEnqueueUnmapMemObject(gpu_.queue(), cl::buffer_of(from.operand().buffer), fence, 0, nullptr, nullptr);
    return found;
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
    if (conversion.kind == conversion_kind::move || conversion.source < dtype::f16) return values;
    const element_conversion scaled{dtype::i16, conversion.source, conversion_kind::affine, {}, 0.01F};
    const element_function convert = host_function(scaled);
    for (std::size_t i = 0; i < size; i += size_of(conversion.source)) convert(scaled, 0, &values[i], &values[i]);
    return values;
  }

  /// Oclgrind reports a read of bytes that are mapped, which shows one before the source's span.
  void* forbid_lead(const placed& from) const {
    const auto lead = static_cast<std::size_t>(kernels::operand_bytes::of(from.operand()).begin);
    if (lead == 0 || gpu_.device().platform_name != "Oclgrind") return nullptr;
    return clEnqueueMapBuffer(gpu_.queue(), cl::buffer_of(from.operand().buffer), CL_TRUE, CL_MAP_WRITE, 0, lead, 0,
                              nullptr, nullptr, nullptr);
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

  const opencl::context& gpu_;
  std::mt19937_64 random_{1};
};

}  // namespace haft::test
