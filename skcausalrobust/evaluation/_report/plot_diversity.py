"""A picture of a diversity curve."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.plotting import INK, legend_above
from .._diversity import diversity_curve
from .._engine.intervals import mean_difference
from .display import CurveDisplay, display_docs, draw_environments


@display_docs
class DiversityCurveDisplay(CurveDisplay):
    """The result of :func:`diversity_curve`: each held-out environment, and the mean.

    The bars are 95% intervals of the change from the first point, paired by held-out
    environment. Environments that lack a score at some point are left out of the mean.

    Parameters
    ----------
    curve : DataFrame
        Scores, with a row for each number of training environments.

    {attributes}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import DiversityCurveDisplay, diversity_curve
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, site = make_shifted_child(100, child_noise=[1, 2, 3], random_state=0)
    >>> curve = diversity_curve(LinearRegression(), X, y, groups=site)
    >>> DiversityCurveDisplay(curve).plot(Figure().add_subplot()).ax_.get_xlabel()
    'Training environments (100 rows in all)'
    """

    _compute = staticmethod(diversity_curve)

    def _draw(self, ax: Any, shown: pd.DataFrame) -> None:
        shown = shown.dropna(how="all")
        counts = shown.index.to_numpy()
        draw_environments(ax, counts, shown, crowded_alpha=0.25)

        complete = shown.dropna(axis=1).to_numpy()
        if complete.size:
            changes = [mean_difference(row, 0.05) for row in complete - complete[0]]
            margins = np.array([change.high - change.value for change in changes])
            margins[0] = np.nan
            style = {"color": INK, "linewidth": 2.2, "elinewidth": 1, "zorder": 3}
            style["label"] = "mean, 95% interval of its change"
            ax.errorbar(counts, complete.mean(axis=1), margins, fmt="o-", **style)

        if counts.max() > 10:
            ax.set_xscale("log")
            ax.minorticks_off()
        ax.set_xticks(counts, map(str, counts))
        n_samples = self.curve.attrs.get("n_samples")
        budget = f" ({n_samples:,} rows in all)" if n_samples else ""
        ax.set_xlabel(f"Training environments{budget}")
        legend_above(ax, 3)
