"""The signals whose relation to y varies, in groups that carry one relation each."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._core.aliases import Indices, Masks
from ..sites import TINY
from .evidence import Evidence, SignalGroup
from .relations import SLOPE

_MAX_SUSPECTS = 60
# Correlations between the patterns in which two signals' relations vary.
_SAME_PATTERN, _IN_STEP = 0.7, 0.9


def find_suspects(evidence: Evidence, is_kept: Masks) -> list[SignalGroup]:
    """Return the groups whose relation to y varies, the most harmful first."""
    found: list[SignalGroup] = []
    free = evidence.in_play.copy()
    for anchor in _varying(evidence):
        if not free[anchor] or len(found) == _MAX_SUSPECTS:
            continue
        eligible = free & (is_kept == is_kept[anchor])
        suspect = evidence.suspect(_companions(evidence, anchor, eligible))
        if not suspect.role.fits_an_effect and len(suspect.members) > 1:
            suspect = evidence.suspect(np.array([anchor]))  # a cause may have joined
        free[suspect.members] = False
        found.append(suspect)
    return _merged(evidence, found, is_kept)


def _varying(evidence: Evidence) -> Indices:
    relations = evidence.relations
    varies = relations.pvalues < evidence.level
    # A column that says nothing of y anywhere is no shortcut, however it shifts.
    varies &= relations.informs | varies[SLOPE]
    spread = np.maximum(np.mean(relations.within**2, axis=0), TINY)
    used = np.mean(relations.explained**2, axis=0) / spread
    order = np.argsort(-used * (relations.risks * varies).sum(axis=0), kind="stable")
    return order[varies[:, order].any(axis=0)]


def _merged(
    evidence: Evidence, found: list[SignalGroup], is_kept: Masks
) -> list[SignalGroup]:
    """Join the effects that vary in step: dropping one would leave the others."""
    if len(found) < 2:
        return found
    patterns = np.hstack([each.relations.patterns(evidence.sites) for each in found])
    patterns *= [e.role.fits_an_effect and not is_kept[e.members[0]] for e in found]
    labels = connected_components(np.abs(patterns.T @ patterns) > _IN_STEP)[1]
    merged = []
    for label in np.unique(labels):
        own = [found[i] for i in np.flatnonzero(labels == label)]
        if len(own) > 1:
            whole = evidence.suspect(np.concatenate([each.members for each in own]))
            if whole.role.is_beyond_doubt:
                own = [replace(whole, n_sources=len(own))]
        merged += own
    return merged


def _companions(evidence: Evidence, anchor: int, eligible: Masks) -> Indices:
    """Return the anchor, and what shares its noise and pattern."""
    ties, by_chance = evidence.others.ties(evidence.relations.residuals[:, [anchor]])
    alike = np.sign(ties) * (evidence.patterns[:, anchor] @ evidence.patterns)
    joined = (np.abs(ties) > by_chance) & (alike > _SAME_PATTERN)
    # Copies of one thing err together. Two causes, given y, make up for each other.
    slopes = evidence.relations.slopes.by_site
    joined &= ties * (slopes[:, anchor] @ slopes) > 0
    joined = (joined | _other_levels(evidence, anchor)) & eligible
    joined[anchor] = False
    return np.append(anchor, np.flatnonzero(joined))


def _other_levels(evidence: Evidence, anchor: int) -> Masks:
    """Tell the other one-hot columns of a category, by their excluding it."""
    values = evidence.signals.values
    is_high = values == values.max(axis=0)
    is_flag = (is_high | (values == values.min(axis=0))).all(axis=0)
    by_chance = is_high[:, anchor].mean() * is_high.sum(axis=0)
    excluded = ~is_high[is_high[:, anchor]].any(axis=0) & (by_chance > 10)
    return is_flag & is_flag[anchor] & excluded
