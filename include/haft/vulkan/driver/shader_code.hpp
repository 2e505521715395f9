// Turns the text in spirv.hpp into the words of a shader module, for one variant on one device.
#pragma once

#include <haft/detail/gpu_kernels/specialization.hpp>
#include <haft/vulkan/driver/spirv.hpp>

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace haft::detail::vk::spirv {

inline std::vector<std::uint32_t> decoded() {
  std::vector<std::uint32_t> words;
  words.reserve(word_count);
  std::uint32_t word = 0;
  unsigned shift = 0;
  for (const std::string_view part : text) {
    for (const char digit : part) {
      const bool is_last = digit < other_digit;
      word |= static_cast<std::uint32_t>(digit - (is_last ? last_digit : other_digit)) << shift;
      shift = is_last ? 0 : shift + 5;
      if (!is_last) continue;
      words.push_back(word);
      word = 0;
    }
  }
  return words;
}

/// The first word of an instruction has its length in words above one of these.
enum operation : std::uint16_t {
  undefined = 1,
  extension = 10,
  import_instructions = 11,
  entry_point = 15,
  execution_mode = 16,
  capability = 17,
  void_type = 19,
  call = 57,
};

inline void append(std::vector<std::uint32_t>& to, operation what, std::initializer_list<std::uint32_t> operands) {
  to.push_back(static_cast<std::uint32_t>(operands.size() + 1) << 16 | what);
  to.insert(to.end(), operands);
}

/// A string's nth word.
constexpr std::uint32_t letters(std::string_view of, std::size_t nth) noexcept {
  std::uint32_t word = 0;
  for (std::size_t i = 4 * nth; i < of.size() && i < 4 * nth + 4; ++i) {
    word |= static_cast<std::uint32_t>(of[i]) << (i % 4 * 8);
  }
  return word;
}

/// The module without the calls that this variant never reaches. With `exact_floats`, its floats round to nearest and
/// keep NaN, infinity and the sign of zero; a device that lacks those modes would refuse a module that asked for them.
inline std::vector<std::uint32_t> module_for(const gpu::kernel_variant& variant, bool exact_floats) {
  constexpr std::uint32_t can_preserve = 4466, can_round = 4467, preserves = 4461, rounds = 4462;
  constexpr std::string_view controls = "SPV_KHR_float_controls";
  constexpr std::ptrdiff_t header_words = 5;
  const auto functions = gpu::optional_functions_of(variant);
  const auto is_unreached = [&](std::uint32_t id) {
    for (std::size_t i = 0; i < functions.size(); ++i) {
      if (optional_functions[i] == id) return !functions[i].is_reached;
    }
    return false;
  };

  const std::vector<std::uint32_t> all = decoded();
  std::vector<std::uint32_t> made;
  made.reserve(all.size() + 32);
  made.assign(all.begin(), all.begin() + header_words);
  std::uint32_t nothing = 0;
  for (auto at = all.begin() + header_words; at != all.end(); at += static_cast<std::ptrdiff_t>(*at >> 16)) {
    const std::span<const std::uint32_t> words(at, *at >> 16);
    const std::uint32_t what = words[0] & 0xffffU;
    if (what == void_type) nothing = words[1];
    if (what == call && is_unreached(words[3])) {
      if (words[1] != nothing) append(made, undefined, {words[1], words[2]});
      continue;
    }
    if (what == import_instructions && exact_floats) {  // the module has one, right after its capabilities
      append(made, capability, {can_preserve});
      append(made, capability, {can_round});
      append(made, extension,
             {letters(controls, 0), letters(controls, 1), letters(controls, 2), letters(controls, 3),
              letters(controls, 4), letters(controls, 5)});
    }
    made.insert(made.end(), words.begin(), words.end());
    if (what == entry_point && exact_floats) {
      append(made, execution_mode, {words[2], preserves, 32});
      append(made, execution_mode, {words[2], rounds, 32});
    }
  }
  return made;
}

}  // namespace haft::detail::vk::spirv
