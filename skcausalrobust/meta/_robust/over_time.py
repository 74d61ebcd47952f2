"""The default model's members for periods. The time, in steps, is their last column."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from ..._core.aliases import Floats, Indices, Values
from ..._core.cross_fitting import Fitted
from ..._core.families import Family
from ..._core.routing import fit_model
from ..._invariance.sites import TINY, Sites
from .._drift import follow
from .members import PRIOR_ROWS, OnResiduals, Recipes, beside, penalty_of

#: The member whose level is put into words.
LEVEL = "ridge with a level"

_HALF_LIFE = 1.5
# Old rows keep this weight, so that a class that has not come up lately stays known.
_LEAST_WEIGHT = 1e-3
# The latest periods each have a level of their own. Earlier ones share as many again.
_MAX_LEVELS = 30


def members_over_time(recipes: Recipes, stride: float) -> dict[str, Any]:
    """Return members that ignore time, forget old rows, or follow a drifting level.

    ``stride`` is the number of steps that counts as one period in forgetting.
    """
    family, ridge, half_life = recipes.family, recipes.ridge, _HALF_LIFE * stride

    def and_kernel(line: Timeless) -> Any:
        """A kernel alone falls back to the mean wherever a trend takes the columns."""
        if family.is_quadratic:
            return OnResiduals(line, Timeless(recipes.kernel(), family, line.half_life))
        return clone(line).set_params(model=recipes.kernel(with_line=True))

    level, recent = (WithLevel(ridge(0.001), family, h) for h in (np.inf, half_life))
    members = {
        "constant": family.constant_model(),
        "weak ridge": Timeless(ridge(1e-5), family),
        "ridge": Timeless(ridge(0.1), family),
        "kernel": and_kernel(Timeless(ridge(0.001), family)),
        "shallow boosting": Timeless(recipes.shallow_boosting(), family),
        "recent ridge": Timeless(ridge(0.001), family, half_life),
        LEVEL: level,
        "recent ridge with a level": recent,
        "strong ridge with a level": WithLevel(ridge(0.1), family),
        "kernel with a level": and_kernel(level),
        "recent kernel with a level": and_kernel(recent),
        "boosting with the period": recipes.deep_boosting(),
    }
    if family.n_scores > 1:
        del members["shallow boosting"]
        members["boosting with the period"] = recipes.shallow_boosting()
    if not family.is_quadratic:
        return members | {"extra trees with the period": recipes.trees()}
    trees, bare = recipes.deep_trees(), WithLevel(ridge(1e4), family)
    return members | {
        "a level, then extra trees": OnResiduals(bare, trees),
        f"{LEVEL}, then extra trees": OnResiduals(level, trees),
    }


def split_time(X: Any) -> tuple[Any, Floats]:
    times = X[:, [-1]]
    return X[:, :-1], (times.toarray() if sparse.issparse(X) else times)[:, 0]


class Timeless(BaseEstimator):
    """A model that does not see the time. A row's weight halves each ``half_life``."""

    def __init__(self, model: Any, family: Family, half_life: float = np.inf) -> None:
        self.model = model
        self.family = family
        self.half_life = half_life

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(self.model, *split_time(X), y, sample_weight)
        return self

    def _fit(self, model: Any, X: Any, times: Floats, y: Any, weights: Any) -> None:
        if np.isfinite(self.half_life):
            fading = 2 ** ((times - times.max()) / self.half_life) + _LEAST_WEIGHT
            weights = fading if weights is None else fading * weights
            weights = weights / weights.mean()
        given = {} if weights is None else {"sample_weight": weights}
        self.fitted_ = Fitted(fit_model(clone(model), X, y, given), self.family)

    def predict_proba(self, X: Any) -> Floats:
        """Return the family's prediction, whatever the family."""
        return self.fitted_.predict(X[:, :-1], {})

    def predict(self, X: Any) -> Values:
        return self.family.outputs(self.predict_proba(X))["predict"]


class WithLevel(Timeless):
    """A linear model whose intercept drifts, and is forecast.

    Its slopes come from within periods, so two columns that merely rise together over
    the years are not taken to explain each other.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        (X, times), family, line = split_time(X), self.family, self.model
        self.front_ = None
        if isinstance(line, Pipeline):
            self.front_, line = clone(line[:-1]), line[-1]
            X = self.front_.fit_transform(X, y)
        blocks = _blocks(times)
        middles = np.bincount(blocks, times) / np.bincount(blocks)
        # The level takes a step between any two periods, counted back from the last.
        sizes = np.sqrt(np.diff(middles) * penalty_of(line) / PRIOR_ROWS)
        with_steps = beside(X, sizes * (blocks[:, None] <= np.arange(len(sizes))))
        self.n_steps_ = len(sizes)
        self._fit(line, with_steps, times, y, sample_weight)

        # Those are shrunk. A step of Newton's method gives each period's own level.
        sites, scores = Sites(blocks, None, sample_weight), self._scores(with_steps)
        mean, weights = family.mean(scores), sites.weights
        residuals, totals = family.response(y) - mean, sites.sum(weights)
        information = sites.sum(weights * family.curvature(mean))
        information += family.least_curvature
        levels = sites.means(scores - self._in_last_period(X))
        levels += sites.sum(weights * residuals) / information
        variances = sites.sum(weights**2) / (totals + TINY) / information
        if family.has_dispersion:
            within = np.sum(weights * sites.centre(residuals) ** 2)
            variances *= within / max(len(y) - sites.n_sites, 1)
        seen = totals[:, 0] > 0
        self.drift_ = follow(middles[seen], levels[seen, None], variances[seen, None])
        return self

    def predict_proba(self, X: Any) -> Floats:
        X, times = split_time(X)
        X = X if self.front_ is None else self.front_.transform(X)
        scores = self._in_last_period(X) + self.drift_.at(times)[:, 0]
        return self.family.prediction(scores)

    def _in_last_period(self, X: Any) -> Floats:
        return self._scores(beside(X, np.zeros((X.shape[0], self.n_steps_))))

    def _scores(self, X: Any) -> Floats:
        return self.family.link(self.family.expected(self.fitted_.predict(X, {})))


def _blocks(times: Floats) -> Indices:
    periods, codes = np.unique(times, return_inverse=True)
    n_old = max(len(periods) - _MAX_LEVELS, 0)
    n_shared = min(n_old, _MAX_LEVELS)
    shared = codes * n_shared // max(n_old, 1)
    return np.where(codes < n_old, shared, codes - n_old + n_shared)
