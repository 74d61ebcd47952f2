"""How many sets a search tests by default. The guide to ICP states the same rule."""

import numpy as np

from ..._core.aliases import Indices
from ..._core.families import Censored
from ..._invariance.problem import Problem

# Each takes about half a minute on a usual table, if no set can be rejected cheaply.
_LEAST_SQUARES, _LOGISTIC, _OWN_TEST, _ONE_BY_ONE = 2**22, 2**16, 2**14, 2**12
_ESTIMATOR, _FEWEST = 2**8, 2**5
# With more rows than the most, bounds reject so many sets that screening is slower.
_USUAL_ROWS, _MOST_ROWS = 5000, 80_000
_USUAL_ENVIRONMENTS, _MOST_ENVIRONMENTS = 10, 640


def default_max_sets(
    problem: Problem, candidates: list[Indices], has_estimator: bool
) -> int:
    size = max(len(problem.y) / _USUAL_ROWS, 1)
    if has_estimator:
        return max(int(_ESTIMATOR / size), _FEWEST)
    n_sets = _LEAST_SQUARES if problem.family.is_quadratic else _LOGISTIC
    if problem.test == "ks" or callable(problem.test):
        n_sets = min(n_sets, _OWN_TEST)
    if problem.subjects is not None or isinstance(problem.family, Censored):
        n_sets = min(n_sets, _ONE_BY_ONE)
    n_sites = min(problem.environments.n_environments, _MOST_ENVIRONMENTS)
    size = max(min(size, _MOST_ROWS / _USUAL_ROWS), n_sites / _USUAL_ENVIRONMENTS)
    n_columns = np.mean([len(each) for each in candidates] or [1])
    n_slopes = n_columns * max(problem.family.n_scores - 1, 1)
    return max(int(n_sets / size / n_slopes**2), _FEWEST)
