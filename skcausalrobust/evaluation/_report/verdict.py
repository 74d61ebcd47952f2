"""A comparison's findings and caveats, in plain words."""

from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import Scale, label, listing, place
from .._engine.scoring import FAILED, OK, UNDEFINED
from .._engine.tables import BETTER, NO_EVIDENCE, NOT_COMPARED, WORSE, Results


def write_verdict(results: Results, tables: dict[str, Any], faults: list[str]) -> str:
    """Return lines on the baseline, on calibration, on each rival, and the advice."""
    scale = Scale(results.metric.name, tables["scores"]["score"])
    summary, rivals = tables["summary"], _rivals(results, tables)
    lines = [_on_baseline(results, summary, scale), *faults]
    lines += [_on_rival(results, n, summary, rivals, scale) for n in results.rivals]
    lines.append(_advice(results, summary, rivals)[0])
    return "\n".join(filter(None, lines))


def favourite(results: Results, tables: dict[str, Any]) -> Any:
    """Return the estimator that the advice is for: a winner, or else the baseline."""
    return _advice(results, tables["summary"], _rivals(results, tables))[1]


def next_steps(
    results: Results,
    tables: dict[str, Any],
    best: Any,
    is_miscalibrated: bool,
    shortcuts: list[Any],
) -> tuple[str, ...]:
    row, steps = tables["summary"].loc[best], []
    task = results.data.family.task
    if row["status"] != OK:
        return (f"Mend the failures of {_quoted(best)} that the notes list.",)
    if not row["mean"] > tables["summary"].loc[results.constant, "mean"]:
        steps.append("Do not use this at a new site as it is: a constant does as well.")
    elif np.isfinite(row["next_low"] + row["next_high"]):
        scale = Scale(results.metric.name, tables["scores"]["score"])
        steps.append(
            f"At a new site like these, plan for {_quoted(best)} to have {scale.name} "
            f"{scale.interval(row['next_low'], row['next_high'])}."
        )
    if shortcuts and best == results.baseline:
        steps.append(
            f"Compare a model without {listing(shortcuts)}: Robust{task} leaves out "
            "such shortcuts."
        )
    if is_miscalibrated:
        steps.append(
            f"Collect a few labelled rows at the new site, and correct the model with "
            f"Adaptive{task}. adaptation_curve says how many are worth having."
        )
    if row["n_scored"] < 5:
        steps.append(
            f"Get data from more environments: {row['n_scored']} say little about how "
            "much sites differ."
        )
    steps.append(
        "Before use, check the new site's features with describe_shifts(..., X_new=)."
    )
    return tuple(steps)


def _rivals(results: Results, tables: dict[str, Any]) -> pd.DataFrame:
    rivals = tables["differences"].loc[results.rivals]
    rivals["everywhere"] = [
        _everywhere(tables["scores"].loc[name], rivals.loc[name])
        for name in results.rivals
    ]
    return rivals


def _quoted(name: Any) -> str:
    return f'"{label(name)}"'


def _everywhere(scores: pd.DataFrame, overall: pd.Series) -> str:
    """Tell if a rival wins, or loses, beyond chance in every scored environment."""
    n_scored = scores["difference"].count()
    for finding, n_seen, is_clear in (
        (BETTER, overall["n_better"], scores["difference_low"] > 0),
        (WORSE, overall["n_worse"], scores["difference_high"] < 0),
    ):
        if 1 < n_scored == n_seen == is_clear.sum():
            return finding
    return ""


def _unscored(results: Results, name: str) -> str:
    statuses = [outcome.score.status for outcome in results.held_out[name]]
    if FAILED not in statuses:
        return f"{_quoted(name)} has no defined score in any environment."
    return (
        f"{_quoted(name)} failed with {statuses.count(FAILED)} of {len(statuses)} "
        "environments held out, so it has no overall score."
    )


def _on_baseline(results: Results, summary: pd.DataFrame, scale: Scale) -> str:
    name, row = results.baseline, summary.loc[results.baseline]
    if row["status"] != OK:
        return _unscored(results, name)
    text = (
        f"{label(name)}: {scale.name} {scale(row['mean'])} on average in held-out "
        f"environments, and {scale(row['worst'])} in the worst "
        f"({place(row['worst_environment'])})"
    )
    if row["n_scored"] > 2 and row["worst_high"] >= row["mean"]:
        text += ", though that may be bad luck"
    text += "."
    if np.isfinite(row["shuffled"]):
        text += f" {_on_shuffled(row, scale)}"
    against_constant = row["mean"] - summary.loc[results.constant, "mean"]
    if against_constant <= 0:
        return f"{text} On average it does not beat a constant prediction."
    if beaten := _beaten_by_constant(results, name):
        return (
            f"{text} In {listing(map(place, beaten))}, a constant prediction beats it."
        )
    return text


def _on_shuffled(row: pd.Series, scale: Scale) -> str:
    def size(drop: float) -> str:
        return scale(scale.sign * max(drop, 0))

    text = f"A shuffled split would have claimed {scale(row['shuffled'])}"
    if size(row["drop"]) == size(0):
        return f"{text}."
    text += f", too good by {size(row['drop'])} on average."
    cost_of_new = row["seen"] - row["mean"]
    if cost_of_new < row["drop"] / 2:
        cost = "nothing" if size(cost_of_new) == size(0) else size(cost_of_new)
        text += (
            " That comes mostly from scoring all rows together: within environments "
            f"that split scores {scale(row['seen'])}, so an environment being new "
            f"costs {cost} on average."
        )
    return text


def _beaten_by_constant(results: Results, name: str) -> list[Any]:
    """Return the environments where the constant wins by more than chance."""
    scores = results.bootstrapped(name)
    _, high = scores.bounds(results.alpha / len(scores.values))
    beaten = high < results.bootstrapped(results.constant).values
    return results.labels[beaten].tolist()


def _on_rival(
    results: Results,
    name: str,
    summary: pd.DataFrame,
    differences: pd.DataFrame,
    scale: Scale,
) -> str:
    own, row = summary.loc[name], differences.loc[name]
    if own["status"] != OK:
        return _unscored(results, name)
    if row["verdict"] == NOT_COMPARED:
        return (
            f"{label(name)}: {scale.name} {scale(own['mean'])} on average and "
            f"{scale(own['worst'])} at worst, with no baseline to test it against."
        )
    if row["n_better"] == row["n_worse"] == 0:
        return (
            f"{label(name)}: the same score as {_quoted(results.baseline)} in every "
            "environment."
        )
    link = "from" if row["verdict"] == NO_EVIDENCE else "than"
    interval = (
        f"({scale.change(row['mean'])}, interval "
        f"{scale.change_interval(row['mean_low'], row['mean_high'])})"
    )
    text = (
        f"{label(name)}: {row['verdict']} {link} {_quoted(results.baseline)} "
        f"on average {interval}."
    )
    if row["verdict"] == NO_EVIDENCE and row["everywhere"]:
        text = (
            f"{label(name)}: {row['everywhere']} than {_quoted(results.baseline)} in "
            "each of these environments, though they are too few or too unlike to be "
            f"sure of new ones {interval}."
        )
    elif row["worst_verdict"] in (BETTER, WORSE):
        opening = "Its" if row["worst_verdict"] == row["verdict"] else "But its"
        text += (
            f" {opening} worst score is clearly {row['worst_verdict']}: "
            f"{scale(own['worst'])} against "
            f"{scale(summary.loc[results.baseline, 'worst'])}."
        )
    return text


def _advice(
    results: Results, summary: pd.DataFrame, rivals: pd.DataFrame
) -> tuple[str, Any]:
    rivals = rivals[rivals["verdict"] != NOT_COMPARED]
    if rivals.empty:
        return "", results.baseline
    floor = summary.loc[results.constant]
    useful = ~(summary["mean"] <= floor["mean"])
    if not useful[[results.baseline, *rivals.index]].any():
        return (
            "None of these estimators beats a constant prediction on average.",
            results.baseline,
        )
    rivals = rivals[useful[rivals.index]]
    wins = (rivals["verdict"] == BETTER) | (rivals["everywhere"] == BETTER)
    at_worst = rivals.loc[rivals["worst_verdict"] == BETTER, "worst"]
    baseline = _quoted(results.baseline)
    if wins.any():
        winner = rivals.loc[wins, "mean"].idxmax()
        return f"The evidence favours {_quoted(winner)} over {baseline}.", winner
    if at_worst.size:
        return (
            f"If the worst case matters most, prefer {_quoted(at_worst.idxmax())} to "
            f"{baseline}."
        ), results.baseline
    return f"Nothing here gives a reason to replace {baseline}.", results.baseline


def write_notes(results: Results, tables: dict[str, Any]) -> tuple[str, ...]:
    """Return what failed, what is undefined, and what limits the findings."""
    problems = tables["problems"]
    notes = describe_failures(problems) + _on_undefined(problems, results)
    notes += _on_data(results)
    if small := listing(map(place, results.labels[results.too_small])):
        notes.append(
            f"With so few rows, the score in {small} is mostly chance. It is left out "
            "of the mean and the worst, and counts towards the range for the next site "
            "by its precision."
        )
    n_scored = tables["summary"]["n_scored"].max()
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
        notes.append(f"{_quoted(name)} failed when testing on {where}. In {error}")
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


def _on_data(results: Results) -> list[str]:
    data, notes = results.data, []
    codes, labels = data.environments.codes, data.environments.labels
    if (classes := data.family.classes) is not None:
        spread = pd.Series(codes).groupby(data.strata).nunique().to_numpy()
        if (spread == 1).any():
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
