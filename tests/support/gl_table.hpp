// haft finds GL's functions at run time, where the linker's --wrap does not reach.
#pragma once

#include <haft/gles/driver/api.hpp>

namespace haft::test {

/// Makes haft call the same functions as this program does, wrapped or not.
inline void link_gl_table() noexcept {
  detail::gl::function_table& table = detail::gl::functions();
#define HAFT_TEST_LINK(name) table.name = &::name;  // NOLINT(bugprone-macro-parentheses)
  HAFT_DETAIL_GLES_FUNCTIONS(HAFT_TEST_LINK)
#undef HAFT_TEST_LINK
}

}  // namespace haft::test
