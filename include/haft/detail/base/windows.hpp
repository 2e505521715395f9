// <windows.h>, for the few headers that call the system. Elsewhere it is empty.
#pragma once

#include <haft/detail/base/standard.hpp>

#if defined(_WIN32)
#include <windows.h>
#endif
