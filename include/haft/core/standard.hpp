// Every header reaches this one before any code of its own.
#pragma once

#if __cplusplus < 202002L
#error "haft needs C++20: compile with -std=c++20 (Meson: cpp_std=c++20; CMake: link the target haft::haft)"
#endif
