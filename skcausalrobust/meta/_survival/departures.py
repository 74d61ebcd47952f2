"""How a site's hazard departs from the general one: in level, slope and timing.

Events are Poisson counts around the general cumulative hazard (Crowson et al., 2016),
so all that a site's rows say is in a small table, and those of two batches add up.
"""

from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._invariance.sites import membership

TERMS = ("offset", "slope", "timing")
N_STAGES = 4
#: Variances of the three in the log hazard, before any site is seen.
ASSUMED = np.array([0.25, 0.1, 0.1]) ** 2

_TIMING = np.linspace(-1, 1, N_STAGES)
_STEP, _N_STEPS = 0.2, 15
_INDEXES = _STEP * np.arange(-_N_STEPS, _N_STEPS + 1)
_DESIGN = np.array([(1, index, timing) for index in _INDEXES for timing in _TIMING])
# Departures have Student's distribution, so that a site unlike all others is believed.
_TAIL_DF, _ASSUMED_SITES, _N_ROUNDS = 4, 2, 15


class Rows(NamedTuple):
    """``counts`` has the events and then those expected, as (n_rows, 2, N_STAGES)."""

    scores: Floats  # log hazard ratios
    counts: Floats

    def tables(self, codes: Indices, subjects: Indices | None) -> Floats:
        """Return the sums by site, of shape (n_sites, 2, n_cells)."""
        bins = (self.scores / _STEP).round().clip(-_N_STEPS, _N_STEPS) + _N_STEPS
        sums = np.zeros(((codes.max() + 1) * len(_INDEXES), 2 * N_STAGES))
        cells = membership(codes * len(_INDEXES) + bins.astype(np.intp))
        repeats = 1 if subjects is None else np.bincount(subjects)[subjects, None]
        sums[: cells.shape[0]] = cells @ (self.counts.reshape(len(codes), -1) / repeats)
        by_cell = sums.reshape(-1, len(_INDEXES), 2, N_STAGES).swapaxes(1, 2)
        return by_cell.reshape(len(by_cell), 2, -1)


def hazard_ratios(moves: Floats, index: Floats) -> Floats:
    """Return each row's ratio to the general hazard, in each stage."""
    reach = _INDEXES[-1]
    level = moves[:, 0] + moves[:, 1] * index.clip(-reach, reach)
    return np.exp(level[:, None] + moves[:, 2:] * _TIMING)


def fit_moves(
    tables: Floats, variances: Floats, *, learn: bool = False
) -> tuple[Floats, Floats]:
    """Return each site's shrunk departures, and their variances among sites.

    Each round takes a Newton step, and then reweighs the prior by how far out the site
    lies. With ``learn`` it also estimates the variances, which is the EM algorithm.
    """
    events, expected = tables.swapaxes(0, 1)
    moves, trust = np.zeros((len(tables), 3)), np.ones((len(tables), 3))
    for _ in range(_N_ROUNDS):
        fitted, precision = expected * np.exp(moves @ _DESIGN.T), trust / variances
        information = (_DESIGN.T * fitted[:, None]) @ _DESIGN
        covariance = np.linalg.inv(information + precision[..., None] * np.eye(3))
        pull = (events - fitted) @ _DESIGN - precision * moves
        step = np.vecdot(covariance, pull[:, None])
        moves += step / np.abs(step).sum(axis=1, keepdims=True).clip(1)
        squares = moves**2 + covariance.diagonal(0, 1, 2)
        trust = (_TAIL_DF + 1) / (_TAIL_DF + squares / variances)
        if learn:
            total = (trust * squares).sum(axis=0) + _ASSUMED_SITES * ASSUMED
            variances = total / (len(tables) + _ASSUMED_SITES)
    return moves, variances
