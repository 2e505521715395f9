// The identity of a type, without RTTI, and the same in every shared library of a process.
//
// A plug-in's interface, a device and what it imports can be any type, even one of a C library such as `cl_mem`. None
// of them has to declare an id, so the key is made from the name that the compiler prints for the type. A program and
// its plug-in may come from different compilers, and most of this file evens out how g++ and clang spell a name.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace haft::detail {

/// A library with hidden symbols has its own copy of each key, so keys are equal by the type's name and size. A type
/// with no name, or in an unnamed namespace, may share its name with another, and is equal by address alone.
struct type_key {
  std::string_view name;
  std::size_t size;
  std::uint64_t hash;
  bool is_local;

  friend bool operator==(const type_key& a, const type_key& b) noexcept {
    return &a == &b || (a.hash == b.hash && a.size == b.size && !a.is_local);
  }
};

// Each of these ends in "T = the name]". g++ leaves the function's own namespace out of a name, so theirs has no types.
namespace spelling {

template <class T>
constexpr const char* signature_with() noexcept {
  return __PRETTY_FUNCTION__;
}
template <template <class...> class T>
constexpr const char* signature_with_template() noexcept {
  return __PRETTY_FUNCTION__;
}

}  // namespace spelling

constexpr std::string_view name_in(std::string_view signature) noexcept {
  const std::size_t begin = signature.find("T = ") + 4;
  return signature.substr(begin, signature.size() - begin - 1);
}

/// A step of FNV-1a.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) noexcept { return (hash ^ value) * 0x100000001b3; }

constexpr std::uint64_t hash_of_text(std::string_view text) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
  return hash;
}

/// The word or number that a text starts with, or else its first character.
constexpr std::string_view first_token(std::string_view text) noexcept {
  const auto is_in_word = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
  };
  std::size_t length = 0;
  while (length < text.size() && is_in_word(text[length])) ++length;
  return text.substr(0, std::max<std::size_t>(length, 1));
}

/// The same for each way that g++ and clang write a name. They differ in spaces, in the words of an integer type
/// ("long unsigned int" and "unsigned long"), in a number's suffix, and in the standard library's inline namespaces.
constexpr std::uint64_t hash_of_name(std::string_view name) noexcept {
  std::uint64_t hash = 0;
  while (!name.empty()) {
    std::string_view token = first_token(name);
    name.remove_prefix(token.size());
    const auto is_one_of = [&](std::initializer_list<std::string_view> words) {
      return std::find(words.begin(), words.end(), token) != words.end();
    };
    if (is_one_of({"__cxx11", "_V2", "__1", "__ndk1"}) && name.starts_with("::")) {
      name.remove_prefix(2);
    } else if (is_one_of({"long", "short", "signed", "unsigned", "char", "__int128"})) {
      hash += hash_of_text(token);  // in any order
    } else if (!is_one_of({" ", "int"})) {
      if (token[0] >= '0' && token[0] <= '9') token = token.substr(0, token.find_first_of("uUlL"));
      hash = mix(hash, hash_of_text(token));
    }
  }
  return hash;
}

/// A template is hashed with all its arguments, since g++ leaves out the default ones only if the file first named the
/// type without them.
template <class T>
struct type_hash {
  static constexpr std::uint64_t value = hash_of_name(name_in(spelling::signature_with<T>()));
};
template <class T>
struct type_hash<const T> {
  static constexpr std::uint64_t value = mix(type_hash<T>::value, hash_of_text("const"));
};
template <class T>
struct type_hash<T*> {
  static constexpr std::uint64_t value = mix(type_hash<T>::value, hash_of_text("*"));
};
template <template <class...> class Template, class... Arguments>
struct type_hash<Template<Arguments...>> {
  static constexpr std::uint64_t value = [] {
    std::uint64_t hash = hash_of_name(name_in(spelling::signature_with_template<Template>()));
    ((hash = mix(hash, type_hash<Arguments>::value)), ...);
    return hash;
  }();
};
/// These two by name: compilers disagree on which templates match a parameter that takes a type and a number.
template <class Element, std::size_t Size>
struct type_hash<std::span<Element, Size>> {
  static constexpr std::uint64_t value = mix(mix(hash_of_name("std::span"), type_hash<Element>::value), Size);
};
template <class Element, std::size_t Size>
struct type_hash<std::array<Element, Size>> {
  static constexpr std::uint64_t value = mix(mix(hash_of_name("std::array"), type_hash<Element>::value), Size);
};

template <class T>
constexpr type_key make_key() noexcept {
  const std::string_view name = name_in(spelling::signature_with<T>());
  bool is_local = false;
  for (const std::string_view mark : {"{anonymous}", "(anonymous", "<lambda", "(lambda", "<unnamed", "(unnamed"}) {
    is_local = is_local || name.find(mark) != name.npos;
  }
  return {name, sizeof(T), type_hash<T>::value, is_local};  // NOLINT(bugprone-sizeof-expression)
}

template <class T>
inline constexpr type_key key_of = make_key<T>();

}  // namespace haft::detail
