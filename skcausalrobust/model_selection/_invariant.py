"""Choose a search's winner by the invariance of its held-out predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import combine_pvalues

from ._worst_split import NO_CANDIDATE, split_scores

_ALPHA = 0.05
# Predicting nothing is an easy way to be invariant.
_MIN_SHARE_OF_GAIN = 0.2
_SIMILAR_EFFECT = 2.0


def refit_invariant(cv_results: Mapping[str, Any]) -> int:
    """Pick the best of the most invariant candidates; pass it as a search's ``refit``.

    A shortcut that works in all training environments raises every held-out score,
    so scores alone choose the model that uses it. This rule needs no test
    environment. The search must have ``scoring=invariance_scorer()``.

    1. Drop candidates that failed, or whose gain over a constant predictor is less
       than a fifth of the best gain.
    2. Keep those whose invariance is not rejected at 5%, over all splits, and those
       whose effect size is at most twice the smallest.
    3. Take the best mean score.

    Parameters
    ----------
    cv_results : dict
        The search's ``cv_results_``.

    Returns
    -------
    best_index : int
        Position of the chosen candidate.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV, KFold
    >>> from skcausalrobust import (
    ...     IRMClassifier, invariance_scorer, refit_invariant, with_environments
    ... )
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(2000, [0.9, 0.7], n_noise=0, random_state=0)
    >>> search = GridSearchCV(
    ...     IRMClassifier(hidden_layer_sizes=(), max_epochs=200, random_state=0),
    ...     {"penalty_weight": [0, 10_000]},
    ...     scoring=invariance_scorer(),
    ...     refit=refit_invariant,
    ...     cv=KFold(2, shuffle=True, random_state=0),
    ... )
    >>> search.fit(X, with_environments(y, groups)).best_params_
    {'penalty_weight': 10000}
    """
    if "split0_test_effect_size" not in cv_results:
        raise ValueError(
            "refit_invariant found no effect sizes. Give the search "
            "scoring=invariance_scorer(). If it has that, every score failed: run it "
            "with error_score='raise' to see why."
        )
    score, constant, effect = (
        split_scores(cv_results, metric).mean(axis=1)
        for metric in ("score", "constant_score", "effect_size")
    )
    gain = score - constant
    kept = np.flatnonzero(np.isfinite(gain + effect))
    if not kept.size:
        raise ValueError(NO_CANDIDATE)
    best_gain = gain[kept].max()
    kept = kept[gain[kept] >= min(_MIN_SHARE_OF_GAIN * best_gain, best_gain)]

    pvalues = split_scores(cv_results, "pvalue")[kept].clip(min=np.finfo(float).tiny)
    accepted = combine_pvalues(pvalues, axis=1).pvalue >= _ALPHA
    kept = kept[accepted | (effect[kept] <= _SIMILAR_EFFECT * effect[kept].min())]
    return int(kept[score[kept].argmax()])
