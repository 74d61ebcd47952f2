"""The models that the default ensemble weighs. They err in different ways."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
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
_PRIOR_ROWS = 4
_MAX_OFFSETS = 100
_MAX_TREE_ROWS = 30_000


def make_members(X: Any, family: Family, seed: int) -> dict[str, Any]:
    """Return the members by name, for encoded columns."""
    n_rows, width = X.shape
    unit = n_rows * (X.multiply(X).mean() if sparse.issparse(X) else 1.0) or 1.0

    def ridge(strength: float) -> Any:
        return family.linear_model(strength * unit, width)

    def best(k: int, *steps: Any) -> Any:
        first = [SelectKBest(family.column_scores, k=k)] * (width > k)
        if sparse.issparse(X):
            first += [FunctionTransformer(_dense), StandardScaler()]
        return make_pipeline(*first, *steps)

    def splines(wrap: Any) -> Any:
        curves = make_pipeline(
            QuantileTransformer(n_quantiles=50, random_state=seed),
            SplineTransformer(5, 2),
        )
        others = FunctionTransformer(_shrunk)
        basis = make_column_transformer((curves, _has_many_values), remainder=others)
        line = family.linear_model(3, 5 * min(width, _MAX_CURVED))
        return best(_MAX_CURVED, basis, wrap(line))

    def kernel(wrap: Any) -> Any:
        basis = Nystroem(
            gamma=0.3 / min(width, _MAX_NONLINEAR), n_components=150, random_state=seed
        )
        return best(_MAX_NONLINEAR, basis, wrap(family.linear_model(0.3, 150)))

    def boosting(rounds: int, rate: float, **settings: Any) -> Any:
        # Past two classes every round grows a tree for each, so take longer steps.
        pace = 2.5 if family.n_scores > 1 else 1
        model = family.boosting(
            max_iter=int(rounds / pace),
            learning_rate=rate * pace,
            max_bins=63,
            early_stopping=False,
            l2_regularization=1.0,
            random_state=seed,
            **settings,
        )
        return best(_MAX_NONLINEAR, model)

    forest = family.forest(
        30,
        min_samples_leaf=3,
        max_features=0.6 if width < 30 else 0.3,
        random_state=seed,
    )
    if n_rows > _MAX_TREE_ROWS:
        forest.set_params(bootstrap=True, max_samples=_MAX_TREE_ROWS / n_rows)
    deep = boosting(80, 0.12, max_leaf_nodes=12, max_features=0.5, min_samples_leaf=10)
    members = {
        "constant": family.constant_model(),
        "weak ridge": ridge(1e-5),
        "ridge within environments": WithOffsets(ridge(0.01)),
        "ridge": ridge(0.1),
        "strong ridge": ridge(3 if width > _MAX_NONLINEAR else 1),
        "splines": splines(lambda model: model),
        "splines within environments": splines(WithOffsets),
        "kernel": kernel(lambda model: model),
        "shallow boosting": boosting(
            80, 0.15, max_depth=2, max_features=min(1.0, 30 / width)
        ),
        "brief boosting": boosting(20, 0.15, max_leaf_nodes=6, max_features=0.5),
        "boosting": deep,
        "extra trees": best(_MAX_NONLINEAR, forest),
    }
    if family.n_scores > 1:
        del members["boosting"], members["brief boosting"]
    if family.is_quadratic:  # so that a fit is quick, and residuals can be added
        members["kernel within environments"] = kernel(WithOffsets)
        share = 1.0 if width < 30 else 0.3
        trees = clone(forest).set_params(min_samples_leaf=1, max_features=share)
        members["ridge, then extra trees"] = OnResiduals(
            ridge(0.001), best(_MAX_NONLINEAR, trees)
        )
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
        penalty = self.model.alpha if hasattr(self.model, "alpha") else 4 / self.model.C
        size = np.sqrt(penalty / _PRIOR_ROWS)
        offsets = size * (environments.codes[:, None] == largest)
        self.n_offsets_ = len(largest)
        self.model_ = clone(self.model).fit(_beside(X, offsets), y, sample_weight)
        if hasattr(self.model_, "classes_"):
            self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(self._at_new_site(X))

    def predict_proba(self, X: Any) -> Any:
        return self.model_.predict_proba(self._at_new_site(X))

    def _at_new_site(self, X: Any) -> Any:
        return _beside(X, np.zeros((X.shape[0], self.n_offsets_)))


class OnResiduals(BaseEstimator):
    """A line carries the trend, which trees cannot extend, and trees fit the rest."""

    def __init__(self, line: Any, trees: Any) -> None:
        self.line = line
        self.trees = trees

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.line_ = clone(self.line).fit(X, y, sample_weight)
        weights = {"sample_weight": sample_weight}
        self.trees_ = fit_model(
            clone(self.trees), X, y - self.line_.predict(X), weights
        )
        return self

    def predict(self, X: Any) -> Any:
        return self.line_.predict(X) + self.trees_.predict(X)


def _beside(X: Any, columns: Any) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(columns)], format="csr")
    return np.hstack([X, columns])


def _dense(X: Any) -> Any:
    return X.toarray()


def _shrunk(X: Any) -> Any:
    """Give a standardised flag about the spread of a spline's basis function."""
    return 0.4 * X


def _has_many_values(X: Any) -> Any:
    return np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0) >= 3
