"""The three things that a reader who must decide wants to know, with no jargon."""

from typing import Any

import numpy as np

from ..._core.wording import listing, quoted
from .._engine.scoring import OK
from .calibration_verdict import Faults
from .findings import at_new
from .verdict import FEW_SITES, Verdict

_COIN = "A coin would score 0.5, and a perfect model 1."
_MEANINGS = {
    "roc_auc": "That is how often it ranks a case that has the event above one that "
    f"does not. {_COIN}",
    "accuracy": "That is the share of its answers that are right.",
    "balanced_accuracy": "That is the share of right answers, averaged over classes.",
    "neg_root_mean_squared_error": "That is the size of a typical error.",
    "neg_mean_absolute_error": "That is the size of its average error.",
} | dict.fromkeys(
    ["concordance", "uno_concordance"],
    "That is how often, of two cases, it picks the one that has the event first. "
    + _COIN,
)


def write_answers(
    verdict: Verdict, faults: Faults, shortcuts: list[Any]
) -> dict[str, str]:
    """``faults`` are those of the estimator that the verdict favours."""
    return {
        f"How well will it work {at_new(verdict.where)}?": _how_well(verdict, faults),
        "Which model should we use?": _which(verdict),
        "What should we do first?": _first(verdict, faults, shortcuts),
    }


def _called(verdict: Verdict, name: Any) -> str:
    """A lone model needs no name, and "pooled" is a term of art."""
    if not verdict.results.rivals:
        return "the model"
    is_usual = name == verdict.results.baseline and "pooled" in str(name).lower()
    return "the baseline model" if is_usual else quoted(name)


def _how_well(verdict: Verdict, faults: Faults) -> str:
    row, scale, where = verdict.summary.loc[verdict.best], verdict.scale, verdict.where
    model = _called(verdict, verdict.best)
    if row["status"] != OK:
        return f"This cannot be said, because {model} could not be scored everywhere."
    score = f"{scale(row['mean'])} ({scale.name})"
    direction = f"{scale.direction.capitalize()}."
    meaning = _MEANINGS.get(verdict.results.metric.name, direction)
    if verdict.results.is_cohort:
        ends = scale.interval(row["mean_low"], row["mean_high"])
        opening = f"In this outside cohort, {model} scored {score}."
        spread = f"The true figure here is likely to be {ends}. Other sites may differ."
    else:
        opening = f"Where it had not been trained, {model} scored {score} on average."
        worst, lower = verdict.worst(verdict.best)
        spread = f"It scored {worst}.{lower} " if row["n_scored"] > 1 else ""
        if np.isfinite(row["next_low"]):
            ends = scale.interval(row["next_low"], row["next_high"])
            spread += f"{at_new(where).capitalize()} like these, plan for {ends}."
        else:
            spread += f"There are too few {where}s to give a range for the next one."
    return "\n".join(filter(None, [f"{opening} {meaning}", spread, faults.plain]))


def _which(verdict: Verdict) -> str:
    best, results = verdict.best, verdict.results
    model, usual = _called(verdict, best), _called(verdict, results.baseline)
    same = "giving every case the same prediction"
    if verdict.summary.loc[best, "status"] != OK:
        return f"It is too early to say, since {model} has no overall score."
    if not verdict.beats_constant(best):
        return f"None as yet: {model} did not do clearly better than {same}."
    if not results.rivals:
        return f"Only one was tested. It did better than {same}."
    if best != results.baseline:
        return f"Use {model}. It did better than {usual}, by more than chance."
    text = f"Keep {model}. No other did clearly better on the whole."
    if verdict.safer is not None:
        safer = quoted(verdict.safer)
        text += f" If the worst {verdict.where} matters most, use {safer}."
    return text


def _first(verdict: Verdict, faults: Faults, shortcuts: list[Any]) -> str:
    row, where = verdict.summary.loc[verdict.best], verdict.where
    if row["status"] != OK:
        return "Have the failures that the notes list mended, and run this again."
    if not verdict.beats_constant(verdict.best):
        return (
            "Do not put it to use yet. Either it needs measurements that say more of "
            "the outcome, or there were too few cases here to show that it helps."
        )
    if shortcuts:
        return (
            f"Find out how {listing(shortcuts)} came to be recorded in each {where}. "
            "The link to the outcome changes from one to the next, and may not last."
        )
    if faults.technical:
        return (
            f"Collect the outcomes of some dozens of cases from the new {where}, and "
            "have the predictions corrected with them before anyone acts on one."
        )
    if not faults.is_checked and verdict.results.data.target.is_censored:
        return "Have its predicted risks checked, at the time that matters to you."
    if row["n_scored"] < FEW_SITES:
        return f"Test it on more {where}s, to learn how much they differ."
    return f"Check that the new {where} records its data in the same units and codes."
