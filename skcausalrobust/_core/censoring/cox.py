"""Cox's (1972) proportional hazards, with Efron's (1977) treatment of ties."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from ..aliases import Floats, Values

_MAX_STEPS, _TOLERANCE = 50, 1e-9
# Far beyond any real ratio of hazards, and far from overflow.
_LARGEST_LOG = 200.0


def as_ratio(logs: Floats) -> Floats:
    return np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG))


class CoxFit(NamedTuple):
    """``expected`` is each row's cumulative hazard up to its own time.

    ``baseline`` is the cumulative hazard of a score of zero, at each time of an event.
    """

    coef: Floats
    deviance: float
    gradient: Floats
    information: Floats
    expected: Floats
    baseline: Floats


class RiskSets:
    """Who is at risk at each event. ``times`` are those of the events."""

    def __init__(self, y: Values, weights: Floats | None = None) -> None:
        self.weights = np.ones(len(y)) if weights is None else weights
        self.event = y["event"] & (self.weights > 0)
        self._order = np.argsort(y["time"], kind="stable")
        self._cases = self._order[self.event[self._order]]
        self.times, self._firsts, self._tie, sizes = np.unique(
            y["time"][self._cases], True, True, True
        )
        self._starts = np.searchsorted(y["time"][self._order], self.times)
        self._passed = np.searchsorted(self.times, y["time"], side="right")
        # Tied cases leave the risk set by equal parts, each at their mean weight.
        places = np.arange(len(self._cases)) - self._firsts[self._tie]
        self._gone = places / sizes[self._tie]
        self._mass = (self._by_time(self.weights[self._cases]) / sizes)[self._tie]

    def fit(
        self, X: Floats, penalty: Floats | float = 1e-8, start: Floats | None = None
    ) -> CoxFit:
        """Run Newton's method on centred columns, halving steps that overshoot.

        ``penalty`` is the precision of each coefficient's normal prior.
        """
        ridge = np.eye(X.shape[1]) * penalty
        fit = self.at(X, np.zeros(X.shape[1]) if start is None else start)
        for _ in range(_MAX_STEPS):
            pull = fit.gradient - ridge @ fit.coef
            step = np.linalg.solve(fit.information + ridge, pull)
            loss = fit.deviance + fit.coef @ ridge @ fit.coef
            while pull @ step > _TOLERANCE * (1 + len(self._cases)):
                trial = self.at(X, fit.coef + step)
                if trial.deviance + trial.coef @ ridge @ trial.coef <= loss:
                    break
                step /= 2
            else:
                break
            fit = trial
        return fit

    def at(self, X: Floats, coef: Floats) -> CoxFit:
        """Return the partial likelihood, and its derivatives, at these coefficients."""
        scores, weights = (X @ coef).clip(-_LARGEST_LOG, _LARGEST_LOG), self.weights
        rates = np.exp(scores)
        totals, means = self._at_risk(X, weights * rates)
        jumps = self._mass / totals
        expected = rates * self._accumulated(jumps)
        information = (X.T * (weights * expected)) @ X - (means.T * self._mass) @ means
        return CoxFit(
            coef,
            2 * float(self._mass @ np.log(totals) - (weights * self.event) @ scores),
            (weights * (self.event - expected)) @ X,
            information,
            expected,
            self._by_time(jumps).cumsum(),
        )

    def score_residuals(self, x: Floats, coef: float) -> Floats:
        """Return each row's part of the gradient, for a model of one column."""
        rates = as_ratio(x * coef)
        totals, means = self._at_risk(x[:, None], self.weights * rates)
        jumps, means = self._mass / totals, means[:, 0]
        parts = rates * (
            self._accumulated(jumps * means) - x * self._accumulated(jumps)
        )
        usual = self._by_time(means) / np.bincount(self._tie)
        parts[self._cases] += x[self._cases] - usual[self._tie]
        return self.weights * parts

    def _at_risk(self, X: Floats, rates: Floats) -> tuple[Floats, Floats]:
        """Return the total rate at each event, and the columns' means under it."""

        def total(values: Floats) -> Floats:
            later = np.add.reduceat(values[self._order], self._starts)[::-1].cumsum(0)
            tied = self._by_time(values[self._cases])[self._tie]
            return later[::-1][self._tie] - (self._gone * tied.T).T

        totals = total(rates)
        return totals, total(X * rates[:, None]) / totals[:, None]

    def _accumulated(self, jumps: Floats) -> Floats:
        """Add up one value for each event, as far as each row was at risk."""
        sums = np.append(0, self._by_time(jumps).cumsum())[self._passed]
        sums[self._cases] -= self._by_time(jumps * self._gone)[self._tie]
        return sums

    def _by_time(self, of_cases: Floats) -> Floats:
        return np.add.reduceat(of_cases, self._firsts)


@dataclass(frozen=True)
class ScoreScale:
    """Turns a risk score, of which only the order need mean much, into a log hazard.

    That is linear in the score or in its normal quantile, whichever fits better.
    """

    quantiles: Floats
    line: Floats  # the centre, and the slope
    of_ranks: float = 0.0

    @classmethod
    def of(cls, scores: Floats, risk_sets: RiskSets) -> tuple[Self, CoxFit]:
        quantiles = np.quantile(scores, np.linspace(0, 1, 201))
        centre, unit = scores.mean(), 1 / (scores.std() or np.inf)
        # The slight line keeps the order of scores beyond those seen.
        shapes = (unit, 0.0), (1e-6 * unit, 1.0)
        columns = [cls(quantiles, np.array([centre, a]), b)(scores) for a, b in shapes]
        fits = [risk_sets.fit(x[:, None], penalty=1.0) for x in columns]
        best = int(fits[1].deviance < fits[0].deviance)
        slope, of_ranks = fits[best].coef * shapes[best]
        return cls(quantiles, np.array([centre, slope]), of_ranks), fits[best]

    def rising(self) -> Self:
        """Return the scale with the scores' own direction."""
        line = np.array([self.line[0], abs(self.line[1])])
        return type(self)(self.quantiles, line, abs(self.of_ranks))

    def __call__(self, scores: Floats) -> Floats:
        distinct, tie = np.unique(self.quantiles, return_inverse=True)
        normal = ndtri((np.arange(len(tie)) + 0.5) / len(tie))
        ranks = np.interp(scores, distinct, np.bincount(tie, normal) / np.bincount(tie))
        return (scores - self.line[0]) * self.line[1] + self.of_ranks * ranks
