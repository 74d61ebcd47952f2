"""Permutation tests of whether columns are alike in all environments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Indices
from ..._invariance.by_site import compare_means
from ..._invariance.samples import standardised
from ..._invariance.sites import Sites, membership


@dataclass(frozen=True)
class PermutationTest:
    """Some rows, with their environments and independent units, and how to test."""

    rows: Indices
    environments: Indices
    units: Indices
    alpha: float
    seed: int
    weights: Floats | None = None

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each column's corrected p-value and its effect size."""
        if self.weights is not None:  # such rows cannot be exchanged
            codes = np.unique(self.environments, return_inverse=True)[1]
            sites = Sites(codes, self.units, self.weights)
            found = compare_means(standardised(values), sites)
            return np.minimum(found.pvalue * values.shape[1], 1), found.excess
        n_permutations = n_permutations_for(self.alpha)
        rng = np.random.default_rng(self.seed)
        settings = self.environments, self.units, n_permutations, rng
        effects = between_share(values, self.environments)
        return permutation_pvalues(values, *settings), effects


def n_permutations_for(alpha: float) -> int:
    return min(round(10 / alpha), 10_000) - 1


def centred_ranks(values: Floats) -> Floats:
    """Return each column's ranks between -1/2 and 1/2, and 0 where it is missing."""
    ranks = pd.DataFrame(values).rank(pct=True)
    return (ranks - ranks.mean()).fillna(0).to_numpy()


def between_share(values: Floats, environments: Indices) -> Floats:
    """Return the share of each column's variance that lies between environments.

    The share that chance alone would give is taken off (Kelley's epsilon squared).
    """
    n, k = len(environments), len(np.unique(environments))
    share = _between_squares(standardised(values), environments) / n
    return np.clip(1 - (1 - share) * (n - 1) / max(n - k, 1), 0, 1)


def permutation_pvalues(
    values: Floats,
    environments: Indices,
    units: Indices,
    n_permutations: int,
    rng: np.random.Generator,
) -> Floats:
    """Test each column for equal means, corrected for the number of columns.

    Whole units are dealt to the environments at random, and each column is set against
    the largest statistic of each deal. Unlike an F-test, that stays exact for rare
    categories in tiny environments. Each unit must lie in one environment.
    """
    _, first_rows, units = np.unique(units, return_index=True, return_inverse=True)
    means = membership(units) @ values / np.bincount(units)[:, None]
    means = np.ascontiguousarray(standardised(means))
    environments = environments[first_rows]
    observed = _between_squares(means, environments)
    # One matrix is shuffled in place, since building it costs more than using it.
    dealt = membership(environments.copy())
    weights, largest = 1 / np.maximum(np.bincount(environments), 1), []
    for _ in range(n_permutations):
        dealt.indices[:] = rng.permutation(environments)
        largest.append((weights @ (dealt @ means) ** 2).max())
    as_large = np.array(largest)[:, None] >= observed * (1 - 1e-9)
    return (1 + as_large.sum(axis=0)) / (1 + n_permutations)


def _between_squares(centred: Floats, environments: Indices) -> Floats:
    sums = membership(environments) @ centred
    return (sums**2 / np.maximum(np.bincount(environments), 1)[:, None]).sum(axis=0)
