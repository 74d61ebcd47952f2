"""How a site departs from a model: random effects, and their variances.

A site turns the model's score f into f + offset + slope * f + features @ coefficients.
The three kinds of term are normal around zero, each with its own variance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._core.aliases import Floats
from .rows import FEATURES, SLOPE, Rows

_MAX_ROUNDS, _MAX_HALVINGS = 40, 30
_VARIANCE_TOLERANCE, _LOSS_TOLERANCE = 0.03, 1e-3
_MAX_LEVERAGE = 0.99


@dataclass(frozen=True)
class Variances:
    """A belief about the three variances and the noise, worth ``strength`` sites."""

    effects: Floats
    noise: float
    strength: float


class Departure:
    """One site's effects, on their way to the posterior mode."""

    def __init__(self, rows: Rows, noise: float) -> None:
        self.rows, self.noise = rows, noise
        _, n_columns, n_terms = rows.terms.shape
        # The classes share one slope: it says how overconfident the model is.
        slots = np.arange(n_columns * n_terms).reshape(n_columns, n_terms)
        slots[:, SLOPE] = SLOPE
        distinct, self.slots = np.unique(slots.ravel(), return_inverse=True)
        self._tie = np.eye(len(distinct))[self.slots]
        self.kinds = np.minimum(distinct % n_terms, FEATURES)
        self.values: Floats = np.zeros(len(distinct))
        self._curvature: Floats | None = None

    @property
    def effects(self) -> Floats:
        return self.values[self.slots].reshape(self.rows.terms.shape[1:])

    def deviance(self) -> float:
        rows = self.rows
        return float(rows.counts @ rows.deviances(rows.moved(self.effects)))

    def saving(self) -> float:
        """Return the deviance per row that the effects save, less their optimism."""
        before = self.rows.counts @ self.rows.deviances(self.rows.scores)
        optimism = self.noise * self.effective_df.sum()
        return float(before - self.deviance() - optimism) / self.rows.size

    def expected_saving(self, variances: Floats) -> float:
        """Return the same for effects that are drawn with these variances."""
        curvature = self._derivatives()[1].diagonal()
        return float(curvature @ variances[self.kinds]) / self.rows.size

    def cost(self, variances: Floats) -> float:
        """Return -2 log of the rows' marginal likelihood, by Laplace's method."""
        prior, curvature = variances[self.kinds], self._derivatives()[1] / self.noise
        volume = np.linalg.slogdet(np.eye(len(prior)) + curvature * prior)[1]
        return float(self._loss(prior) + self.rows.size * np.log(self.noise) + volume)

    def quadratic(self, ridge: Floats) -> tuple[Floats, Floats]:
        """Return H and b, where half the deviance is about v'Hv/2 - b'v for values v.

        ``ridge``, by kind, adds curvature around the mode, where rows give none.
        """
        gradient, curvature = self._derivatives()
        curvature = curvature + np.diag(ridge[self.kinds])
        return curvature, gradient + curvature @ self.values

    def left_out(self) -> Floats:
        """Return the scores that each row would get without its subject's labels.

        This is one Newton step (Pregibon, 1981), and exact for one row of a quantity.
        """
        rows, family = self.rows, self.rows.family
        scores = rows.moved(self.effects)
        mean = family.mean(scores)
        residuals = rows.response - mean
        pulls = (residuals[..., None] * rows.terms).reshape(len(rows), -1) @ self._tie
        shifts = (pulls @ self.covariance)[:, self.slots].reshape(rows.terms.shape)
        weights = rows.counts * rows.n_alike / self.noise
        moves = np.vecdot(shifts, rows.terms) * weights[:, None]
        leverage = np.vecdot(moves, family.curvature_times(mean, moves))
        leverage /= np.vecdot(moves, residuals).clip(1e-300)
        return scores - moves / (1 - leverage.clip(0, _MAX_LEVERAGE))[:, None]

    def _loss(self, prior: Floats) -> float:
        return self.deviance() / self.noise + float(self.values**2 @ (1 / prior))

    def settle(self, variances: Floats) -> Self:
        for _ in range(_MAX_ROUNDS):
            if self.step(variances) < _LOSS_TOLERANCE or self.rows.family.is_quadratic:
                break
        return self

    def step(self, variances: Floats) -> float:
        """Take one Newton step, and return by how much the penalised loss fell.

        It is halved until it gains: at an overconfident model the curvature is near
        zero, and a whole step would overshoot.
        """
        prior, start = variances[self.kinds], self.values
        gradient, curvature = self._derivatives()
        self.covariance = np.linalg.inv(curvature / self.noise + np.diag(1 / prior))
        # How far the rows, and not the prior, decide each value.
        self.effective_df = (1 - self.covariance.diagonal() / prior).clip(0, 1)
        change = self.covariance @ (gradient / self.noise - start / prior)

        before = self._loss(prior)
        for halving in range(_MAX_HALVINGS):
            self.values = start + change / 2**halving
            if (gain := before - self._loss(prior)) >= -1e-9 * before:
                return gain
        self.values = start
        return 0.0

    def _derivatives(self) -> tuple[Floats, Floats]:
        rows, family = self.rows, self.rows.family
        mean = family.mean(rows.moved(self.effects))
        weights = rows.counts[:, None]
        if self._curvature is None or not family.is_quadratic:
            terms = rows.terms * np.sqrt(weights)[..., None]
            curvature = family.information(mean, terms)
            self._curvature = self._tie.T @ curvature @ self._tie
        gradient = np.einsum("nk,nkq->kq", weights * (rows.response - mean), rows.terms)
        return gradient.ravel() @ self._tie, self._curvature


def fit_departures(
    sites: list[Rows], prior: Variances, start: Floats | None = None
) -> tuple[list[Departure], Variances]:
    """Find the sites' effects together with the variances, by MacKay's updates."""
    departures = [Departure(rows, prior.noise) for rows in sites]
    variances, strength = prior.effects if start is None else start, prior.strength
    for _ in range(_MAX_ROUNDS):
        squares, counts = strength * prior.effects, np.full(3, strength)
        gain = change = 0.0
        for site in departures:
            gain = max(gain, site.step(variances))
            squares = squares + np.bincount(site.kinds, site.values**2, 3)
            counts = counts + np.bincount(site.kinds, site.effective_df, 3)
            if site.rows.family.has_dispersion:
                free = strength + site.rows.size - site.effective_df.sum()
                noise = (strength * prior.noise + site.deviance()) / free
                change = max(change, abs(np.log(noise / site.noise)))
                site.noise = noise
        change = max(change, np.abs(np.log(squares / counts / variances)).max())
        variances = squares / counts
        if change < _VARIANCE_TOLERANCE and gain < 10 * _LOSS_TOLERANCE:
            break
    noise = float(np.mean([site.noise for site in departures]))
    return departures, Variances(variances, noise, strength)


def mean_effects(sites: list[Departure], variances: Floats) -> Floats:
    """Return what the sites have in common, which has the same prior as each."""
    prior, first = variances[sites[0].kinds], sites[0]
    unsure = sum(each.covariance for each in sites) / prior
    shrinking = (len(sites) + 1) * np.eye(len(prior)) - unsure
    mean = np.linalg.solve(shrinking, sum(each.values for each in sites))
    return mean[first.slots].reshape(first.effects.shape)


def fit_new_site(rows: Rows, prior: Variances) -> Departure:
    """Return one site's departure, under variances that its rows may have raised.

    That gives the prior heavy tails, and so two modes: a site unlike any seen before is
    either noisy or really different. Both are tried, and the more probable is taken.
    """
    wide = prior.effects + np.array([rows.deviances(rows.scores).mean(), 1, 1])
    candidates = []
    for start in prior.effects, wide:
        (site,), found = fit_departures([rows], prior, start)
        site.settle(found.effects)
        ratios = np.r_[found.effects / prior.effects, site.noise / prior.noise]
        surprise = prior.strength * np.sum(np.log(ratios) + 1 / ratios)
        candidates.append((site.cost(found.effects) + surprise, site))
    return min(candidates, key=lambda candidate: candidate[0])[1]
