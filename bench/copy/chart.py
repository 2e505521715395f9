"""Draws the headline copies as a dot plot in SVG, with the standard library only."""

import math
from xml.sax.saxutils import escape

LEFT, RIGHT, TOP, ROW = 290, 790, 64, 30
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#777777"]


def text(x, y, words, anchor="start"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def mark(x, y, nth):
    """The first contender is a filled dot and the others rings, so it stands out without colour too."""
    colour = COLOURS[nth % len(COLOURS)]
    fill = colour if nth == 0 else "none"
    return f'<circle cx="{x:.1f}" cy="{y:.0f}" r="5" fill="{fill}" stroke="{colour}" stroke-width="2"/>'


def draw(rows, contenders):
    """`rows` maps a case to its ratios by contender."""
    ratios = [row[name] for row in rows.values() for name in contenders if name in row]
    low = min(0, math.floor(math.log2(min(ratios))))
    high = max(1, math.ceil(math.log2(max(ratios))))
    bottom = TOP + ROW * len(rows)

    def across(ratio):
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low)

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts.append(text(10, 22, "Time as a multiple of a memcpy of as many bytes, one thread (less is faster)"))
    for power in range(low, high + 1):
        x = across(2**power)
        colour = "#444444" if power == 0 else "#dddddd"
        parts.append(f'<path d="M{x:.0f} {TOP}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, bottom + 18, f"{2**power:g}", "middle"))
    for nth, name in enumerate(contenders):
        parts += [mark(LEFT + 105 * nth, 46, nth), text(LEFT + 105 * nth + 10, 50, name)]
    for line, (case, row) in enumerate(rows.items()):
        y = TOP + ROW * (line + 0.5)
        parts.append(text(LEFT - 12, y + 4, case, "end"))
        parts += [mark(across(row[name]), y, nth) for nth, name in enumerate(contenders) if name in row]
    size = f'width="{RIGHT + 30}" height="{bottom + 30}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>", ""])
