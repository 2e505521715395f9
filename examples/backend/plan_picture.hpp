// Draws a plan as an SVG picture: time across, offset upwards, and a labelled box for each tensor. A tensor that
// lies inside another has a dashed edge, and the other shows through it.
#pragma once

#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

namespace example {

/// Steps count from 0, and names hold no markup. There is no background, and the colours suit a light or a dark one.
inline void draw_plan(std::ostream& svg, const haft::arena_plan& plan, std::span<const haft::buffer_request> tensors,
                      std::span<const std::string> names) {
  constexpr int left = 76;
  constexpr int top = 36;
  constexpr int width = 780;
  constexpr int height = 432;
  constexpr std::size_t tick = std::size_t{64} * 1024;
  constexpr std::string_view grey = "#737d8c";
  constexpr std::string_view ink = "#14202e";

  std::int64_t steps = 1;
  for (const auto& tensor : tensors) steps = std::max(steps, tensor.end);
  const auto x = [&](std::int64_t step) { return left + (width * step / steps); };
  const auto y = [&](std::size_t offset) {
    return top + height - static_cast<std::int64_t>(height * offset / plan.arena_bytes);
  };
  const auto kib = [](std::size_t bytes) { return std::to_string(bytes / 1024) + " KiB"; };
  const auto text = [&](std::int64_t at_x, std::int64_t at_y, std::string_view anchor, std::string_view colour,
                        const std::string& words) {
    svg << "<text x='" << at_x << "' y='" << at_y + 4 << "' text-anchor='" << anchor << "' fill='" << colour << "'>"
        << words << "</text>\n";
  };

  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << left + width + 8 << "' height='" << top + height + 48
      << "' font-family='sans-serif' font-size='12'>\n<title>The arena: each tensor's lifetime and offset</title>\n";
  text(left - 8, 12, "end", grey, "offset");
  text(left + (width / 2), 12, "middle", grey,
       std::to_string(tensors.size()) + " tensors in an arena of " + kib(plan.arena_bytes) + "; the lower bound is " +
           kib(plan.lower_bound));
  for (std::size_t offset = 0; offset <= plan.arena_bytes; offset += tick) {
    svg << "<path d='M" << left << ' ' << y(offset) << 'h' << width << "' stroke='" << grey << "' opacity='0.3'/>\n";
    text(left - 8, y(offset), "end", grey, kib(offset));
  }
  for (std::int64_t step = 0; step < steps; ++step) {
    text((x(step) + x(step + 1)) / 2, top + height + 14, "middle", grey, std::to_string(step));
  }
  text(left + (width / 2), top + height + 34, "middle", grey, "step");

  // Parts go over what they lie in, and names over all boxes.
  enum class layer { roots, parts, labels };
  for (const layer drawn : {layer::roots, layer::parts, layer::labels}) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const haft::buffer_request& tensor = tensors[i];
      const std::int64_t from = x(tensor.begin);
      const std::int64_t to = x(tensor.end);
      const std::int64_t upper = y(plan.offsets[i] + tensor.bytes);
      const std::int64_t lower = y(plan.offsets[i]);
      if (drawn == layer::labels) text((from + to) / 2, (upper + lower) / 2, "middle", ink, names[i]);
      if (drawn != (tensor.inside ? layer::parts : layer::roots)) continue;
      const bool long_lived = tensor.end - tensor.begin > 2;  // it outlasts the step after the one that writes it
      svg << "<rect x='" << from + 1 << "' y='" << upper + 1 << "' width='" << to - from - 2 << "' height='"
          << lower - upper - 2 << "' rx='3' fill='" << (long_lived ? "#f6c67a" : "#9ecbf2") << "'";
      if (tensor.inside) svg << " fill-opacity='0.7' stroke='" << grey << "' stroke-dasharray='4 3'";
      svg << "/>\n";
    }
  }
  svg << "</svg>\n";
}

}  // namespace example
