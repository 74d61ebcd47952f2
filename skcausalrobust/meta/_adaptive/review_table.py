"""Estimated scores by batch, as a table that draws itself."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.plotting import (
    BLUE,
    GREY,
    RED,
    axes,
    axis_title,
    legend_above,
    literal,
    spaced_ticks,
    tidy,
)
from ..._core.wording import Scale

COLUMNS = ["estimate", "low", "high", "n_rows", "unfamiliar"]
_MAX_TICKS = 12


class _Plots(pd.plotting.PlotAccessor):
    def __call__(self, *options: Any, **named: Any) -> Any:
        """Draw each batch's estimate and range, on ``ax`` or in a new figure.

        With any other argument, this is pandas' own ``plot``.
        """
        table = self._parent
        is_whole = {*COLUMNS} <= {*table} and "scoring" in table.attrs
        if is_whole and len(options) + len(named) <= 1 and {*named} <= {"ax"}:
            return ScoreEstimatesDisplay(table).plot(*options, **named)
        return super().__call__(*options, **named)


class ScoreEstimates(pd.DataFrame):
    """A frame with a row for each batch, which draws itself."""

    _constructor = property(type)
    plot = property(_Plots)


class ScoreEstimatesDisplay:
    """The picture of a ``table``, with its ``ax_`` and ``figure_``."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    def plot(self, ax: Any = None) -> Self:
        table, ax = self.table, axes(ax, (7.5, 4.2))
        scale, usual = (
            Scale(table.attrs["scoring"], table["estimate"]),
            table.attrs["usual"],
        )
        places, odd = np.arange(len(table)), table["unfamiliar"].to_numpy()
        estimate, low, high = scale.sign * table[COLUMNS[:3]].to_numpy().T
        width = float(np.clip(150 / len(table), 1, 7))
        label = f"estimate, with its {100 * table.attrs['coverage']:g}% range"
        for at, colour, marker, name in (
            (~odd, BLUE, "o", label),
            (odd, RED, "D", "rows unlike any seen"),
        ):
            if at.any():
                ax.vlines(places[at], low[at], high[at], colour, lw=width, alpha=0.3)
                style = {"color": colour, "markersize": max(width, 3), "label": name}
                ax.plot(places[at], estimate[at], marker, **style)
        if np.isfinite(usual):
            name = f"usual in held-out training environments: {scale(usual)}"
            ax.axhline(scale.sign * usual, color=GREY, ls="--", lw=1, label=name)
        # One very wide range must not squeeze the others together.
        if np.isfinite(estimate).any():
            reach, (bottom, top) = 3 * np.nanmedian(np.abs(high - low)), ax.get_ylim()
            ends = np.nanquantile([*estimate, scale.sign * usual], [0, 1])
            if reach > 0:
                ax.set_ylim(max(bottom, ends[0] - reach), min(top, ends[1] + reach))
        ticks = spaced_ticks(len(places), _MAX_TICKS)
        names = [literal(each, 21) for each in table.index[ticks]]
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 60 else {}
        ax.set_xticks(ticks, names, **slant)
        ax.set(xlim=(-0.6, len(table) - 0.4), ylabel=axis_title(scale))
        tidy(ax, grid="y")
        legend_above(ax, 2)
        self.ax_, self.figure_ = ax, ax.figure
        return self
