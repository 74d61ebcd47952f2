"""Invariance of any model's cross-fitted predictions, for sets of columns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from .._core.aliases import Floats, Indices, Masks, Split
from .._core.cross_fitting import cross_fit
from .._core.data import Dataset
from .._core.folds import deal_folds, leave_each_out, thinned_rows
from .._core.hiding import without_columns
from .._core.progress import parallel_map
from .._core.seeds import RandomStateLike, draw_seeds, seeded
from .._core.targets import read_target
from .predictions import judge_predictions
from .problem import Problem, SetTester, Verdicts

_N_FOLDS = 5
_MAX_KERNELS = 40
_ROWS_PER_KERNEL = 25


class CrossFittedTester(SetTester):
    """Predicts each row from a model that has not seen it, then compares environments.

    No model is exact, and its errors would differ between environments whose features
    differ. So the default test first removes a smooth function of the features from
    both the residuals and the environment labels. What is left of the bias is then a
    product of two errors, as in the generalised covariance measure of Shah and Peters.
    """

    def __init__(
        self,
        problem: Problem,
        data: Dataset,
        estimator: Any,
        n_jobs: int | None,
        random_state: RandomStateLike,
    ) -> None:
        self.problem, self._n_jobs = problem, n_jobs
        self._seed = draw_seeds(random_state, 1)[0]
        self._estimator = seeded(estimator, self._seed)
        self._data = data
        if not data.target.suits_models:
            target = read_target(data.target.encoded, "classes")
            self._data = replace(data, y=target.values, target=target)

    def screen(self, forced: Indices, n_columns: int) -> tuple[Indices, int]:
        """Order columns by their importance to a forest, which sees interactions."""
        problem = self.problem
        rows = thinned_rows(len(problem.y), 5000)
        model = problem.family.forest(
            min_samples_leaf=5,
            max_features=0.3,
            n_jobs=self._n_jobs,
            random_state=self._seed,
        )
        X = stats.rankdata(problem.X[rows], axis=0)
        y = problem.y[rows]
        y = problem.family.to_regress(y)[:, 0] if self._data.target.is_censored else y
        importance = model.fit(X, y).feature_importances_
        importance[forced] = 0
        order = np.argsort(-importance, kind="stable")[:n_columns]
        return order, int(np.sum(importance[order] > importance.mean()))

    def prepare(self, columns: Indices) -> None:
        problem, rng = self.problem, np.random.default_rng(self._seed)
        n_rows = len(problem.y)
        self._columns = columns
        n_kernels = min(n_rows // _ROWS_PER_KERNEL + 1, problem.n_independent // 4)
        self._landmarks = rng.permutation(n_rows)[: min(n_kernels, _MAX_KERNELS)]
        strata = [self._data.target.strata, problem.environments.codes]
        folds = deal_folds(_N_FOLDS, strata, rng, problem.subjects)
        self._splits = leave_each_out(folds)

    def __call__(self, masks: Masks) -> Verdicts:
        shared = self.problem, self._data, self._estimator, self._splits
        jobs = [(np.sort(self._columns[m]), *shared, self._landmarks) for m in masks]
        results = parallel_map(
            _test_set, jobs, n_jobs=self._n_jobs, description="Cross-fitting", verbose=0
        )
        pvalue, effect, deviance = np.transpose(results)
        return Verdicts(pvalue, effect, deviance, masks.sum(axis=1))


def _test_set(
    columns: Indices,
    problem: Problem,
    data: Dataset,
    estimator: Any,
    splits: list[Split],
    landmarks: Indices,
) -> tuple[float, float, float]:
    family, response = problem.family, data.target.response
    if len(columns):
        hidden = np.setdiff1d(np.arange(data.X.shape[1]), columns)
        fit = partial(cross_fit, data=data, splits=splits)
        predictions = without_columns(estimator, hidden, fit, drop=True)[1]
        smooth = _smooth_basis(problem.X[:, columns].astype(float), landmarks)
    else:
        constant = family.prediction(family.constant(response))
        predictions, smooth = np.tile(constant, (len(response), 1)), None
    scores = family.link(family.expected(predictions, problem.y), edge=1e-3)
    deviance = family.deviance(response, scores)
    return *judge_predictions(replace(problem, X=predictions), smooth), deviance


def _smooth_basis(X: Floats, landmarks: Indices) -> Floats:
    """Return the columns, and Gaussian bumps on their ranks, which ignore outliers."""
    quantiles = stats.rankdata(X, axis=0) / len(X)
    distances = cdist(quantiles, quantiles[landmarks], "sqeuclidean")
    return np.column_stack([X - X[0], np.exp(-8 * distances / X.shape[1] ** 2)])
