"""Plots as inline SVG. They contain no user-provided text: the legend is in the page, which escapes it."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# After Okabe and Ito's color-blind-safe palette. Each model also has its own marker.
_COLORS = "#3b8fd0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#888888", "#56b4e9"
_MARKERS = ("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼")  # Matplotlib's code, and the glyph
_FOREGROUND = "#010203"  # a sentinel that is replaced by the page's text color, which follows dark mode
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "boustro",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.15,
    **dict.fromkeys(
        ["axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color", "grid.color"], _FOREGROUND
    ),
}


class PlotSeries(NamedTuple):
    model_index: int
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]


def get_legend_key(model_index: int) -> tuple[str, str]:
    """Return a model's color, and its marker as a character."""
    _, glyph = _MARKERS[model_index % len(_MARKERS)]
    return _COLORS[model_index % len(_COLORS)], glyph


def render_plot(
    series: Sequence[PlotSeries], x_label: str, y_label: str, *, invert_x: bool = False, **axes_settings: Any
) -> str:
    """Return a line plot as an `<svg>` element."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((5.2, 3.2), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, **axes_settings)
        for model_index, x, y in series:
            color, _ = get_legend_key(model_index)
            marker, _ = _MARKERS[model_index % len(_MARKERS)]
            axes.plot(x, y, color=color, marker=marker, markersize=4.5, markevery=max(1, len(x) // 8))
        if all(isinstance(value, int) for line in series for value in line.x):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.xaxis.set_inverted(invert_x)
        svg = io.StringIO()
        figure.savefig(
            svg, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return "<svg" + svg.getvalue().partition("<svg")[2].replace(_FOREGROUND, "currentColor")
