"""Whether to remove directions in which X given y differs.

A cause that shifts makes X given y differ, just as a shortcut does. What tells them
apart is y given X: removing a shortcut makes it more alike in the environments, and
removing a cause does not. A transformer cannot hedge, so a removal must be free, or as
clear a case as the audit's. All is judged on ridge predictions for held-out rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV

from .._core.aliases import Floats
from .._core.folds import deal_folds
from .._invariance.by_site import SiteEffects, compare_means, compare_slopes
from .._invariance.shortcuts.roles import LEAST_CARRIED
from .._invariance.shortcuts.stakes import (
    MAX_SHIFT,
    RANGE_OF_SPOILER,
    USEFUL,
    Stakes,
    is_gone,
    plausible_shift,
)
from .._invariance.sites import TINY, Sites
from ._directions import ROUNDING, Differences, project_out, whitened

N_FOLDS = 5
# A removal that adds less than this share to the squared error is free.
FREE = 0.01
# Standard errors to allow for a sum of squares, whose upper tail is long.
CLEAR = 4
# The share of new sites within whose range the harm must exceed the price. A mere
# offset may be that of a cause, as in the audit.
RANGES = {"slopes": 0.98, "all": RANGE_OF_SPOILER}


class _Variation(NamedTuple):
    """How far y given X differs before a removal, and after it."""

    before: float
    left: float
    error: float


def choose_removal(
    X: Floats,
    Y: Floats,
    sites: Sites,
    counts: dict[str, int],
    alpha: float,
    rng: np.random.Generator,
) -> tuple[str, int]:
    """Return the kind and number to remove, given the significant counts by kind."""
    if not any(counts.values()) or len(X) < 2 * N_FOLDS:
        return "none", 0
    if counts["slopes"]:
        # One direction of signal must stay. An estimated direction leaks, so the rest
        # can predict with none of its own, as when sites differ only in gain.
        spare = max(Differences(X, Y, sites, "signal").count(alpha, rng) - 1, 0)
        counts = counts | {"slopes": min(counts["slopes"], spare)}
    predictions = _held_out_predictions(X, Y, sites, counts, rng)
    losses = {name: np.sum((Y - p) ** 2, axis=1) for name, p in predictions.items()}
    directions = {
        name: Differences(X, Y, sites, name).directions(count)
        for name, count in counts.items()
        if count
    }

    def is_free(name: str, instead_of: str) -> bool:
        added = sites.sum_by_unit(losses[name] - losses[instead_of])
        most = added.sum() + added.std() * np.sqrt(len(added))
        is_useful = losses[name].sum() < np.sum(Y**2)
        return bool(most <= FREE * is_useful * losses[instead_of].sum())

    def is_clear(name: str, instead_of: str, variation: _Variation) -> bool:
        shift = min(plausible_shift(sites.n_sites, RANGES[name]), MAX_SHIFT)
        loss = losses[instead_of].mean()
        stakes = Stakes(loss, losses[name].mean() - loss, variation.before)
        within, errors = sites.centre(Y), sites.centre(Y - predictions[name])
        # Any directions take their share of the variation with them.
        crowding = max(counts[name] / max(X.shape[1] - counts[name], 1), 1)
        return bool(
            is_gone(variation.before / crowding, variation.left, variation.error)
            and stakes.gain(shift) > 0
            and np.sum(errors**2) < (1 - USEFUL) * np.sum(within**2)
            and _carried(X @ directions[name].T, within, within - errors)
            > LEAST_CARRIED
        )

    def is_due(name: str, instead_of: str, measure: Callable[..., _Variation]) -> bool:
        pair = predictions[instead_of], predictions[name]
        return is_free(name, instead_of) or is_clear(
            name, instead_of, measure(Y, *pair, sites, alpha)
        )

    choice = "none"
    if counts["slopes"]:
        rest = project_out(X, directions["slopes"])
        if is_due("slopes", choice, partial(_of_slopes, X, rest)):
            choice = "slopes"
    # With as many directions, "all" has the offsets too to place them by.
    if counts["all"] >= counts.get(choice, 1) and is_due("all", choice, _of_offsets):
        choice = "all"
    return choice, counts.get(choice, 0)


def _held_out_predictions(
    X: Floats,
    Y: Floats,
    sites: Sites,
    counts: dict[str, int],
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """The directions are found anew in each fold: in wide data they give y away."""
    penalty = RidgeCV(len(X) * np.logspace(-6, 2, 9)).fit(X, Y).alpha_
    folds = deal_folds(N_FOLDS, [sites.codes], rng, sites.units)
    predictions = {name: np.empty_like(Y) for name in ["none", *counts]}
    for fold in range(N_FOLDS):
        train, test = folds != fold, folds == fold
        for name, predicted in predictions.items():
            rest = X
            if counts.get(name):
                own = Sites(sites.codes[train], None, None)
                found = Differences(X[train], Y[train], own, name)
                rest = project_out(X, found.directions(counts[name]))
            model = Ridge(penalty).fit(rest[train], Y[train])
            predicted[test] = model.predict(rest[test]).reshape(-1, Y.shape[1])
    return predictions


def _of_offsets(
    Y: Floats, before: Floats, after: Floats, sites: Sites, alpha: float
) -> _Variation:
    """Measure how the errors' means differ."""
    offsets, left = (compare_means(Y - each, sites) for each in (before, after))
    variation = offsets.excess.sum() * _differs(offsets, alpha)
    return _Variation(variation, left.excess.sum(), _error_of_sum(left))


def _of_slopes(
    X: Floats,
    rest: Floats,
    Y: Floats,
    before: Floats,
    after: Floats,
    sites: Sites,
    alpha: float,
) -> _Variation:
    """Measure how the weight due to the directions varies, and those of the rest.

    Each environment has its own offset and overall strength, which base rates and
    noise levels change.
    """
    X, rest, Y, before, after = map(sites.centre, (X, rest, Y, before, after))
    errors = _beyond(Y, before, sites)
    # The balance of the two predictions is one number, so wide data can show it vary.
    # It misses directions whose effects cancel in the pool, which all slopes reveal.
    balance = compare_slopes(errors, _beyond(after, before, sites), sites)
    joint, error = _joint_variation(errors, X, sites)
    in_balance = balance.excess.sum() * _differs(balance, alpha)
    variation = max(in_balance, joint - CLEAR * error)
    if variation > 0:  # then all that the directions' own slopes do counts as harm
        own = compare_slopes(before - after, Y, sites)
        variation = max(variation, own.excess.sum())
    left = _joint_variation(_beyond(Y, after, sites), rest, sites)
    return _Variation(variation, *left)


def _carried(scores: Floats, Y: Floats, prediction: Floats) -> float:
    """Return 1 if the scores go with the rest as effects of y do, and 0 for causes."""
    expected = prediction.T @ Y @ np.linalg.lstsq(Y, scores, rcond=ROUNDING)[0]
    found = prediction.T @ scores
    return float(np.sum(found * expected) / (np.sum(expected**2) + TINY))


def _beyond(values: Floats, predicted: Floats, sites: Sites) -> Floats:
    """Regress each column on its own prediction, in each environment: the residuals."""
    slopes = compare_slopes(values, predicted, sites).by_site
    return values - slopes[sites.codes] * predicted


def _differs(found: SiteEffects, alpha: float) -> bool:
    return bool(len(found.pvalue) * found.pvalue.min() < alpha)


def _error_of_sum(found: SiteEffects) -> float:
    """Return the standard error of the summed excess, where the sites agree."""
    noise = found.noise.mean(axis=0) / found.n_rows
    return float(np.sqrt(2 * found.pooled.df @ noise**2))


def _joint_variation(errors: Floats, X: Floats, sites: Sites) -> tuple[float, float]:
    """Return what each environment's own slopes on X would save, and its error."""
    scores = whitened(X) * np.sqrt(len(X))
    found = [compare_means(scores * each[:, None], sites) for each in errors.T]
    saving = sum(each.saving().sum() for each in found)
    return max(saving, 0), float(np.linalg.norm(list(map(_error_of_sum, found))))
