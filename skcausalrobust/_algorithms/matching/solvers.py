"""The exact and the approximate solver."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .partitions import Partition, at_random, by_position
from .pricing import price
from .problem import Problem
from .sparse import SparseMatching


class Matching(NamedTuple):
    pairs: NDArray[np.intp]
    weights: NDArray[np.float64]
    upper_bound: float


def match(
    problem: Problem, *, exact: bool, n_jobs: int | None = None, verbose: int = 0
) -> Matching:
    order = np.lexsort((problem.Y[:, 0], problem.environments))
    p, n, rng = problem.take(order), len(problem), np.random.default_rng(0)
    m = SparseMatching(n)
    for size in (32, 128, 512) if exact else (32, 128, 512, 2048, 2048, 2048):
        blocks = at_random(n, size, rng) if size == 32 else by_position(p.X, size, rng)
        m.add(*price(p, blocks, m.prices, k=4, n_jobs=n_jobs)[:2])
        m.solve(100)
    solved = False
    while exact:
        offers = price(
            p, Partition(m.order, [0, n]), m.duals, m.shared, k=8, n_jobs=n_jobs
        )
        if solved and not offers.violated.any():
            break
        m.add(*offers[:2])
        m.solve()
        solved = True
    pairs = np.sort(order[m.pairs()], axis=1)
    pairs = pairs[np.argsort(pairs[:, 0])]
    bound = (m.duals.sum() + m.shared.sum()) * (1 + 2e-13) if exact else np.nan
    return Matching(pairs, problem.weights(pairs), bound)
