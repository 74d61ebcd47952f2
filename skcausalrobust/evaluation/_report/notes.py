"""What failed in a comparison, what is undefined, and what limits its findings."""

from textwrap import shorten
from typing import Any

import pandas as pd

from ..._core.wording import label, listing, place, quoted
from .._engine.scoring import FAILED, UNDEFINED
from .._engine.tables import Results


def write_notes(
    results: Results, tables: dict[str, Any], where: str
) -> tuple[str, ...]:
    """Return what failed, what is undefined, and what limits the findings."""
    problems = tables["problems"]
    notes = describe_failures(problems) + _on_undefined(problems, results)
    notes += _on_data(results) + _on_follow_up(results, tables)
    if small := listing(map(place, results.labels[results.too_small])):
        notes.append(
            f"With so few cases, the score in {small} is mostly chance. It is left out "
            "of the mean and the worst, and counts towards the range for the next "
            f"{where} by its precision."
        )
    n_scored = tables["summary"]["n_scored"].max()
    if n_scored == 2:
        notes.append(
            f"Two {where}s cannot show how much {where}s differ, so there is no range "
            "for the next one."
        )
    if results.rivals and 2 <= n_scored <= 3:
        notes.append(
            f"With {n_scored} scored environments, only a large and consistent "
            "difference can show up in the mean."
        )
    return tuple(notes)


def describe_failures(problems: pd.DataFrame) -> list[str]:
    """Return a sentence for each estimator that failed: where, and why."""
    notes = []
    failed = problems[problems["status"] == FAILED]
    for name, rows in failed.groupby("estimator", sort=False):
        where = listing(map(place, rows["environment"]))
        error = label(shorten(rows["detail"].iloc[0], 400, placeholder=" ..."), 400)
        notes.append(f"{quoted(name)} failed when testing on {where}. In {error}")
    return notes


def _on_undefined(problems: pd.DataFrame, results: Results) -> list[str]:
    notes = []
    undefined = problems[problems["status"] == UNDEFINED]
    for detail, rows in undefined.groupby("detail", sort=False):
        names = rows["estimator"].unique()
        whose = "" if len(names) == len(results.held_out) else f" of {listing(names)}"
        where = listing(map(place, rows["environment"].unique()))
        notes.append(
            f"The score{whose} is undefined, and left out, in {where}: "
            f"{label(detail).rstrip('.')}."
        )
    return notes


def _on_follow_up(results: Results, tables: dict[str, Any]) -> list[str]:
    if (horizon := results.data.family.horizon) is None:
        if not results.data.target.is_censored:
            return []
        return ["To check the predicted risks as well as their order, pass horizon=."]
    notes, sites = [], tables["environments"]
    is_short = sites["risk"].isna() & (sites["longest follow-up"] < horizon)
    if short := listing(map(place, sites.index[is_short])):
        notes.append(
            f"Follow-up ends before the horizon of {horizon:g} in {short}. Nothing is "
            "extrapolated, so there are no figures at the horizon there."
        )
    expected = tables["calibration"]["expected"].groupby(level=0, sort=False).count()
    if names := listing(expected.index[:-1][expected.iloc[:-1] == 0]):
        notes.append(
            f"There is no Brier score, calibration or net benefit for {names}, which "
            "gave a risk score but no risk by the horizon. That takes survival "
            "functions, and training rows that were followed for so long."
        )
    return notes


def _on_data(results: Results) -> list[str]:
    data, notes = results.data, []
    codes, labels = data.environments.codes, data.environments.labels
    if (classes := data.family.classes) is not None:
        spread = pd.Series(codes).groupby(data.strata).nunique().to_numpy()
        if (spread == 1).any() and not results.is_external:
            notes.append(
                "Some classes occur in one environment only, so the models tested "
                f"there have never seen them: {listing(classes[spread == 1])}."
            )
    if data.subjects is not None:
        repeated = (pd.Series(codes).groupby(data.subjects).nunique() > 1).sum()
        if repeated:
            notes.append(
                f"Several environments share subject labels ({repeated} in all). If "
                "these are the same people, the held-out scores are for a new "
                "environment but not for new people."
            )
        alone = pd.Series(data.subjects).groupby(codes).nunique().to_numpy() == 1
        if alone.any():
            notes.append(
                f"There is one subject only in {listing(labels[alone])}, so the "
                "interval there describes that subject alone."
            )
    return notes
