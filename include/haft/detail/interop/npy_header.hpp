// Reads and writes the header of a .npy file: a magic string, a version, a length, and a Python dictionary.
#pragma once

#include <haft/runtime/tensor_info.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace haft::detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";
inline constexpr std::size_t longest_header = std::size_t{1} << 20;
inline constexpr char native_order = std::endian::native == std::endian::big ? '>' : '<';

struct header {
  tensor_info info;  ///< Row-major and dense, whatever the file's order.
  bool is_fortran = false;
  bool is_swapped = false;  ///< The file's byte order is not the machine's.
  std::size_t data_offset = 0;
  std::size_t data_bytes = 0;
};

struct type_code {
  dtype type;
  char kind;
};

/// NumPy's name for a type is its kind and its size. Where two have one name, the first is read.
inline constexpr std::array<type_code, 13> type_codes{{{dtype::boolean, 'b'},
                                                       {dtype::i8, 'i'},
                                                       {dtype::u8, 'u'},
                                                       {dtype::i16, 'i'},
                                                       {dtype::u16, 'u'},
                                                       {dtype::i32, 'i'},
                                                       {dtype::u32, 'u'},
                                                       {dtype::i64, 'i'},
                                                       {dtype::u64, 'u'},
                                                       {dtype::f16, 'f'},
                                                       {dtype::f32, 'f'},
                                                       {dtype::f64, 'f'},
                                                       {dtype::long_double, 'f'}}};

inline std::string code_of(type_code of) { return of.kind + join(size_of(of.type)); }

/// All that comes before the elements of a row-major file of version 1.0. Its length is a multiple of 64.
inline result<std::string> header_for(dtype type, std::span<const std::int64_t> lengths) {
  const auto code = std::find_if(type_codes.begin(), type_codes.end(), [&](type_code one) { return one.type == type; });
  if (code == type_codes.end()) {
    return fail(errc::unsupported, "NumPy has no type like ", name_of(type), "; copy the tensor to ",
                facts_of(type).is_integer() ? "i8" : "f32", ", which holds all its values, and save that");
  }
  std::string text = "{'descr': '";
  text += size_of(type) == 1 ? '|' : native_order;
  text += code_of(*code) + "', 'fortran_order': False, 'shape': (";
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) text += join(axis == 0 ? "" : ", ", lengths[axis]);
  text += lengths.size() == 1 ? ",), }" : "), }";
  const std::size_t length = align_up(magic.size() + 4 + text.size() + 1, 64) - magic.size() - 4;
  text.resize(length - 1, ' ');
  return std::string(magic) + '\1' + '\0' + static_cast<char>(length % 256) + static_cast<char>(length / 256) + text +
         '\n';
}

/// The start of some of a file's text, fit for a message.
inline std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, 24));
  std::replace_if(shown.begin(), shown.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return "\"" + shown + "\"";
}

/// Parses the dictionary. It has no nesting, so the time is linear.
class dictionary {
 public:
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::int64_t>> shape;

  explicit dictionary(std::string_view text) noexcept : rest_(text), length_(text.size()) {}

  result<void> parse() {
    if (!take("{")) return expected("'{'");
    while (!take("}")) {
      HAFT_TRY(parse_entry());
      if (!take(",") && !rest_.starts_with('}')) return expected("',' or '}'");
    }
    skip_spaces();
    if (!rest_.empty()) return expected("nothing more");
    if (descr && fortran_order && shape) return {};
    return fail(errc::invalid_argument, "its header needs all of 'descr', 'fortran_order' and 'shape'");
  }

 private:
  error expected(const char* what) const {
    return fail(errc::invalid_argument, "its header should have ", what, " at character ", length_ - rest_.size(),
                ", but has ", excerpt(rest_));
  }

  void skip_spaces() noexcept { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view token) noexcept {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string_view> take_string() noexcept {
    skip_spaces();
    const std::size_t open = rest_.starts_with('u') ? 1 : 0;  // as Python 2 marks Unicode
    if (rest_.size() <= open || (rest_[open] != '\'' && rest_[open] != '"')) return std::nullopt;
    const std::size_t close = rest_.find(rest_[open], open + 1);
    if (close == std::string_view::npos) return std::nullopt;
    const std::string_view text = rest_.substr(open + 1, close - open - 1);
    rest_.remove_prefix(close + 1);
    return text;
  }

  result<void> parse_entry() {
    const auto key = take_string();
    if (!key) return expected("a key in quotes");
    if (!take(":")) return expected("':'");
    if (key == "shape" && !shape) return parse_shape();
    if (key == "fortran_order" && !fortran_order) {
      fortran_order = take("True");
      if (*fortran_order || take("False")) return {};
      return expected("True or False");
    }
    if (key != "descr" || descr)
      return fail(errc::invalid_argument, "its header has the unknown or repeated key ", excerpt(*key));
    if (take("[") || take("(")) {
      return fail(errc::unsupported, "it has a structured type; save each field as an array of its own");
    }
    descr = take_string();
    if (descr) return {};
    return expected("a type in quotes");
  }

  result<void> parse_shape() {
    if (!take("(")) return expected("a tuple");
    shape.emplace();
    while (!take(")")) {
      std::int64_t extent = 0;
      const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (problem != std::errc{} || extent < 0) return expected("an extent from 0 to 2^63 - 1");
      if (shape->size() == max_rank)
        return fail(errc::unsupported, "it has more than the ", max_rank, " axes that a tensor can");
      shape->push_back(extent);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      take("L");  // as Python 2 marks a long integer
      if (!take(",") && (shape->size() == 1 || !rest_.starts_with(')'))) return expected("','");
    }
    return {};
  }

  std::string_view rest_;
  std::size_t length_;
};

/// `code` has no byte order.
inline result<dtype> type_named(std::string_view code) {
  for (const type_code one : type_codes) {
    if (code == code_of(one)) return one.type;
  }
  const char* what = "is no number type of this machine";
  if (code.starts_with('O')) what = "holds pickled Python objects; save an array of numbers";
  if (code.starts_with('c')) what = "is complex; save a view of it as floats";
  if (code.starts_with('V') || code == "f1") {
    what = "is raw bytes, which is how NumPy saves bfloat16 and narrower types; save a view as unsigned integers";
  }
  return fail(errc::unsupported, "its type ", excerpt(code), " ", what);
}

inline result<header> parse_dictionary(std::string_view text) {
  dictionary fields(text);
  HAFT_TRY(fields.parse());
  std::string_view code = *fields.descr;
  const char order = code.find_first_of("<>|=") == 0 ? code[0] : '\0';
  if (order != '\0') code.remove_prefix(1);
  HAFT_TRY_ASSIGN(const dtype type, type_named(code));
  HAFT_TRY_ASSIGN(const tensor_info info, tensor_info::make(type, *fields.shape));
  const bool is_swapped = (order == '<' || order == '>') && order != native_order && size_of(type) > 1;
  return header{info, *fields.fortran_order, is_swapped, 0, *info.logical_bytes()};
}

/// Reads the header of a file of `file_bytes` and checks it against that size, before any room for elements is made.
/// `read(offset, span<char>)` returns a `result<void>`, and is asked only for bytes that the file has.
template <class Read>
result<header> read_header(std::uint64_t file_bytes, const Read& read) {
  const auto text_at = [&](std::uint64_t offset, std::size_t most) -> result<std::string> {
    std::string text(static_cast<std::size_t>(std::min<std::uint64_t>(most, file_bytes - offset)), '\0');
    HAFT_TRY(read(offset, std::span<char>(text)));
    return text;
  };
  const auto truncated = [&](std::uint64_t needed) {
    return fail(errc::too_small, "it is truncated: it needs ", needed, " bytes, and has ", file_bytes);
  };

  HAFT_TRY_ASSIGN(const std::string start, text_at(0, 12));
  if (start.starts_with("PK"))
    return fail(errc::unsupported, "it is a zip archive, as .npz is; unzip it for its .npy files");
  if (!magic.starts_with(start.substr(0, magic.size()))) {
    return fail(errc::invalid_argument, "it is no .npy file, since it starts with ", excerpt(start));
  }
  if (start.size() < 12) return truncated(12);
  const auto byte = [&](std::size_t at) { return std::uint32_t{static_cast<unsigned char>(start[at])}; };
  if (byte(6) < 1 || byte(6) > 3 || byte(7) != 0) {
    return fail(errc::unsupported, "it has version ", byte(6), ".", byte(7), "; haft reads 1.0, 2.0 and 3.0");
  }
  const std::size_t first = byte(6) == 1 ? 10 : 12;
  const std::size_t length = byte(8) | byte(9) << 8 | (byte(6) == 1 ? 0 : byte(10) << 16 | byte(11) << 24);
  if (length > longest_header) {
    return fail(errc::invalid_argument, "its header claims ", length, " bytes, and the limit is ", longest_header);
  }
  if (first + length > file_bytes) return truncated(first + length);

  HAFT_TRY_ASSIGN(const std::string text, text_at(first, length));
  auto found = parse_dictionary(text);
  HAFT_TRY(found);
  found->data_offset = first + length;
  const std::uint64_t end = std::uint64_t{found->data_offset} + found->data_bytes;
  if (end > file_bytes) return truncated(end);
  // NumPy can save several arrays to one open file, and loads the first. Any other rest means that the shape is wrong.
  HAFT_TRY_ASSIGN(const std::string rest, text_at(end, magic.size()));
  if (rest.empty() || rest == magic) return found;
  return fail(errc::invalid_argument, "its header says ", found->info.to_string(), ", which is ", found->data_bytes,
              " bytes, but ", file_bytes - found->data_offset, " follow it");
}

}  // namespace haft::detail::npy
