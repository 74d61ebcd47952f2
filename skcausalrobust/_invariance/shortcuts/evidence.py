"""All that is measured of a table's signals, with no verdict on any."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices, Masks
from ..._core.families import Family
from ..by_site import SiteEffects, compare_slopes, fit_by_site
from ..sites import TINY, Sites
from .relations import SLOPE, Relations, best_curve
from .roles import Others, Role
from .signals import Signals

_FAINT, _NEAR_COPY, _SAME_PATTERN = 0.5, 0.7, 0.7
# Sites do differ in the noise of y, and with this many rows one can show that.
_TRUSTED_DF = 20


@dataclass(frozen=True)
class SignalGroup:
    """Signals that carry one varying relation to y, and the verdict on them."""

    members: Indices
    relations: Relations  # of their mean
    aspect: int
    pvalue: float
    role: Role
    verdict: str = ""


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
        self._patterns = self.relations.patterns(sites)

    def varying(self) -> Indices:
        """Return the signals whose relation to y varies, the most harmful first."""
        relations = self.relations
        varies = relations.pvalues < self.level
        # A column that says nothing of y anywhere is no shortcut, however it shifts.
        varies &= relations.informs | varies[SLOPE]
        spread = np.maximum(np.mean(relations.within**2, axis=0), TINY)
        used = np.mean(relations.explained**2, axis=0) / spread
        order = np.argsort(
            -used * (relations.risks * varies).sum(axis=0), kind="stable"
        )
        return order[(varies.any(axis=0) & self.in_play)[order]]

    def companions(self, anchor: int, eligible: Masks) -> Indices:
        """Return the anchor, its near copies, and what shares its noise and pattern."""
        ties, by_chance = self.others.ties(self.relations.residuals[:, [anchor]])
        alike = np.sign(ties) * (self._patterns[:, anchor] @ self._patterns)
        joined = (np.abs(ties) > by_chance) & (alike > _SAME_PATTERN)
        joined &= self.relations.pvalues.min(axis=0) < 0.01
        joined |= np.abs(ties) > _NEAR_COPY
        # Copies of one thing err together. Two causes, given y, make up for each other.
        slopes = self.relations.slopes.by_site
        joined &= ties * (slopes[:, anchor] @ slopes) > 0
        joined = (joined | self._other_levels(anchor)) & self.in_play & eligible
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
        role = self.others.role(own, rest[~self.echoes(own)[rest]])
        return SignalGroup(members, own, aspect, float(own.pvalues[aspect, 0]), role)

    def echoes(self, own: Relations) -> Masks:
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

    def all_weaken(self, suspect: SignalGroup) -> bool:
        """Tell if the other columns follow y less closely where the suspect does."""
        own, sizes = suspect.relations, self.sites.sum(suspect.relations.weights)[:, 0]
        pattern = _relative(own.slopes)

        def in_step(slopes: SiteEffects) -> Masks:
            gaps = sizes @ (_relative(slopes) - pattern) ** 2
            return (slopes.pvalue < 0.05) & (gaps < sizes @ pattern**2 / 3)

        # Those that visibly do may carry the same shortcut, and are no witnesses.
        rest = self.rest(suspect.members)
        witnesses = rest[~in_step(self.relations.slopes)[rest]]
        if len(witnesses) < len(rest) and not self.relations.informs[witnesses].any():
            return True
        prediction = self.others.predict(own.target, witnesses)
        theirs = Relations(prediction, self.sites.weights, self.outcome, self.sites)
        return bool(in_step(theirs.slopes)[0])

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
