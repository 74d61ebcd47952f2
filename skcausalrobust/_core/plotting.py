"""What the plots share."""

import math
from typing import Any

import numpy as np

from .aliases import Indices
from .wording import Scale, label

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, RED = "#0072b2", "#d55e00"
COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", RED, "#7a6a00", "#5d3a9b")
INK, GREY, FAINT = "#1c2329", "#6e7781", "#e6e9ec"


def axes(ax: Any, size: tuple[float, float]) -> Any:
    """Return ``ax``, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def literal(name: Any, width: int = 28) -> str:
    """Return a user's name such that matplotlib draws it as it is."""
    text = label(name, width).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # or a legend would skip it


def axis_title(scale: Scale) -> str:
    name = literal(scale.name, 60)
    return f"{name[:1].upper()}{name[1:]} ({scale.direction})"


def spaced_ticks(n_places: int, limit: int) -> Indices:
    """Return at most ``limit`` evenly spaced places, the last among them."""
    return np.arange(n_places)[:: -math.ceil(n_places / limit)][::-1]


def tidy(ax: Any, grid: str) -> None:
    """Replace the frame with faint lines across the ``grid`` axis."""
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(GREY)
    ax.grid(axis=grid, color=FAINT)
    ax.set_axisbelow(True)
    ax.tick_params(color=GREY)
    ax.tick_params(axis="y", length=0)


def legend_above(ax: Any, n_columns: int) -> None:
    """Explain each label once, above the axes."""
    handles, names = ax.get_legend_handles_labels()
    entries = dict(zip(names, handles, strict=True))
    if entries:
        # A letter takes about a fifteenth of an inch, and the tick labels a quarter.
        column = 0.5 + max(map(len, entries)) / 15
        n_columns = int(
            np.clip(0.85 * ax.figure.bbox.width / ax.figure.dpi / column, 1, n_columns)
        )
        ax.legend(
            entries.values(),
            entries.keys(),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=n_columns,
            frameon=False,
            fontsize="small",
            handletextpad=0.4,
            columnspacing=1.3,
            borderaxespad=0.2,
        )
