"""What labelled rows from a new environment bring."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from .._core.aliases import Indices, Split, Values
from .._core.cross_fitting import Fitted
from .._core.families import Censored
from .._core.frames import take_rows
from .._core.nesting import with_forward
from .._core.seeds import RandomStateLike, draw_seeds, seeded
from .._invariance.horizon import as_known
from ..meta import AdaptiveClassifier, AdaptiveRegressor, AdaptiveSurvival
from ..meta._adaptive import adapter_for, rehearsal_splits
from ._engine.choosing import choose_metric
from ._engine.data import Data, check_data, check_parameters
from ._engine.fitting import Fit, fit_on, mean_of, run_jobs, score_frame
from ._engine.predictions import PredictionError, Predictions, describe
from ._engine.scoring import FAILED, Metric, Score

_ADAPTIVE = {
    "Classifier": AdaptiveClassifier,
    "Regressor": AdaptiveRegressor,
    "Survival": AdaptiveSurvival,
}
_DEFAULT_LABELS = (0, 3, 10, 30, 100)
_DRAWS_PER_POINT = 100
_FEWEST_TESTED, _MOST_TESTED = 10, 2000


@check_parameters(n_labels=["array-like", None])
def adaptation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    n_labels: Sequence[int] | None = None,
    n_repeats: int | None = None,
    subjects: Any = None,
    scoring: Any = None,
    horizon: float | None = None,
    n_jobs: int | None = None,
    random_state: RandomStateLike = 0,
    verbose: int = 0,
) -> pd.DataFrame:
    """Score a model in unseen environments, against how many of their rows had labels.

    The environments are held out in up to five folds. The model is adapted to random
    rows of each held-out environment, and scored on its other rows, which are the same
    at every point. Where the curve flattens, more labels are not worth their cost.

    Parameters
    ----------
    estimator : estimator
        An :class:`AdaptiveClassifier`, :class:`AdaptiveRegressor` or
        :class:`AdaptiveSurvival`, or a model to wrap in one. It is cloned.
    X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
        The features, in any form that the estimator accepts.
    y : array-like of shape (n_samples,)
        The target.
    groups : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        The environment of each row, at least three different ones. Needed unless
        ``y`` comes from :func:`~skcausalrobust.with_environments`.
    n_labels : list of int, default=None
        The numbers of labelled rows to try. An environment is scored if the largest
        leaves it ten rows. By default 0, 3, 10, 30 and 100, as far as half of the
        environments allow.
    n_repeats : int, default=None
        Draws of rows in each environment. By default, about 100 draws to a point.
    subjects : array-like of shape (n_samples,), default=None
        The person, or other unit, that each row comes from. Labelled and scored rows
        then come from different subjects, where an environment has enough of them.
    scoring : str or callable, default=None
        As in :func:`compare`. By default the root mean squared error, the log loss or
        the Brier score, since a ranking cannot see a change of offset.
    horizon : float, default=None
        For censored times, the time by which risks are scored. By default it is one
        that the environments' follow-up reaches, which ``attrs["horizon"]`` gives.
    n_jobs : int, default=None
        The number of folds to run at once. It does not change the scores.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the draws, and every ``random_state`` that is None in the estimator.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    curve : DataFrame of shape (n_points, n_held_out)
        The mean score over the draws, by number of labels and held-out environment;
        higher is better. ``attrs`` holds ``"scoring"``, ``"too_small"`` (environments
        that were only trained on) and ``"problems"``, the reason for each NaN.

    See Also
    --------
    AdaptationCurveDisplay : Draw the curve.

    Examples
    --------
    The sites' offsets are the whole trouble here, so ten labels are nearly enough.

    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import adaptation_curve
    >>> rng = np.random.default_rng(0)
    >>> X, site = rng.normal(size=(600, 2)), np.arange(600) // 200
    >>> y = X[:, 0] + 2 * site + rng.normal(size=600)
    >>> curve = adaptation_curve(LinearRegression(), X, y, site, n_labels=[0, 10, 100])
    >>> curve.mean(axis=1).round(1).to_dict()
    {0: -2.4, 10: -1.1, 100: -1.0}
    """
    data = check_data(
        [estimator],
        X,
        y,
        groups,
        subjects,
        "adaptation_curve",
        horizon,
        min_environments=1,
    )
    if data.environments.n_environments < 3:
        raise ValueError(
            "adaptation_curve needs three environments, to train on two and hold one "
            f"out, but there are {data.environments.n_environments}."
        )
    if not isinstance(estimator, tuple(_ADAPTIVE.values())):
        estimator = _ADAPTIVE[data.family.task](estimator)
    if data.target.is_censored and horizon is None:
        family = Censored(as_known(data).horizon)
        data = replace(data, target=replace(data.target, family=family))
    metric = choose_metric(scoring or data.family.loss_scoring, [estimator], data)

    splits, codes = rehearsal_splits(data), data.environments.codes
    n_environments = data.environments.n_environments
    sizes = [np.bincount(codes[test], minlength=n_environments) for _, test in splits]
    spare = np.max(sizes, axis=0) - _FEWEST_TESTED
    counts = _check_counts(n_labels, spare)
    is_scored = spare >= counts[-1]
    n_repeats = n_repeats or ceil(_DRAWS_PER_POINT / is_scored.sum())
    model_seed, *seeds = draw_seeds(random_state, 1 + len(splits))
    model = seeded(with_forward(estimator, False, overrule=True), model_seed)
    shared = model, data, metric, counts, n_repeats
    jobs = [
        (_score_fold, *shared, split, seed)
        for split, seed, size in zip(splits, seeds, sizes, strict=True)
        if size.max() >= counts[-1] + _FEWEST_TESTED
    ]
    folds = run_jobs(jobs, "adaptation_curve", n_jobs, verbose)
    draws = [
        [draw for fold in folds for draw in fold.get(site, [])]
        for site in np.flatnonzero(is_scored)
    ]
    labels = data.environments.labels
    curve = score_frame(
        [[mean_of([d[at] for d in own]) for own in draws] for at in range(len(counts))],
        pd.Index(counts, name="n_labels"),
        labels[is_scored].rename("held_out"),
        metric,
    )
    curve.attrs["too_small"] = labels[~is_scored].tolist()
    if data.target.is_censored:
        curve.attrs["horizon"] = data.family.horizon
    return curve


def _check_counts(n_labels: Sequence[int] | None, spare: Indices) -> list[int]:
    if n_labels is None:
        n_labels = [n for n in _DEFAULT_LABELS if n <= max(np.median(spare), 3)]
    counts = np.unique(n_labels)
    if counts.dtype.kind not in "iu" or not counts.size or counts[0] < 0:
        raise ValueError(
            "n_labels must list numbers of rows, such as [0, 10, 30], but it is "
            f"{n_labels!r}."
        )
    if counts[-1] > spare.max():
        raise ValueError(
            f"n_labels goes up to {counts[-1]}, and {_FEWEST_TESTED} more rows are "
            f"needed to score on, but no environment has more than "
            f"{spare.max() + _FEWEST_TESTED} to hold out. Lower n_labels."
        )
    return counts.tolist()


def _score_fold(
    estimator: Any,
    data: Data,
    metric: Metric,
    counts: list[int],
    n_repeats: int,
    split: Split,
    seed: int,
) -> dict[int, list[list[Score]]]:
    """Return the scores by held-out environment, draw and number of labels."""
    (train, test), codes = split, data.environments.codes
    fit, rng, scores = fit_on(estimator, data, train), np.random.default_rng(seed), {}
    for site in np.unique(codes[test]).tolist():
        rows = rng.permutation(test[codes[test] == site])[: counts[-1] + _MOST_TESTED]
        if len(rows) < counts[-1] + _FEWEST_TESTED:
            continue
        draws = [_draw(data, rows, counts[-1], rng) for _ in range(n_repeats)]
        try:
            scores[site] = _score_draws(fit, data, metric, rows, draws, counts)
        except (PredictionError, ValueError) as error:
            failure = Score(np.nan, FAILED, fit.error or f"adapt: {describe(error)}")
            scores[site] = [[failure] * len(counts)]
    return scores


def _draw(data: Data, rows: Indices, n_labels: int, rng: np.random.Generator) -> Split:
    """Return positions in ``rows``: those to label, in order, and those to score."""
    order = rng.permutation(len(rows))
    if data.subjects is not None:
        people = data.subjects[rows[order]]
        is_tested = np.isin(people, rng.permutation(np.unique(people))[1::2])
        if is_tested.any() and np.sum(~is_tested) >= n_labels:
            return order[~is_tested], order[is_tested]
    return order[:n_labels], order[n_labels:]


def _adapter(model: Any, own: Predictions, y: Values, people: Indices | None) -> Any:
    if not isinstance(model, AdaptiveSurvival):
        return adapter_for(model, own.X, y, own.metadata["groups"], people)
    return lambda rows, _: (model.adapt(take_rows(own.X, rows), y[rows]), {})


def _score_draws(
    fit: Fit,
    data: Data,
    metric: Metric,
    rows: Indices,
    draws: list[Split],
    counts: list[int],
) -> list[list[Score]]:
    if fit.error:
        raise PredictionError(fit.error)
    model, own, family = fit.fitted.model, fit.predictions(data, rows), data.family
    people = None if data.subjects is None else data.subjects[rows]
    adapt = _adapter(model, own, data.values[rows], people)

    def score(labelled: Indices, tested: Indices) -> Score:
        if len(labelled):
            adapted, outputs = adapt(labelled, tested)
            stored = {m: family.completed(outputs[m], m, model) for m in outputs}
        else:
            adapted, stored = model, {m: own.get(m)[tested] for m in own.methods}
        fitted = Fitted(adapted, family)
        predictions = Predictions(fitted, *fitted.inputs(data, rows[tested]))
        predictions.stored = stored
        return metric.score(predictions, data, rows[tested])

    return [[score(pool[:n], tested) for n in counts] for pool, tested in draws]
