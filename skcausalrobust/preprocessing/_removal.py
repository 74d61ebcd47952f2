"""Whether to remove directions in which X given y differs.

A cause that shifts makes X given y differ, just as a shortcut does. What tells them
apart is y given X: removing a shortcut makes it more alike in the environments, and
removing a cause does not. All is judged on ridge predictions for held-out rows.
"""

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV

from .._core.aliases import Floats, Indices
from .._invariance.by_site import SiteEffects, compare_means, compare_slopes
from .._invariance.sites import Sites
from ._directions import Differences, project_out, whitened

N_FOLDS = 5
# A removal that adds less than this share to the squared error is free.
FREE = 0.01
# A costly one may leave this share of the variation in y given X. Real sites differ
# in everything, so that removing anything at all takes some of it away.
REMAINDER = 0.25
# Standard errors to allow for a sum of squares, whose upper tail is long.
CLEAR = 4


def choose_removal(
    X: Floats,
    Y: Floats,
    codes: Indices,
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
        spare = max(Differences(X, Y, codes, "signal").count(alpha, rng) - 1, 0)
        counts = counts | {"slopes": min(counts["slopes"], spare)}
    predictions = _held_out_predictions(X, Y, codes, counts, rng)
    loss = {name: np.sum((Y - each) ** 2) for name, each in predictions.items()}
    sites = Sites(codes, None, None)

    def is_free(name: str, instead_of: str) -> bool:
        is_useful = loss[name] < np.sum(Y**2)
        return bool(loss[name] <= (1 + FREE * is_useful) * loss[instead_of])

    choice = "none"
    if counts["slopes"]:
        rest = project_out(
            X, Differences(X, Y, codes, "slopes").directions(counts["slopes"])
        )
        is_alone = counts["all"] <= counts["slopes"] or is_free("all", "slopes")
        before, after = predictions["none"], predictions["slopes"]
        if is_free("slopes", "none") or _steadies_slopes(
            X, rest, Y, before, after, sites, is_alone, alpha
        ):
            choice = "slopes"
    # With as many directions, "all" has the offsets too to place them by.
    if counts["all"] >= counts.get(choice, 1) and (
        is_free("all", choice)
        or _steadies_offsets(Y, predictions[choice], predictions["all"], sites, alpha)
    ):
        choice = "all"
    return choice, counts.get(choice, 0)


def _held_out_predictions(
    X: Floats,
    Y: Floats,
    codes: Indices,
    counts: dict[str, int],
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """The directions are found anew in each fold: in wide data they give y away."""
    penalty = RidgeCV(len(X) * np.logspace(-6, 2, 9)).fit(X, Y).alpha_
    folds = np.empty(len(X), dtype=np.intp)
    folds[np.lexsort([rng.random(len(X)), codes])] = np.arange(len(X)) % N_FOLDS
    predictions = {name: np.empty_like(Y) for name in ["none", *counts]}
    for fold in range(N_FOLDS):
        train, test = folds != fold, folds == fold
        for name, predicted in predictions.items():
            rest = X
            if counts.get(name):
                found = Differences(X[train], Y[train], codes[train], name)
                rest = project_out(X, found.directions(counts[name]))
            model = Ridge(penalty).fit(rest[train], Y[train])
            predicted[test] = model.predict(rest[test]).reshape(-1, Y.shape[1])
    return predictions


def _steadies_offsets(
    Y: Floats, before: Floats, after: Floats, sites: Sites, alpha: float
) -> bool:
    """Tell whether the errors' means differ, and surely do far less afterwards."""
    offsets, remaining = (compare_means(Y - each, sites) for each in (before, after))
    most_left = remaining.excess.sum() + 2 * _error_of_sum(remaining)
    return _differs(offsets, alpha) and _falls(
        offsets.excess.sum(), most_left, Y, before, after
    )


def _steadies_slopes(
    X: Floats,
    rest: Floats,
    Y: Floats,
    before: Floats,
    after: Floats,
    sites: Sites,
    is_alone: bool,
    alpha: float,
) -> bool:
    """Tell whether the weight due to the directions varies, and those of the rest not.

    Each environment has its own offset and overall strength, which base rates and
    noise levels change. If nothing else differs, ``is_alone``, the rest has the
    benefit of the doubt. Otherwise it must be shown to be steady.
    """
    X, rest, Y, before, after = map(sites.centre, (X, rest, Y, before, after))
    errors = _beyond(Y, before, sites)
    # The balance of the two predictions is one number, so wide data can show it vary.
    # It misses directions whose effects cancel in the pool, which all slopes reveal.
    balance = compare_slopes(errors, _beyond(after, before, sites), sites)
    joint, error = _joint_variation(errors, X, sites)
    variation = max(
        balance.excess.sum() * _differs(balance, alpha), joint - CLEAR * error
    )
    if variation <= 0:
        return False
    remaining, error = _joint_variation(_beyond(Y, after, sites), rest, sites)
    return _falls(
        variation, remaining + (-2 if is_alone else 2) * error, Y, before, after
    )


def _falls(
    variation: float, remaining: float, Y: Floats, before: Floats, after: Floats
) -> bool:
    """Compare per unit of explained variance, since a constant is always steady."""
    gains = [np.sum(Y**2 - (Y - each) ** 2, axis=1) for each in (before, after)]
    if gains[1].sum() <= 2 * np.linalg.norm(gains[1]):
        return False
    return bool(remaining * gains[0].sum() <= REMAINDER * variation * gains[1].sum())


def _beyond(values: Floats, predicted: Floats, sites: Sites) -> Floats:
    """Regress each column on its own prediction, in each environment: the residuals."""
    return (
        values
        - compare_slopes(values, predicted, sites).by_site[sites.codes] * predicted
    )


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
