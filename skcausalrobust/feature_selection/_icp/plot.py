"""The picture of a fitted ICPSelector's confidence intervals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.aliases import Floats
from ..._core.plotting import COLOURS, GREY, axes, literal, tidy

_MAX_FEATURES = 40


@dataclass(eq=False, repr=False)
class IntervalsDisplay:
    """Draws ``intervals``, of shape (n_features, n_contrasts, 2), on its ``ax_``."""

    summary: pd.DataFrame
    intervals: Floats
    contrasts: list[str]
    title: str
    unit: str

    def plot(self, ax: Any = None) -> Self:
        summary, contrasts, title = self.summary, self.contrasts, self.title
        priority = np.lexsort(
            [summary["pvalue"], ~summary["searched"], ~summary["causal"]]
        )
        shown = np.sort(priority[:_MAX_FEATURES])
        if len(shown) < len(summary):
            title += f"\n{len(shown)} of {len(summary)} features"
        height = 1.5 + 0.25 * max(len(shown) * np.sqrt(len(contrasts)), len(contrasts))
        ax = axes(ax, (8, height))

        causal, rows = summary["causal"].to_numpy()[shown], np.arange(len(shown))
        ax.axvline(0, color=GREY, linewidth=0.8)
        for position, contrast in enumerate(contrasts):
            offset = 0.7 * ((position + 0.5) / len(contrasts) - 0.5)
            is_last = position == len(contrasts) - 1
            for chosen, label, opacity in (
                (causal, literal(contrast) or "in every accepted set", 1),
                (~causal, "pale: not identified" if is_last else "", 0.3),
            ):
                lower, upper = self.intervals[shown[chosen], position].T
                ax.errorbar(
                    (lower + upper) / 2,
                    rows[chosen] + offset,
                    xerr=(upper - lower) / 2,
                    # The dot keeps an interval of zero width visible.
                    fmt="o",
                    markersize=5,
                    color=COLOURS[position % len(COLOURS)],
                    alpha=opacity,
                    elinewidth=3,
                    capsize=3,
                    label=label,
                )
        ax.set_yticks(rows, [literal(name) for name in summary.index[shown]])
        ax.set(ylim=(len(shown) - 0.5, -0.5), title=title, xlabel=self.unit)
        tidy(ax, "y")
        ax.legend(
            loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
        )
        self.ax_, self.figure_ = ax, ax.figure
        return self
