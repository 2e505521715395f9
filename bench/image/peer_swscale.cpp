// libswscale, whose filters are antialiased, with a context that is made ahead.
#include "../copy/timing.hpp"
#include "workload.hpp"

extern "C" {
#include <libswscale/swscale.h>
}

#include <memory>

namespace image_bench {
namespace {

std::function<double()> with_swscale(const workload& work) {
  if (work.makes_planes()) return {};
  const std::shared_ptr<SwsContext> context(
      sws_getContext(work.width, work.height, AV_PIX_FMT_RGB24, work.to_width, work.to_height, AV_PIX_FMT_RGB24,
                     work.to == task::bicubic ? SWS_BICUBIC : SWS_BILINEAR, nullptr, nullptr, nullptr),
      sws_freeContext);
  return [=] {
    const std::array<const std::uint8_t*, 4> from{work.source};
    const std::array<std::uint8_t*, 4> to{static_cast<std::uint8_t*>(work.destination)};
    const std::array<int, 4> pitches{3 * work.width};
    const std::array<int, 4> to_pitches{3 * work.to_width};
    return haft::bench::seconds_for(
        [&] { sws_scale(context.get(), from.data(), pitches.data(), 0, work.height, to.data(), to_pitches.data()); });
  };
}

const peer& swscale_peer = peers().emplace_back(peer{"swscale", with_swscale});

}  // namespace
}  // namespace image_bench
