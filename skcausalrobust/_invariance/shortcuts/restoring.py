"""Suspects that are to blame because the sites agree without them."""

from functools import partial

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from ..._core.aliases import Indices
from ..sites import TINY
from .evidence import Evidence, SignalGroup
from .relations import LEVEL, best_curve
from .roles import EFFECT
from .subsets import Remedy, best_remedy

_MAX_SUSPECTS, _MAX_KEPT = 10, 30
_CHANCE_OF_CANCELLING = 0.25


def shifted_effects(
    evidence: Evidence, suspects: list[SignalGroup], max_shift: float
) -> list[SignalGroup]:
    """Of columns that all look like effects, drop those that put the offsets off."""
    effects = [each for each in suspects if each.role.name == EFFECT]
    dropped, remedy = _search(evidence, effects, max_shift, slopes=False)
    is_halved = remedy and remedy.after + 2 * remedy.error < remedy.before / 2
    return dropped if is_halved else []


def spoilers_of_invariance(
    evidence: Evidence, suspects: list[SignalGroup], max_shift: float
) -> list[SignalGroup]:
    """Drop columns of any kind if y given the rest is then the same everywhere."""
    dropped, remedy = _search(evidence, suspects, max_shift, slopes=True)
    if remedy is None:
        return []
    before = max(remedy.before, TINY)
    most_left = max(remedy.after, 0) + 2 * remedy.error
    is_gone = remedy.after - 2 * remedy.error < before / 20 and most_left < before / 3
    if all(each.aspect == LEVEL for each in dropped):
        # Some subset may cancel the offsets of y by luck, the more so if they are few.
        n_subsets = 2 ** min(len(suspects), _MAX_SUSPECTS) - 1
        chance = min(most_left / before, 1) ** (evidence.sites.codes.max() / 2)
        is_gone &= n_subsets * chance < _CHANCE_OF_CANCELLING
    # Hiding a cause whose slope varies spreads the sites' errors by twice this.
    unit = np.sqrt(before * max(remedy.price, before))
    return dropped if is_gone and remedy.noise_spread < unit else []


def _search(
    evidence: Evidence, suspects: list[SignalGroup], max_shift: float, *, slopes: bool
) -> tuple[list[SignalGroup], Remedy | None]:
    """Return the suspects that the best subset lacks, unless they may be causes."""
    if not suspects:
        return [], None
    relations, sites, outcome = evidence.relations, evidence.sites, evidence.outcome

    def rest_of(these: list[SignalGroup]) -> Indices:
        return evidence.rest(np.concatenate([each.members for each in these]))

    if len(suspects) > _MAX_SUSPECTS:
        suspects = [evidence.suspect(members) for members in _clusters(suspects)]
    kept = relations.filled(sites)[:, evidence.predictors(rest_of(suspects), _MAX_KEPT)]
    suspected = np.hstack([each.relations.filled(sites) for each in suspects])
    search = partial(
        best_remedy, outcome=outcome, sites=sites, slopes=slopes, max_shift=max_shift
    )
    remedy = search(kept, suspected)
    dropped = [each for each, out in zip(suspects, remedy.dropped, strict=True) if out]
    if not dropped:
        return [], None

    roles = (evidence.others.role(each.relations, rest_of(dropped)) for each in dropped)
    if not all(role.goes_with_others for role in roles):
        return [], None
    # A line fits one curve differently in each range that a cause shifts to.
    columns = np.hstack([kept, suspected])
    curves = [best_curve(x[:, None], outcome, sites.weights, sites) for x in columns.T]
    curved = search(np.hstack([columns, *curves]), suspected[:, :0])
    if curved.before - 3 * curved.error < remedy.before / 4:
        return [], None
    return dropped, remedy


def _clusters(suspects: list[SignalGroup]) -> list[Indices]:
    """Merge those that depart from y most alike, until all subsets can be tried."""
    own = [each.relations for each in suspects]
    departures = np.hstack([r.values - r.slopes.common * r.target for r in own])
    departures -= departures.mean(axis=0)
    departures /= np.maximum(np.linalg.norm(departures, axis=0), TINY)
    likeness = np.abs(departures.T @ departures)[np.triu_indices(len(own), 1)]
    tree = linkage(1 - likeness.clip(0, 1), "average")
    labels = fcluster(tree, _MAX_SUSPECTS, "maxclust")
    members = [each.members for each in suspects]
    return [
        np.unique(np.concatenate([members[i] for i in np.flatnonzero(labels == label)]))
        for label in np.unique(labels)
    ]
