// The release of haft that these headers are from.
#pragma once

#define HAFT_VERSION_MAJOR 0
#define HAFT_VERSION_MINOR 2
#define HAFT_VERSION_PATCH 0

#define HAFT_VERSION_STRING "0.2.0"

/// Whether this is that release or a later one. It works in `#if`.
#define HAFT_VERSION_AT_LEAST(major, minor, patch)                \
  (HAFT_VERSION_MAJOR != (major)   ? HAFT_VERSION_MAJOR > (major) \
   : HAFT_VERSION_MINOR != (minor) ? HAFT_VERSION_MINOR > (minor) \
                                   : HAFT_VERSION_PATCH >= (patch))
