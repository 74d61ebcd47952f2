"""All that is measured of a table's signals, with no verdict on any."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._core.aliases import Floats, Indices, Masks
from ..._core.families import Family
from ..by_site import SiteEffects, compare_slopes, fit_by_site
from ..sites import TINY, Sites
from .relations import LEVEL, SLOPE, Relations, best_curve
from .roles import EFFECT, Others, Role
from .signals import Signals
from .stakes import USEFUL, Line, Stakes

_FAINT, _NEAR_COPY, _SAME_PATTERN, _IN_STEP = 0.5, 0.7, 0.7, 0.9
_MAX_SUSPECTS, _MAX_PREDICTORS = 60, 60
# Sites do differ in the noise of y, and with this many rows one can show that.
_TRUSTED_DF = 20
_UNWEIGHED = Stakes(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class SignalGroup:
    """Signals that carry one varying relation to y, and the verdict on them."""

    members: Indices
    relations: Relations  # of their mean
    aspect: int
    pvalue: float
    role: Role
    verdict: str = ""
    stakes: Stakes = _UNWEIGHED  # shared with those found with it


class Evidence:
    """A signal that is dropped leaves ``in_play``, and is no longer a witness."""

    def __init__(
        self,
        signals: Signals,
        outcome: Floats,
        sites: Sites,
        family: Family,
        alpha: float,
    ) -> None:
        self.signals, self.outcome, self.sites = signals, outcome, sites
        self.family, self.level = family, alpha / len(signals.columns)
        self.relations = Relations(signals.values, signals.weights, outcome, sites)
        self.others = Others(self.relations, sites)
        self.in_play = np.ones(len(signals.columns), dtype=bool)
        self.filled = self.relations.filled(sites)
        self._patterns = self.relations.patterns(sites)

    def suspects(self, is_kept: Masks) -> list[SignalGroup]:
        """Return the groups whose relation to y varies, the most harmful first."""
        found: list[SignalGroup] = []
        free = self.in_play.copy()
        for anchor in self._varying():
            if not free[anchor] or len(found) == _MAX_SUSPECTS:
                continue
            eligible = free & (is_kept == is_kept[anchor])
            suspect = self.suspect(self._companions(anchor, eligible))
            if suspect.role.name != EFFECT and len(suspect.members) > 1:
                suspect = self.suspect(np.array([anchor]))  # a cause may have joined
            free[suspect.members] = False
            found.append(suspect)
        return self._merged(found, is_kept)

    def _varying(self) -> Indices:
        relations = self.relations
        varies = relations.pvalues < self.level
        # A column that says nothing of y anywhere is no shortcut, however it shifts.
        varies &= relations.informs | varies[SLOPE]
        spread = np.maximum(np.mean(relations.within**2, axis=0), TINY)
        used = np.mean(relations.explained**2, axis=0) / spread
        order = np.argsort(
            -used * (relations.risks * varies).sum(axis=0), kind="stable"
        )
        return order[varies[:, order].any(axis=0)]

    def _merged(self, found: list[SignalGroup], is_kept: Masks) -> list[SignalGroup]:
        """Join the effects that vary in step: dropping one would leave the others."""
        if len(found) < 2:
            return found
        patterns = np.hstack([each.relations.patterns(self.sites) for each in found])
        patterns *= [e.role.name == EFFECT and not is_kept[e.members[0]] for e in found]
        labels = connected_components(np.abs(patterns.T @ patterns) > _IN_STEP)[1]
        merged = []
        for label in np.unique(labels):
            own = [found[i] for i in np.flatnonzero(labels == label)]
            if len(own) > 1:
                whole = self.suspect(np.concatenate([each.members for each in own]))
                own = [whole] if whole.role.is_beyond_doubt else own
            merged += own
        return merged

    def _companions(self, anchor: int, eligible: Masks) -> Indices:
        """Return the anchor, its near copies, and what shares its noise and pattern."""
        ties, by_chance = self.others.ties(self.relations.residuals[:, [anchor]])
        alike = np.sign(ties) * (self._patterns[:, anchor] @ self._patterns)
        joined = (np.abs(ties) > by_chance) & (alike > _SAME_PATTERN)
        joined &= self.relations.pvalues.min(axis=0) < 0.01
        joined |= np.abs(ties) > _NEAR_COPY
        # Copies of one thing err together. Two causes, given y, make up for each other.
        slopes = self.relations.slopes.by_site
        joined &= ties * (slopes[:, anchor] @ slopes) > 0
        joined = (joined | self._other_levels(anchor)) & eligible
        joined[anchor] = False
        return np.append(anchor, np.flatnonzero(joined))

    def _other_levels(self, anchor: int) -> Masks:
        """Tell the other one-hot columns of a category, by their excluding it."""
        values = self.signals.values
        is_high = values == values.max(axis=0)
        is_flag = (is_high | (values == values.min(axis=0))).all(axis=0)
        by_chance = is_high[:, anchor].mean() * is_high.sum(axis=0)
        excluded = ~is_high[is_high[:, anchor]].any(axis=0) & (by_chance > 10)
        return is_flag & is_flag[anchor] & excluded

    def suspect(self, members: Indices) -> SignalGroup:
        within = self.relations.within[:, members]
        weights = self.signals.weights[:, members]
        signs = np.where(within[:, 0] @ within < 0, -1.0, 1.0)
        counts = np.maximum(np.count_nonzero(weights, axis=1), 1)
        mean = (self.signals.values[:, members] @ signs / counts)[:, None]
        mean /= max(mean.std(), TINY)
        own = Relations(mean, weights.max(axis=1)[:, None], self.outcome, self.sites)
        clear = np.flatnonzero(own.pvalues[:, 0] < self.level)
        aspect = int(clear[0]) if len(clear) else int(own.pvalues.argmin())
        # A column's values are tied to its gaps by their very absence.
        rest, columns = self.rest(members), self.signals.columns
        rest = rest[~np.isin(columns[rest], columns[members])]
        role = self.others.role(own, rest[~self._echoes(own)[rest]])
        return SignalGroup(members, own, aspect, float(own.pvalues[aspect, 0]), role)

    def with_echoes(self, suspect: SignalGroup, eligible: Masks) -> SignalGroup:
        """Add the signals from which a model would learn the same shortcut."""
        echoes = self._echoes(suspect.relations) & self.relations.informs & eligible
        rest = self.rest(suspect.members)
        return replace(suspect, members=np.append(suspect.members, rest[echoes[rest]]))

    def _echoes(self, own: Relations) -> Masks:
        """Tell the signals that follow y mainly through a faint tie to this one.

        A hum leaks so into the frequencies beside its own. They carry its varying
        slope, and are no witnesses that it is a cause.
        """
        ties = self.others.ties(own.residuals)[0]
        sizes = self.relations.residuals.std(axis=0) / max(own.residuals.std(), TINY)
        slopes = self.relations.slopes.common
        left = slopes - ties * sizes * own.slopes.common
        is_faint = (np.abs(ties) < _FAINT) & (own.pvalues[SLOPE] < self.level)
        return is_faint & (np.abs(left) < np.abs(slopes) / 2)

    def rest(self, members: Indices | list[int]) -> Indices:
        return np.setdiff1d(np.flatnonzero(self.in_play), members)

    def predictors(self, signals: Indices, limit: int) -> Indices:
        """Return the strongest, but none that just names the site."""
        relations = self.relations
        usable = relations.informs | (np.mean(relations.within**2, axis=0) > 0.8)
        signals = signals[usable[signals]]
        return signals[np.argsort(-relations.strength[signals], kind="stable")[:limit]]

    def leaves_a_model(self, suspects: list[SignalGroup]) -> bool:
        """Tell if the other signals predict y. A constant agrees with every site."""
        rest = self.rest(np.concatenate([each.members for each in suspects]))
        target, weights = suspects[0].relations.target, self.sites.weights
        within = self.sites.centre(target)
        left = np.sum(weights * (within - self.others.predict(target, rest)) ** 2)
        return bool(left < (1 - USEFUL) * np.sum(weights * within**2))

    def effects(self, suspect: SignalGroup, *, adjusted: bool = True) -> SiteEffects:
        """Return y's slope on the suspect, beside the others' prediction or alone."""
        own, rest, family = suspect.relations, suspect.role.prediction, self.family
        terms, target = [own.values], own.target
        if adjusted:
            terms.append(rest / max(rest.std(), TINY))
        elif family.is_quadratic:  # or a curve would differ wherever the suspect shifts
            terms = [best_curve(own.values, target, own.weights, self.sites)]
        return fit_by_site(
            family.marginal,
            family.unstandardised(target),
            [1.0, *(self.sites.centre(term, own.weights) for term in terms)],
            self.sites,
            weights=own.weights,
            prior=family.least_curvature,
            trusted_df=_TRUSTED_DF,
        )[1]

    def shows_from_y(self, suspect: SignalGroup) -> bool:
        """Tell if y's slope on the suspect varies too, unless only its level does.

        A cause whose spread varies follows y differently, but y follows it alike. Its
        slope beside effects of y varies with theirs, so there it is read alone.
        """
        ways = [False, True] if suspect.role.is_oriented else [False]
        return suspect.aspect == LEVEL or any(
            self.effects(suspect, adjusted=way).pvalue < 0.05 for way in ways
        )

    def all_weaken(self, suspect: SignalGroup) -> bool:
        """Tell if the other columns follow y less closely where the suspect does."""
        own, sites = suspect.relations, self.sites
        theirs = Relations(suspect.role.prediction, sites.weights, self.outcome, sites)
        pattern, sizes = _relative(own.slopes), sites.sum(own.weights)[:, 0]
        gaps = sizes @ (_relative(theirs.slopes) - pattern) ** 2
        return bool(theirs.slopes.pvalue < 0.05 and gaps < sizes @ pattern**2 / 3)

    def scales(
        self, effects: list[SignalGroup]
    ) -> Callable[[list[SignalGroup]], Stakes]:
        """Return a function that gives the stakes of some of these effects."""
        fragile = np.array([m for each in effects for m in each.members], dtype=np.intp)
        used = np.append(fragile, self.predictors(self.rest(fragile), _MAX_PREDICTORS))

        @cache
        def without(*members: int) -> Line:
            left = used[~np.isin(used, members)]
            return Line(self.filled, left, fragile, self.outcome, self.sites)

        def weigh(these: list[SignalGroup]) -> Stakes:
            blind = without(*(m for each in these for m in each.members))
            is_oriented = all(each.role.is_oriented for each in these)
            return without().over(blind, may_be_causes=not is_oriented)

        return weigh

    def of_varying_effect(self) -> Iterator[SignalGroup]:
        """Yield the signals in play on which y's slope varies, clearest first."""
        relations, sites = self.relations, self.sites
        target = sites.centre(relations.target, relations.weights)
        forward = compare_slopes(target, relations.within, sites, relations.weights)
        order = np.argsort(-forward.excess, kind="stable")
        for signal in order[(self.in_play & (forward.pvalue < self.level))[order]][:20]:
            suspect = self.suspect(np.array([signal]))
            # Neither a curve nor a changing tie to other columns is a varying effect.
            pvalues = (self.effects(suspect, adjusted=a).pvalue for a in (True, False))
            if max(pvalues) < 0.01:
                yield replace(suspect, aspect=SLOPE, pvalue=forward.pvalue[signal])


def _relative(slopes: SiteEffects) -> Floats:
    """Return each site's departure as a share of the common slope."""
    return slopes.by_site / np.where(slopes.common == 0, TINY, slopes.common) - 1
