"""How many sets a search tests by default. The guide to ICP states the same rule."""

import numpy as np

from ..._core.aliases import Indices
from ..._invariance.problem import Problem

# Each takes about half a minute on a usual table, if no set can be rejected cheaply.
_LEAST_SQUARES, _LOGISTIC, _OWN_TEST, _SUBJECTS = 2**22, 2**16, 2**14, 2**12
_ESTIMATOR, _FEWEST = 2**8, 2**5
_USUAL_ROWS, _USUAL_ENVIRONMENTS, _MAX_SIZE = 5000, 10, 64


def default_max_sets(
    problem: Problem, candidates: list[Indices], has_estimator: bool
) -> int:
    size = max(len(problem.y) / _USUAL_ROWS, 1)
    if has_estimator:
        return max(int(_ESTIMATOR / size), _FEWEST)
    n_sets = _LEAST_SQUARES if problem.family.is_quadratic else _LOGISTIC
    if problem.test == "ks" or callable(problem.test):
        n_sets = min(n_sets, _OWN_TEST)
    if problem.subjects is not None:
        n_sets = min(n_sets, _SUBJECTS)
    size = max(size, problem.environments.n_environments / _USUAL_ENVIRONMENTS)
    n_columns = np.mean([len(each) for each in candidates] or [1])
    n_slopes = n_columns * max(problem.family.n_scores - 1, 1)
    return max(int(n_sets / min(size, _MAX_SIZE) / n_slopes**2), _FEWEST)
