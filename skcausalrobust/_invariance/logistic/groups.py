"""Groups of sets with similar fits, which are worked on together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Masks
from .. import multinomial
from ..elimination import Elimination
from ..multinomial import Design
from ..neighbours import box, halves
from .expansion import MAX_REACH

BATCH = 128
_MAX_CLOSE_SETS = 1024
_MIN_CLOSE_SETS = 64
_MAX_CELLS = 2**20


@dataclass
class Group:
    """The positions of some sets, and a row of ``masks`` over the sample's columns.

    ``is_close`` tells that an expansion is likely to pay.
    """

    sets: Indices
    sample: Design
    masks: Masks
    is_close: bool

    def parts(self, size: int) -> Iterator[slice]:
        return (slice(start, start + size) for start in range(0, len(self.sets), size))

    def guess(self, start: Floats | None) -> tuple[Floats, Floats]:
        """Fit all the columns, and guess each set's fit from the curvature there."""
        n_sets, size = self.masks.shape
        full = multinomial.fit(self.sample, np.ones((1, size), dtype=bool), guess=start)
        information = multinomial.derivatives(self.sample, full)[2][0]
        # This is least squares, for a target that the full fit explains exactly.
        both = np.column_stack([np.eye(full.size), full.ravel()])
        gram = both.T @ information @ both + multinomial.RIDGE * np.eye(full.size + 1)
        project = Elimination(gram[None], np.array([full.size + 1]))
        free = np.tile(self.masks, full.shape[1])
        return full, project(free).coef.T.reshape(n_sets, -1, size)


def gather(
    sample: Design,
    members: Masks,
    slopes: Floats,
    may_expand: Callable[[int], bool],
    cells_per_set: int,
) -> Iterator[Group]:
    """Split the sets, since a group works on every column that any of them uses.

    ``members`` and rough ``slopes`` have a row per feature and a column per set.
    """
    pending = [np.arange(members.shape[1])]
    while pending:
        sets = pending.pop()
        own, own_slopes = members.take(sets, axis=1), slopes.take(sets, axis=1)
        used = np.flatnonzero(own.any(axis=1))
        size = len(sample.targets) * (len(used) + 1)
        centre, radius = box(own_slopes)
        # Some row is a few standard deviations out in most columns.
        close = 2.5 * radius.sum() < MAX_REACH and may_expand(size)
        close = close and len(sets) >= _MIN_CLOSE_SETS
        cells = min(len(sets), BATCH) * max(size**2, cells_per_set)
        compact = len(used) <= own.sum(axis=0).max() + 12
        few = len(sets) <= (_MAX_CLOSE_SETS if close else BATCH)
        if len(sets) == 1 or (few and compact and cells <= _MAX_CELLS):
            masks = np.column_stack([np.ones(len(sets), dtype=bool), own[used].T])
            columns = np.append(0, used + 1)
            yield Group(sets, sample._replace(columns=columns), masks, close)
        else:
            pending.extend(sets[half] for half in halves(own_slopes, centre, radius))
