"""Suspects that are to blame because the sites agree without them."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..sites import TINY
from .evidence import Evidence, SignalGroup
from .relations import best_curve
from .stakes import Stakes, is_gone
from .subsets import Remedy, best_remedy

_MAX_SUSPECTS, _MAX_KEPT = 10, 30
_CHANCE_OF_CANCELLING = 0.25


def spoilers(
    evidence: Evidence, suspects: list[SignalGroup], max_shift: float
) -> list[SignalGroup]:
    """Return the suspects without which y given the rest is the same everywhere."""
    if not suspects:
        return []
    sites, outcome = evidence.sites, evidence.outcome
    suspects = suspects[:_MAX_SUSPECTS]
    rest = evidence.rest(np.concatenate([each.members for each in suspects]))
    kept = evidence.filled[:, evidence.predictors(rest, _MAX_KEPT)]
    suspected = np.hstack([each.relations.filled(sites) for each in suspects])
    search = partial(best_remedy, outcome=outcome, sites=sites, max_shift=max_shift)
    remedy = search(kept, suspected)
    dropped = [each for each, out in zip(suspects, remedy.dropped, strict=True) if out]
    if not dropped:
        return []
    # A line fits one curve differently in each range that a cause shifts to.
    columns = np.hstack([kept, suspected])
    curves = [best_curve(x[:, None], outcome, sites.weights, sites) for x in columns.T]
    curved = search(np.hstack([columns, *curves]), suspected[:, :0])
    before = min(remedy.before, curved.before - 2 * curved.error)
    if not _is_cured(before, remedy, 2 ** len(suspects) - 1, sites.n_sites):
        return []
    excess = (before - remedy.after) * sites.n_sites / (sites.n_sites - 1)
    stakes = Stakes(remedy.loss, remedy.price, excess)
    return [replace(each, stakes=stakes) for each in dropped]


def _is_cured(before: float, remedy: Remedy, n_tried: int, n_sites: int) -> bool:
    # Hiding a cause whose slope varies moves its discrepancy into the sites' noise,
    # which then spreads by 2 * sqrt(discrepancy * price).
    hidden = remedy.noise_spread**2 / 4 / max(remedy.price, before, TINY)
    left = max(remedy.after, 0) + hidden
    # Some subset may cancel the sites' offsets by luck, the more so if they are few.
    share = min((left + 2 * remedy.error) / max(before, TINY), 1)
    by_luck = n_tried * share ** ((n_sites - 1) / 2)
    return is_gone(before, left, remedy.error) and by_luck < _CHANCE_OF_CANCELLING
