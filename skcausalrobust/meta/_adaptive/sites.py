"""What the training sites teach about a new one, and what its own labels add."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from ..._core.aliases import Floats, Indices, Masks, Values
from ..._core.data import Dataset
from ..._core.families import Family
from ..._core.targets import EDGE
from .coverage import UnseenErrors, held_out_scores, site_bound
from .departures import OFFSET, Departure, Rows, Variances, fit_departures, fit_new_site

# Before any site is seen, each kind of effect is taken to be slight. A few training
# sites that happen to agree then cannot rule a difference out.
_SLIGHT = Variances(np.full(3, 0.05), noise=1.0, strength=1.0)
# The training sites count as this many against the new site's own evidence.
_STRENGTH = 2.0
_SMALLEST_SCALE = 0.05
# More rows would add time, and under 1% to the accuracy.
MAX_LABELS, _ROWS_PER_SITE, _MAX_SITES = 20_000, 400, 100


@dataclass(frozen=True)
class Link:
    """Between a model's predictions and the scores that the effects move."""

    family: Family
    unit: float = 1.0
    centre: Floats | float = 0.0

    @classmethod
    def learn(cls, expected: Floats, data: Dataset) -> Self:
        """Take the unit and the centre from predictions for rows that were held out."""
        link, target = cls(data.target.family), data.target
        if target.family.has_dispersion:
            errors = target.residuals(expected)[:, 0]
            noise = _noise(errors, weighted_members(data), target.encoded.std())
            link = replace(link, unit=noise)
        return replace(link, centre=link.scores(expected, target.encoded).mean(axis=0))

    def scores(self, prediction: Floats, y: Values | None = None) -> Floats:
        return self.family.link(self.family.expected(prediction, y), EDGE) / self.unit

    def prediction(self, scores: Floats) -> Floats:
        return self.family.prediction(scores * self.unit)

    def rows(self, prediction: Floats, features: Floats, y: Values | None) -> Rows:
        scores = self.scores(prediction, y)
        terms = np.ones((*scores.shape, 2 + features.shape[1]))
        terms[:, :, 1], terms[:, :, 2:] = scores - self.centre, features[:, None]
        response = scores if y is None else self.family.response(y) / self.unit
        return Rows(self.family, scores, terms, response)


@dataclass(frozen=True)
class Site:
    """The belief about one site. Without ``labelled`` rows it is that about any."""

    link: Link
    prior: Variances
    unseen: UnseenErrors
    balanced: bool
    reach: Floats  # of the terms in the training sites
    between: float  # the variance of their mean errors, in units of the noise
    labelled: Rows | None = None
    n_labels: int = 0
    effects: Floats | None = None
    errors: Floats | None = None

    @classmethod
    def learn(
        cls,
        expected: Floats,
        features: Floats,
        data: Dataset,
        link: Link,
        balanced: bool,
        seed: int,
    ) -> Self:
        """Learn from predictions for environments that were held out."""
        target, rng = data.target, np.random.default_rng(seed)
        weights = np.ones(len(data)) if data.weights is None else data.weights
        members, y, between = weighted_members(data), target.encoded, 0.0
        if target.family.has_dispersion:
            errors = target.residuals(expected)[:, 0]
            offsets = np.array([errors[each].mean() for each in members]) / link.unit
            between = float(np.mean(offsets**2))
        chosen = [
            rng.permutation(members[site])[:_ROWS_PER_SITE]
            for site in rng.permutation(len(members))[:_MAX_SITES]
        ]
        samples = [link.rows(expected[at], features[at], y[at]) for at in chosen]
        departures, variances = fit_departures(
            [with_class_shares(each) if balanced else each for each in samples],
            _SLIGHT,
        )
        saved = max(float(np.mean([each.saving() for each in departures])), 0.0)
        rows = link.rows(expected, features[:, :0], y)
        deviances = rows.deviances(rows.scores)
        unseen = UnseenErrors.of(
            [deviances[each] for each in members],
            [weights[each] for each in members],
            shared=saved,
        )
        prior = _cautious(variances, departures, saved)
        reach = np.mean([each.reach() for each in samples], axis=0)
        return cls(link, prior, unseen, balanced, reach, between)

    def updated(self, rows: Rows, n_new: int, *, with_errors: bool = True) -> Self:
        """Add labelled rows, which are a random sample of ``n_new``."""
        rows, n_labels = self._pooled(rows, n_new), self.n_labels + n_new
        shown = with_class_shares(rows) if self.balanced else rows
        # Rows far outside the training range would give slopes of the usual size a
        # huge effect, and so be fitted exactly, noise and all.
        excess = np.maximum(rows.reach() / self.reach.clip(1e-12), 1)
        prior = replace(self.prior, effects=self.prior.effects / excess)
        departure, variances = fit_new_site(shown, prior)
        site = replace(
            self, labelled=rows, n_labels=n_labels, effects=departure.effects
        )
        if not with_errors:
            return site
        positions, scores = held_out_scores(departure, variances)
        scores -= (shown.scores - rows.scores)[positions]
        return replace(site, errors=np.sqrt(rows.take(positions).deviances(scores)))

    def _pooled(self, rows: Rows, n_new: int) -> Rows:
        """Keep a sample of all labels so far, in an order that suits dealing folds."""
        rng = np.random.default_rng(0)
        share = min(MAX_LABELS / (self.n_labels + n_new), 1)
        rows = rows.take(rng.permutation(len(rows))[: round(share * n_new)])
        if self.labelled is None:
            return rows
        rows = rows.join(self.labelled.take(np.arange(round(share * self.n_labels))))
        return rows.take(rng.permutation(len(rows)))

    def expected(self, rows: Rows) -> Floats:
        scores = rows.scores if self.effects is None else rows.moved(self.effects)
        return self.link.prediction(scores)

    def corrected(self, expected: Floats, features: Floats) -> Floats:
        """Move a model's predictions, in batches, since each class copies the terms."""
        batches = gen_batches(len(expected), MAX_LABELS)
        parts = (self.link.rows(expected[at], features[at], None) for at in batches)
        return np.concatenate(list(map(self.expected, parts)))

    def bound(self, coverage: float) -> float:
        """Return the size of error that a share ``coverage`` of rows stay within."""
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(
                f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}."
            )
        unseen = self.unseen.bound(coverage)
        if self.errors is None:
            return unseen
        # Few labels can be counted on to reveal the offset, and no more.
        left = self.between / (1 + self.n_labels * self.between)
        narrowing = np.sqrt((1 + left) / (1 + self.between))
        return site_bound(self.errors, coverage, unseen * narrowing)

    def intervals(self, prediction: Floats, bound: Floats) -> Floats:
        return prediction + np.array([-1, 1]) * bound * self.link.unit

    def sets(self, prediction: Floats, bound: Floats) -> Masks:
        """Return the classes whose error is within bound, and the most probable."""
        chances = self.link.prediction(self.link.scores(prediction))
        # Ties are in, despite rounding.
        sets = np.sqrt(-2 * np.log(chances)) <= bound + 1e-9
        sets[np.arange(len(sets)), prediction.argmax(axis=1)] = True
        return sets


def weighted_members(data: Dataset) -> list[Indices]:
    """Return the rows with weight, of each environment that has any."""
    members = data.environments.rows()
    if data.weights is not None:
        members = [rows[data.weights[rows] > 0] for rows in members]
    return [rows for rows in members if len(rows)]


def _noise(errors: Floats, members: list[Values], spread: float) -> float:
    """Return the usual size of an error within a site. It is never zero."""
    within = np.sqrt(np.mean([np.var(errors[rows]) for rows in members]))
    return float(max(within, 1e-4 * spread) or 1.0)


def _cautious(variances: Variances, sites: list[Departure], saved: float) -> Variances:
    """Turn variances that suit many rows into a prior that is safe with few.

    Large effects that cancel within each site inflate the variances, so they are scaled
    to what the effects really saved. And part of what the slopes explain, given many
    rows, is no straight line: to a few rows it is noise.
    """
    expected = np.mean([site.expected_saving(variances.effects) for site in sites])
    scale = np.clip(saved / max(float(expected), 1e-12), _SMALLEST_SCALE, 1)
    effects = variances.effects * scale
    effects[OFFSET] = max(effects[OFFSET], _SLIGHT.effects[OFFSET] / (1 + len(sites)))
    return Variances(effects, (variances.noise + 1) / 2, _STRENGTH)


def with_class_shares(rows: Rows) -> Rows:
    """Let the classes' shares explain the labels, so that the effects need not."""
    n_outcomes = max(rows.scores.shape[1], 2)  # each gets one more row
    shares = (rows.response.sum(axis=0, keepdims=True) + 1) / (len(rows) + n_outcomes)
    return replace(rows, scores=rows.scores + rows.family.link(shares))
