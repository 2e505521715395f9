// Passing a result's error on to the caller, without exceptions.
#pragma once

/// Returns from the enclosing function with the error of a `result`, if it holds one. A named result keeps its value.
#define HAFT_TRY(...)                                                                 \
  do { /* HAFT_TRY gives no value; for one, write HAFT_TRY_ASSIGN(auto name, call) */ \
    if (const auto& haft_tried = (__VA_ARGS__); !haft_tried.has_value()) [[unlikely]] \
      return haft_tried.error();                                                      \
  } while (false)

/// As `HAFT_TRY`, and gives the value to `target`: a variable, or the declaration of one, with no comma outside
/// parentheses. It is several statements, and a line has room for one.
///
///     HAFT_TRY_ASSIGN(const auto input, haft::allocate<float>(layout));
#define HAFT_TRY_ASSIGN(target, ...) HAFT_DETAIL_TRY_ASSIGN(HAFT_DETAIL_NUMBERED(__LINE__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared
#define HAFT_DETAIL_TRY_ASSIGN(tried, target, ...) \
  auto&& tried = (__VA_ARGS__);                    \
  HAFT_TRY(tried);                                 \
  target = *static_cast<decltype(tried)&&>(tried)
// NOLINTEND(bugprone-macro-parentheses)
#define HAFT_DETAIL_NUMBERED(line) HAFT_DETAIL_PASTED(line)
#define HAFT_DETAIL_PASTED(line) haft_tried_on_line_##line
