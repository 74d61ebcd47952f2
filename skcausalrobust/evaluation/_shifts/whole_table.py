"""One test of all the columns of new rows, for a shift that is spread thinly."""

import numpy as np
import pandas as pd
from scipy import stats

from ..._core.aliases import Floats, Indices, Masks
from ..._core.columns import clip_outliers
from ..._core.folds import thinned_rows
from ..._core.tables import code_table
from ..._core.weighted_scores import roc_auc
from ..._core.wording import span
from .._engine.tables import NO_EVIDENCE
from .beyond import beyond_sites
from .describe import DIFFERS, NOT_TESTED, Shift
from .permutation import n_permutations_for

AS_USUAL = "differs as usual"
_MAX_ROWS, _FEW_ROWS, _MAX_SITES = 1000, 5, 50
_PENALTIES = np.array([1e-4, 1e-2, 1.0])  # on the mean square of a standardised column
# Beyond this AUC the model has met hardly any row like the new ones.
_APART = 0.95
_LEAST_DIFFERENCE = 0.15


def check_whole_table(
    old: pd.DataFrame,
    new: pd.DataFrame,
    environments: Indices,
    units: Indices,
    alpha: float,
    seed: int,
) -> Shift:
    """Tell the new rows from the old by ridge regression, and test that by permutation.

    Each training site is told from the others likewise. A subject gives one row.
    """
    rng, shared = np.random.default_rng(seed), old.columns.intersection(new.columns)
    firsts = np.unique(units, return_index=True)[1]
    n_new = min(int(len(new) * len(firsts) / len(old)), _MAX_ROWS // 2)
    if min(n_new, len(firsts), _FEW_ROWS * len(shared)) < _FEW_ROWS:
        return Shift(NOT_TESTED, detail="there are too few rows")
    rows = rng.permutation(firsts)[:_MAX_ROWS]
    new_rows = rng.permutation(len(new))[:n_new]
    both = pd.concat([old[shared].iloc[rows], new[shared].iloc[new_rows]])
    values = clip_outliers(code_table(both.reset_index(drop=True)).values)
    if not values.size:
        return Shift(NOT_TESTED, detail="X has no varying numbers or categories")
    is_new, basis = np.arange(len(both)) >= len(rows), _basis(values)
    pvalue = _permuted(*basis, is_new, alpha, rng)
    auc = float(_aucs(*basis, is_new[:, None])[0])
    detail = f"a classifier tells them from the training rows with an AUC of {auc:.2f}"
    if pvalue > alpha + 1e-12:
        return Shift(NO_EVIDENCE, pvalue, auc)

    sizes = np.bincount(environments[rows])
    sites = np.flatnonzero((sizes >= _FEW_ROWS) & (sizes <= len(rows) - _FEW_ROWS))
    sites, usual = sites[thinned_rows(len(sites), _MAX_SITES)], np.array([0.5])
    if len(sites):
        usual = _aucs(*_basis(values[~is_new]), environments[rows, None] == sites)
        ends = span(usual, "{:.2f}".format)
        detail += f", and a training environment from the others with {ends}"
    # The distance between two normal laws that gives this AUC.
    distances = np.sqrt(2) * stats.norm.ppf(np.r_[usual, auc].clip(0.5, 0.999))
    variances = 2 / np.r_[sizes[sites] if len(sites) else len(rows), n_new]
    beyond = beyond_sites(distances[:, None], variances[:, None], _LEAST_DIFFERENCE)
    is_odd = auc >= _APART or (auc > usual.max() and beyond[0] / 2 <= alpha)
    return Shift(DIFFERS if is_odd else AS_USUAL, pvalue, auc, detail)


def _basis(values: Floats) -> tuple[Floats, Floats]:
    """Return the components, and the share of each that each penalty keeps."""
    table = pd.DataFrame(values)
    scaled = (table - table.mean()) / table.std()
    values = np.nan_to_num(scaled.to_numpy(), posinf=0, neginf=0)
    is_tall = len(values) > values.shape[1]  # the smaller product is quicker
    squares, ways = np.linalg.eigh(values.T @ values if is_tall else values @ values.T)
    is_real = squares > 1e-9 * squares[-1]
    squares, ways = squares[is_real], ways[..., is_real]
    components = values @ ways / np.sqrt(squares) if is_tall else ways
    return components, squares / (squares + len(values) * _PENALTIES[:, None])


def _permuted(
    components: Floats,
    kept: Floats,
    is_new: Masks,
    alpha: float,
    rng: np.random.Generator,
) -> float:
    """The statistic is what the ridge explains, at its most telling penalty."""
    deals = np.tile(1.0 * is_new, (n_permutations_for(alpha) + 1, 1))
    deals[1:] = rng.permuted(deals[1:], axis=1)
    explained = (deals @ components) ** 2 @ kept.T
    ranks = stats.rankdata(explained.round(12), axis=0)
    largest = ranks.max(axis=1) + ranks.mean(axis=1) / len(ranks)
    return float(np.mean(largest >= largest[0]))


def _aucs(components: Floats, kept: Floats, members: Masks) -> Floats:
    """Return each column's AUC, from leave-one-out predictions at the best penalty."""
    centred, ones = members - members.mean(axis=0), np.ones((1, len(members)))
    found = []
    for shares in kept:
        leverage = (components**2 @ shares)[:, None]
        fitted = components @ (shares[:, None] * (components.T @ centred))
        left = (1 - leverage - 1 / len(members)).clip(1e-9)
        held_out = (fitted - leverage * centred) / left
        pairs = zip(members.T, held_out.T, strict=True)
        found.append([roc_auc(*pair, ones)[0] for pair in pairs])
    return np.max(found, axis=0)
