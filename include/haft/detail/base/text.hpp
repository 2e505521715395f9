// Matches a name that a person gave.
#pragma once

#include <algorithm>
#include <string_view>

namespace haft::detail {

/// For ASCII letters, whatever the locale.
inline bool contains_ignoring_case(std::string_view text, std::string_view part) noexcept {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  const auto same = [&](char a, char b) { return lower(a) == lower(b); };
  return part.empty() || std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

}  // namespace haft::detail
