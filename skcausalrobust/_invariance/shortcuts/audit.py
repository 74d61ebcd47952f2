"""The one rule by which a column counts as a shortcut.

1. Its relation to y varies between sites, beyond chance.
2. The column is to blame, and not y: it behaves like an effect of y, or without it
   y given the other columns is the same everywhere.
3. Dropping it pays at a site that differs ``max_shift`` times as much as these do.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._core.data import Dataset
from ..mechanism import Mechanism, compare_mechanisms
from ..samples import evidence_rows, read_outcome
from ..sites import Sites
from .evidence import Evidence, SignalGroup
from .prices import Hidden
from .relations import LEVEL, NOISE
from .restoring import shifted_effects, spoilers_of_invariance
from .roles import EFFECT
from .signals import read_signals

ALPHA, MAX_SHIFT = 0.001, 10.0

SHORTCUT = "shortcut"
NOT_TO_BLAME = "it may be a cause"
ALL_WEAKEN = "all columns weaken together"
TOO_COSTLY = "dropping it would not pay"
KEPT_ON_REQUEST = "kept on request"
NO_HARM = "y follows it alike everywhere"

_MIN_ROWS = 50
_MAX_KEPT_SUSPECTS = 60


class Audit:
    """Weighs every column of ``data.X``. No model of the user's enters, and no seed.

    Columns in ``keep`` are never shortcuts, and those in ``drop`` are not looked at.
    """

    def __init__(
        self,
        data: Dataset,
        alpha: float = ALPHA,
        max_shift: float = MAX_SHIFT,
        keep: Any = (),
        drop: Any = (),
    ) -> None:
        self.data = data = evidence_rows(data)
        self.alpha, self.max_shift, self._dropped = (
            alpha,
            max_shift,
            set(map(int, drop)),
        )
        self.shortcuts: list[SignalGroup] = []
        self.cleared: list[SignalGroup] = []
        outcome, self.unit = read_outcome(data.target)
        self.is_tested = len(data) >= _MIN_ROWS and bool(outcome.any())
        if not self.is_tested:
            return
        sites = Sites.of(data)
        signals = read_signals(data.X, outcome, sites)
        self.is_tested = bool(len(signals.columns))
        if self.is_tested:
            self.evidence = Evidence(signals, outcome, sites, data.target.family, alpha)
            self.evidence.in_play &= ~np.isin(signals.columns, drop)
            self._is_kept = np.isin(signals.columns, keep)
            self._weigh_suspects()

    def mechanism(self) -> Mechanism | None:
        """Test y given the columns that remain."""
        hidden = self.hidden(self.shortcuts)
        return compare_mechanisms(self.data, hidden.columns, hidden.gaps)

    def hidden(self, suspects: list[SignalGroup]) -> Hidden:
        """Return what a model must not see, to do without these and the dropped."""
        columns = {*self.columns(suspects, gaps=False), *self._dropped}
        gaps = set(self.columns(suspects, gaps=True)) - columns
        return Hidden(tuple(sorted(columns)), tuple(sorted(gaps)))

    def other_suspects(self) -> Iterator[SignalGroup]:
        """Yield the effects of y that were kept, then causes whose strength varies."""
        effects = [
            s for s in self.cleared if s.verdict in (TOO_COSTLY, KEPT_ON_REQUEST)
        ]
        yield from effects
        verdicts = {int(m): s.verdict for s in self.cleared for m in s.members}
        for suspect in self.evidence.of_varying_effect() if self.is_tested else ():
            verdict = verdicts.get(int(suspect.members[0]), NO_HARM)
            if verdict == NO_HARM and suspect.role.name == EFFECT:
                continue  # its own mechanism is steady, and y's spread is what varies
            if verdict not in (TOO_COSTLY, KEPT_ON_REQUEST):
                yield replace(
                    suspect, verdict=NOT_TO_BLAME if verdict == NO_HARM else verdict
                )

    def columns(
        self, suspects: list[SignalGroup], *, gaps: bool | None = None
    ) -> list[int]:
        """Return their places in the table: all, or those of one kind of signal."""
        return sorted(
            {
                int(self.evidence.signals.columns[member])
                for suspect in suspects
                for member in suspect.members
                if gaps in (None, self.evidence.signals.are_gaps[member])
            }
        )

    def _weigh_suspects(self) -> None:
        evidence = self.evidence
        weighed = np.zeros_like(evidence.in_play)
        for anchor in evidence.varying():
            if weighed[anchor] or len(self.cleared) >= _MAX_KEPT_SUSPECTS:
                continue
            eligible = self._is_kept == self._is_kept[anchor]
            suspect = evidence.suspect(evidence.companions(anchor, eligible))
            if suspect.role.name != EFFECT and len(suspect.members) > 1:
                # A cause may have joined.
                suspect = evidence.suspect(np.array([anchor]))
            weighed[suspect.members] = True
            verdict = self._judge(suspect)
            if verdict == SHORTCUT and self._is_kept[anchor]:
                verdict = KEPT_ON_REQUEST
            if verdict == SHORTCUT:
                self._drop([self._with_echoes(suspect)])
            else:
                self.cleared.append(replace(suspect, verdict=verdict))
        for search in shifted_effects, spoilers_of_invariance:
            free = [s for s in self.cleared if not self._is_kept[s.members].any()]
            self._drop(search(evidence, free, self.max_shift))
        self._merge_shortcuts()

    def _with_echoes(self, suspect: SignalGroup) -> SignalGroup:
        """Add the signals from which a model would learn the same shortcut."""
        evidence = self.evidence
        echoes = evidence.echoes(suspect.relations) & evidence.relations.informs
        rest = evidence.rest(suspect.members)
        joined = rest[(echoes & ~self._is_kept)[rest]]
        return replace(suspect, members=np.append(suspect.members, joined))

    def _drop(self, suspects: list[SignalGroup]) -> None:
        in_play = self.evidence.in_play
        for suspect in suspects:
            in_play[suspect.members] = False
            self.shortcuts.append(replace(suspect, verdict=SHORTCUT))
        self.cleared = [each for each in self.cleared if in_play[each.members].all()]

    def _judge(self, suspect: SignalGroup) -> str:
        """Judge a suspect as an effect of y, which needs no invariance of y itself."""
        evidence, role = self.evidence, suspect.role
        # A lone cause looks like an effect from the side of y's effects. It may shift,
        # or follow y differently as its spread varies; but y follows it alike.
        if suspect.pvalue >= evidence.level:
            return NO_HARM
        if suspect.aspect == LEVEL:
            if not (role.is_oriented and role.name == EFFECT):
                return NO_HARM
        elif evidence.effects(suspect, adjusted=False).pvalue > 0.05 and not (
            role.is_oriented and evidence.effects(suspect).pvalue < 0.05
        ):
            return NO_HARM
        elif evidence.all_weaken(suspect):
            return ALL_WEAKEN
        if role.name != EFFECT:
            return NOT_TO_BLAME
        # In a linear model, risk and price are its squared coefficient times these.
        own, k = suspect.relations, self.data.environments.n_environments
        shifts = self.max_shift**2 * own.risks[:, 0] * k / (k - 1)
        risk = shifts.sum() + 2 * np.sqrt(shifts[NOISE]) * own.residuals.std()
        price = evidence.others.unexplained(own, evidence.rest(suspect.members))
        return SHORTCUT if risk > price else TOO_COSTLY

    def _merge_shortcuts(self) -> None:
        """Report as one the shortcuts that vary in step."""
        found, evidence = self.shortcuts, self.evidence
        if len(found) < 2:
            return
        patterns = np.hstack(
            [each.relations.patterns(evidence.sites) for each in found]
        )
        _, labels = connected_components(np.abs(patterns.T @ patterns) > 0.9)
        self.shortcuts = []
        for label in np.unique(labels):
            own = [found[i] for i in np.flatnonzero(labels == label)]
            if len(own) > 1:
                own = [evidence.suspect(np.concatenate([each.members for each in own]))]
            self.shortcuts.append(replace(own[0], verdict=SHORTCUT))
