"""Draws how many times as long each peer's round takes as Tributary's."""

import math
from html import escape

COLOURS = ["#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7", "#56b4e9"]
LEFT, WIDTH, ROW = 90, 720, 26


def draw(leads: dict[str, dict[str, float]]) -> str:
    """`leads` has the ratios by workload and peer. The result is SVG, on a logarithmic scale."""
    peers = list(dict.fromkeys(peer for row in leads.values() for peer in row))
    ratios = [1.0, *(ratio for row in leads.values() for ratio in row.values())]
    low, high = math.floor(math.log2(min(ratios))), math.floor(math.log2(max(ratios))) + 1
    bottom = ROW * (len(leads) + 2)

    def across(ratio: float) -> float:
        return round(LEFT + (math.log2(ratio) - low) / (high - low) * (WIDTH - LEFT - 30), 1)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{escape(words)}</text>'

    def dot(x: float, y: float, peer: str) -> str:
        return f'<circle cx="{x}" cy="{y}" r="5" fill="{COLOURS[peers.index(peer)]}"/>'

    parts = [f'<rect width="{WIDTH}" height="100%" fill="white"/>']
    for place, peer in enumerate(peers):
        parts += [
            dot(LEFT + 105 * place, ROW / 2, peer),
            text(LEFT + 105 * place + 9, ROW / 2, peer),
        ]
    for tick in (2.0**power for power in range(low, high + 1)):
        colour = "black" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{across(tick)} {ROW * 1.3}V{bottom - 10}" stroke="{colour}"/>')
        parts.append(text(across(tick), bottom, f"{tick:g}", "middle"))
    for place, (workload, row) in enumerate(leads.items(), 2):
        parts.append(text(10, ROW * place, workload))
        parts += [dot(across(ratio), ROW * place, peer) for peer, ratio in row.items()]
    parts.append(text(WIDTH / 2, bottom + 20, "A peer's round, in Tributary's rounds", "middle"))
    size = f'viewBox="0 0 {WIDTH} {bottom + 35}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
