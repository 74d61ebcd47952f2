"""Pictures of a report."""

from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.plotting import (
    BLUE,
    COLOURS,
    FAINT,
    GREY,
    INK,
    RED,
    axes,
    axis_title,
    legend_above,
    literal,
    tidy,
)
from ..._core.wording import Scale, place
from .._engine.scoring import OK
from .display import display_docs
from .findings import Findings
from .plot_calibration import (
    PANEL_SIZE,
    draw_calibration,
    draw_net_benefit,
    panel_grid,
    panels,
)
from .plot_time import draw_staleness, draw_time
from .site_tables import environment_order

_MAX_NAMED_ROWS = 80
_KINDS = ["estimators", "environments", "calibration", "net_benefit"]
_KINDS += ["time", "staleness"]


@display_docs
class RobustnessDisplay:
    """A picture of a :class:`RobustnessReport`, as its ``plot`` method returns.

    Parameters
    ----------
    report : RobustnessReport
        The result of :func:`compare`.

    {attributes}
    axes_ : list of matplotlib Axes
        The panels that the calibration has within ``ax_``, or else ``ax_`` alone.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import RobustnessDisplay, compare
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, site = make_shifted_child(100, random_state=0)
    >>> report = compare({"pooled": LinearRegression()}, X, y, groups=site)
    >>> RobustnessDisplay(report).plot(Figure().add_subplot()).ax_.get_xlabel()
    'RMSE (lower is better)'
    """

    def __init__(self, report: Findings) -> None:
        self.report = report

    def plot(
        self, ax: Any = None, *, kind: str | None = None, estimator: Any = None
    ) -> Self:
        """Draw the held-out results.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        kind : str, default=None
            What to draw, as in :meth:`RobustnessReport.plot`.
        estimator : str, default=None
            Whose calibration to draw; by default the baseline's.

        Returns
        -------
        display : RobustnessDisplay
            This display.
        """
        report = self.report
        usual = "environments" if report.is_cohort else "estimators"
        kind = kind or ("time" if report.is_ordered else usual)
        if kind not in _KINDS:
            raise ValueError(f"kind must be one of {_KINDS}, but it is {kind!r}.")
        scale = Scale(report.scoring, report.scores["score"])
        name = report.baseline if estimator is None else estimator
        ax = axes(ax, figure_size(report, kind, name))
        self.axes_ = [ax]
        if kind == "calibration":
            self.axes_ = draw_calibration(ax, report, name)
        elif kind == "net_benefit":
            draw_net_benefit(ax, report)
        elif kind in ("time", "staleness"):
            (draw_time if kind == "time" else draw_staleness)(ax, report, scale)
        else:
            draw = _by_estimator if kind == "estimators" else _by_environment
            draw(ax, report, scale)
            ax.set_xlabel(axis_title(scale))
            tidy(ax, grid="x")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def figure_size(report: Findings, kind: str, name: Any = None) -> tuple[float, float]:
    n_estimators = len(report.summary) - 1
    if kind == "calibration":
        n_rows, n_columns = panel_grid(len(panels(report, name)[0]))
        return max(PANEL_SIZE[0] * n_columns, 4.4), max(
            PANEL_SIZE[1] * n_rows + 0.3, 4.4 / n_columns
        )
    if kind == "estimators":
        return 8.5, 1.15 + 0.9 * n_estimators
    if kind == "time":
        return 8.5, 4.2
    if kind != "environments":
        return 6.5, 4.2
    n_rows = len(report.environments)
    height = (0.1 + 0.08 * n_estimators) * max(n_rows + 2, 7)
    return 8.5, min(1.2 + height, 20) if n_rows <= _MAX_NAMED_ROWS else 9


def _grid(report: Findings, column: str, scale: Scale) -> NDArray:
    """Return a column of the scores as (estimators, environments), constant last."""
    values = report.scores[column].to_numpy()
    return scale.sign * values.reshape(len(report.summary), -1)


def _by_estimator(ax: Any, report: Findings, scale: Scale) -> None:
    scores, summary = _grid(report, "score", scale)[:-1], report.summary.iloc[:-1]
    sizes = report.environments["n_rows"].to_numpy()[report.n_early :]
    scores = scores[:, report.n_early :]
    shuffled = scale.sign * summary["shuffled"].to_numpy()
    constant = scale.sign * report.summary["mean"].iloc[-1]
    means = scale.sign * summary[["mean_low", "mean_high"]].to_numpy(float)
    left, right = _limits(np.append(scores, shuffled), constant, means)
    ax.set(xlim=(left, right), ylim=(len(summary) - 0.5, -0.65))
    ax.set_yticks(range(len(summary)), map(literal, summary.index), fontweight="bold")
    areas = 55 if len(sizes) <= 12 else 10 + 70 * sizes / sizes.max()

    def write(text: str, x: float, y: float, colour: str, align: str) -> None:
        shift = {"left": -5, "center": 0, "right": 5}[align]
        style = {"color": colour, "ha": align, "fontsize": "small"}
        ax.annotate(text, (x, y), (shift, 8), textcoords="offset points", **style)

    for y, (_, row) in enumerate(summary.iterrows()):
        ring = {"s": 95, "facecolor": "white", "edgecolor": INK, "linewidth": 1.5}
        if not report.is_external:
            ax.scatter(shuffled[y], y, zorder=3, label="shuffled split", **ring)
        dots = {"color": BLUE, "alpha": 0.6, "linewidth": 0, "zorder": 4}
        ax.scatter(scores[y], [y] * len(sizes), areas, **dots)
        ax.scatter([], [], 55, label="held-out environment", **dots)
        if row["status"] != OK:
            text = f"{row['status']}: see the report's notes"
            ax.text((left + right) / 2, y + 0.3, text, color=RED, ha="center")
            continue

        worst = scale.sign * row["worst"]
        ax.scatter(worst, y, 60, color=RED, zorder=5, label="worst")
        ax.hlines(y, shuffled[y], worst, color=RED, alpha=0.14, linewidth=9)
        name = literal(place(row["worst_environment"]), 22)
        worst_text, claim = f"{scale(row['worst'])} in {name}", scale(row["shuffled"])
        write(
            worst_text, worst, y, RED, "left" if worst < (left + right) / 2 else "right"
        )
        if not report.is_external:  # a line higher, so that the two never meet
            write(f"{claim}\n", shuffled[y], y, INK, "center")

        mean, *ends = scale.sign * row[["mean", "mean_low", "mean_high"]].astype(float)
        level = f"mean, {100 * report.confidence_level:g}% interval"
        ax.plot(mean, y + 0.25, "D-", color=INK, markersize=5, linewidth=1, label=level)
        if row["n_scored"] > 2 or report.is_cohort:
            _interval(ax, sorted(ends), y + 0.25, INK)

    if left < constant < right:
        ax.axvline(constant, color=GREY, linestyle="--", linewidth=1, label="constant")
    legend_above(ax, 5)


def _by_environment(ax: Any, report: Findings, scale: Scale) -> None:
    order, summary = environment_order(report), report.summary
    scores, lows, highs = (
        _grid(report, column, scale)[:, order] for column in ("score", "low", "high")
    )
    columns = ["pooled", "pooled_low", "pooled_high", "next_low", "next_high"]
    estimates = scale.sign * summary[columns].to_numpy(float)
    rows = np.arange(len(order))
    every_end = np.concatenate([lows[:-1], highs[:-1], estimates[:-1]], axis=None)
    left, right = _limits(scores[:-1], scale.sign * summary["mean"].iloc[-1], every_end)
    # With many environments, the pooled row needs more room than one of theirs.
    room, is_named = max(1, len(rows) / 22), len(rows) <= _MAX_NAMED_ROWS
    pooled_row = len(rows) - 0.5 + 0.9 * room
    ax.set(xlim=(left, right), ylim=(pooled_row + 0.7 * room, -0.5))
    ax.axhline(len(rows) - 0.5 + 0.2 * room, color=GREY, linewidth=0.6)

    for row in rows[::2] if is_named else []:
        ax.axhspan(row - 0.5, row + 0.5, color=FAINT, alpha=0.4, linewidth=0, zorder=0)
    offsets = np.linspace(-0.45, 0.45, len(summary) + 1)[1:-1]
    for position, (offset, colour) in enumerate(zip(offsets, cycle(COLOURS))):
        low, high = np.clip([lows[position], highs[position]], left, right)
        width = 1.3 if is_named else 0.5
        ax.hlines(rows + offset, low, high, color=colour, alpha=0.55, linewidth=width)
        for ends, edge, arrow in (low, left, "<"), (high, right, ">"):
            cut = rows[ends == edge] + offset
            if cut.size and is_named:
                ax.plot([edge] * len(cut), cut, arrow, color=colour, clip_on=False)
        name, status = (
            literal(summary.index[position]),
            summary["status"].iloc[position],
        )
        name += "" if status == OK else f" ({status})"
        style = {"color": colour, "markersize": 4.5 if is_named else 2, "label": name}
        ax.plot(scores[position], rows + offset, "o", **style)
        pooled, *bounds = estimates[position]
        if np.isfinite(pooled) and not report.is_cohort:
            y, ends = pooled_row + offset * room, np.clip(bounds[:2], left, right)
            ax.hlines(y, *ends, color=colour, linewidth=4, alpha=0.5)
            if np.isfinite(bounds[2]):
                _interval(ax, sorted(bounds[2:]), y, colour)
            ax.plot(pooled, y, "D", color=colour, markersize=6)
    if ((left < scores[-1]) & (scores[-1] < right)).any():
        ax.plot(scores[-1], rows, "|", color=GREY, markersize=11, label="constant")
    for row in np.flatnonzero(np.isnan(scores[:-1]).all(axis=0)):
        style = {"color": GREY, "ha": "center", "va": "center", "fontsize": "small"}
        ax.text((left + right) / 2, row, "no score", **style)

    ticks = rows if is_named else rows[:: -(-len(rows) // 20)]
    names = map(literal, report.environments.index[order][ticks])
    ax.set_yticks([*ticks, pooled_row], [*names, f"overall, and\nnext {report.place}"])
    ax.get_yticklabels()[-1].set_fontweight("bold")
    if report.is_cohort:
        ax.set_ylim(0.5, -0.5)
    legend_above(ax, 4)


def _limits(scores: NDArray, constant: float, ends: NDArray) -> tuple[float, float]:
    """Frame the scores, and the intervals and the constant unless they lie far out."""
    scores, ends = scores[np.isfinite(scores)], ends[np.isfinite(ends)]
    if not scores.size:
        return 0.0, 1.0
    low, high = scores.min(), scores.max()
    if ends.size:
        usual = np.median(np.abs(ends - np.median(scores)))
        reach = max(high - low, 4 * usual)
        low, high = np.clip(
            [min(low, ends.min()), max(high, ends.max())], low - reach, high + reach
        )
    if low - 2 * (high - low) <= constant <= high + 2 * (high - low):
        low, high = min(low, constant), max(high, constant)
    margin = 0.05 * (high - low) or 0.1 * abs(high) or 1.0
    return low - margin, high + margin


def _interval(ax: Any, ends: list[float], y: float, colour: str) -> None:
    """Draw an interval, with an arrowhead where it runs out of the picture."""
    shown = np.clip(ends, *ax.get_xlim())
    ax.hlines(y, *shown, color=colour, linewidth=1)
    for end, x, arrow in zip(ends, shown, "<>", strict=True):
        marker = "|" if end == x else arrow
        ax.plot(x, y, marker, color=colour, markersize=4.5, clip_on=False)
