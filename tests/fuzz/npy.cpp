// The header of a .npy file: written from known fields in many spellings, then perhaps damaged.
#include "input.hpp"

#include <haft/detail/interop/npy_header.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace haft::fuzz::npy {
namespace {

struct known_type {
  std::string_view code;
  dtype type;
  int bytes;  ///< 0 for a type that must be refused.
};

constexpr std::array<known_type, 8> types{{{"f4", dtype::f32, 4},
                                           {"b1", dtype::boolean, 1},
                                           {"u1", dtype::u8, 1},
                                           {"i2", dtype::i16, 2},
                                           {"f2", dtype::f16, 2},
                                           {"u8", dtype::u64, 8},
                                           {"c8", dtype::f32, 0},
                                           {"O", dtype::f32, 0}}};

/// A file that is `start`, and then zeros up to its size.
result<detail::npy::header> read_file(const std::string& start, std::uint64_t size) {
  std::size_t asked = 0;
  auto found = detail::npy::read_header(size, [&](std::uint64_t offset, std::span<char> to) {
    FUZZ_EXPECT(offset <= size && to.size() <= size - offset);
    asked += to.size();
    std::ranges::fill(to, '\0');
    if (offset < start.size()) start.copy(to.data(), to.size(), static_cast<std::size_t>(offset));
    return result<void>{};
  });
  FUZZ_EXPECT(asked <= (std::size_t{1} << 20) + 18);
  if (!found) {
    FUZZ_EXPECT(found.error().message().size() < 400);
    FUZZ_EXPECT(
        std::ranges::all_of(found.error().message(), [](char letter) { return letter >= ' ' && letter <= '~'; }));
    return found;
  }
  // Whatever is accepted lies within the file, and is written in a way that reads back the same.
  FUZZ_EXPECT(wide(found->data_offset) + found->data_bytes <= size);
  FUZZ_EXPECT(found->data_bytes == found->info.allocation_bytes().value());
  const std::string again = detail::npy::header_for(found->info.type(), found->info.extents()).value();
  FUZZ_EXPECT(again.size() % 64 == 0 && detail::npy::parse_dictionary(again.substr(10)).value().info == found->info);
  return found;
}

std::string with_prefix(input& in, const std::string& text) {
  const std::size_t version = 1 + in.below(3);
  std::string start = std::string("\x93NUMPY") + static_cast<char>(version) + '\0';
  for (std::size_t i = 0; i < (version == 1 ? 2U : 4U); ++i) start += static_cast<char>(text.size() >> (8 * i) & 0xff);
  return start + text;
}

void damage(input& in, std::string& text) {
  constexpr std::array<std::string_view, 14> tokens{"(", ")",  "[", "{", "}",    ",",       ":",
                                                    "'", "\"", "-", "L", "True", "'shape'", "99999999999"};
  for (std::size_t edits = 1 + in.below(6); edits > 0; --edits) {
    const std::size_t at = in.below(std::min<std::size_t>(text.size() + 1, 256));
    const std::size_t erased = in.below(4) == 3 ? in.below(64) : in.below(2);
    const std::string any_byte(in.below(2), static_cast<char>(in.below(256)));
    text.replace(at, erased, in.flag() ? tokens[in.below(tokens.size())] : std::string_view(any_byte));
  }
}

std::string dictionary_of(input& in, const std::string& descr, bool is_fortran,
                          const std::vector<std::int64_t>& shape) {
  const auto space = [&] { return std::string(in.below(3), " \n\t"[in.below(3)]); };
  const auto quoted = [&](const std::string& text) { return in.flag() ? '"' + text + '"' : "'" + text + "'"; };
  std::string tuple = "(";
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    tuple += space() + std::to_string(shape[axis]);
    if (in.below(8) == 7) tuple += 'L';
    if (axis == 0 || axis + 1 < shape.size() || in.flag()) tuple += ',';
  }
  const std::array<std::string, 3> keys{"descr", "fortran_order", "shape"};
  const std::array<std::string, 3> fields{quoted(descr), is_fortran ? "True" : "False", tuple + ")"};
  std::string text = "{";
  for (std::size_t i = 0, at = in.below(3); i < 3; ++i, at = (at + 1) % 3) {
    text += quoted(keys[at]) + ":";
    text += space() + fields[at];
    if (i < 2 || in.flag()) text += "," + space();
  }
  return text + "}" + std::string(in.below(64), ' ') + "\n";
}

void one_file(input& in) {
  const known_type type = types[in.below(in.wild() ? 8 : 6)];
  const char order = "<>=|"[in.below(4)];
  const bool is_fortran = in.flag();
  std::vector<std::int64_t> shape(in.below(in.wild() ? 11 : 5));
  wide bytes = type.bytes;
  for (std::int64_t& extent : shape) {
    extent = in.number(0, 9);
    bytes = std::min(bytes * std::max<std::int64_t>(extent, 0), wide(INT64_MAX) + 1);
  }
  std::string text = dictionary_of(in, order + std::string(type.code), is_fortran, shape);
  std::string start = with_prefix(in, text);
  const wide whole = bytes + start.size();
  const auto size = in.mostly<std::uint64_t>(whole);

  const bool valid = type.bytes != 0 && shape.size() <= 8 && bytes <= PTRDIFF_MAX && whole == size &&
                     std::ranges::all_of(shape, [](std::int64_t extent) { return extent >= 0; });
  if (const auto found = read_file(start, size); FUZZ_ACCEPTS(in, found, valid)) {
    FUZZ_EXPECT(found->info.type() == type.type && std::ranges::equal(found->info.extents(), shape));
    FUZZ_EXPECT(found->is_fortran == is_fortran && found->data_offset == start.size() && bytes == found->data_bytes);
    FUZZ_EXPECT(found->is_swapped ==
                (type.bytes > 1 && order == (std::endian::native == std::endian::big ? '<' : '>')));
  }

  damage(in, start);
  FUZZ_JUDGE(in, read_file(start, size), false, true);
  damage(in, text);
  start = with_prefix(in, text);
  FUZZ_JUDGE(in, read_file(start, (bytes + start.size()).as<std::uint64_t>()), false, true);
}

}  // namespace
}  // namespace haft::fuzz::npy

void haft::fuzz::fuzz_npy(input& in) {
  for (int files = 0; files < 3 && !in.empty(); ++files) npy::one_file(in);
}
