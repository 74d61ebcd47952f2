"""What more training environments bring, at a fixed number of rows."""

from collections.abc import Sequence
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._core.aliases import Indices
from .._core.nesting import with_forward
from .._core.seeds import RandomStateLike, draw_seeds, seeded
from .._core.sklearn_private import Interval
from ._engine.choosing import choose_metric
from ._engine.data import Data, check_data, check_parameters
from ._engine.fitting import fit_on, mean_of, run_jobs, score_frame
from ._engine.scoring import Metric, Score
from ._engine.splits import draw_evenly

_FITS_PER_POINT = 30


@check_parameters(
    n_environments=["array-like", None],
    n_samples=[Interval(Integral, 2, None, closed="left"), None],
)
def diversity_curve(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    n_environments: Sequence[int] | None = None,
    n_samples: int | None = None,
    n_repeats: int | None = None,
    scoring: Any = None,
    horizon: float | None = None,
    n_jobs: int | None = None,
    random_state: RandomStateLike = 0,
    verbose: int = 0,
) -> pd.DataFrame:
    """Score a model in unseen environments, against how many it was trained on.

    Each environment is held out in turn. The same number of training rows is drawn
    from one of the others, then evenly from two, and so on. A rising curve says that
    new rows are better collected at a new site than at a known one.

    Every point draws on the same environments: those with enough rows for the first
    point and, for a classifier, more than one class. All environments are tested on.

    Parameters
    ----------
    estimator : estimator
        Any model. It is cloned, and gets ``groups`` if it takes them.
    X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
        The features, in any form that the estimator accepts.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The target.
    groups : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        The environment of each row, at least three different ones. Needed unless
        ``y`` comes from :func:`~skcausalrobust.with_environments`.
    n_environments : list of int, default=None
        The numbers of training environments to try. By default up to eight, from 1
        to the most there can be. Start at 2 for a method that compares environments.
    n_samples : int, default=None
        The number of training rows at every point. By default as many as the smallest
        environment can supply, leaving aside very small ones.
    n_repeats : int, default=None
        Draws for each held-out environment. By default, about 30 fits to a point.
    scoring : str or callable, default=None
        As in :func:`compare`, with the same default.
    horizon : float, default=None
        For censored times, the time by which risks are scored, as in :func:`compare`.
    n_jobs : int, default=None
        The number of fits to run at once. It does not change the scores.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the draws, and every ``random_state`` that is None in the estimator.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    curve : DataFrame of shape (n_points, n_held_out)
        The mean score over the draws, by number of training environments and held-out
        environment; higher is better. ``attrs`` holds ``"scoring"``, ``"n_samples"``,
        ``"trained_on"`` (the environments drawn from) and ``"problems"``, the reason
        for each NaN. Any NaN also gives a warning.

    See Also
    --------
    DiversityCurveDisplay : Draw the curve.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import diversity_curve
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, site = make_shifted_child(
    ...     200, child_noise=1, child_shift=[-6, -3, 0, 3, 6], random_state=0
    ... )
    >>> curve = diversity_curve(LinearRegression(), X, y, groups=site)
    >>> print(curve.mean(axis=1).idxmax(), curve.attrs["n_samples"])
    4 200
    """
    data = check_data(
        [estimator], X, y, groups, None, "diversity_curve", horizon, min_environments=1
    )
    metric = choose_metric(scoring, [estimator], data)
    asked = _check_counts(n_environments)
    fewest = asked[0] if asked else 1
    pool, n_samples = _training_pool(data, fewest, n_samples, asked[-1] if asked else 2)
    counts = asked or _default_counts(min(len(pool) - 1, n_samples))

    environments = data.environments.rows()
    n_repeats = n_repeats or _default_repeats(len(environments), len(pool) - 1)
    model_seed, *seeds = draw_seeds(random_state, 1 + len(environments))
    model = seeded(with_forward(estimator, False), model_seed)
    jobs = []
    for held_out, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        order = rng.permutation(pool[pool != held_out])
        for repeat in range(n_repeats):
            # Rotation uses the environments equally often, and nests the points'
            # choices, which takes most of the luck out of their differences.
            sources = [environments[source] for source in np.roll(order, -repeat)]
            draws = list(zip(counts, draw_seeds(rng, len(counts)), strict=True))
            rows = environments[held_out], sources, n_samples
            jobs.append((_score_draws, model, data, metric, *rows, draws))
    outcomes = np.array(run_jobs(jobs, "diversity_curve", n_jobs, verbose))
    by_point = outcomes.reshape(len(environments), n_repeats, -1).transpose(2, 0, 1)

    labels = data.environments.labels
    curve = score_frame(
        [[mean_of(list(draws)) for draws in point] for point in by_point],
        pd.Index(counts, name="n_environments"),
        labels.rename("held_out"),
        metric,
    )
    curve.attrs |= {"n_samples": n_samples, "trained_on": labels[pool].tolist()}
    return curve


def _check_counts(n_environments: Sequence[int] | None) -> list[int]:
    if n_environments is None:
        return []
    counts = np.unique(n_environments)
    if counts.dtype.kind not in "iu" or not counts.size or counts[0] < 1:
        raise ValueError(
            "n_environments must list positive integers, such as [1, 2, 4], but it "
            f"is {n_environments!r}."
        )
    return counts.tolist()


def _default_counts(most: int) -> list[int]:
    counts = np.arange(1, most + 1) if most <= 8 else np.geomspace(1, most, 8)
    return np.unique(counts.round().astype(int)).tolist()


def _default_repeats(n_held_out: int, n_sources: int) -> int:
    n_repeats = ceil(_FITS_PER_POINT / n_held_out)
    whole_rotations = ceil(n_repeats / n_sources) * n_sources
    return whole_rotations if n_repeats >= n_sources else n_repeats


def _training_pool(
    data: Data, fewest: int, n_samples: int | None, most: int
) -> tuple[Indices, int]:
    """Return the environments to draw from, and the number of training rows."""
    sizes = data.environments.sizes
    usable = np.flatnonzero(data.varies | (not data.strata.any()))
    if len(usable) <= most:
        kind = "" if data.family.classes is None else " with more than one class"
        raise ValueError(
            f"diversity_curve needs {most + 1} environments{kind}, to train on {most} "
            f"and hold one out, but there are {len(usable)}."
        )
    largest_first = np.sort(sizes[usable])[::-1]
    if n_samples is None:
        # Environments under 100 rows may be passed over if nine others remain, or if
        # they are far below the rest.
        small = min(100, max(largest_first[:9][-1], np.median(largest_first) / 2))
        smallest = min(largest_first[largest_first >= small][-1], largest_first[most])
        n_samples = fewest * int(smallest)
    pool = usable[fewest * sizes[usable] >= n_samples]
    if len(pool) <= most or n_samples < most:
        raise ValueError(
            f"To train on {fewest} to {most} environments, n_samples must lie between "
            f"{most} and {fewest * largest_first[most]}, but it is {n_samples}."
        )
    return pool, n_samples


def _score_draws(
    estimator: Any,
    data: Data,
    metric: Metric,
    test: Indices,
    sources: list[Indices],
    n_samples: int,
    draws: list[tuple[int, int]],
) -> list[Score]:
    """Score one fit for each ``(number of sources, seed)`` in ``draws``."""
    scores = []
    for count, seed in draws:
        rng = np.random.default_rng(seed)
        train = draw_evenly(sources[:count], data.strata, n_samples, rng)
        scores.append(fit_on(estimator, data, train).score(metric, data, test))
    return scores
