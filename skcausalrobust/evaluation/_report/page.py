"""A report's page: the answers first, then the evidence, and the settings last."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ..._core.wording import label
from .html import Block, Picture, Words, picture, render
from .layout import ReportLayout
from .plot import RobustnessDisplay, figure_size
from .plot_calibration import PANEL_SIZE, draw_panel, panels
from .site_tables import calibration, characteristics, pooled_calibration

_HELD_OUT = (
    "Each environment was held out in turn, and scored with a model that had not seen "
    "it. The shuffled score is what a cross-validation that ignores them reports."
)
_INTERVALS = (
    "The intervals of single scores and of the worst are for these environments only. "
    "That of the mean is for new environments like these, so it is wide when there are "
    "few. The range for the next {} is where the true score of one more should lie. "
    "The overall score weighs each by its precision."
)
_CALIBRATION = (
    "Calibration asks whether the predictions can be taken at face value: whether 30% "
    "of the cases that are given a risk of 30% turn out so. Net benefit counts the "
    "true cases that a model finds, less its false alarms, at the risk from which one "
    "would act. A model is worth using where it lies above treating all and none."
)
_NO_EVIDENCE = (
    "No evidence of a difference does not show that there is none: the interval says "
    "how large it could be."
)


def as_page(layout: ReportLayout) -> str:
    report = layout.report
    guide = [_HELD_OUT] * (not report.is_external)
    guide += [_INTERVALS.format(report.place)] * (not report.is_cohort)
    guide += [_CALIBRATION] * report.is_risk + [_NO_EVIDENCE]
    blocks = [
        *_opening(layout),
        layout.differences(),
        *_by_environment(layout),
        *_calibration(layout),
        Words("Who was studied"),
        layout.environments(brief=False, facts=True, scores=False),
        characteristics(report),
        *_closing(layout),
        Words("How to read this", guide),
        layout.models(),
    ]
    return render(layout.plain_title(), layout.subject(), blocks, whole=True)


def as_fragment(layout: ReportLayout) -> str:
    blocks = [
        *_opening(layout),
        layout.environments(brief=True, facts=True, scores=not layout.report.is_cohort),
        calibration(layout.report, layout.report.baseline, brief=True),
        *_closing(layout),
    ]
    return render(layout.plain_title(), layout.subject(), blocks)


def _opening(layout: ReportLayout) -> Iterator[Block]:
    report = layout.report
    for question, answer in report.answers.items():
        yield Words(question, answer.splitlines(), "boxed")
    yield Words("The evidence", report.verdict.splitlines())
    if not report.is_cohort:
        yield _picture(layout, "estimators")
    yield Words("", [layout.key()], "aside")
    yield layout.summary()
    yield layout.other_scores()


def _by_environment(layout: ReportLayout) -> Iterator[Block]:
    report = layout.report
    if report.is_cohort:
        return
    yield Words(f"{report.place.capitalize()} by {report.place}")
    yield _picture(layout, "time" if report.is_ordered else "environments")
    yield layout.environments(brief=False, facts=False, scores=True)
    yield from map(layout.other_scores_of, report.summary.index[:-1])
    if not report.staleness.empty:
        yield Words("How fast does a model go stale?")
        yield _picture(layout, "staleness")


def _calibration(layout: ReportLayout) -> Iterator[Block]:
    report = layout.report
    for name in report.summary.index[:-1]:
        if not (table := calibration(report, name, brief=False)).rows:
            continue
        yield Words(f"Can the predictions of {label(name)} be taken at face value?")
        shown, caption = panels(report, name)
        size = (4.4, 4.0) if len(shown) == 1 else PANEL_SIZE
        yield [
            picture(partial(draw_panel, panel=p), size, f"Calibration in {p.title}")
            for p in shown
        ]
        yield Words("", [caption], "aside")
        yield pooled_calibration(report, name)
        yield table
    if report.net_benefit.shape[1] > 1:
        yield Words("Is it worth acting on?")
        yield _picture(layout, "net_benefit")


def _closing(layout: ReportLayout) -> Iterator[Block]:
    yield layout.shifts()
    if layout.report.notes:
        yield Words("Notes", layout.report.notes, "list")
    yield Words("For the analyst to do next", layout.report.next_steps, "list")


def _picture(layout: ReportLayout, kind: str) -> Picture:
    draw: Any = partial(RobustnessDisplay(layout.report).plot, kind=kind)
    description = f"Held-out results: {kind.replace('_', ' ')}"
    return picture(draw, figure_size(layout.report, kind), description)
