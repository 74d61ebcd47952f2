"""The picture of a fitted ICPSelector's confidence intervals."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._algorithms.invariance.problem import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_FEATURES = 40


def draw_intervals(
    summary: pd.DataFrame,
    intervals: Floats,
    contrasts: list[str],
    title: str,
    ax: "Axes | None",
) -> "Axes":
    """Draw ``intervals``, shape (n_features, n_contrasts, 2), one row to a feature."""
    import matplotlib.pyplot as plt

    priority = np.lexsort([summary["pvalue"], ~summary["searched"], ~summary["causal"]])
    shown = np.sort(priority[:_MAX_FEATURES])
    if len(shown) < len(summary):
        title += f"\n{len(shown)} of {len(summary)} features"
    if ax is None:
        height = 1.5 + 0.25 * len(shown) * np.sqrt(len(contrasts))
        _, ax = plt.subplots(figsize=(6.4, height), layout="constrained")

    causal, rows = summary["causal"].to_numpy()[shown], np.arange(len(shown))
    ax.axvline(0, color="0.3", linewidth=0.8)
    for position, contrast in enumerate(contrasts):
        offset = 0.7 * ((position + 0.5) / len(contrasts) - 0.5)
        for chosen, label, opacity in (
            (causal, contrast or "in every accepted set", 1),
            (~causal, "" if contrast else "not identified", 0.3),
        ):
            lower, upper = intervals[shown[chosen], position].T
            ax.errorbar(
                (lower + upper) / 2,
                rows[chosen] + offset,
                xerr=(upper - lower) / 2,
                # The dot keeps an interval of zero width visible.
                fmt="o",
                markersize=5,
                color=f"C{position}",
                alpha=opacity,
                elinewidth=3,
                capsize=3,
                label=label,
            )
    ax.set_yticks(rows, summary.index[shown], parse_math=False)
    ax.set(ylim=(len(shown) - 0.5, -0.5), title=title)
    for text in ax.legend(fontsize="small").get_texts():
        text.set_parse_math(False)
    return ax
