// Compiled with -fno-exceptions -fno-rtti, and linked into a test that has both.
#include <haft/core/result.hpp>

#include <utility>

// NOLINTNEXTLINE(misc-use-internal-linkage): core_test.cpp calls it
int value_without_exceptions(haft::result<int> outcome) { return std::move(outcome).value(); }
