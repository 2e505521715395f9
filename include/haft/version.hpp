// The release of haft that these headers are from.
#pragma once

// NOLINTBEGIN(modernize-macro-to-enum): they are for #if
#define HAFT_VERSION_MAJOR 0
#define HAFT_VERSION_MINOR 1
#define HAFT_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

#define HAFT_VERSION_STRING "0.1.0"

/// Whether this is that release or a later one. It works in `#if`.
#define HAFT_VERSION_AT_LEAST(major, minor, patch)                \
  (HAFT_VERSION_MAJOR != (major)   ? HAFT_VERSION_MAJOR > (major) \
   : HAFT_VERSION_MINOR != (minor) ? HAFT_VERSION_MINOR > (minor) \
                                   : HAFT_VERSION_PATCH >= (patch))
