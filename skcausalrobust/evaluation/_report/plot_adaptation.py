"""A picture of an adaptation curve."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.plotting import INK, legend_above
from .._adaptation import adaptation_curve
from .display import CurveDisplay, display_docs, draw_environments


@display_docs
class AdaptationCurveDisplay(CurveDisplay):
    """The result of :func:`adaptation_curve`: each held-out environment, and the mean.

    Environments that lack a score at some point are left out of the mean.

    Parameters
    ----------
    curve : DataFrame
        Scores, with a row for each number of labels.

    {attributes}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import AdaptationCurveDisplay
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, site = make_shifted_child(100, child_noise=[1, 2, 3], random_state=0)
    >>> display = AdaptationCurveDisplay.from_estimator(
    ...     LinearRegression(), X, y, site, n_repeats=2, ax=Figure().add_subplot()
    ... )
    >>> display.curve.index.tolist()
    [0, 3, 10, 30]
    """

    _compute = staticmethod(adaptation_curve)

    def _draw(self, ax: Any, shown: pd.DataFrame) -> None:
        counts = shown.index.to_numpy()
        places = np.log1p(counts)  # a logarithmic axis, with room for zero
        draw_environments(ax, places, shown, crowded_alpha=0.3)
        mean = shown.dropna(axis=1).mean(axis=1)
        ax.plot(places, mean, "o-", color=INK, linewidth=2.2, zorder=3, label="mean")
        for x, value in zip(places, mean, strict=True):
            ax.annotate(
                f"{value:.3g}" if abs(value) < 1000 else f"{value:,.0f}",
                (x, value),
                xytext=(0, 8),
                textcoords="offset points",
                ha="center",
                fontsize="small",
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
            )
        ax.set_xticks(places, map(str, counts))
        ax.set_xlabel("Labelled rows from the environment")
        legend_above(ax, 5)
