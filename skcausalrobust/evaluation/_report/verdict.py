"""A comparison's findings and caveats, in plain words."""

from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import Scale, label, listing, place
from .._engine.scoring import FAILED, OK, UNDEFINED
from .._engine.tables import BETTER, NO_EVIDENCE, NOT_COMPARED, WORSE, Results
from .findings import at_new


class Verdict:
    """``best`` is the estimator that the advice is for: a winner, or the baseline."""

    def __init__(self, results: Results, tables: dict[str, Any], where: str) -> None:
        self.where, self.staleness = where, tables["staleness"]
        self.results, self.summary = results, tables["summary"]
        self.scale = Scale(results.metric.name, tables["scores"]["score"])
        self.rivals = tables["differences"].loc[results.rivals]
        self.rivals["everywhere"] = [
            _everywhere(
                tables["scores"].loc[name][~results.is_early], self.rivals.loc[name]
            )
            for name in results.rivals
        ]
        self.advice, self.best = self._advise()

    def text(self, faults: list[str]) -> str:
        """Return lines on the baseline, calibration and each rival, and the advice."""
        rivals = map(self._on_rival, self.results.rivals)
        lines = [self._on_baseline(), self._on_age(), *faults, *rivals, self.advice]
        return "\n".join(filter(None, lines))

    def next_steps(
        self, is_miscalibrated: bool, shortcuts: list[Any]
    ) -> tuple[str, ...]:
        row, best, steps = self.summary.loc[self.best], _quoted(self.best), []
        task, scale = self.results.data.family.task, self.scale
        where, there = self.where, at_new(self.where)
        if row["status"] != OK:
            return (f"Mend the failures of {best} that the notes list.",)
        if not row["mean"] > self.summary.loc[self.results.constant, "mean"]:
            steps.append(f"Do not use this {there} as it is: a constant does as well.")
        elif np.isfinite(row["next_low"] + row["next_high"]):
            steps.append(
                f"{there.capitalize()} like these, plan for {best} to have "
                f"{scale.name} {scale.interval(row['next_low'], row['next_high'])}."
            )
        if shortcuts and self.best == self.results.baseline:
            steps.append(
                f"Compare Robust{task}, which weighs the price of doing without "
                f"{listing(shortcuts)} against the harm if it fails."
            )
        if is_miscalibrated and where == "period":
            steps.append(
                f"Follow the drift with Adaptive{task}: pass each period's labels to "
                "its adapt as they come."
            )
        elif is_miscalibrated:
            steps.append(
                "Collect a few labelled rows at the new site, and correct the model "
                f"with Adaptive{task}. adaptation_curve says how many are worth having."
            )
        if row["n_scored"] < 5:
            steps.append(
                f"Get data from more environments: {row['n_scored']} say little about "
                f"how much {where}s differ."
            )
        check = f"check the new {where}'s features with describe_shifts(..., X_new=)"
        return (*steps, f"Before use, {check}.")

    def _on_baseline(self) -> str:
        name, scale = self.results.baseline, self.scale
        row = self.summary.loc[name]
        if row["status"] != OK:
            return _unscored(self.results, name)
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
        if row["mean"] <= self.summary.loc[self.results.constant, "mean"]:
            return f"{text} On average it does not beat a constant prediction."
        if beaten := _beaten_by_constant(self.results, name):
            where = listing(map(place, beaten))
            return f"{text} In {where}, a constant prediction beats it."
        return text

    def _on_age(self) -> str:
        name, scale = self.results.baseline, self.scale
        if self.staleness.empty or self.staleness[name].isna().any():
            return ""
        scores = self.staleness[name]
        return (
            f"In the last periods, {_quoted(name)} has {scale.name} "
            f"{scale(scores.iloc[0])} if just trained, and {scale(scores.iloc[-1])} if "
            f"trained {scores.index[-1]} periods before."
        )

    def _on_rival(self, name: str) -> str:
        own, row, scale = self.summary.loc[name], self.rivals.loc[name], self.scale
        rival, baseline = label(name), _quoted(self.results.baseline)
        if own["status"] != OK:
            return _unscored(self.results, name)
        if row["verdict"] == NOT_COMPARED:
            return (
                f"{rival}: {scale.name} {scale(own['mean'])} on average and "
                f"{scale(own['worst'])} at worst, with no baseline to test it against."
            )
        if row["n_better"] == row["n_worse"] == 0:
            return f"{rival}: the same score as {baseline} in every environment."
        ends = scale.change_interval(row["mean_low"], row["mean_high"])
        change = f"({scale.change(row['mean'])}, interval {ends})"
        if row["verdict"] == NO_EVIDENCE and row["everywhere"]:
            return (
                f"{rival}: {row['everywhere']} than {baseline} in each of these "
                "environments, though they are too few or too unlike to be sure of "
                f"new ones {change}."
            )
        link = "from" if row["verdict"] == NO_EVIDENCE else "than"
        text = f"{rival}: {row['verdict']} {link} {baseline} on average {change}."
        if row["worst_verdict"] in (BETTER, WORSE):
            opening = "Its" if row["worst_verdict"] == row["verdict"] else "But its"
            theirs = self.summary.loc[self.results.baseline, "worst"]
            text += (
                f" {opening} worst score is clearly {row['worst_verdict']}: "
                f"{scale(own['worst'])} against {scale(theirs)}."
            )
        return text

    def _advise(self) -> tuple[str, Any]:
        name, means = self.results.baseline, self.summary["mean"]
        rivals = self.rivals[self.rivals["verdict"] != NOT_COMPARED]
        if rivals.empty:
            return "", name
        useful = ~(means <= means.loc[self.results.constant])
        if not useful[[name, *rivals.index]].any():
            text = "None of these estimators beats a constant prediction on average."
            return text, name
        rivals, baseline = rivals[useful[rivals.index]], _quoted(name)
        wins = (rivals["verdict"] == BETTER) | (rivals["everywhere"] == BETTER)
        at_worst = rivals.loc[rivals["worst_verdict"] == BETTER, "worst"]
        if wins.any():
            winner = rivals.loc[wins, "mean"].idxmax()
            return f"The evidence favours {_quoted(winner)} over {baseline}.", winner
        if at_worst.size:
            safer = _quoted(at_worst.idxmax())
            text = f"If the worst case matters most, prefer {safer} to {baseline}."
            return text, name
        return f"Nothing here gives a reason to replace {baseline}.", name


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
    return results.labels[beaten & ~results.is_early].tolist()


def write_notes(
    results: Results, tables: dict[str, Any], where: str
) -> tuple[str, ...]:
    """Return what failed, what is undefined, and what limits the findings."""
    problems = tables["problems"]
    notes = describe_failures(problems) + _on_undefined(problems, results)
    notes += _on_data(results)
    if small := listing(map(place, results.labels[results.too_small])):
        notes.append(
            f"With so few rows, the score in {small} is mostly chance. It is left out "
            "of the mean and the worst, and counts towards the range for the next "
            f"{where} by its precision."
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
