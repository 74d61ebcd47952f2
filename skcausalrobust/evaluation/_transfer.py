"""Train on each environment, and test on every one."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._core.aliases import Indices, Split
from .._core.seeds import RandomStateLike, draw_seeds, seeded
from .._core.sklearn_private import Interval
from ._engine.choosing import choose_metric
from ._engine.data import Data, check_data, check_parameters
from ._engine.fitting import fit_on, mean_of, run_jobs, score_frame
from ._engine.predictions import join
from ._engine.scoring import FAILED, Metric, Score
from ._engine.shuffled import ShuffledFold, run_fold
from ._engine.splits import subject_splits

_MAX_SITES = 500
_MAX_SUBJECT_SPLITS = 50


@check_parameters(n_splits=[Interval(Integral, 2, None, closed="left"), None])
def transfer_matrix(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    subjects: Any = None,
    scoring: Any = None,
    horizon: float | None = None,
    n_splits: int | None = None,
    n_jobs: int | None = None,
    random_state: RandomStateLike = 0,
    verbose: int = 0,
) -> pd.DataFrame:
    """Score a model trained on each environment alone, in every environment.

    The diagonal is cross-validated within the environment. AUC and balanced accuracy
    are averaged over its folds. Other scores take the held-out predictions together,
    like the rest of their column. The cells are the terms of the leave-datasets-out
    score of Hasthanasombat (2022, equation 4.1).

    Parameters
    ----------
    estimator : estimator
        A model that can be fitted on one environment. It is cloned.
    X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
        The features, in any form that the estimator accepts.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The target.
    groups : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        The environment of each row, at most 500 different ones. Needed unless ``y``
        comes from :func:`~skcausalrobust.with_environments`.
    subjects : array-like of shape (n_samples,), default=None
        The person, or other unit, that each row comes from. The diagonal leaves each
        out in turn; one with a single class goes together with one who has another.
        Labels need only be unique within an environment.
    scoring : str or callable, default=None
        As in :func:`compare`, with the same default. A plain function, which may need
        the fitted model, is averaged over the diagonal's folds.
    horizon : float, default=None
        For censored times, the time by which risks are scored, as in :func:`compare`.
    n_splits : int, default=None
        The most folds on the diagonal. By default 50 with ``subjects``, else 5.
    n_jobs : int, default=None
        The number of fits to run at once. It does not change the scores.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds, and every ``random_state`` that is None in the estimator.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    matrix : DataFrame of shape (n_environments, n_environments)
        Rows are trained on, columns tested on; higher is better. ``attrs`` holds
        ``"scoring"``, ``"fit_time"`` (seconds, by training environment) and
        ``"problems"``, the reason for each NaN. Any NaN also gives a warning.

    See Also
    --------
    TransferMatrixDisplay : Draw the matrix.
    compare : Train on all environments but one.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcausalrobust import transfer_matrix
    >>> from skcausalrobust.datasets import make_hospitals
    >>> X, y, hospital = make_hospitals(300, {"A": 0.9, "B": 0.1}, random_state=0)
    >>> model = LogisticRegression(solver="newton-cholesky")
    >>> transfer_matrix(model, X, y, groups=hospital) > 0.5
    test       A      B
    train
    A       True  False
    B      False   True
    """
    data = check_data(
        [estimator], X, y, groups, subjects, "transfer_matrix", horizon, _MAX_SITES
    )
    metric = choose_metric(scoring, [estimator], data)
    model_seed, split_seed = draw_seeds(random_state, 2)
    model = seeded(estimator, model_seed)

    environments = data.environments.rows()
    splits = [_splits(data, rows, n_splits, split_seed) for rows in environments]
    jobs: list[tuple[Any, ...]] = [
        (_train_on, model, data, metric, environments, source)
        for source in range(len(environments))
    ]
    jobs += [(run_fold, model, data, metric, *split) for own in splits for split in own]
    outcomes = iter(run_jobs(jobs, "transfer_matrix", n_jobs, verbose))

    scores, seconds = zip(*[next(outcomes) for _ in environments], strict=True)
    for source, own in enumerate(splits):
        folds = [next(outcomes) for _ in own]
        scores[source].insert(source, _diagonal(model, data, metric, folds))
    labels = data.environments.labels
    matrix = score_frame(
        list(scores), labels.rename("train"), labels.rename("test"), metric
    )
    matrix.attrs["fit_time"] = dict(zip(labels.tolist(), seconds, strict=True))
    return matrix


def _splits(data: Data, rows: Indices, n_splits: int | None, seed: int) -> list[Split]:
    if data.subjects is None:
        return data.splits(rows, n_splits or 5, seed)
    splits = subject_splits(
        data.subjects[rows],
        data.strata[rows],
        n_splits or _MAX_SUBJECT_SPLITS,
        np.random.default_rng(seed),
    )
    return [(rows[train], rows[test]) for train, test in splits if train.size]


def _train_on(
    estimator: Any, data: Data, metric: Metric, environments: list[Indices], source: int
) -> tuple[list[Score], float]:
    others = list(environments)
    fit = fit_on(estimator, data, others.pop(source))
    return [fit.score(metric, data, rows) for rows in others], fit.seconds


def _diagonal(
    estimator: Any, data: Data, metric: Metric, folds: list[ShuffledFold]
) -> Score:
    scores = [fold.score for fold in folds]
    # Each fold's model leans away from the class rates of its test rows, so ranking
    # the predictions of all folds together would put a useless model below chance.
    by_fold = metric.meaning.has_chance_level or metric.custom
    if by_fold or not folds or any(score.status == FAILED for score in scores):
        return mean_of(scores)
    predictions = join([fold.responses for fold in folds], estimator, data.family)
    return metric.score(predictions, data, np.concatenate([f.rows for f in folds]))
