"""Draw a model's bidirectional search of one sentence as SVG, and print its steps as a table.

python scripts/trace.py MODEL SENTENCE PICTURE.svg
"""

import sys
from dataclasses import dataclass
from html import escape
from math import inf
from pathlib import Path
from typing import Any

from tabulate import tabulate

import boustro
from boustro.decoding.beam_search import Hypothesis, SearchStep
from boustro.decoding.generator import SearchTrace

BEAM = 2
CELL_WIDTH, CELL_HEIGHT, ROW_HEIGHT, MARGIN = 112, 40, 52, 12
COLORS = "#1d5fa8", "#b4500f"


@dataclass
class Node:
    """A prefix that was in a beam."""

    step: int
    backward: bool
    rank: int
    tokens: list[int]  # in generation order
    log_prob: float
    parent: "Node | None"


def build_nodes(steps: list[SearchStep]) -> list[Node]:
    nodes = {(backward, ()): Node(0, backward, 0, [], 0, None) for backward in (False, True)}
    for step, (live, _) in enumerate(steps, 1):
        for backward in (False, True):
            prefixes = (prefix for prefix in live if (prefix.order.name == "backward") == backward)
            for rank, (_, generated, log_prob) in enumerate(prefixes):
                parent = nodes[backward, tuple(generated[:-1])]
                nodes[backward, tuple(generated)] = Node(step, backward, rank, [*generated], log_prob, parent)
    return list(nodes.values())


def render_svg(nodes: list[Node], finished: list[Hypothesis], decode: Any) -> str:
    steps = max(node.step for node in nodes)

    def compute_center(node: Node) -> tuple[float, float]:
        """Position a node. The backward beam is mirrored, so that both beams are in reading order."""
        column = steps - node.step if node.backward else node.step
        first_row = 1.1 + (BEAM + 0.8 if node.backward else 0)
        return MARGIN + CELL_WIDTH * (column + 0.5), ROW_HEIGHT * (first_row + node.rank)

    def find_finished(node: Node) -> Hypothesis | None:
        same_direction = (h for h in finished if (h.order.name == "backward") == node.backward)
        return next(
            (h for h in same_direction if list(h.order.to_generation_order(h.tokens)) == node.tokens), None
        )

    winning, node = [], next(node for node in nodes if find_finished(node) is finished[0])
    while node:
        winning.append(id(node))
        node = node.parent
    width, height = 2 * MARGIN + CELL_WIDTH * (steps + 1), ROW_HEIGHT * (2 * BEAM + 1.6)
    lines = [f'<rect width="{width}" height="{height}" fill="white"/>']
    boxes = [
        f'<text x="{MARGIN + 8}" y="24" fill="{COLORS[0]}" text-anchor="start">forward beam →</text>',
        f'<text x="{width - MARGIN - 8}" y="{24 + ROW_HEIGHT * (BEAM + 0.8):.0f}" fill="{COLORS[1]}" '
        'text-anchor="end">← backward beam</text>',
    ]
    for node in nodes:
        (x, y), color, is_winner = compute_center(node), COLORS[node.backward], id(node) in winning
        half = CELL_WIDTH / 2 - 10
        if node.parent:
            (px, py), edge = compute_center(node.parent), -half if node.backward else half
            path = f"M{px + edge} {py:.0f}L{x - edge} {y:.0f}"
            lines.append(f'<path d="{path}" stroke="{color}" stroke-width="{3 if is_winner else 1}"/>')
        text_color, hypothesis = "white" if is_winner else "#222", find_finished(node)
        boxes += [
            f'<rect x="{x - half}" y="{y - CELL_HEIGHT / 2:.0f}" width="{2 * half}" '
            f'height="{CELL_HEIGHT}" rx="6" '
            f'fill="{color if is_winner else "white"}" stroke="{color}"/>',
            f'<text x="{x}" y="{y - 2:.0f}" fill="{text_color}">'
            f"{escape(decode(node.tokens[-1:]) or 'start')}</text>",
            f'<text x="{x}" y="{y + 14:.0f}" fill="{text_color}" font-size="11">{node.log_prob:.2f}'
            f"{f', end {hypothesis.score:.2f}' if hypothesis else ''}</text>",
        ]
    svg_tag = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height:.0f}"'
    style = 'font-family="sans-serif" font-size="15" text-anchor="middle">'
    return "\n".join([f"{svg_tag} {style}", *lines, *boxes, "</svg>\n"])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model = boustro.load(sys.argv[1])
    model.search_trace, tokenizer = SearchTrace([], []), model.bundle.tokenizer
    model.translate(sys.argv[2], direction="both", beam=BEAM, rerank="none", margin=inf)
    nodes, finished = build_nodes(model.search_trace.steps), model.search_trace.nbest
    Path(sys.argv[3]).write_text(render_svg(nodes, finished, tokenizer.decode), encoding="utf-8")

    rows: dict[tuple[int, int], list[str]] = {}
    for node in nodes[2:]:
        text = tokenizer.decode(node.tokens[:: -1 if node.backward else 1])
        rows.setdefault((node.step, node.rank + 1), ["", ""])[node.backward] = f"{text} ({node.log_prob:.2f})"
    print(
        tabulate(
            [[*key, *rows[key]] for key in sorted(rows)],
            ["Step", "Rank", "Forward", "Backward"],
            "github",
        )
    )
    finished_rows = [[tokenizer.decode(h.tokens), h.order.name, h.log_prob, h.score] for h in finished]
    print("\n" + tabulate(finished_rows, ["Finished", "Direction", "Sum", "Score"], "github", ".2f"))


if __name__ == "__main__":
    main()
