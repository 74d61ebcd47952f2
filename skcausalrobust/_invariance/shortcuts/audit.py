"""The one rule by which a column counts as a shortcut.

1. Its relation to y varies between sites, and the column is to blame: it behaves like
   an effect of y, or the sites agree without it.
2. That variation does a certain harm to a model, in the units of y.
3. At ``max_shift`` times the variation, the harm exceeds the price of doing without.

The case is *clear* if the blame is beyond doubt, the other columns leave a useful
model, and the harm exceeds the price within the range expected of one more site. Short
of that, a shortcut is *likely* if it surely is an effect of y, and else *possible*.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.data import Dataset
from ..._core.environments import are_periods
from ..horizon import as_known, parts_of
from ..mechanism import Mechanism, compare_mechanisms
from ..samples import evidence_rows, read_outcome
from ..sites import Sites
from .agreement import spoilers
from .evidence import Evidence, SignalGroup
from .prices import Hidden
from .roles import CAUSE, EFFECT
from .signals import read_signals
from .stakes import MAX_SHIFT, RANGE_OF_SPOILER, plausible_shift
from .suspects import find_suspects

ALPHA = 0.001

CLEAR = "shortcut"
LIKELY = "likely shortcut"
POSSIBLE = "possible shortcut"
NOT_TO_BLAME = "it may be a cause"
ALL_WEAKEN = "all columns weaken together"
TOO_COSTLY = "dropping it would not pay"
KEPT_ON_REQUEST = "kept on request"

_MIN_ROWS, _USUAL_SHIFT = 50, 3.0


class Audit:
    """Weighs every column of ``data.X``. No model of the user's enters, and no seed.

    Columns in ``keep`` are never shortcuts, and those in ``drop`` are not looked at.
    ``forward`` says if the environments are periods; by default their labels do.
    ``data`` has the rows for a model to try, and ``view`` the outcome that is audited:
    of a censored one the part that has shortcuts, or else the event by some time.
    """

    shortcuts: list[SignalGroup]
    cleared: list[SignalGroup]

    def __init__(
        self,
        data: Dataset,
        alpha: float = ALPHA,
        max_shift: float = MAX_SHIFT,
        keep: Any = (),
        drop: Any = (),
        forward: bool | None = None,
    ) -> None:
        self.data = evidence_rows(data)
        self.known = self._whole = known = as_known(self.data)
        if known.horizon is not None:  # less the rows that were censored before it
            self._whole = known._replace(data=evidence_rows(known.data))
        self.alpha, self.max_shift = alpha, max_shift
        self.forward = are_periods(data.environments) if forward is None else forward
        self._dropped = set(map(int, drop))
        # Censoring alone makes a cause's tie to one part vary. So there, only what
        # behaves like an effect counts.
        for part in parts_of(self.data):
            self._weigh(part.data, keep, drop)
            self.shortcuts = [s for s in self.shortcuts if s.role.name == EFFECT]
            if self.shortcuts:
                self.view = part
                return
        self.view = self._whole
        self._weigh(self.view.data, keep, drop)

    def _weigh(self, data: Dataset, keep: Any, drop: Any) -> None:
        self.shortcuts, self.cleared = [], []
        outcome, self.unit = read_outcome(data.target)
        self.is_tested = len(data) >= _MIN_ROWS and bool(outcome.any())
        if not self.is_tested:
            return
        sites = Sites.of(data, forward=self.forward)
        signals = read_signals(data.X, outcome, sites)
        self.is_tested = bool(len(signals.columns))
        if self.is_tested:
            family = data.target.family
            self.evidence = Evidence(signals, outcome, sites, family, self.alpha)
            self.evidence.in_play &= ~np.isin(signals.columns, drop)
            self._is_kept = np.isin(signals.columns, keep)
            self._weigh_suspects()

    @property
    def clear(self) -> list[SignalGroup]:
        return [each for each in self.shortcuts if each.verdict == CLEAR]

    def mechanism(self) -> Mechanism | None:
        """Test y given the columns that remain."""
        hidden = self.hidden(self.shortcuts)
        return compare_mechanisms(self._whole.data, hidden.columns, hidden.gaps)

    def clear_if_invariant(self, alpha: float) -> None:
        """Give up merely possible shortcuts, if y given all the columns is the same.

        A cause's slope also varies by site, where it interacts with one that shifts.
        """
        if {each.verdict for each in self.shortcuts} == {POSSIBLE}:
            found = compare_mechanisms(self.view.data)
            if found and found.pvalue > alpha and not found.tells_site:
                self.shortcuts = []

    def hidden(self, suspects: list[SignalGroup]) -> Hidden:
        """Return what a model must not see, to do without these and the dropped."""
        columns = {*self.columns(suspects, gaps=False), *self._dropped}
        gaps = set(self.columns(suspects, gaps=True)) - columns
        return Hidden(tuple(sorted(columns)), tuple(sorted(gaps)))

    def other_suspects(self) -> Iterator[SignalGroup]:
        """Yield the effects of y that were kept, then causes whose strength varies."""
        if self.view is not self._whole:
            return
        effects = [each for each in self.cleared if each.verdict != NOT_TO_BLAME]
        yield from effects
        listed = {member for each in effects for member in each.members}
        for suspect in self.evidence.of_varying_effect() if self.is_tested else ():
            # If an effect's own mechanism is steady, y's spread is what varies.
            if suspect.members[0] not in listed and suspect.role.name != EFFECT:
                yield replace(suspect, verdict=NOT_TO_BLAME)

    def columns(
        self, suspects: list[SignalGroup], *, gaps: bool | None = None
    ) -> list[int]:
        """Return their places in the table: all, or those of one kind of signal."""
        members = [member for suspect in suspects for member in suspect.members]
        if gaps is not None:
            members = [m for m in members if self.evidence.signals.are_gaps[m] == gaps]
        return sorted({int(self.evidence.signals.columns[m]) for m in members})

    def _weigh_suspects(self) -> None:
        evidence = self.evidence
        self.cleared = [
            replace(each, verdict=self._unless_it_pays(each))
            for each in find_suspects(evidence, self._is_kept)
        ]
        self._name(self._riskiest(is_clear=True), is_clear=True)

        free = [s for s in self.cleared if not self._is_kept[s.members].any()]
        free = [each for each in free if each.role.name != CAUSE]
        if found := spoilers(evidence, free, self.max_shift):
            pays = found[0].stakes.gain(self._reach(found, RANGE_OF_SPOILER)) > 0
            self._name(found, is_clear=pays and evidence.leaves_a_model(found))

        self._name(self._riskiest(is_clear=False), is_clear=False)

    def _unless_it_pays(self, suspect: SignalGroup) -> str:
        """Return why a suspect stays, if nothing below makes it a shortcut."""
        if not suspect.role.fits_an_effect or not self.evidence.shows_from_y(suspect):
            return NOT_TO_BLAME
        if self.evidence.all_weaken(suspect):
            return ALL_WEAKEN
        return KEPT_ON_REQUEST if self._is_kept[suspect.members[0]] else TOO_COSTLY

    def _riskiest(self, *, is_clear: bool) -> list[SignalGroup]:
        """Return as many of the effects of y as it saves the most to do without."""
        effects = [each for each in self.cleared if each.verdict == TOO_COSTLY]
        weigh = self.evidence.scales(effects)

        def gain(these: list[SignalGroup]) -> float:
            return weigh(these).gain(self._reach(these) if is_clear else self.max_shift)

        if is_clear:
            effects = [each for each in effects if each.role.is_beyond_doubt]
        effects.sort(key=lambda each: -gain([each]))
        sets = [effects[: size + 1] for size in range(len(effects))]
        sets = list(filter(self.evidence.leaves_a_model, sets)) if is_clear else sets
        best = max(sets, key=gain, default=[])
        if not best or gain(best) <= 0:
            return []
        found = (self.evidence.with_echoes(each, ~self._is_kept) for each in best)
        return [replace(each, stakes=weigh(best)) for each in found]

    def _name(self, suspects: list[SignalGroup], *, is_clear: bool) -> None:
        in_play = self.evidence.in_play
        for suspect in suspects:
            in_play[suspect.members] = False
            short_of_clear = LIKELY if suspect.role.is_beyond_doubt else POSSIBLE
            verdict = CLEAR if is_clear else short_of_clear
            self.shortcuts.append(replace(suspect, verdict=verdict))
        self.cleared = [each for each in self.cleared if in_play[each.members].all()]

    def _reach(self, suspects: list[SignalGroup], share: float = 0.99) -> float:
        """Return the shift within which these must fail, for a clear case.

        One relation may be wild, though a few sites do not show it. Several that vary
        apart from each other are how ordinary sensors behave, and get no such benefit.
        """
        reach = plausible_shift(self.evidence.sites.n_sites, share)
        is_alone = sum(each.n_sources for each in suspects) == 1
        return min(reach, self.max_shift, np.inf if is_alone else _USUAL_SHIFT)
