"""All that is measured of a table's signals, with no verdict on any."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import issparse

from ..._core.aliases import Floats, Indices, Masks
from ..._core.columns import tamed
from ..._core.data import Dataset
from .effects import Effects, fit_effects
from .relations import SLOPE, Relations, bent
from .roles import Others, Role
from .signals import Signals
from .sites import TINY, Comparison, Sites, compare_slopes

# More would only reveal differences too small to act on.
_MAX_ROWS, _MAX_CELLS = 20_000, 20_000_000
_MAX_CLASSES = 20
_FAINT, _NEAR_COPY, _SAME_PATTERN = 0.5, 0.7, 0.7


@dataclass(frozen=True)
class Suspect:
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
        is_classes: bool,
        alpha: float,
    ) -> None:
        self.signals, self.outcome, self.sites = signals, outcome, sites
        self.is_classes, self.level = is_classes, alpha / len(signals.columns)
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

    def suspect(self, members: Indices) -> Suspect:
        within, weights = (
            self.relations.within[:, members],
            self.signals.weights[:, members],
        )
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
        return Suspect(members, own, aspect, float(own.pvalues[aspect, 0]), role)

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

    def predictors(
        self, signals: Indices, limit: int, also: Masks | bool = False
    ) -> Indices:
        """Return the strongest, but none that just names the site."""
        relations = self.relations
        usable = relations.informs | (np.mean(relations.within**2, axis=0) > 0.8)
        signals = signals[(usable | also)[signals]]
        return signals[np.argsort(-relations.strength[signals], kind="stable")[:limit]]

    def effects(self, suspect: Suspect, *, adjusted: bool = True) -> Effects:
        """Return y's slope on the suspect, beside the others' prediction or alone."""
        own, rest = suspect.relations, suspect.role.prediction
        predictors, target = own.values, own.target
        if adjusted:
            predictors = np.column_stack([predictors, rest / max(rest.std(), TINY)])
        elif not self.is_classes:  # or a curve would differ wherever the suspect shifts
            predictors = bent(predictors, target, own.weights, self.sites)
        if self.is_classes:  # past two, those in which it is high against the others
            target = (target > 0).astype(np.float64)
        return fit_effects(target, predictors, own.weights, self.sites, self.is_classes)

    def all_weaken(self, suspect: Suspect) -> bool:
        """Tell if the other columns follow y less closely where the suspect does."""
        own, sizes = suspect.relations, self.sites.sum(suspect.relations.weights)[:, 0]
        pattern = own.slopes.relative()

        def in_step(slopes: Comparison) -> Masks:
            gaps = sizes @ (slopes.relative() - pattern) ** 2
            return (slopes.pvalue < 0.05) & (gaps < sizes @ pattern**2 / 3)

        # Those that visibly do may carry the same shortcut, and are no witnesses.
        rest = self.rest(suspect.members)
        witnesses = rest[~in_step(self.relations.slopes)[rest]]
        if len(witnesses) < len(rest) and not self.relations.informs[witnesses].any():
            return True
        prediction = self.others.predict(own.target, witnesses)
        theirs = Relations(prediction, self.sites.weights, self.outcome, self.sites)
        return bool(in_step(theirs.slopes)[0])

    def of_varying_effect(self) -> Iterator[Suspect]:
        """Yield the signals in play on which y's slope varies, clearest first."""
        relations, sites = self.relations, self.sites
        target = sites.centre(relations.target, relations.weights)
        forward = compare_slopes(target, relations.within, relations.weights, sites)
        order = np.argsort(-forward.excess, kind="stable")
        for signal in order[(self.in_play & (forward.pvalue < self.level))[order]][:20]:
            suspect = self.suspect(np.array([signal]))
            # Neither a curve nor a changing tie to other columns is a varying effect.
            pvalues = (
                self.effects(suspect, adjusted=way).pvalue() for way in (True, False)
            )
            if max(pvalues) < 0.01:
                yield replace(suspect, aspect=SLOPE, pvalue=forward.pvalue[signal])


def evidence_rows(data: Dataset) -> Dataset:
    """Return the rows that an audit reads: of very many, a fixed sample."""
    limit = _MAX_ROWS
    if not issparse(data.X):
        limit = min(limit, max(_MAX_CELLS // data.X.shape[1], 2000))
    rows = (
        np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)
    )
    if len(rows) > limit:
        # Small sites and rare classes keep about 100 rows.
        strata = data.environments.codes[rows] * (data.target.codes.max() + 1)
        strata += data.target.codes[rows]
        sizes = np.bincount(strata)
        floor = min(100, limit / np.count_nonzero(sizes))
        share = np.maximum(limit / len(rows), floor / sizes[strata])
        rows = rows[np.random.default_rng(0).random(len(rows)) < share]
    return data if len(rows) == len(data) else data.take(rows)


def read_outcome(data: Dataset) -> tuple[Floats, float]:
    """Return y, or indicators of its commonest classes, standardised; and the unit."""
    if data.target.classes is None:
        outcome = tamed(data.target.values[:, None])
    else:
        counts = np.bincount(data.target.codes)
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        classes = common.max(keepdims=True) if len(common) <= 2 else common
        outcome = 1.0 * (data.target.codes[:, None] == classes[:_MAX_CLASSES])
    unit = float(outcome.std(axis=0).max()) if np.ptp(outcome) else np.inf
    return (outcome - outcome.mean(axis=0)) / unit, unit
