// What the cases of misuse.cpp work with. tools/test-interop compiles them, as C++23.
#pragma once

#if __cplusplus > 202002L
#include <haft/interop/mdspan.hpp>

struct other_accessor : std::default_accessor<float> {};

struct tiled_layout {
  template <class Extents>
  struct mapping : std::layout_right::mapping<Extents> {
    using layout_type = tiled_layout;
    static constexpr bool is_always_strided() noexcept { return false; }
  };
};

using list = haft::tensor<float, haft::dense<300>, haft::passthrough>;
#endif
