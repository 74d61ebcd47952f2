"""The models that the default ensemble weighs. They err in different ways.

``benchmarks/real_models.py --ablate`` shows what each is worth.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.aliases import Floats
from ..._core.families import Family
from ..._core.targets import EDGE
from .bases import Features, beside
from .training import Member, Scorer, Training
from .trees import Trees, boost, forest

# An environment's offset is shrunk as if this many more of its rows showed none.
_PRIOR_ROWS = 4
_MAX_OFFSETS = 100
# Old rows keep this weight, so that a class that has not come up lately stays known.
_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True)
class Constant:
    def fit(self, training: Training) -> Scorer:
        scores = training.family.constant(training.response, training.weights)
        return Linear("columns", None, scores[0])


@dataclass(frozen=True)
class Line:
    """A ridge on one of the ``Features``. On the columns, the penalty is for each row.

    With ``within``, each environment has a random intercept, which is zero in a new
    one. The slopes then come from within environments, and not from how those differ.
    A row's weight halves with each ``half_life`` of its age.
    """

    basis: str
    penalty: float
    within: bool = False
    half_life: float | None = None

    def fit(self, training: Training) -> Scorer:
        if self.within or self.basis != "columns":
            training = training.few
        codes, count = training.codes, _MAX_OFFSETS if self.within else 0
        largest = np.argsort(-np.bincount(codes), kind="stable")[:count]
        return self.solve(training, codes[:, None] == largest)[0]

    def solve(self, training: Training, offsets: Floats) -> tuple["Linear", Floats]:
        """Return the line without the ``offsets``, and what they add to each row."""
        X, weights = getattr(training.features, self.basis), training.weights
        if self.half_life and (times := training.features.times) is not None:
            fading = 2 ** ((times - times.max()) / self.half_life) + _LEAST_WEIGHT
            weights = weights * fading / np.mean(weights * fading)
        penalty, width = self.penalty, X.shape[1]
        if self.basis == "columns":
            penalty *= len(weights) * (_mean_square(X) or 1.0)
        offsets = offsets * np.sqrt(penalty / _PRIOR_ROWS)
        X, y = beside(X, offsets) if offsets.size else X, training.data.target.encoded
        slopes, intercept = training.family.fit_line(X, y, weights, penalty)
        return Linear(self.basis, slopes[:width], intercept), offsets @ slopes[width:]


@dataclass(frozen=True)
class Boosting:
    def fit(self, training: Training) -> Scorer:
        start, features = training.fitted(Constant()), training.features
        given = training.response, training.weights, start(features), training.family
        return WithTrees(start, boost(features.ranks, *given, training.rng()))


@dataclass(frozen=True)
class Forest:
    """Deep trees on the residuals of a member that can carry a trend past the data."""

    after: Member

    def fit(self, training: Training) -> Scorer:
        start, family = training.fitted(self.after), training.family
        residuals = training.response - family.mean(start(training.features))
        trees = forest(
            training.features.ranks, residuals, training.weights, training.rng()
        )
        return WithTrees(start, trees, family)


@dataclass(frozen=True)
class Linear:
    basis: str
    slopes: Floats | None
    intercept: Floats

    def __call__(self, features: Features) -> Floats:
        X = getattr(features, self.basis)
        if self.slopes is None:
            return np.zeros((X.shape[0], 1)) + self.intercept
        return X @ self.slopes + self.intercept


@dataclass(frozen=True)
class WithTrees:
    """The trees add to the scores, or given a ``family``, to its mean."""

    start: Scorer
    trees: Trees
    family: Family | None = None

    def __call__(self, features: Features) -> Floats:
        scores, added = self.start(features), self.trees.total(features.ranks)
        if self.family is None:
            return scores + added
        return self.family.link(self.family.mean(scores) + added, EDGE)


RIDGE, SPLINES, KERNEL = (
    Line("columns", 0.001),
    Line("splines", 10),
    Line("kernel", 0.3),
)
WEAK_RIDGE = Line("columns", 1e-5)

FOR_SITES: dict[str, Member] = {
    "constant": Constant(),
    "weak ridge": WEAK_RIDGE,
    "strong ridge": Line("columns", 1),
    "splines": SPLINES,
    "splines within environments": replace(SPLINES, within=True),
    "kernel": KERNEL,
    "boosting": Boosting(),
    "ridge, then extra trees": Forest(RIDGE),
}


def _mean_square(X: Any) -> float:
    return X.multiply(X).mean() if sparse.issparse(X) else 1.0
