// Other libraries' ways to do a permutation. Each is built in only if it was found.
#pragma once

#include <string>
#include <vector>

#include "workloads.hpp"

namespace haft::bench {

struct peer {
  std::string name;
  /// Does all the planning that the library lets a caller do ahead. Gives nothing if it has no such copy.
  copier (*prepare)(const permutation&);
};

inline std::vector<peer>& peers() {
  static std::vector<peer> all;
  return all;
}

/// A peer's source file joins with `const bool joined = join(...)`.
inline bool join(const peer& one) {
  peers().push_back(one);
  return true;
}

}  // namespace haft::bench
