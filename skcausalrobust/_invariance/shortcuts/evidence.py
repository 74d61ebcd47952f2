"""All that is measured of a table's signals, with no verdict on any."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..._core.aliases import Floats, Indices, Masks
from ..._core.families import Family
from ..by_site import SiteEffects, compare_slopes, fit_by_site
from ..sites import TINY, Sites
from .relations import LEVEL, SLOPE, Relations, best_curve
from .roles import Others, Role
from .signals import Signals
from .stakes import USEFUL, Line, Stakes

_FAINT, _MAX_PREDICTORS = 0.5, 60
# Sites do differ in the noise of y, and with this many rows one can show that.
_TRUSTED_DF = 20
_SURE_ROLE = 0.1  # an effect and a cause are then ten standard errors apart
_UNWEIGHED = Stakes(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class SignalGroup:
    """Signals that carry one varying relation to y, and the verdict on them."""

    members: Indices
    relations: Relations  # of their mean
    aspect: int
    pvalue: float
    role: Role
    n_sources: int = 1  # of noise: copies of one measurement have one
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
        self.patterns = self.relations.patterns(sites)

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
        role = self.others.role(own, members, rest[~self._echoes(own)[rest]])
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
        """A cause whose spread varies follows y differently, but y follows it alike.

        This test is weak in small sites, and needless if the suspect can be no cause.
        """
        role = suspect.role
        if suspect.aspect == LEVEL or (role.is_oriented and role.error < _SURE_ROLE):
            return True
        return bool(self.effects(suspect, adjusted=False).pvalue < 0.05)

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
        groups = [each.members for each in effects]
        fragile = np.concatenate([np.empty(0, np.intp), *groups])
        used = np.append(fragile, self.predictors(self.rest(fragile), _MAX_PREDICTORS))

        @cache
        def without(*members: int) -> Line:
            left = used[~np.isin(used, members)]
            return Line(self.filled, left, self.outcome, self.sites)

        @cache
        def stakes(members: tuple[int, ...], *, is_oriented: bool) -> Stakes:
            blind = without(*members)
            return without().over(blind, groups, may_be_causes=not is_oriented)

        def weigh(these: list[SignalGroup]) -> Stakes:
            members = tuple(m for each in these for m in each.members)
            return stakes(members, is_oriented=all(e.role.is_oriented for e in these))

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
