"""A comparison's findings and caveats, in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import Scale, label, listing, place, quoted
from .._engine.intervals import paired_bounds, row_variances
from .._engine.pooling import TINY_UNITS
from .._engine.scoring import FAILED, OK
from .._engine.tables import BETTER, NO_EVIDENCE, NOT_COMPARED, WORSE, Results
from .findings import at_new

FEW_SITES = 5


class Verdict:
    """``best`` is the estimator that the advice is for: a winner, or the baseline."""

    def __init__(
        self, results: Results, tables: dict[str, Any], where: str, by_risks: list[Any]
    ) -> None:
        """``by_risks`` are the rivals with a clearly better Brier score, best first."""
        self.by_risks = by_risks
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
        self.advice, self.best, self.safer = self._advise()

    def beats_constant(self, name: Any) -> bool:
        """Tell if it does so in these environments, beyond the luck of their rows."""
        means, results = self.summary["mean"], self.results
        ours, theirs = map(results.bootstrapped, (name, results.constant))
        arms = (
            ours.values - theirs.values - paired_bounds(ours, theirs, results.alpha)[0]
        )
        arms = arms[np.isfinite(arms) & ~results.is_early & ~results.too_small]
        margin = np.linalg.norm(arms) / max(len(arms), 1)
        return bool(means.loc[name] - means.loc[results.constant] > margin)

    def worst(self, name: Any) -> tuple[str, str]:
        """Return the worst score with its place, and a sentence on any worse one.

        A place of a few rows is named first only if it is the worst beyond chance.
        """
        results, scale = self.results, self.scale
        scores, sizes = (
            results.bootstrapped(name),
            results.data.environments.sizes[results.tested],
        )
        counted = np.isfinite(scores.values) & ~results.is_early
        counted = counted if counted.any() else np.isfinite(scores.values)
        values = np.where(counted, scores.values, np.inf)
        is_large = counted & (sizes >= TINY_UNITS) & ~results.too_small
        high = scores.bounds(results.alpha / counted.sum())[1]
        is_named = is_large | (high < values[is_large].min(initial=np.inf))
        named, lowest = np.where(is_named, values, np.inf).argmin(), values.argmin()
        text = f"{scale(values[named])} in the worst ({place(results.labels[named])})"
        if values[lowest] == values[named] or results.too_small[lowest]:
            return text, ""
        return text, (
            f" The worse {scale(values[lowest])} in {place(results.labels[lowest])} "
            f"rests on only {sizes[lowest]} rows."
        )

    def text(self, faults: list[str]) -> str:
        """Return lines on the baseline, calibration and each rival, and the advice."""
        rivals = map(self._on_rival, self.results.rivals)
        lines = [self._on_baseline(), self._on_age(), *faults, *rivals, self.advice]
        return "\n".join(filter(None, lines))

    def next_steps(
        self, is_miscalibrated: bool, shortcuts: list[Any]
    ) -> tuple[str, ...]:
        row, best, steps = self.summary.loc[self.best], quoted(self.best), []
        task, scale = self.results.data.family.task, self.scale
        where, there = self.where, at_new(self.where)
        if row["status"] != OK:
            return (f"Mend the failures of {best} that the notes list.",)
        if not self.beats_constant(self.best):
            steps.append(
                f"Do not use this {there} as it is: a constant may do as well."
            )
        elif np.isfinite(row["next_low"] + row["next_high"]):
            steps.append(
                f"{there.capitalize()} like these, plan for {best} to have "
                f"{scale.name} {scale.interval(row['next_low'], row['next_high'])}."
            )
        if shortcuts and self.results.data.target.is_censored:
            steps.append(f"Compare a model that does without {listing(shortcuts)}.")
        elif shortcuts and self.best == self.results.baseline:
            steps.append(
                f"Compare Robust{task}, which weighs the price of doing without "
                f"{listing(shortcuts)} against the harm if it fails."
            )
        if is_miscalibrated and where == "period" and task != "Survival":
            steps.append(
                f"Follow the drift with Adaptive{task}: pass each period's labels to "
                "its adapt as they come."
            )
        elif is_miscalibrated:
            steps.append(
                "Collect a few labelled rows at the new site, and correct the model "
                f"with Adaptive{task}. adaptation_curve says how many are worth having."
            )
        if row["n_scored"] < FEW_SITES:
            steps.append(
                f"Get data from more environments: with {row['n_scored']}, little is "
                f"known of how much {where}s differ."
            )
        check = f"check the new {where}'s features with describe_shifts(..., X_new=)"
        return (*steps, f"Before use, {check}.")

    def _on_baseline(self) -> str:
        name, scale = self.results.baseline, self.scale
        row = self.summary.loc[name]
        if row["status"] != OK:
            return _unscored(self.results, name)
        text = f"{label(name)}: {scale.name} {scale(row['mean'])}"
        if self.results.is_cohort:
            ends = scale.interval(row["mean_low"], row["mean_high"])
            text += f" ({ends}) in {place(row['worst_environment'])}."
        else:
            worst, lower = self.worst(name)
            text += f" on average in held-out environments, and {worst}"
            if row["n_scored"] > 2 and row["worst_high"] >= row["mean"]:
                text += ", though that may be bad luck"
            text += f".{lower}"
        if np.isfinite(row["shuffled"]) and name not in self.results.frozen:
            text += f" {_on_shuffled(row, scale, self._noise(name))}"
        if not self.beats_constant(name):
            ahead = row["mean"] > self.summary.loc[self.results.constant, "mean"]
            clearly = "clearly " if ahead else ""
            text += f" It does not {clearly}beat a constant prediction"
            return f"{text}{self._overall}."
        if beaten := _beaten_by_constant(self.results, name):
            where = listing(map(place, beaten))
            return f"{text} In {where}, a constant prediction beats it."
        return text

    @property
    def _overall(self) -> str:
        return "" if self.results.is_cohort else " on average"

    def _noise(self, name: Any) -> float:
        """Return the standard error that the sampling of rows gives the mean score."""
        variances = row_variances(self.results.bootstrapped(name).resampled)
        return float(np.sqrt(variances.sum()) / self.summary.loc[name, "n_scored"])

    def _on_age(self) -> str:
        name, scale = self.results.baseline, self.scale
        if self.staleness.empty or self.staleness[name].isna().any():
            return ""
        scores = self.staleness[name]
        return (
            f"In the last periods, {quoted(name)} has {scale.name} "
            f"{scale(scores.iloc[0])} if just trained, and {scale(scores.iloc[-1])} if "
            f"trained {scores.index[-1]} periods before."
        )

    def _on_rival(self, name: str) -> str:
        own, row, scale = self.summary.loc[name], self.rivals.loc[name], self.scale
        rival, baseline = label(name), quoted(self.results.baseline)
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
        text = f"{rival}: {row['verdict']} {link} {baseline}{self._overall} {change}."
        if row["worst_verdict"] in (BETTER, WORSE) and not self.results.is_cohort:
            opening = "Its" if row["worst_verdict"] == row["verdict"] else "But its"
            theirs = self.summary.loc[self.results.baseline, "worst"]
            text += (
                f" {opening} worst score is clearly {row['worst_verdict']}: "
                f"{scale(own['worst'])} against {scale(theirs)}."
            )
        return text

    def _advise(self) -> tuple[str, Any, Any]:
        """Return it, whom it favours, and who is better only in the worst case."""
        name, means = self.results.baseline, self.summary["mean"]
        rivals = self.rivals[self.rivals["verdict"] != NOT_COMPARED]
        if rivals.empty:
            return "", name, None
        useful = ~(means <= means.loc[self.results.constant])
        if not useful[[name, *rivals.index]].any():
            text = (
                f"None of these estimators beats a constant prediction{self._overall}."
            )
            return text, name, None
        rivals, baseline = rivals[useful[rivals.index]], quoted(name)
        wins = (rivals["verdict"] == BETTER) | (rivals["everywhere"] == BETTER)
        at_worst = rivals.loc[rivals["worst_verdict"] == BETTER, "worst"]
        if wins.any():
            winner = rivals.loc[wins, "mean"].idxmax()
            return (
                f"The evidence favours {quoted(winner)} over {baseline}.",
                winner,
                None,
            )
        for winner in self.by_risks:
            if winner in rivals.index and rivals.loc[winner, "verdict"] != WORSE:
                text = f"The evidence favours {quoted(winner)} over {baseline}"
                return f"{text}: its risks have a better Brier score.", winner, None
        if at_worst.size:
            safer = at_worst.idxmax()
            text = (
                f"If the worst case matters most, prefer {quoted(safer)} to {baseline}."
            )
            return text, name, safer
        return f"Nothing here gives a reason to replace {baseline}.", name, None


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
        return f"{quoted(name)} has no defined score in any environment."
    return (
        f"{quoted(name)} failed with {statuses.count(FAILED)} of {len(statuses)} "
        "environments held out, so it has no overall score."
    )


def _on_shuffled(row: pd.Series, scale: Scale, noise: float) -> str:
    def size(drop: float) -> str:
        return scale(scale.sign * max(drop, 0))

    text = f"A shuffled split would have claimed {scale(row['shuffled'])}"
    if row["drop"] <= 2 * noise or size(row["drop"]) == size(0):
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
