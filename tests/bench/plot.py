"""The latency figures as an SVG picture."""

import math

LEFT, WIDTH, TOP, ROW = 110, 600, 56, 30
MOST = 100
SERIES = (
    ("dry_run", "seen", "#7fb2e5"),
    ("held", "seen, with a hold", "#1f66b0"),
    ("new_held", "never seen, with a hold", "#d9822b"),
)
TARGETS = {3: "target, seen", 25: "target, never seen"}


def x(ratio):
    return round(LEFT + WIDTH * math.log(min(max(ratio, 1), MOST), MOST))


def text(at, y, words, anchor="middle"):
    return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{words}</text>'


def draw(rows):
    bottom, parts = TOP + ROW * len(rows), []
    for ratio in (1, 2, 3, 5, 10, 25, 50, 100):
        style = 'stroke="#444" stroke-dasharray="4"' if ratio in TARGETS else 'stroke="#e4e4e4"'
        parts += [f'<path d="M{x(ratio)} {TOP}V{bottom}" {style}/>', text(x(ratio), bottom + 16, ratio)]
    parts += [text(x(ratio), TOP - 6, words) for ratio, words in TARGETS.items()]
    for number, (title, row) in enumerate(rows.items()):
        y = TOP + ROW * number + ROW // 2
        parts.append(text(LEFT - 12, y + 4, title, "end"))
        parts += [
            f'<circle cx="{x(getattr(row, field).ratio)}" cy="{y}" r="5" fill="{colour}"/>'
            for field, _, colour in SERIES
        ]
    for at, (_, words, colour) in zip((LEFT, LEFT + 80, LEFT + 240), SERIES, strict=True):
        parts += [f'<circle cx="{at}" cy="18" r="5" fill="{colour}"/>', text(at + 10, 22, words, "start")]
    parts.append(
        text(LEFT + WIDTH // 2, bottom + 38, "Median of filter plus prioritize, over the baseline's")
    )
    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 50}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
