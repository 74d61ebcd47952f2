"""A report's calibration curves, and its decision curve."""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._core.plotting import BLUE, COLOURS, GREY, INK, legend_above, literal, tidy
from ..._core.wording import place
from .findings import Findings

PANEL_SIZE, _MAX_PANELS = (2.2, 2.3), 36


class Panel(NamedTuple):
    title: str
    curve: pd.DataFrame
    overall: pd.Series  # the environment's row of the calibration table
    limits: tuple[float, float]


def panels(report: Findings, name: Any) -> tuple[list[Panel], str]:
    """Return the largest environments' panels, in their own order, and a caption."""
    is_known = name in report.summary.index[:-1]
    figures = report.calibration.xs(name) if is_known else report.calibration[:0]
    usable = np.flatnonzero(figures["observed"].notna())
    if not len(usable):
        raise ValueError(
            f"{name!r} has no calibration: that needs one output and, for classes, "
            "predict_proba, or for censored times a horizon and survival functions."
        )
    sizes = report.environments["n_rows"].to_numpy()
    shown = np.sort(usable[np.argsort(-sizes[usable], kind="stable")[:_MAX_PANELS]])
    curves = report.calibration_curves
    curves = curves[curves.index.get_level_values(0) == name]
    own = [curves[curves.index.codes[1] == at] for at in shown]
    drawn = pd.concat([*own, figures.iloc[shown]])[["expected", "observed"]]
    low, high = drawn.min(axis=None), drawn.max(axis=None)
    margin = 0.08 * (high - low) or 0.1 * abs(high) or 1.0
    limits = (
        (0, min(high + margin, 1)) if report.is_risk else (low - margin, high + margin)
    )
    found = [
        Panel(place(figures.index[at]), curve, figures.iloc[at], limits)
        for at, curve in zip(shown, own, strict=True)
    ]
    caption = (
        f"{'The risk that was' if report.is_risk else 'What was'} observed, against "
        f"what was predicted ({report.event}). The curve is a smooth fit with its "
        f"{100 * report.confidence_level:g}% band, if there are rows enough, and the "
        "dot is the mean. A perfect model lies on the dashed line."
    )
    return found, caption + f" These are the {len(shown)} largest." * (
        len(shown) < len(usable)
    )


def panel_grid(n_panels: int) -> tuple[int, int]:
    n_columns = int(np.ceil(np.sqrt(n_panels))) if n_panels > 3 else n_panels
    return -(-n_panels // n_columns), n_columns


def draw_calibration(ax: Any, report: Findings, name: Any) -> list[Any]:
    """Draw the panels in the place of ``ax``, and return their axes."""
    found, axes = panels(report, name)[0], [ax]
    title = f"{literal(name)}: {literal(report.event, 40)}"
    if len(found) > 1:
        if len(ax.figure.axes) == 1:  # a title of its own would meet the panels'
            ax.figure.suptitle(title)
        grid = ax.get_subplotspec().subgridspec(*panel_grid(len(found)))
        axes = [ax.figure.add_subplot(grid[at]) for at in range(len(found))]
        ax.set_axis_off()
    for own, panel in zip(axes, found, strict=True):
        draw_panel(own, panel)
    if len(found) == 1:
        ax.set_title(f"{title}\n{ax.get_title()}", fontsize="medium")
    return axes


def draw_panel(ax: Any, panel: Panel) -> None:
    title, curve, overall, limits = panel
    ax.plot(limits, limits, "--", color=GREY, linewidth=1)
    x = curve["expected"].to_numpy()
    ax.fill_between(x, curve["low"], curve["high"], color=BLUE, alpha=0.18, lw=0)
    ax.plot(x, curve["observed"], color=BLUE, linewidth=1.6)
    ends = overall[["observed_low", "observed_high"]]
    ax.vlines(overall["expected"], *ends, color=INK, linewidth=1)
    ax.plot(overall["expected"], overall["observed"], "o", color=INK, markersize=4)
    ax.set(xlim=limits, ylim=limits, xlabel="Predicted", ylabel="Observed")
    ax.set_title(literal(title, 20), fontsize="medium")
    ax.locator_params(nbins=4, steps=[1, 2, 5, 10])
    tidy(ax, grid="both")


def draw_net_benefit(ax: Any, report: Findings) -> None:
    benefits = report.net_benefit
    if benefits.shape[1] < 2:
        raise ValueError(
            "Net benefit needs two classes and a model with predict_proba, or censored "
            "times and a horizon."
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
    ax.set_xlabel(f"Risk at which one would act\n({literal(report.event, 40)})")
    ax.set_ylabel("Net benefit, in true positives per row")
    tidy(ax, grid="y")
    legend_above(ax, 4)
