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
