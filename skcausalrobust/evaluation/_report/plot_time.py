"""A report's scores against time, and against the model's age."""

from itertools import cycle
from typing import Any

import numpy as np

from ..._core.plotting import (
    COLOURS,
    FAINT,
    GREY,
    axis_title,
    legend_above,
    literal,
    spaced_ticks,
    tidy,
)
from ..._core.wording import Scale
from .findings import Findings

_MAX_TICKS = 8


def draw_time(ax: Any, report: Findings, scale: Scale) -> None:
    if not report.is_ordered:
        raise ValueError(
            "kind='time' needs periods: pass dates, years or an ordered categorical "
            "as groups."
        )
    labels, names = report.environments.index, report.summary.index
    scores, lows, highs = (
        scale.sign * report.scores[column].to_numpy().reshape(len(names), -1)
        for column in ("score", "low", "high")
    )
    places = np.arange(len(labels))
    for at, colour in zip(range(len(names) - 1), cycle(COLOURS)):
        style = {"color": colour, "markersize": 4 if len(places) < 60 else 0}
        ax.plot(places, scores[at], "o-", label=literal(names[at]), **style)
    # Neither a wide interval nor a poor constant may squeeze the scores together.
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.15 * (high - low), high + 0.15 * (high - low))
    for at, colour in zip(range(len(names) - 1), cycle(COLOURS)):
        ax.fill_between(places, lows[at], highs[at], color=colour, alpha=0.15, lw=0)
    if ((low < scores[-1]) & (scores[-1] < high)).any():
        ax.plot(places, scores[-1], "--", color=GREY, linewidth=1, label="constant")
    if report.n_early:
        span = {"color": FAINT, "zorder": 0, "label": "too short a past to count"}
        ax.axvspan(-0.5, report.n_early - 0.5, **span)
    ticks = spaced_ticks(len(places), _MAX_TICKS)
    ax.set_xticks(ticks, [literal(each, 16) for each in labels[ticks]])
    ax.set(xlim=(-0.5, len(places) - 0.5), xlabel="Held-out period")
    _finish(ax, scale)


def draw_staleness(ax: Any, report: Findings, scale: Scale) -> None:
    if report.staleness.empty:
        raise ValueError(
            "kind='staleness' needs five periods, each tested on the ones before it."
        )
    for colour, (name, scores) in zip(cycle(COLOURS), report.staleness.items()):
        ax.plot(scale.sign * scores, "o-", color=colour, label=literal(name))
    ax.set(xticks=report.staleness.index, xlabel="Periods since the model was trained")
    _finish(ax, scale)


def _finish(ax: Any, scale: Scale) -> None:
    ax.set_ylabel(axis_title(scale))
    tidy(ax, grid="y")
    legend_above(ax, 4)
