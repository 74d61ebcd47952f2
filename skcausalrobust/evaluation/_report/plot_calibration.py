"""A report's calibration curves, and its decision curve."""

from itertools import cycle
from typing import Any

import numpy as np

from ..._core.plotting import BLUE, COLOURS, GREY, INK, legend_above, literal, tidy
from ..._core.wording import place
from .findings import Findings


def draw_calibration(ax: Any, report: Findings, name: Any) -> None:
    curves = report.calibration_curves
    curves = curves[curves.index.get_level_values(0) == name].droplevel(0)
    if curves.empty:
        raise ValueError(
            f"{name!r} has no calibration: that needs one output and, for classes, "
            "predict_proba."
        )
    by_site = list(curves.groupby(level=0, sort=False))
    for colour, (site, bins) in zip(cycle(COLOURS), by_site):
        style = {"color": colour, "label": literal(place(site), 18), "markersize": 4}
        if len(by_site) > len(COLOURS):
            opacity = max(0.12, 2 / np.sqrt(len(by_site)) - 0.1)
            style = {"color": BLUE, "alpha": opacity, "markersize": 2.5}
            style["label"] = "held-out environment"
        ax.plot(bins["expected"], bins["observed"], "o-", linewidth=1.1, **style)
    low, high = curves.min(axis=None), curves.max(axis=None)
    ax.plot([low, high], [low, high], "--", color=GREY, linewidth=1, label="perfect")
    event = literal(report.event, 40)
    titles = f"Predicted {event}", f"Observed {event}"
    if report.is_classes:
        titles = f"Predicted probability: {event}", "Observed share"
    ax.set(xlabel=f"{titles[0]} ({literal(name)})", ylabel=titles[1])
    tidy(ax, grid="both")
    legend_above(ax, 5)


def draw_net_benefit(ax: Any, report: Findings) -> None:
    benefits = report.net_benefit
    if benefits.shape[1] < 2:
        raise ValueError(
            "Net benefit needs two classes, and a model with predict_proba."
        )
    models = benefits.iloc[:, :-1]
    for colour, (name, values) in zip(cycle(COLOURS), models.items()):
        ax.plot(values, color=colour, linewidth=1.8, label=literal(name))
    ax.plot(benefits.iloc[:, -1], "--", color=GREY, linewidth=1, label="treat all")
    ax.axhline(0, color=INK, linewidth=1, label="treat none")
    top = max(benefits.max(axis=None), 1e-3)
    useful = models.index[(models > 0.02 * top).any(axis=1)]
    right = min(1, 1.2 * useful.max()) if len(useful) else 1
    ax.set(xlim=(0, right), ylim=(-0.2 * top, 1.08 * top))
    ax.set_xlabel(f"Probability at which one would act: {literal(report.event, 40)}")
    ax.set_ylabel("Net benefit, in true positives per row")
    tidy(ax, grid="y")
    legend_above(ax, 4)
