"""Least squares for many sets of columns at once, by elimination on Gram matrices.

Columns are eliminated in order, and sets that agree on the columns so far share one
partly eliminated matrix. Among all subsets most branching happens last, when the
matrices are tiny, so a set costs about twelve operations for each Gram matrix, however
many columns there are. Sets lie along the last axis, which NumPy vectorises.
"""

from dataclasses import dataclass, fields

import numpy as np

from .._core.aliases import Floats, Indices, Masks, Values

# A column is redundant if earlier ones leave less than this share of its variance.
_REDUNDANT = 1e-9
_MAX_CELLS = 2**21


@dataclass
class Fits:
    """``rss`` and ``rank`` have a row per Gram matrix, and a column per set.

    ``coef`` and ``inverse``, the diagonal of the inverse Gram matrix, have a row per
    feature and belong to the first matrix. Both are zero for redundant features, and
    have no rows if they were not asked for.
    """

    rss: Floats
    rank: Indices
    coef: Floats
    inverse: Floats


class Elimination:
    """Regresses the last column of each centred Gram matrix on sets of the others."""

    def __init__(self, grams: Floats, n_rows: Indices) -> None:
        diagonal = np.diagonal(grams, axis1=1, axis2=2)
        norms = np.sqrt(np.where(diagonal > 1e-26 * n_rows[:, None], diagonal, np.inf))
        norms[:, -1] = 1
        self._grams = (grams / norms[:, :, None] / norms[:, None, :]).transpose(1, 2, 0)
        self._norms = norms[0, :-1, None]
        self._max_rank = (n_rows[:, None] - 1).clip(max=len(norms.T)).astype(np.int16)

    def __call__(self, masks: Masks, *, with_coef: bool = True) -> Fits:
        """Fit each row of ``masks``; it is fastest if the rows are sorted."""
        n_sets, n_columns = masks.shape
        used = np.flatnonzero(masks.any(axis=0))
        largest = int(masks.sum(axis=1, dtype=np.uint16).max())
        # Small sets among many columns share little, so each gets its own matrix.
        sparse = len(used) > min(2 * largest, largest + 16) or not len(used)
        if sparse:
            width = max(largest, 1)
            columns = np.argsort(~masks, axis=1, kind="stable")[:, :width].T
            include = np.take_along_axis(masks.T, columns, axis=0)
            branches_at = np.full(n_sets, -1)
        else:
            width, columns, include = len(used), used[:, None], masks.T[used]
            differs = include[:, 1:] != include[:, :-1]
            differs[-1] = True
            # This is argmax, which is slow along the first axis.
            to_go = np.arange(width, 0, -1, dtype=np.int16)[:, None]
            branches_at = np.append(np.int16(-1), width - (differs * to_go).max(axis=0))

        n_nodes = np.bincount(branches_at + 1, minlength=width + 1).cumsum()[1:]
        cells = n_nodes * np.arange(width + 1, 1, -1) ** 2 * len(self._max_rank)
        if n_sets > 1 and cells.max() > _MAX_CELLS:
            halves = [
                self(half, with_coef=with_coef) for half in np.array_split(masks, 2)
            ]
            parts = ([getattr(half, f.name) for half in halves] for f in fields(Fits))
            return Fits(*map(np.hstack, parts))

        index = np.vstack([columns, np.full(columns.shape[1], n_columns)])
        state = self._grams[index[:, None], index[None, :]].transpose(0, 1, 3, 2)
        state = np.ascontiguousarray(state)
        rss, rank, *found = self._eliminate(state, include, branches_at, with_coef)
        if not with_coef:
            return Fits(np.maximum(rss, 0), rank, *np.zeros((2, 0, n_sets)))
        coef, inverse = np.zeros((2, n_columns, n_sets))
        where = (columns, np.arange(n_sets)) if sparse else used
        coef[where], inverse[where] = found
        norms = self._norms
        return Fits(np.maximum(rss, 0), rank, coef / norms, inverse / norms**2)

    def _eliminate(
        self, state: Floats, include: Masks, branches_at: Indices, with_coef: bool
    ) -> tuple[Floats, Indices, Floats, Floats]:
        """``state`` has the shape (n_columns + 1, n_columns + 1, n_grams, n_nodes)."""
        rank = np.zeros(state.shape[2:], dtype=np.int16)
        # coef[i, j] is the slope on eliminated column i of remaining column j.
        coef: Floats = np.zeros((0, len(state), state.shape[-1]))
        inverse: Floats = np.zeros((0, state.shape[-1]))
        for column, included in enumerate(include):
            (heads,) = (branches_at <= column).nonzero()
            n_nodes, pivot = state.shape[-1], state[0, 0]
            usable = (pivot > _REDUNDANT) & (rank < self._max_rank)
            # Where nodes branch, the column is eliminated first, once for each parent.
            children = None
            if len(heads) > n_nodes:
                parent = (branches_at[heads] < column).cumsum() - 1
                children = parent + n_nodes * included[heads]
            else:
                usable &= included[heads]

            reciprocal = usable / np.maximum(pivot, _REDUNDANT)
            slopes = state[0, 1:] * reciprocal
            rest = state[1:, 1:]
            state = _choose(rest, rest - state[0, 1:, None] * slopes, children)
            rank = _choose(rank, rank + usable, children)
            if with_coef:
                on_pivot = np.concatenate([coef[:, 0], np.full((1, n_nodes), -1.0)])
                coef = np.concatenate([coef[:, 1:], np.zeros((1, len(rest), n_nodes))])
                coef = _choose(coef, coef - on_pivot[:, None] * slopes[:, 0], children)
                inverse = np.concatenate([inverse, np.zeros((1, n_nodes))])
                inverse = _choose(
                    inverse, inverse + on_pivot**2 * reciprocal[0], children
                )
        return state[0, 0], rank.astype(np.intp), coef[:, 0], inverse


def _choose(without: Values, with_column: Values, children: Indices | None) -> Values:
    if children is None:
        return with_column
    return np.concatenate([without, with_column], axis=-1).take(children, axis=-1)
