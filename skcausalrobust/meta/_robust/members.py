"""The models that the default ensemble weighs. They err in different ways."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)

from ..._core.environments import encode_labels
from ..._core.families import Family
from ..._core.routing import fit_model

_MAX_CURVED, _MAX_NONLINEAR = 40, 100
# An environment's offset is shrunk as if this many more of its rows showed none.
PRIOR_ROWS = 4
_MAX_OFFSETS = 100
_MAX_TREE_ROWS = 30_000
# These give a standardised column about the spread of a basis function beside it.
_FLAG_AMONG_SPLINES, _LINE_IN_KERNEL = 0.4, 0.25


class Recipes:
    """Makes models that suit the size of these encoded columns."""

    def __init__(self, X: Any, family: Family, seed: int) -> None:
        self.family, self._seed, self._is_sparse = family, seed, sparse.issparse(X)
        self._n_rows, self.width = X.shape
        squares = X.multiply(X).mean() if self._is_sparse else 1.0
        self._unit = self._n_rows * squares or 1.0

    def ridge(self, strength: float) -> Any:
        return self.family.linear_model(strength * self._unit, self.width)

    def splines(self) -> Pipeline:
        curves = make_pipeline(
            QuantileTransformer(n_quantiles=50, random_state=self._seed),
            SplineTransformer(5, 2),
        )
        others = FunctionTransformer(partial(np.multiply, _FLAG_AMONG_SPLINES))
        basis = make_column_transformer((curves, _has_many_values), remainder=others)
        line = self.family.linear_model(3, 5 * min(self.width, _MAX_CURVED))
        return self._on_best(_MAX_CURVED, basis, line)

    def kernel(self, *, with_line: bool = False) -> Pipeline:
        gamma = 0.3 / min(self.width, _MAX_NONLINEAR)
        basis = Nystroem(gamma=gamma, n_components=150, random_state=self._seed)
        if with_line:
            line = FunctionTransformer(partial(np.multiply, _LINE_IN_KERNEL))
            basis = make_union(basis, line)
        return self._on_best(_MAX_NONLINEAR, basis, self.family.linear_model(0.3, 150))

    def boosting(self, rounds: int, rate: float, **settings: Any) -> Pipeline:
        # Past two classes every round grows a tree for each, so take longer steps.
        pace = 2.5 if self.family.n_scores > 1 else 1
        model = self.family.boosting(
            max_iter=int(rounds / pace),
            learning_rate=rate * pace,
            max_bins=63,
            early_stopping=False,
            l2_regularization=1.0,
            random_state=self._seed,
            **settings,
        )
        return self._on_best(_MAX_NONLINEAR, model)

    def shallow_boosting(self) -> Pipeline:
        share = min(1.0, 30 / self.width)
        return self.boosting(80, 0.15, max_depth=2, max_features=share)

    def deep_boosting(self) -> Pipeline:
        return self.boosting(
            80, 0.12, max_leaf_nodes=12, max_features=0.5, min_samples_leaf=10
        )

    def trees(self, leaf: int = 3, share: float = 0.6) -> Pipeline:
        forest = self.family.forest(
            30,
            min_samples_leaf=leaf,
            max_features=share if self.width < 30 else 0.3,
            random_state=self._seed,
        )
        if self._n_rows > _MAX_TREE_ROWS:
            forest.set_params(bootstrap=True, max_samples=_MAX_TREE_ROWS / self._n_rows)
        return self._on_best(_MAX_NONLINEAR, forest)

    def deep_trees(self) -> Pipeline:
        return self.trees(leaf=1, share=1.0)

    def _on_best(self, k: int, *steps: Any) -> Pipeline:
        first = [SelectKBest(self.family.column_scores, k=k)] * (self.width > k)
        if self._is_sparse:
            first += [FunctionTransformer(_dense), StandardScaler()]
        return make_pipeline(*first, *steps)


def members_for_sites(recipes: Recipes) -> dict[str, Any]:
    """Return the members by name."""
    family, ridge = recipes.family, recipes.ridge

    def within(model: Pipeline) -> Pipeline:
        name, line = model.steps[-1]
        return model.set_params(**{name: WithOffsets(line)})

    brief = recipes.boosting(20, 0.15, max_leaf_nodes=6, max_features=0.5)
    members = {
        "constant": family.constant_model(),
        "weak ridge": ridge(1e-5),
        "ridge within environments": WithOffsets(ridge(0.01)),
        "ridge": ridge(0.1),
        "strong ridge": ridge(3 if recipes.width > _MAX_NONLINEAR else 1),
        "splines": recipes.splines(),
        "splines within environments": within(recipes.splines()),
        "kernel": recipes.kernel(),
        "shallow boosting": recipes.shallow_boosting(),
        "brief boosting": brief,
        "boosting": recipes.deep_boosting(),
        "extra trees": recipes.trees(),
    }
    if family.n_scores > 1:
        del members["boosting"], members["brief boosting"]
    if family.is_quadratic:  # so that a fit is quick, and residuals can be added
        members["kernel within environments"] = within(recipes.kernel())
        trees = recipes.deep_trees()
        members["ridge, then extra trees"] = OnResiduals(ridge(0.001), trees)
    return members


class WithOffsets(BaseEstimator):
    """A linear model with a random intercept for each environment, zero in a new one.

    Its slopes then come from within environments, and not from how those differ.
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any, groups: Any, sample_weight: Any = None) -> Self:
        environments = encode_labels(groups)
        largest = np.argsort(-environments.sizes, kind="stable")[:_MAX_OFFSETS]
        size = np.sqrt(penalty_of(self.model) / PRIOR_ROWS)
        offsets = size * (environments.codes[:, None] == largest)
        self.n_offsets_ = len(largest)
        self.model_ = clone(self.model).fit(beside(X, offsets), y, sample_weight)
        if hasattr(self.model_, "classes_"):
            self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(self._at_new_site(X))

    def predict_proba(self, X: Any) -> Any:
        return self.model_.predict_proba(self._at_new_site(X))

    def _at_new_site(self, X: Any) -> Any:
        return beside(X, np.zeros((X.shape[0], self.n_offsets_)))


class OnResiduals(BaseEstimator):
    """A line carries the trend, which a curve cannot extend, and that fits the rest."""

    def __init__(self, line: Any, curve: Any) -> None:
        self.line = line
        self.curve = curve

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.line_ = clone(self.line).fit(X, y, sample_weight)
        weights, residuals = {"sample_weight": sample_weight}, y - self.line_.predict(X)
        self.curve_ = fit_model(clone(self.curve), X, residuals, weights)
        return self

    def predict(self, X: Any) -> Any:
        return self.line_.predict(X) + self.curve_.predict(X)


def penalty_of(line: Any) -> float:
    return float(line.alpha if hasattr(line, "alpha") else 4 / line.C)


def beside(X: Any, columns: Any) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(columns)], format="csr")
    return np.hstack([X, columns])


def _dense(X: Any) -> Any:
    return X.toarray()


def _has_many_values(X: Any) -> Any:
    return np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0) >= 3
