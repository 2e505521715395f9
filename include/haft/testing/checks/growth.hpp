// Checks of an owned tensor that grows.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

namespace haft::detail::suite {

struct grown_root {
  static constexpr std::string_view name = "a tensor that grows along its middle axis keeps its values";
  static constexpr std::string_view storage = "owned";
  static constexpr device_capabilities needs{.allocates = true};

  /// A cache of two heads, whose element (head, token, d) is 100 head + 10 token + d.
  static floats cache_of(int tokens) {
    floats all;
    for (int i = 0; i < 4 * tokens; ++i) {
      const int value = (100 * (i / (2 * tokens))) + (10 * (i / 2 % tokens)) + (i % 2);
      all.push_back(static_cast<float>(value));
    }
    return all;
  }

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    using device = typename Kit::device;
    using part = view_of<float, 3, sub_view, device>;
    // Beyond the capacity, within a capacity in bytes, and within reserved room.
    for (const int way : {0, 1, 2}) {
      expect.during(join("way ", way));
      const allocate_options options{.capacity = way == 1 ? 80U : 0U};
      HAFT_NEED(cache, allocate<float, device>(kit.context, strided_nd<3>(dense<2, 3, 2>{}), options));
      floats three = cache_of(3);
      expect.success(copy(on_host<3>(three, {2, 3, 2}), part(cache)));
      if (way == 2) expect.success(haft::reserve(cache, {2, 5, 2}));
      const part earlier = cache;

      if (!expect.success(haft::grow<1>(cache, 5))) return;
      expect.values(*slice(part(cache), {0, 0, 0}, {2, 3, 2}), three);
      if (way == 2) expect.values(earlier, three);
      if (way == 0) expect.refusal(map(earlier, access::read), errc::unbound, {"grown"});

      for (int token = 3; token < 14; ++token) {
        if (token >= 5 && !expect.success(haft::grow<1>(cache, token + 1))) return;
        floats all = cache_of(token + 1);
        expect.success(copy(*slice(on_host<3>(all, {2, token + 1, 2}), {0, token, 0}, {2, 1, 2}),
                            *slice(part(cache), {0, token, 0}, {2, 1, 2})));
      }
      expect.values(cache, cache_of(14));
      expect.success(haft::grow<0>(cache, 3));
      expect.values(*slice(part(cache), {0, 0, 0}, {2, 14, 2}), cache_of(14));
    }
  }
};

}  // namespace haft::detail::suite
