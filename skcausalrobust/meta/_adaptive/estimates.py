"""The score that unlabelled rows will get, with a range from the estimate's own misses.

Scoring the predictions against drawn labels gives a first guess. Over the held-out
sites, the true score is regressed on that guess, on a scale without bounds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, softmax

from ..._core.aliases import Floats, Values
from ..._core.scorers import meaning_of
from ..._core.warning_filters import silenced
from ..._invariance.pooling import Posterior
from .link import Link
from .outlook import Law, Outlook
from .replay import Scorer

_DRAWS, _DRAWS_HELD_OUT = 32, 12
# A share is moved this far from its ends, where a logit would make much of one row.
_MARGIN = 0.05
# Before any site is seen, the guess is taken to miss by about a fifth, give or take a
# factor of three. Its offset and its slope have these variances.
_MISSES = 0.2 * np.exp(np.linspace(-4, 4, 65))
_PRIOR = np.array([1.0, 0.15])
# Rows that lie one standard deviation beyond all that was seen add about this miss.
_MISS_BY_NOVELTY = 0.25
# Of the labels' sampling variance. Without it, 90% ranges held 80% of real sites.
_SHARED_LUCK = 0.3
_ODD_SITES = 0.03  # the share whose miss is like none in training
_FEW_ROWS = 10


class ScoreEstimate(NamedTuple):
    """A score that is yet to be measured, and the range that should hold it."""

    estimate: float
    low: float
    high: float


class Guess(NamedTuple):
    """The mean of some drawn labels' scores, on the scale without bounds."""

    value: float
    variance: float  # by the luck of the labels


class Doubt(NamedTuple):
    """How unlike any seen the rows are, and the ``fall`` if the trees are right."""

    novelty: float
    fall: float


@dataclass(frozen=True)
class Estimator:
    """One score's record in the held-out sites, whose true ``scores`` it holds."""

    scorer: Scorer
    outlook: Outlook
    scores: Floats

    @classmethod
    def of(cls, scorer: Scorer, outlook: Outlook) -> Self:
        scores = [scorer(each.prediction, each.y[None])[0] for each in outlook.sites]
        if not np.isfinite(scores).any():  # let a scorer that does not suit y say so
            predictions, labels, _ = zip(*outlook.sites, strict=True)
            with silenced():
                scorer.plainly(np.concatenate(predictions), np.concatenate(labels))
        elif scorer.name is None:
            at = int(np.nanargmax(np.abs(scores)))
            prediction, y, _ = outlook.sites[at]
            twice = scorer(np.r_[prediction, prediction], np.r_[y, y][None])[0]
            if scores[at] and np.isclose(twice, 2 * scores[at]):
                raise ValueError(
                    "This score is a sum over rows, so batches of other sizes cannot "
                    "be compared. Score the mean, and multiply by the number of rows."
                )
        return cls(scorer, outlook, np.array(scores))

    @property
    def usual(self) -> float:
        known = self.scores[np.isfinite(self.scores)]
        return float(known.mean()) if len(known) else np.nan

    def guess(
        self, prediction: Floats, law: Law, link: Link, count: int = _DRAWS
    ) -> Guess:
        labels = self.outlook.draw(law, link, count)
        values = self._linked(self.scorer(prediction, labels))
        values = values[np.isfinite(values)]
        if len(values) < 2:
            return Guess(np.nan, np.nan)
        return Guess(values.mean(), values.var(ddof=1))

    def doubted(
        self, prediction: Floats, law: Law, link: Link, novelty: float
    ) -> tuple[Guess, Doubt]:
        """Return a batch's guess, and what it would be if the model is lost there."""
        guess, n_rows = self.guess(prediction, law, link), len(prediction)
        if n_rows < _FEW_ROWS:  # its draws may all agree
            guess = Guess(guess.value, max(guess.variance, self._record.luck / n_rows))
        if not novelty or not link.family.has_dispersion:
            return guess, Doubt(novelty, 0.0)
        other = self.guess(prediction, law._replace(trust=1.0), link)
        return guess, Doubt(novelty, max(guess.value - other.value, 0.0))

    def miss(self, prediction: Floats, law: Law, link: Link, y: Values) -> Guess:
        """Return the true score of labelled rows, less the guess."""
        value, variance = self.guess(prediction, law, link)
        true = self._linked(self.scorer(prediction, y[None]))[0]
        return Guess(true - value, max(variance, self._record.luck / len(y)))

    def estimate(
        self,
        guess: Guess,
        kept: float,
        seen: Guess | None,
        doubt: Doubt,
        coverage: float,
        drifts: bool,
    ) -> ScoreEstimate:
        """``kept`` is how far the usual miss applies, and ``seen`` is the site's own.

        If the site ``drifts``, that was the miss of another period.
        """
        if np.isnan(guess.value):
            return ScoreEstimate(np.nan, np.nan, np.nan)
        record = self._record
        terms = kept * np.array([1, np.clip(guess.value - record.centre, -1, 1)])
        misses, chances = record.effects @ terms, softmax(record.fits)
        usual = np.exp(chances @ np.log(_MISSES**2))
        variances = _MISSES**2 + record.covariances @ terms @ terms
        if seen and np.isfinite(seen.value):
            # Labels may show a site unlike any in training.
            misses = np.append(misses, chances @ misses)
            variances, chances = np.append(variances, 1), np.append(chances, _ODD_SITES)
            total = variances + seen.variance
            fits = -((seen.value - misses) ** 2 / total + np.log(total)) / 2
            chances = softmax(fits + np.log(chances + 1e-300))
            misses = misses + variances / total * (seen.value - misses)
            # The labels' luck also went into the correction, which all rows share.
            variances = (variances / total + _SHARED_LUCK) * seen.variance
            variances += drifts * usual
        # The further off the rows, the likelier that the model is lost there.
        lost = doubt.novelty / (1 + doubt.novelty)
        unknown = _MISS_BY_NOVELTY * np.sqrt(np.log1p(doubt.novelty))
        found = Posterior(
            np.outer([1 - lost, lost], chances).ravel(),
            guess.value + np.r_[misses, misses - doubt.fall - unknown / 2],
            np.tile(np.sqrt(variances + guess.variance + unknown**2 + 1e-12), 2),
        )
        low, high = found.interval(1 - coverage)
        centre = guess.value + chances @ misses - doubt.fall * max(2 * lost - 1, 0)
        values = np.array([np.clip(centre, low, high), low, high])
        return ScoreEstimate(*self._unlinked(values).tolist())

    @cached_property
    def _record(self) -> "_Record":
        sites, link = self.outlook.sites, self.outlook.link
        guesses = [
            self.guess(s.prediction, s.law, link, _DRAWS_HELD_OUT) for s in sites
        ]
        values, variances = np.transpose(guesses)
        misses = self._linked(self.scores) - values
        known, sizes = np.isfinite(misses), np.array([len(each.y) for each in sites])
        return _Record.of(values[known], misses[known], variances[known], sizes[known])

    @cached_property
    def _scale(self) -> tuple[float, float, float]:
        """Return the worst score, the best, and a usual distance from that or zero."""
        worst, best = meaning_of(self.scorer.scorer).limits
        sizes = np.abs(self.scores - (best if np.isfinite(best) else 0))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        return worst, best, float(np.median(sizes)) if len(sizes) else 1.0

    def _linked(self, scores: Floats) -> Floats:
        worst, best, size = self._scale
        if np.isfinite(worst):
            shares = (scores - worst) / (best - worst)
            return logit((shares + _MARGIN) / (1 + 2 * _MARGIN))
        if np.isfinite(best):
            return -np.log((best - scores) / size + _MARGIN)
        return np.arcsinh(scores / size)

    def _unlinked(self, values: Floats) -> Floats:
        (worst, best, size), values = self._scale, values.clip(-100, 100)
        if np.isfinite(worst):
            shares = expit(values) * (1 + 2 * _MARGIN) - _MARGIN
            return worst + (best - worst) * shares.clip(0, 1)
        if np.isfinite(best):
            return best - size * (np.exp(-values) - _MARGIN).clip(0)
        return size * np.sinh(values)


class _Record(NamedTuple):
    """The line through the misses, for each size that they may have around it."""

    centre: float
    effects: Floats
    covariances: Floats
    fits: Floats  # logarithms of the sizes' posterior chances
    luck: float  # a score's variance in one row

    @classmethod
    def of(
        cls, guesses: Floats, misses: Floats, variances: Floats, sizes: Values
    ) -> Self:
        centre = float(guesses.mean()) if len(guesses) else 0.0
        luck = float(np.median(variances * sizes)) if len(guesses) else 1.0
        terms = np.c_[np.ones(len(guesses)), guesses - centre]
        # A variance from a few draws is rough, so each is drawn to the usual one.
        weights = 1 / (_MISSES[:, None] ** 2 + (variances + luck / sizes) / 2)
        precisions = (weights[:, None] * terms.T) @ terms + np.diag(1 / _PRIOR)
        covariances, pulls = np.linalg.inv(precisions), weights * misses @ terms
        effects = np.einsum("kij,kj->ki", covariances, pulls)
        deviance = weights @ misses**2 - np.vecdot(effects, pulls)
        deviance += np.linalg.slogdet(precisions)[1] - np.log(weights).sum(axis=1)
        deviance += np.log(_MISSES / np.median(_MISSES)) ** 2
        return cls(centre, effects, covariances, -deviance / 2, luck)
