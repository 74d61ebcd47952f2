"""Choose a method, and say why."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import listing
from .contest import Entry, hold_contest, site_markers
from .evidence import TOO_COSTLY
from .problem import Candidate, Problem
from .shortcuts import ShortcutSearch

_N_FOLDS = 3
_MIN_ROWS = 50
_MIN_CLASS_ROWS = 10
_EXACT = 1e-12
_FIGURES = ["loss", "discrepancy", "pvalue", "unseen_loss"]


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    reason: str
    report: pd.DataFrame


def choose(
    problem: Problem,
    models: list[Any],
    names: list[str],
    rng: np.random.Generator,
    *,
    alpha: float,
    max_shift: float,
) -> Choice:
    """Look for shortcuts, and failing that for a method that wins in unseen sites."""
    if _too_small(problem):
        reason = "There are too few rows, or too few of a second class, to compare."
        return _uncontested(Candidate("pooled", models[0]), reason)

    folds = problem.shuffled_folds(_N_FOLDS, rng)
    search = ShortcutSearch(problem, models, folds, alpha=alpha, max_shift=max_shift)
    # The tests are free of scale, and would find differences in rounding errors.
    if search.pooled.loss <= _EXACT * problem.outcome.var():
        return _uncontested(search.pooled.candidate, "The model predicts y exactly.")
    search.run()
    entries = hold_contest(problem, search) if search.chosen is search.pooled else []
    winners = [entry for entry in entries if entry.objection is None]

    chosen = search.chosen.candidate
    if winners:
        best = min(winners, key=lambda entry: entry.loss)
        chosen = best.candidate
        reason = (
            f"In training environments held out in turn, {_label(chosen, names)!r} "
            f"had {1 - best.loss / entries[0].loss:.0%} less squared error than "
            "pooled training, by more than chance."
        )
    elif chosen.ignored:
        reason = _shortcut_reason(search, names)
    elif search.discrepancy.pvalue > alpha:
        reason = "There is no good evidence that y given X differs by environment."
        if markers := site_markers(problem, search):
            reason += (
                f" But {listing(names[j] for j in markers)} can tell the environments "
                "apart, which would hide a difference."
            )
    else:
        reason = _no_remedy_reason(search, names)
    rows = _rows(search, entries, names)
    return Choice(chosen, reason, _frame(rows, _label(chosen, names)))


def _uncontested(pooled: Candidate, reason: str) -> Choice:
    return Choice(pooled, reason, _frame({"pooled": {}}, "pooled"))


def _too_small(problem: Problem) -> bool:
    if len(problem.y) < _MIN_ROWS:
        return True
    if problem.classes is None:
        return False
    return (pd.Series(problem.y).value_counts() >= _MIN_CLASS_ROWS).sum() < 2


def _label(candidate: Candidate, names: list[str]) -> str:
    if not candidate.ignored:
        return candidate.method + candidate.setting
    return "without " + ", ".join(names[j] for j in candidate.ignored)


def _shortcut_reason(search: ShortcutSearch, names: list[str]) -> str:
    candidate = search.chosen.candidate
    case = search.cases[candidate.ignored]
    return (
        f"How y depends on {listing(names[j] for j in candidate.ignored)} differs by "
        f"environment (p = {case.before.pvalue:.1g}), and "
        f"{_label(candidate, names)} the difference goes. In environments like the "
        f"training ones, this changes the squared error from {search.pooled.loss:.3g} "
        f"to {search.chosen.loss:.3g}."
    )


def _no_remedy_reason(search: ShortcutSearch, names: list[str]) -> str:
    reason = (
        f"y given X differs by environment (p = {search.discrepancy.pvalue:.1g}), "
        "but no method was shown to help. Expect a drop in a new environment."
    )
    costly = [c.reduced for c in search.cases.values() if c.objection == TOO_COSTLY]
    if costly:
        cheapest = min(costly, key=lambda trial: trial.loss)
        reason += (
            f" Training {_label(cheapest.candidate, names)} is steadier, but raises "
            f"the squared error from {search.pooled.loss:.3g} to {cheapest.loss:.3g}. "
            "Raise max_shift if you fear larger shifts."
        )
    return reason


def _rows(
    search: ShortcutSearch, entries: list[Entry], names: list[str]
) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {
        "pooled": {
            "loss": search.pooled.loss,
            "discrepancy": max(search.discrepancy.size, 0.0),
            "pvalue": search.discrepancy.pvalue,
        }
    }
    for case in search.cases.values():
        rows[_label(case.reduced.candidate, names)] = {
            "loss": case.reduced.loss,
            "discrepancy": max(case.rest.size, 0.0),
            "pvalue": case.rest.pvalue,
            "objection": case.objection or "another subset does better",
        }
    for entry in entries:
        row = rows.setdefault(_label(entry.candidate, names), {})
        row["unseen_loss"] = entry.loss
        if np.isnan(entry.loss) or "objection" not in row:
            row["objection"] = entry.objection or "another does better"
    return rows


def _frame(rows: dict[str, dict[str, Any]], chosen: str) -> pd.DataFrame:
    frame = pd.DataFrame(
        list(rows.values()), pd.Index(rows, name="candidate"), _FIGURES, dtype=float
    )
    frame.insert(0, "chosen", frame.index == chosen)
    frame["objection"] = [
        "" if label == chosen else row.get("objection", "")
        for label, row in rows.items()
    ]
    return frame
