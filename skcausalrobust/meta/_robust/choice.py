"""Weigh the sure price of doing without each shortcut against its possible harm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import listing
from ..._invariance.shortcuts import Audit, AuditSummary, HeldOutErrors, Hidden
from ..._invariance.shortcuts.audit import CLEAR, POSSIBLE, TOO_COSTLY
from ..._invariance.shortcuts.evidence import SignalGroup
from .hedge import hedge_weight

_MAX_CLEARED = 3
_UNCLEAR = "the case is not clear enough for its price"
_COLUMNS = [
    "chosen",
    "share",
    "loss",
    "discrepancy",
    "pvalue",
    "unseen_loss",
    "objection",
]
# The share that a hedge may add to the squared error, in sites like the training ones.
_PREMIUM = 0.05
# A lighter hedge would not be worth a second model.
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Choice:
    """No model sees ``hidden``. One that lacks ``doubted`` too gets the ``weight``."""

    hidden: Hidden
    doubted: Hidden
    weight: float
    reason: str
    report: pd.DataFrame


def with_members(report: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    """Add a row for each member of the default model, heaviest first."""
    rows = members.sort_values("weight", ascending=False, kind="stable")
    rows = rows.assign(chosen=False, objection="").add_prefix("member: ", axis=0)
    return pd.concat([report, rows]).rename_axis("candidate")


def choose(audit: Audit, errors: HeldOutErrors, names: list[str], drop: Any) -> Choice:
    summary = AuditSummary(audit, names, errors, _MAX_CLEARED, price_cleared=False)
    sentences = summary.sentences()
    if len(drop):
        sentences.append(f"Dropped on request: {listing(names[j] for j in drop)}.")

    dropped = [each for each in summary.shortcuts if each.verdict == CLEAR]
    if dropped and (bet := _Bet(summary, errors, [], dropped)).weight > 0:
        sentences.append(f"{bet.figures} The case is clear, so the model does without.")
    else:  # this model may get far more from them than the audit's line does
        dropped = []
    rest = [s for s in summary.shortcuts if not (dropped and s.verdict == CLEAR)]
    hedged, weight = [each for each in rest if each.verdict != POSSIBLE], 0.0
    if hedged:
        bet = _Bet(summary, errors, dropped, hedged)
        weight = bet.affordable_weight()
        sentences.append(f"{bet.figures} {bet.outcome(weight)}")
    if kept := [each for each in rest if each.verdict == POSSIBLE]:
        figures = _Bet(summary, errors, dropped, kept).figures
        sentences.append(f"{figures} That is far from sure, so the price is not paid.")

    hidden, doubted = audit.hidden(dropped), audit.hidden(dropped + hedged)
    shares = {doubted: weight} | {hidden: 1 - weight}
    objections = {Hidden(): "it uses columns that are to be left out"}
    objections |= dict.fromkeys([doubted, audit.hidden(summary.shortcuts)], _UNCLEAR)
    for suspect, verdict in zip(
        summary.suspects, summary.table["verdict"], strict=True
    ):
        objections.setdefault(audit.hidden([*summary.shortcuts, suspect]), verdict)
    report = _report(shares, objections, errors, names)
    reason = " ".join(filter(None, [*sentences, errors.note]))
    return Choice(hidden, doubted, weight, reason, report)


class _Bet:
    """The squared errors at stake in some suspects, once others are gone."""

    def __init__(
        self,
        summary: AuditSummary,
        errors: HeldOutErrors,
        gone: list[SignalGroup],
        suspects: list[SignalGroup],
    ) -> None:
        audit, stakes = summary.audit, list(dict.fromkeys(s.stakes for s in suspects))
        self._name, self._shift = listing(map(summary.name, suspects)), audit.max_shift
        self.loss = errors.loss(audit.hidden(gone))
        self.price = errors.loss(audit.hidden(gone + suspects)) - self.loss
        # If the model refused the trials, or a typo made it far worse than a constant
        # in them, go by the audit's line.
        variance = audit.data.target.response.var(axis=0).sum()
        if not self.loss + max(self.price, 0) < 2 * variance:
            self.loss = audit.unit**2 * stakes[0].loss
            self.price = audit.unit**2 * sum(each.price for each in stakes)
        harm = audit.unit**2 * sum(each.harm(audit.max_shift) for each in stakes)
        family = audit.data.target.family
        if family.is_quadratic:  # a line's misfit to a curve is no harm to this model
            harm *= min(self.loss / (audit.unit**2 * stakes[0].loss), 1)
        self.weight = hedge_weight(self.price, harm)
        # No probability is out by more than 1.
        most = np.inf if family.classes is None else min(family.n_scores, 2)
        self._worst = min(self.loss + harm, most)

    def affordable_weight(self) -> float:
        """A doubt gets at most half the weight, and may cost at most the premium."""
        weight = min(self.weight, 1 / 2)
        if weight**2 * self.price > _PREMIUM * self.loss:
            weight = np.sqrt(_PREMIUM * self.loss / self.price)
        return weight if weight >= _LEAST_WEIGHT else 0.0

    @property
    def figures(self) -> str:
        return (
            f"Doing without {self._name} changes the squared error from "
            f"{self.loss:.3g} to {self.loss + self.price:.3g} in environments like the "
            f"training ones. In one that differs {self._shift:g} times as much, "
            f"the error could otherwise rise to {self._worst:.3g}."
        )

    def outcome(self, weight: float) -> str:
        if not weight:
            return "That price is too high to pay."
        return (
            f"The case is not clear, so a model that does without gets {weight:.0%} "
            f"of the weight, which adds about {weight**2 * max(self.price, 0):.2g}."
        )


def _report(
    shares: dict[Hidden, float],
    objections: dict[Hidden, str],
    errors: HeldOutErrors,
    names: list[str],
) -> pd.DataFrame:
    """Return a row for each set of columns that was weighed."""
    rows, heaviest = {}, max(shares, key=shares.__getitem__)
    for hidden in {Hidden(): 0} | shares | objections:
        share, objection = shares.get(hidden, 0.0), objections.get(hidden)
        figures = [np.nan] * 4
        if hidden == Hidden() or share or objection in (TOO_COSTLY, _UNCLEAR):
            figures[:3] = errors.loss(hidden), *errors.discrepancy(hidden)
        gaps = [f"missingness of {names[j]}" for j in hidden.gaps]
        left_out = [names[j] for j in hidden.columns] + gaps
        title = f"without {', '.join(left_out)}" if left_out else "pooled"
        rows[title] = [hidden == heaviest, share, *figures, "" if share else objection]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="candidate"), _COLUMNS)
