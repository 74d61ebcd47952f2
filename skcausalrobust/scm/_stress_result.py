"""The table and the plot of a stress test."""

from typing import Any, Self

import pandas as pd

from .._core.plotting import COLOURS, GREY, axes, axis_title, literal, tidy
from .._core.wording import Scale


class StressTestResult:
    """A model's scores under interventions, as :func:`stress_test` returns them.

    In the frames, higher scores are better; text and the plot show a loss without its
    minus sign.

    Parameters
    ----------
    scores : DataFrame
        One row per score, with the columns ``variable, strength, intervention, repeat,
        score``. Strength 0 is no intervention.
    scoring : str, default="score"
        The name of the score.

    Attributes
    ----------
    scores : DataFrame
        Every score, as given.
    scoring : str
        The name of the score.
    table : DataFrame
        The mean score for each variable (row) and strength (column), under the worse
        direction of a shift. The most harmful variable comes first.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcausalrobust import stress_test
    >>> from skcausalrobust.datasets import make_hospitals
    >>> X, y, _, scm = make_hospitals(return_scm=True, random_state=0)
    >>> model = LogisticRegression(max_iter=1000).fit(X, y)
    >>> result = stress_test(model, scm, strengths=[4], random_state=0)
    >>> result.table.index[0], result.table.columns.tolist()
    ('ward_a', [0.0, 4.0])
    """

    def __init__(self, scores: pd.DataFrame, scoring: str = "score") -> None:
        self.scores = scores
        self.scoring = scoring
        self._worst = _worst_directions(scores)
        means = self._worst["score"].unstack("strength")
        self.table = means.loc[self.summary().index].sort_index(axis="columns")

    def summary(self) -> pd.DataFrame:
        """Return each variable's most harmful intervention, the worst first.

        Returns
        -------
        summary : DataFrame
            By variable: the ``strength`` and ``intervention``, the mean ``score``
            under it, its ``drop`` from no intervention, and that drop's standard error
            ``drop_se``. An intervention under which the score is NaN counts as worst.
        """
        rows = self._worst.reset_index().query("strength > 0")
        rows = rows.sort_values("score", kind="stable", na_position="first")
        rows = rows.drop_duplicates("variable").set_index("variable")
        return rows[["strength", "intervention", "score", "drop", "drop_se"]]

    def plot(self, ax: Any = None) -> "StressTestDisplay":
        """Draw the score against the strength, one line per variable.

        Bands are one standard error. Beyond the eight most harmful, lines are grey.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        display : object
            The picture, with its ``ax_`` and ``figure_``.
        """
        return StressTestDisplay(self).plot(ax)

    def __repr__(self) -> str:
        scale = Scale(self.scoring, self.table)
        return (
            f"Stress test: {scale.name} by strength ({scale.direction})\n"
            f"{self.table.to_string(float_format=scale, max_rows=60)}"
        )


class StressTestDisplay:
    """The picture of a ``result``, with its ``ax_`` and ``figure_``."""

    def __init__(self, result: StressTestResult) -> None:
        self.result = result

    def plot(self, ax: Any = None) -> Self:
        result, ax = self.result, axes(ax, (6.4, 4.4))
        scale = Scale(result.scoring, result.table)
        strengths = result.table.columns
        errors = result._worst["score_se"].unstack("strength")[strengths]
        # Colours follow the model's order, so that they agree between two plots.
        worst = set(result.table.index[: len(COLOURS)])
        named = [name for name in result.scores["variable"].unique() if name in worst]
        for variable, means in (scale.sign * result.table).iterrows():
            if variable not in worst:
                ax.plot(strengths, means, color=GREY, alpha=0.3, linewidth=1, zorder=1)
                continue
            colour, name = COLOURS[named.index(variable)], literal(variable)
            ax.plot(strengths, means, "o-", color=colour, markersize=4, label=name)
            error = errors.loc[variable]
            low, high = means - error, means + error
            ax.fill_between(strengths, low, high, color=colour, alpha=0.2, lw=0)
        ax.legend(title="Intervened on", frameon=False)
        ax.set(xlabel="Strength of the intervention", ylabel=axis_title(scale))
        tidy(ax, grid="y")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _worst_directions(scores: pd.DataFrame) -> pd.DataFrame:
    """Average over repeats, and keep the worse intervention of each strength."""
    baseline = scores[scores["strength"] == 0].groupby("repeat")["score"].first()
    scores = scores.assign(drop=scores["repeat"].map(baseline) - scores["score"])
    means = scores.groupby(["variable", "strength", "intervention"], sort=False).agg(
        score=("score", "mean"),
        score_se=("score", "sem"),
        drop=("drop", "mean"),
        drop_se=("drop", "sem"),
    )
    means = means.sort_values("score", kind="stable", na_position="first")
    means = means.reset_index("intervention")
    return means[~means.index.duplicated()]
