// Measures the most heap memory that was in use. It is for programs of one thread.
#pragma once

#include <cstddef>

namespace haft::bench {

void restart_heap_meter() noexcept;

/// The most bytes from operator new that were in use since the restart, beyond those in use at the restart.
std::size_t peak_heap_bytes() noexcept;

}  // namespace haft::bench
