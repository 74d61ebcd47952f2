"""Boosting and forests, on one kind of tree.

scikit-learn's take nine times as long to grow and six times the space, and its boosting
cannot start from another model's scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._core.aliases import Floats, Values
from ..._core.families import Family

#: Columns are numbered in one byte.
MAX_COLUMNS = 200
_MAX_ROWS, _BATCH = 30_000, 2048
_ROUNDS, _RATE, _ROWS_IN_LEAF, _LEAST_IN_LEAF = 100, 0.12, 50, 5
_N_CUTS = 32
_ROWS_IN_FOREST, _FOREST_BYTES = 75_000, 10_000_000
_N_DRAWS = 4099  # a prime, so that nodes do not repeat each other's


@dataclass(frozen=True)
class Trees:
    """The nodes of several trees, end to end. ``values`` has a row for each leaf.

    They are in a ``unit`` that keeps them within the range of float32.
    """

    columns: Values
    cuts: Values
    links: Values
    roots: Values
    first_leaves: Values
    values: Values
    unit: float

    @classmethod
    def of(cls, trees: list[tuple[Values, ...]]) -> Self:
        *nodes, values = zip(*trees, strict=True)
        roots, first_leaves = (
            np.cumsum([0, *map(len, each[:-1])]) for each in (nodes[0], values)
        )
        columns, cuts, links = map(np.concatenate, nodes)
        table = np.vstack(values)
        unit = float(np.abs(table).max()) or 1.0
        return cls(
            columns,
            cuts,
            links,
            roots,
            first_leaves,
            (table / unit).astype(np.float32),
            unit,
        )

    def total(self, X: Values) -> Floats:
        sums = np.empty((len(X), self.values.shape[1]))
        for start in range(0, len(X), _BATCH):
            at = slice(start, start + _BATCH)
            leaves = _leaves(X[at], self.columns, self.cuts, self.links, self.roots)
            found = self.values.take(leaves + self.first_leaves[:, None], axis=0)
            sums[at] = found.sum(axis=0, dtype=np.float64)
        return self.unit * sums


def boost(
    X: Values,
    response: Floats,
    weights: Floats,
    scores: Floats,
    family: Family,
    rng: np.random.Generator,
) -> Trees:
    """Return what to add to ``scores``: in each leaf, a damped step of Newton's."""
    grower, trees = _Grower(X, weights, rng, 1 / 2), []
    depth = int(np.clip(np.log2(len(X) / _ROWS_IN_LEAF), 3, 8))
    for _ in range(_ROUNDS):
        mean = family.mean(scores)
        residuals = response - mean
        nodes, leaves = grower.grow(
            residuals, depth, 2, _LEAST_IN_LEAF, 2**depth, _N_CUTS
        )
        information = _sums(leaves, weights, family.curvature(mean)) + 1
        values = _RATE * _sums(leaves, weights, residuals) / information
        scores = scores + values.take(leaves, axis=0)
        trees.append((*nodes, values))
    return Trees.of(trees)


def forest(
    X: Values, targets: Floats, weights: Floats, rng: np.random.Generator
) -> Trees:
    """Return trees whose total is the mean of the ``targets`` near a row."""
    grower, trees = _Grower(X, weights, rng, 1), []
    n_trees = int(np.clip(_ROWS_IN_FOREST / len(X), 24, 60))
    # Two nodes of nine bytes for each leaf, and four bytes for each of its values.
    max_leaves = _FOREST_BYTES // (n_trees * (18 + 4 * targets.shape[1]))
    # Random cuts leave a leaf about 2/5 of the rows that a node needs to be split.
    crowding = min(len(X), _MAX_ROWS) / max_leaves
    min_split = 2 if crowding <= 1 else int(np.ceil(2.5 * crowding))
    for _ in range(n_trees):
        nodes, leaves = grower.grow(targets, len(X), min_split, 0, max_leaves)
        totals = n_trees * np.bincount(leaves, weights)[:, None]
        trees.append((*nodes, _sums(leaves, weights, targets) / totals))
    return Trees.of(trees)


class _Grower:
    """Grows each tree on a new ``share`` of the rows, and places all of them in it."""

    def __init__(
        self, X: Values, weights: Floats, rng: np.random.Generator, share: float
    ) -> None:
        self._X, self._weights, self._rng = X, weights.astype(np.float32), rng
        self._n_rows = min(int(np.ceil(share * len(X))), _MAX_ROWS)
        self._order = np.tile(rng.permutation(len(X)).astype(np.uint32), 2)
        self._draws = rng.random(2 * _N_DRAWS + X.shape[1], np.float32)

    def grow(
        self,
        targets: Floats,
        depth: int,
        min_split: int,
        min_weight: float,
        max_leaves: int,
        n_cuts: int = 1,
    ) -> tuple[tuple[Values, ...], Values]:
        from .tree_kernels import grow

        X, rng = self._X, self._rng
        # Several outputs share a tree, which parts a random blend of them.
        target = targets[:, 0]
        if targets.shape[1] > 1:
            target = targets @ rng.normal(size=targets.shape[1])
        pulls = (target / (np.abs(target).max() or 1)).astype(np.float32)
        start, draw = rng.integers(len(X)), rng.integers(_N_DRAWS)
        rows = self._order[start : start + self._n_rows].copy()
        draws = self._draws[draw : draw + _N_DRAWS + X.shape[1]]
        room = [np.zeros(2 * max_leaves, t) for t in (np.uint8, np.float32, np.int32)]
        limits = depth, min_split, float(min_weight), n_cuts
        count = grow(
            X, pulls * self._weights, self._weights, rows, draws, *limits, *room
        )
        nodes = tuple(each[:count] for each in room)
        return nodes, _leaves(X, *nodes, np.zeros(1, np.int64))[0]


def _leaves(X: Values, *trees: Values) -> Values:
    from .tree_kernels import descend

    leaves = np.empty((len(trees[-1]), len(X)), np.intp)
    descend(X, *trees, leaves)
    return leaves


def _sums(leaves: Values, weights: Floats, values: Floats) -> Floats:
    return np.array([np.bincount(leaves, weights * v) for v in values.T], float).T
