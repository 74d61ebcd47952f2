"""Choose a method, and say why."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .contest import Entry, hold_contest
from .problem import Candidate, Problem
from .shortcuts import ShortcutSearch

_N_FOLDS = 3
_MIN_ROWS = 50
_MIN_CLASS_ROWS = 10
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
        pooled = Candidate("pooled", models[0])
        reason = "There are too few rows to compare the environments."
        return Choice(pooled, reason, _frame({"pooled": {}}, "pooled"))

    folds = problem.shuffled_folds(_N_FOLDS, rng)
    search = ShortcutSearch(problem, models, folds, alpha=alpha, max_shift=max_shift)
    search.run()
    entries = hold_contest(problem, search) if search.chosen is search.pooled else []
    winners = [entry for entry in entries if entry.wins]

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
    else:
        reason = (
            f"y given X differs by environment (p = {search.discrepancy.pvalue:.1g}), "
            "but no method was shown to help. Expect a drop in a new environment."
        )
    rows = _rows(search, entries, names)
    return Choice(chosen, reason, _frame(rows, _label(chosen, names)))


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
        f"y given X differs by environment (p = {case.before.pvalue:.1g}), and "
        f"{_label(candidate, names)} the difference goes. In environments like the "
        f"training ones, this changes the squared error from {search.pooled.loss:.3g} "
        f"to {search.chosen.loss:.3g}."
    )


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
        if entry is not entries[0]:
            row.setdefault("objection", "not the clear best in unseen environments")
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
