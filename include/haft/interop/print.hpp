// Prints a tensor's values for a person to read.
#pragma once

#include <haft/core/dtype.hpp>
#include <haft/interop/host_view.hpp>

#include <algorithm>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>

namespace haft {

class any_tensor;
template <class Void>
class any_mapping;

namespace detail {

/// Lays the values out in nested brackets, with their columns aligned.
class printer {
 public:
  /// Writes the element at an offset from the one at (0, ..., 0).
  using writer = void (*)(std::ostream& out, const void* origin, std::int64_t offset);

  /// `style` gives the numbers their precision, flags and locale.
  printer(const std::ostream& style, geometry of, const void* origin, writer write)
      : layout_(of), origin_(origin), write_(write) {
    cell_.imbue(style.getloc());
    cell_.flags(style.flags());
    cell_.precision(style.precision());
    if (of.count() <= most_elements) return;
    edge_ = 3;
    while (count_shown() > most_elements) --edge_;  // 1 is always enough: 2 to the power of the rank
  }

  std::string text() {
    if (layout_.empty()) return "[]";
    add_block(0, 0);  // to find the widest value
    text_.clear();
    add_block(0, 0);
    return text_;
  }

 private:
  static constexpr std::int64_t most_elements = 1000;
  static constexpr std::size_t line_length = 100;

  std::int64_t count_shown() const noexcept {
    std::int64_t count = 1;
    for (const std::int64_t extent : layout_.extents) count *= std::min(extent, 2 * edge_);
    return count;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the rank
  void add_block(std::size_t axis, std::int64_t offset) {
    if (axis == layout_.rank()) {
      add_value(offset);
      return;
    }
    const std::int64_t extent = layout_.extents[axis];
    text_ += '[';
    for (std::int64_t i = 0; i < extent; ++i) {
      if (i != 0) add_separator(axis);
      if (i == edge_ && extent > 2 * edge_) {
        text_ += "...";
        add_separator(axis);
        i = extent - edge_;
      }
      add_block(axis + 1, offset + (i * layout_.strides[axis]));
    }
    text_ += ']';
  }

  void add_value(std::int64_t offset) {
    cell_.str({});
    write_(cell_, origin_, offset);
    const std::string value = cell_.str();
    width_ = std::max(width_, value.size());
    text_.append(width_ - value.size(), ' ') += value;
  }

  /// A space between values while the line has room, a line between rows, and a blank line between larger blocks.
  void add_separator(std::size_t axis) {
    text_ += ',';
    const std::size_t inner_axes = layout_.rank() - 1 - axis;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + 1 + width_ + layout_.rank() <= line_length) {
      text_ += ' ';
    } else {
      text_.append(inner_axes < 2 ? 1 : 2, '\n').append(axis + 1, ' ');
    }
  }

  geometry layout_;
  const void* origin_;
  writer write_;
  std::int64_t edge_ = most_elements;  // how many positions are shown at each end of an axis
  std::size_t width_ = 0;
  std::ostringstream cell_;
  std::string text_;
};

template <class T>
void write_element(std::ostream& out, const void* origin, std::int64_t offset) {
  const T value = element_at<const T>(static_cast<pointee<const T>*>(origin), offset);
  if constexpr (std::same_as<T, bool>) {
    out << value;
  } else {
    out << +value;  // a character type becomes a number, and f16 or bf16 a float
  }
}

template <class... T>
printer::writer writer_among(dtype type) noexcept {
  static_assert(sizeof...(T) == dtype_table.size());
  printer::writer found = nullptr;
  ((found = dtype_of<T> == type ? write_element<T> : found), ...);
  return found;
}

/// The writer for a type that is given as a value. It is a template so that only a file that needs it compiles them
/// all.
template <class Bool = bool>
printer::writer writer_for(dtype type) noexcept {
  return writer_among<Bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                      std::int64_t, std::uint64_t, f16, bf16, float, double, long double, f8_e4m3, f8_e5m2, f8_e8m0,
                      f4_e2m1, i4, u4>(type);
}

inline std::string print_heading(dtype type, std::span<const std::int64_t> lengths) {
  return join(name_of(type), " ", lengths, "\n");
}

}  // namespace detail

/// Writes the element type and the extents on one line, and then the values, with no newline at the end. Of more than
/// 1000, only the ends of each axis are shown. The stream's precision and flags apply.
template <class T, class Layout, class Device>
std::ostream& operator<<(std::ostream& out, const mapping<T, Layout, Device>& mapped) {
  const auto all = detail::axes_of(mapped.layout());
  out.width(0);
  out << detail::print_heading(dtype_of<T>, all.extents);
  if (const auto open = detail::check_open(mapped.data(), all.view()); !open)
    return out << '(' << open.error().message() << ')';
  return out << detail::printer(out, all.view(), mapped.data(), detail::write_element<std::remove_const_t<T>>).text();
}

/// The same for a host tensor of any storage. If it has no memory, the reason stands in place of the values.
template <class T, class Layout, class Storage, class Device>
std::ostream& operator<<(std::ostream& out, const tensor<T, Layout, Storage, Device>& of) {
  static_assert(std::same_as<Device, host>,
                "haft: printing would wait for the device; print a mapping, haft::map(tensor, access::read).value()");
  const auto mapped = map(of, access::read);
  if (mapped) return out << *mapped;
  out.width(0);
  return out << detail::print_heading(dtype_of<T>, of.extents()) << '(' << mapped.error().message() << ')';
}

/// The same for the mapping of an `any_tensor`. A quantized tensor shows its stored values.
template <class Void>
std::ostream& operator<<(std::ostream& out, const any_mapping<Void>& mapped) {
  const geometry all{mapped.extents(), mapped.strides()};
  out.width(0);
  out << detail::print_heading(mapped.info().type(), all.extents);
  if (const auto open = detail::check_open(mapped.data(), all); !open)
    return out << '(' << open.error().message() << ')';
  return out << detail::printer(out, all, mapped.data(), detail::writer_for(mapped.info().type())).text();
}

/// An `any_tensor` may be on any device. It is mapped for reading, which waits for the device.
template <std::same_as<any_tensor> Tensor>
std::ostream& operator<<(std::ostream& out, const Tensor& of) {
  const auto mapped = map(of, access::read);
  if (mapped) return out << *mapped;
  out.width(0);
  return out << detail::print_heading(of.type(), of.extents()) << '(' << mapped.error().message() << ')';
}

}  // namespace haft
