"""Choose a search's winner by its worst split."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.aliases import Floats

NO_CANDIDATE = (
    "No candidate has a score on every split. Run the search with "
    "error_score='raise' to see why."
)


def split_scores(cv_results: Mapping[str, Any], metric: str) -> Floats:
    """Return a metric's test scores, shape (n_candidates, n_splits)."""
    pattern = re.compile(rf"split\d+_test_{re.escape(metric)}")
    columns = [cv_results[key] for key in cv_results if pattern.fullmatch(key)]
    if not columns:
        prefix = "split0_test_"
        known = [k.removeprefix(prefix) for k in cv_results if k.startswith(prefix)]
        raise ValueError(
            f"The search has no metric named {metric!r}; it has {known}. Name one "
            "with functools.partial, as in refit=partial(rule, metric=...)."
        )
    return np.column_stack(columns).astype(np.float64)


def refit_worst_split(cv_results: Mapping[str, Any], metric: str = "score") -> int:
    """Pick the candidate whose worst split is best; pass it as a search's ``refit``.

    With :class:`LeaveDatasetsOut` that is the worst held-out environment. Ties go
    to the better mean. A candidate that failed on a split loses. A split on which
    no candidate has a score, such as AUC with one class, is left out.

    Parameters
    ----------
    cv_results : dict
        The search's ``cv_results_``.
    metric : str, default="score"
        Which scorer to use when ``scoring`` has several; set it with
        :func:`functools.partial`.

    Returns
    -------
    best_index : int
        Position of the chosen candidate.

    Examples
    --------
    >>> from skcausalrobust import refit_worst_split
    >>> refit_worst_split(
    ...     {"split0_test_score": [0.99, 0.75], "split1_test_score": [0.60, 0.70]}
    ... )
    1
    """
    scores = split_scores(cv_results, metric)
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    complete = np.flatnonzero(~np.isnan(scores).any(axis=1))
    if scores.size == 0 or complete.size == 0:
        raise ValueError(NO_CANDIDATE)
    return int(max(complete, key=lambda row: (scores[row].min(), scores[row].mean())))
