"""A picture of the suspects of an audit."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.plotting import BLUE, FAINT, GREY, RED, axes, literal, tidy
from .display import display_docs

_MAX_SUSPECTS, _MAX_NAMED_ROWS = 8, 48


@display_docs
class ShortcutDisplay:
    """A forest plot of a :class:`ShortcutReport`, as its ``plot`` method returns.

    Parameters
    ----------
    table, effects : DataFrame
        The report's frames.
    effect_unit : str
        What the effects are measured in.
    confidence_level : float
        The level of the intervals.
    is_ordered : bool, default=False
        Whether the environments are periods, which are drawn in their order.

    {attributes}
    """

    def __init__(
        self,
        table: pd.DataFrame,
        effects: pd.DataFrame,
        effect_unit: str,
        confidence_level: float,
        is_ordered: bool = False,
    ) -> None:
        self.table, self.effects, self.is_ordered = table, effects, is_ordered
        self.effect_unit, self.confidence_level = effect_unit, confidence_level

    def figure_size(self) -> tuple[float, float]:
        n_suspects = min(len(self.table), _MAX_SUSPECTS)
        n_rows = len(self.effects) * n_suspects / max(len(self.table), 1)
        return 8.0, 1.2 + 0.45 * n_suspects + 0.19 * min(n_rows, _MAX_NAMED_ROWS)

    def plot(self, ax: Any = None, *, kind: str | None = None) -> Self:
        """Draw up to eight suspects, with a row for each environment.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        kind : {"effect", "level"}, default=None
            As in :meth:`ShortcutReport.plot`.

        Returns
        -------
        display : ShortcutDisplay
            This display.
        """
        table = self.table.iloc[:_MAX_SUSPECTS]
        kind = kind or ("level" if list(table["varies"][:1]) == ["level"] else "effect")
        if kind not in ("effect", "level"):
            raise ValueError(f"kind must be 'effect' or 'level', but it is {kind!r}.")
        self.ax_ = ax = axes(ax, self.figure_size())
        self.figure_ = ax.figure
        if table.empty:
            ax.text(0.5, 0.5, "No column is suspected.", ha="center", color=GREY)
            ax.set_axis_off()
            return self

        ends = ["low", "high"] if kind == "effect" else ["level_low", "level_high"]
        n_sites = len(self.effects) // len(self.table)
        step = min(1, _MAX_NAMED_ROWS / (n_sites * len(table)))
        top, ticks, shown = 0.0, [], []
        names: list[str] = []
        for name, row in table.iterrows():
            own = self.effects.xs(name)
            own = own if self.is_ordered else own.sort_values(kind)
            colour = RED if row["shortcut"] else BLUE
            title = f"{literal(name, 50)}: {row['verdict']}"
            ax.axhspan(top - 0.6, top + 0.6, color=FAINT, linewidth=0)
            style = {"color": colour, "fontweight": "bold", "va": "center"}
            ax.text(0.01, top, title, transform=ax.get_yaxis_transform(), **style)
            rows = top + 1.3 + step * np.arange(n_sites)
            low, high = own[ends].to_numpy().T
            ax.hlines(rows, low, high, colour, alpha=0.55, linewidth=1.3 * step**0.5)
            ax.plot(own[kind], rows, "o", color=colour, markersize=2 + 2.5 * step)
            if step == 1 or self.is_ordered:
                every = int(np.ceil(1 / step))
                ticks += list(rows[::every])
                names += map(literal, own.index[::every])
            top = rows[-1] + 1.6
            shown.append(own[[kind, *ends]].to_numpy())

        # The interval of one tiny environment must not squeeze all the rest.
        values, lows, highs = np.nan_to_num(np.vstack(shown)).T
        reach = np.median(highs - lows)
        low = min(values.min(), np.quantile(lows, 0.1) - reach, 0)
        high = max(values.max(), np.quantile(highs, 0.9) + reach, 0)
        margin = 0.03 * (high - low) or 1
        ax.set(xlim=(low - margin, high + margin), ylim=(top - 0.8, -0.6))
        ax.set_yticks(ticks, names, fontsize="small")
        ax.set_ylabel("" if ticks else f"Environments, sorted by their {kind}")
        ax.axvline(0, color=GREY, linewidth=0.8, zorder=0.9)
        what = f"Change in {self.effect_unit} for one standard deviation"
        if kind == "level":
            what = "Mean at an average y, in standard deviations"
        ax.set_xlabel(f"{what} ({100 * self.confidence_level:g}% intervals)")
        tidy(ax, grid="x")
        return self
