// The one header through which tests reach Catch2, version 2.13 or 3.
#pragma once

// An exception in an assertion then ends the whole case, and not just that assertion. It is still reported.
#define CATCH_CONFIG_FAST_COMPILE

#if __has_include(<catch2/catch.hpp>)
#include <catch2/catch.hpp>
#else
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#endif

#include <haft/testing/checks/verdict.hpp>

#include <ostream>

namespace haft::test {

// `CHECK(succeeds(call()))` and `CHECK(fails(call(), errc::too_small, {"92", "91"}))` print the error's message.
// NOLINTBEGIN(misc-unused-using-decls)
using detail::suite::eventually;
using detail::suite::fails;
using detail::suite::is_error;
using detail::suite::succeeds;
using detail::suite::verdict;
// NOLINTEND(misc-unused-using-decls)

/// Where a mapping was, which may be a temporary.
auto address_in(const auto& mapped) { return mapped.data(); }

}  // namespace haft::test
