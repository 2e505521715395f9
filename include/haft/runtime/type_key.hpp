// The identity of a type, without RTTI, and the same in every shared library of a process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace haft::detail {

/// A library with hidden symbols has its own copy of each key, so keys are equal by the type's name and size. A type in
/// an unnamed namespace may share its name with another, and is equal by address alone.
struct type_key {
  std::string_view name;
  std::size_t size;
  std::uint64_t hash;
  bool is_local;

  friend bool operator==(const type_key& a, const type_key& b) noexcept {
    return &a == &b || (a.hash == b.hash && a.size == b.size && !a.is_local);
  }
};

template <class T>
constexpr const char* signature_with() noexcept {
  return __PRETTY_FUNCTION__;  // ends in "T = the type]"
}

constexpr type_key make_key(std::string_view signature, std::size_t size) noexcept {
  const std::size_t begin = signature.find("T = ") + 4;
  const std::string_view name = signature.substr(begin, signature.size() - begin - 1);
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, without the spaces, which g++ and clang place differently
  for (const char letter : name) {
    if (letter != ' ') hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  }
  return {name, size, hash, name.find("{anonymous}") != name.npos || name.find("(anonymous") != name.npos};
}

template <class T>
inline constexpr type_key key_of = make_key(signature_with<T>(), sizeof(T));  // NOLINT(bugprone-sizeof-expression)

}  // namespace haft::detail
