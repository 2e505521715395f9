// Every header reaches this one before any code of its own.
#pragma once

#if __cplusplus < 202002L
#error "haft needs C++20: compile with -std=c++20 (Meson: cpp_std=c++20; CMake: link the target haft::haft)"
#endif

// <windows.h> defines `min` and `max` as macros, which break every call of `std::min`. As libstdc++ does, haft removes
// them if that header came first, and asks it to leave them out if it comes later.
#undef min
#undef max
#if defined(_WIN32) && !defined(NOMINMAX)
#define NOMINMAX
#endif

// What a shared library keeps to itself, and what it offers. On Windows it offers nothing unless it says so.
#if defined(_WIN32)
#define HAFT_DETAIL_HIDDEN
#define HAFT_DETAIL_EXPORTED [[gnu::dllexport]]
#else
#define HAFT_DETAIL_HIDDEN [[gnu::visibility("hidden")]]
#define HAFT_DETAIL_EXPORTED [[gnu::visibility("default")]]
#endif
