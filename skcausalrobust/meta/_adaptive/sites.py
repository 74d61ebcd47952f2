"""The belief about one site: its correction, and its intervals or sets."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Masks
from .coverage import ROUNDING, Misses, OwnErrors, UnseenErrors, odds_against
from .departures import Departure, Variances, fit_new_site
from .link import Link
from .meaning import Meaning
from .rows import OFFSET, SLOPE, Rows
from .spread import Spread
from .subjects import Recurrence

#: More rows would add time, and under 1% to the accuracy.
MAX_LABELS = 20_000
_FOLDS, _ENOUGH_ERRORS = 10, 2000
_TRIMMED = 0.1
_HALF_OF_USUAL = 10  # labels


@dataclass(frozen=True)
class Posterior:
    """A site's effects and noise. For quantities, ``covariance`` is the effects'."""

    effects: Floats | None
    noise: float
    covariance: Floats | None
    moves: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, fit: Departure, link: Link, start: Floats | float = 0.0) -> Self:
        """Slopes on a logarithm explode, so no row moves further than most labelled."""
        effects = start + fit.effects
        covariance = fit.covariance if link.family.has_dispersion else None
        found = cls(effects, fit.noise, covariance)
        if not link.power:
            return found
        moves = fit.rows.moved(effects) - fit.rows.scores
        return replace(found, moves=tuple(np.quantile(moves, [_TRIMMED, 1 - _TRIMMED])))

    def scores(self, rows: Rows) -> Floats:
        if self.effects is None:
            return rows.scores
        return rows.scores + (rows.moved(self.effects) - rows.scores).clip(*self.moves)

    def doubt(self, rows: Rows) -> Floats:
        """Return the variance of each row's score, over that of the noise."""
        if self.covariance is None:
            return np.zeros(len(rows))
        terms = rows.terms[:, 0]
        return np.vecdot(terms @ self.covariance, terms).clip(0) / self.noise


@dataclass(frozen=True)
class Site:
    """With no labels from ``fit`` or ``adapt``, the belief is that about any site.

    Labels from ``adapt`` move it from ``start``, as far as the ``prior`` lets them.
    The ``usual`` effects are the slopes that held-out sites had in common.
    ``unseen`` and ``known_errors`` have an entry for each class, or one.
    """

    link: Link
    meaning: Meaning
    recurrence: Recurrence
    spread: Spread
    reach: Floats  # of the terms in the training sites
    prior: Variances
    usual: Floats
    start: Posterior
    unseen: tuple[UnseenErrors, ...] = ()
    known_errors: tuple[OwnErrors, ...] = ()
    labelled: Rows | None = None
    n_labels: int = 0
    fitted: Posterior | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def posterior(self) -> Posterior:
        return self.fitted or self.start

    @property
    def is_moved(self) -> bool:
        return self.posterior.effects is not None

    def updated(self, rows: Rows, n_new: int) -> Self:
        """Add labelled rows, which are a random sample of ``n_new``."""
        link, rows = self.link.admitting(rows), self._pooled(rows, n_new)
        n_labels, fitted = self.n_labels + n_new, self._fit(rows)
        return replace(self, link=link, labelled=rows, n_labels=n_labels, fitted=fitted)

    def with_labels_of(self, other: "Site") -> Self:
        if (rows := other.labelled) is None:
            return self
        expected = other.link.prediction(rows.scores)
        y = rows.response * other.link.unit
        rows = self.link.rows(expected, rows.features, y, rows.subjects)
        return self.updated(rows, other.n_labels)

    def _fit(self, rows: Rows) -> Posterior:
        rows = self.recurrence.counted(rows)
        # Slopes that suit the rows within a site also move its level, so they come in
        # only as the labels fix that.
        start = self.usual * rows.size / (rows.size + _HALF_OF_USUAL)
        start = start if self.start.effects is None else self.start.effects
        shown = self.meaning.shown(replace(rows, scores=rows.moved(start)))
        # Rows far outside the training range would give slopes of the usual size a
        # huge effect, and so be fitted exactly, noise and all.
        excess = np.maximum(rows.reach() / self.reach.clip(1e-12), 1)
        prior = replace(self.prior, effects=self.prior.effects / excess)
        own = fit_new_site(shown, prior)
        found = Posterior.of(own, self.link, start)
        if self.start.effects is None:
            return found
        # A training site's rows have shown moves that these few may not.
        moves = np.add(self.start.moves, Posterior.of(own, self.link).moves)
        return replace(found, moves=tuple(moves))

    def _pooled(self, rows: Rows, n_new: int) -> Rows:
        """Keep a sample of all labels so far, in an order that suits dealing folds."""
        rng = np.random.default_rng(0)
        share = min(MAX_LABELS / (self.n_labels + n_new), 1)
        rows = rows.take(rng.permutation(len(rows))[: round(share * n_new)])
        if self.labelled is None:
            return rows
        rows = rows.join(self.labelled.take(np.arange(round(share * self.n_labels))))
        return rows.take(rng.permutation(len(rows)))

    def unlearnt(self, own: Posterior) -> float:
        """Return how much of what the model gets wrong elsewhere is left by ``own``.

        Few labels fix a quantity's offset, and what is left shows in its covariance.
        A rebalanced model keeps its tilt.
        """
        if own.effects is None or self.meaning.shares is not None:
            return 1.0
        if self.link.family.has_dispersion or self.start.effects is not None:
            return 0.0
        return _HALF_OF_USUAL / (_HALF_OF_USUAL + self.n_labels)

    @cached_property
    def left_out(self) -> list[tuple[Rows, Posterior]]:
        """Folds of the labelled rows, each with a correction fitted without it."""
        assert self.labelled is not None
        rows = self.recurrence.counted(self.labelled)
        folds, found = pd.factorize(rows.units)[0] % _FOLDS, []
        for fold in range(folds.max() + 1):
            rest = rows.take(np.flatnonzero(folds != fold))
            held = rows.take(np.flatnonzero(folds == fold))
            found.append((held, self._fit(rest) if len(rest) else self.start))
            if np.sum(folds <= fold) >= _ENOUGH_ERRORS:
                break
        return found

    @cached_property
    def errors(self) -> tuple[OwnErrors, ...]:
        if self.labelled is None:
            return self.known_errors or (OwnErrors(),) * len(self.unseen)
        tested = Rows.join(*(rows for rows, _ in self.left_out))
        scores = np.concatenate([own.scores(rows) for rows, own in self.left_out])
        misses = self.misses(tested, scores)
        return self.own_errors(misses, misses.sizes(self.posterior.doubt(tested)))

    def misses(self, rows: Rows, scores: Floats) -> Misses:
        scores = scores + self.meaning.bias
        spread = self.spread(self.link.level(scores), rows.features)
        return Misses.of(self.link, rows, scores, spread)

    def own_errors(self, misses: Misses, sizes: Floats) -> tuple[OwnErrors, ...]:
        members = (misses.strata == each for each in range(len(self.unseen)))
        return tuple(OwnErrors.of(sizes[at], misses.counts[at]) for at in members)

    def corrected(self, expected: Floats, features: Floats) -> Floats:
        if not self.is_moved:
            return expected
        batches = self.link.batches(expected, features)
        scores = [self.posterior.scores(rows) for _, rows in batches]
        return self.link.prediction(np.concatenate(scores), expected)

    def _bounds(self, coverage: float) -> Floats:
        """Return a row of bounds from the site's own errors, and one from others'."""
        pairs = zip(self.errors, self.unseen, strict=True)
        return np.transpose([own.bounds(coverage, unseen) for own, unseen in pairs])

    def centres(self, expected: Floats, features: Floats) -> Floats:
        """Return the levelled means, and the variance that doubt about them adds."""
        link, own, found = self.link, self.posterior, []
        for at, rows in link.batches(expected, features):
            scores = link.scores(link.prediction(own.scores(rows), expected[at]))
            scores += self.meaning.bias
            found.append([link.level(scores), link.gain(scores) * own.doubt(rows)])
        return np.concatenate(found, axis=1)

    def intervals(self, levels: Floats, variances: Floats, coverage: float) -> Floats:
        own, other = self._bounds(coverage)[:, 0]
        bound = max(own, other * np.sqrt(self.start.noise / self.prior.noise))
        reach = bound * np.sqrt(variances) + ROUNDING
        ends = self.link.unlevelled(levels[:, None] + reach * [-1, 1])
        return self.link.limits.clip(ends, self.link.unlevelled(levels[:, None]))

    def sets(
        self, expected: Floats, features: Floats, coverage: float, widening: Floats
    ) -> Masks:
        """The bounds from other sites are on the model's errors before it moved."""
        own, other = self._bounds(coverage)
        centres = np.array([each.centre or 0.0 for each in self.unseen])
        reach = np.nan_to_num(other - centres, posinf=0).clip(0)
        other = other + reach * (widening[:, None] - 1)
        before, after = (
            odds_against(self.link, self.link.scores(each))
            for each in (expected, self.corrected(expected, features))
        )
        sets = (after <= own + ROUNDING) | (before <= other + ROUNDING)
        sets[np.arange(len(sets)), after.argmin(axis=1)] = True
        return sets

    def judged_by(
        self, misses: list[Misses], shared: float, importance: Floats
    ) -> Self:
        """Take the bounds from errors in other sites or periods.

        ``shared`` is the deviance by row that one's own departure would have saved.
        """
        classes, prior = self.link.family.classes, self.prior
        doubts = np.zeros(3)
        if self.start.covariance is not None:
            doubts = self.start.covariance.diagonal()[[OFFSET, SLOPE, -1]]
        sizes = [each.sizes(each.squares @ doubts / prior.noise) for each in misses]
        share = shared / (shared + prior.noise) if classes is None else None
        unseen = []
        for stratum in range(1 if classes is None else len(classes)):
            own = [each.strata == stratum for each in misses]
            found = [each[at] for each, at in zip(sizes, own, strict=True)]
            counts = [each.counts[at] for each, at in zip(misses, own, strict=True)]
            unseen.append(UnseenErrors.of(found, counts, share, importance))
        return replace(self, unseen=tuple(unseen))
