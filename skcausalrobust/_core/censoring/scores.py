"""Scores of censored outcomes, under many sets of row weights at once.

They are called as those of ``weighted_scores`` are, with the horizon as well. The
censoring is estimated anew from each set of weights.
"""

import numpy as np

from .. import weighted_scores
from ..aliases import Floats, Masks, Values
from .kaplan_meier import Timeline

_TIED, _SLIGHT = 1e-8, 0.05


def concordance(
    y: Values, scores: Floats, weights: Floats, horizon: float | None = None
) -> Floats:
    """Harrell's C (Harrell et al., 1982), over all of the follow-up."""
    return _share_in_order(Timeline(y), scores, weights, weights)


def uno_concordance(
    y: Values, scores: Floats, weights: Floats, horizon: float | None
) -> Floats:
    """The C of Uno et al. (2011), for the events before the horizon."""
    early = y["event"] & (y["time"] < (np.inf if horizon is None else horizon))
    line = Timeline(y)
    known = _known(line, y["time"][early].max(initial=0), weights)[1] * early
    as_first = known**2 / np.where(weights > 0, weights, 1)
    return _share_in_order(line, scores, as_first, weights)


def roc_auc(y: Values, scores: Floats, weights: Floats, horizon: float) -> Floats:
    """The cumulative and dynamic AUC (Uno et al., 2007)."""
    is_case, known = _known(Timeline(y), horizon, weights)
    return weighted_scores.roc_auc(is_case, scores, known)


def neg_brier_score(
    y: Values, risks: Floats, weights: Floats, horizon: float
) -> Floats:
    """After Graf et al. (1999)."""
    is_case, known = _known(Timeline(y), horizon, weights)
    can_tell = ((y["time"] >= horizon) @ weights.T > 0) | y["event"].all()
    losses = known @ (is_case - risks) ** 2
    return -losses / np.where(can_tell, weights.sum(axis=1), np.nan)


def _known(line: Timeline, horizon: float, weights: Floats) -> tuple[Masks, Floats]:
    """Weigh as scikit-survival does, unless ties would bias that by over 5%.

    It reads the censoring curve after a tied time, which overweighs the cases. Where
    many are censored at once, as at the end of a trial, it is read before.
    """
    ones = np.ones(len(line.time))
    is_case, exact = line.known_by(horizon, ones)
    usual = line.known_by(horizon, ones, ties_censor_first=True)[1]
    excess = np.abs(usual - exact) @ is_case
    is_kept = (
        np.count_nonzero(usual * ~is_case) >= np.count_nonzero(exact * ~is_case) / 2
    )
    is_close = is_kept and excess <= _SLIGHT * len(ones)
    return line.known_by(horizon, weights, ties_censor_first=bool(is_close))


def _share_in_order(
    line: Timeline, scores: Floats, as_first: Floats, as_second: Floats
) -> Floats:
    from .pairs import concordant_pairs  # loads numba

    # Scores that differ by rounding alone tie.
    order = np.argsort(scores[line.order], kind="stable")
    ranked, ranks = scores[line.order[order]].astype(np.float64), np.empty_like(order)
    is_first = np.diff(ranked, prepend=-np.inf) > _TIED
    ranks[order] = np.cumsum(is_first)
    right, comparable = concordant_pairs(
        np.append(line.starts, len(scores)),
        line.event[line.order],
        ranks,
        *(np.ascontiguousarray(w.T[line.order]) for w in (as_first, as_second)),
    )
    return right / np.where(comparable > 0, comparable, np.nan)
