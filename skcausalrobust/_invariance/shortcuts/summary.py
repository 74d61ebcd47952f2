"""An audit's findings as tables and sentences."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..._core.wording import label, listing
from ..mechanism import MEAN
from ..samples import read_outcome
from .audit import CLEAR, LIKELY, NOT_TO_BLAME, POSSIBLE, Audit
from .evidence import SignalGroup
from .prices import HeldOutErrors
from .relations import ASPECTS
from .roles import EFFECT

UNUSED = "the model does not use it"

_FACTS = ["varies", "p_value", "role", "harm", "price"]
_COLUMNS = ["shortcut", *_FACTS, "verdict", "columns"]
_EFFECTS = ["n_rows", "effect", "low", "high", "level", "level_low", "level_high"]
_HOW = {
    "slope": "is tied to y more strongly in some environments than in others",
    "noise": "is noisier in some environments than in others",
    "level": "has a level of its own in each environment, at the same y",
}
_VERBS = {CLEAR: "is", LIKELY: "is likely to be", POSSIBLE: "may be"}


class AuditSummary:
    """The shortcuts that a model uses, and the first few suspects that were cleared."""

    def __init__(
        self,
        audit: Audit,
        names: Any,
        errors: HeldOutErrors | None,
        max_cleared: int,
        price_cleared: bool = True,
    ) -> None:
        self.audit, self._names = audit, names
        self.suspects = [*audit.shortcuts, *islice(audit.other_suspects(), max_cleared)]
        self.shortcuts: list[SignalGroup] = []
        rows, unit = [], audit.unit
        if audit.known.horizon is not None:  # that of the prices
            unit = read_outcome(audit.known.data.target)[1]
        for suspect in self.suspects:
            others = [each for each in audit.shortcuts if each is not suspect]
            seeing, blind = audit.hidden(others), audit.hidden([*others, suspect])
            verdict, price = suspect.verdict, np.nan
            is_shortcut = verdict in _VERBS
            if errors is not None and (price_cleared or is_shortcut):
                price = errors.loss(blind) - errors.loss(seeing)
                if is_shortcut and price == 0:
                    verdict, is_shortcut = UNUSED, False
            if is_shortcut:
                self.shortcuts.append(suspect)
            harm = unit**2 * _harm(audit, suspect) if price_cleared else np.nan
            pvalue = min(suspect.pvalue * len(audit.evidence.in_play), 1.0)
            facts = ASPECTS[suspect.aspect], pvalue, suspect.role.name, harm, price
            rows.append((is_shortcut, *facts, verdict, self.column_names([suspect])))
        titles = list(map(self.name, self.suspects))
        index = pd.Index(titles, dtype=object, name="suspect")
        self.table = pd.DataFrame(rows, index, _COLUMNS).astype(
            {"shortcut": bool, "p_value": float, "harm": float, "price": float}
        )

    def column_names(self, suspects: list[SignalGroup]) -> list[Any]:
        return [self._names[j] for j in self.audit.columns(suspects)]

    def name(self, suspect: SignalGroup) -> str:
        values, gaps = (
            [label(self._names[j]) for j in self.audit.columns([suspect], gaps=gaps)]
            for gaps in (False, True)
        )
        return listing(values + [f"missingness of {name}" for name in gaps])

    def sentences(self) -> list[str]:
        """Say how each suspect varies, if it is a shortcut, and what else differs."""
        if not self.audit.is_tested:
            return [
                "There are too few rows, or too little varies, to look for shortcuts."
            ]
        lines = [] if self.shortcuts else ["No shortcut was found."]
        kept = self.table[~self.table["shortcut"]]
        alike = kept.groupby(["varies", "verdict"]).groups
        rows = self.table.iterrows()
        for suspect, (name, row) in zip(self.suspects, rows, strict=True):
            twins = alike.get((row["varies"], row["verdict"]), [name])
            if name != twins[0]:
                continue
            text = f"{name} {_HOW[row['varies']]} ({_as_words(row['p_value'])})"
            if len(suspect.members) > 1:
                text = f"The group of {text}"
            if row["shortcut"]:
                why = "without it, y given X is the same everywhere"
                if suspect.role.fits_an_effect:
                    verb = "behaves like" if row["role"] == EFFECT else "could be"
                    why = f"it {verb} an effect of y"
                text += f", and {why}: it {_VERBS[row['verdict']]} a shortcut."
            else:
                text += f", but is no shortcut: {row['verdict']}."
            if len(twins) > 1:
                text += f" The same goes for {listing(twins[1:], limit=10)}."
            lines.append(text)
        mechanism = self.audit.mechanism()
        if found := mechanism and mechanism.difference(self.audit.alpha):
            given = "the other columns" if self.audit.shortcuts else "X"
            lines.append(f"Given {given}, {found} between environments.")
            if found == MEAN and not self.audit.forward:
                lines[-1] += (
                    " Dropping columns does not mend that: expect a loss in a new one."
                )
        if self.audit.view.scope and self.audit.shortcuts:
            lines.append(f"For the shortcuts, {self.audit.view.scope}.")
        if scope := self.audit.known.scope:
            lines.append(f"For the prices and for y given X, {scope}.")
        return lines

    def effects(self, confidence_level: float) -> pd.DataFrame:
        """Return each suspect's effect on y, and its level at an average y, by site."""
        ends, frames = ndtri(0.5 + confidence_level / 2) * np.array([0, -1, 1]), []
        for suspect in self.suspects:
            evidence, own = self.audit.evidence, suspect.relations
            unit = self.audit.unit if evidence.family.has_dispersion else 1.0
            figures = [evidence.sites.sum(1 * (own.weights > 0))]
            for found, scale in (evidence.effects(suspect), unit), (own.levels, 1):
                errors = np.sqrt(np.where(found.information, found.variances, np.nan))
                figures.append(scale * (found.estimates + ends * errors))
            frames.append(np.hstack(figures))
        labels = self.audit.view.data.environments.labels
        index = pd.MultiIndex(
            levels=[self.table.index, labels],
            codes=np.divmod(np.arange(len(frames) * len(labels)), len(labels)),
            names=["suspect", "environment"],
        )
        values = np.vstack(frames) if frames else np.empty((0, len(_EFFECTS)))
        return pd.DataFrame(values, index, _EFFECTS).astype({"n_rows": int})


def _harm(audit: Audit, suspect: SignalGroup) -> float:
    if suspect.verdict in _VERBS:
        return suspect.stakes.harm(1)
    if suspect.verdict == NOT_TO_BLAME:  # a cause harms by y's slope on it
        return float(audit.evidence.effects(suspect).excess.sum())
    return audit.evidence.scales([suspect])([suspect]).harm(1)


def _as_words(pvalue: float) -> str:
    return "p < 1e-15" if pvalue < 1e-15 else f"p = {pvalue:.1g}"
