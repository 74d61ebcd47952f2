"""The directions in which the mean of X given y differs between environments."""

import numpy as np

from .._core.aliases import Floats
from .._invariance.sites import Sites

# The columns come standardised, so anything smaller is rounding error.
ROUNDING = 1e-6

_DRAWS_AT_ONCE = 20
# More gain little on the weakest shortcuts that the test can find.
_REFINEMENTS = 3


def column_space(matrix: Floats) -> Floats:
    """Return an orthonormal basis of the columns."""
    left, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return left[:, values > ROUNDING]


def project_out(X: Floats, directions: Floats) -> Floats:
    """Project X away from orthonormal directions, which are rows."""
    return X - X @ directions.T @ directions


def whitened(X: Floats) -> Floats:
    """Return orthogonal columns of at most unit norm that span those of X.

    The ridge grows with the columns per row. Without it, wide data would have all
    its rows equally far apart. It falls fast for tall data, to keep faint signals.
    """
    is_wide = X.shape[1] > len(X)
    squares, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    kept = squares > ROUNDING**2 * max(len(X), squares.sum())
    squares, vectors = squares[kept], vectors[:, kept]
    width = X.shape[1] / len(X)
    ridge = np.median(squares) * width * min(1, width) if squares.size else 0
    scores = vectors * np.sqrt(squares) if is_wide else X @ vectors
    return scores / np.sqrt(squares + ridge)


def _lengthened(coordinates: Floats, lost: Floats) -> Floats:
    """Return (I - lost lost')^(-1/2) coordinates, at the cost of lost's few columns.

    Flipped contrasts fall partly in what was fitted, where there are no residuals.
    Left that much shorter, they would make wide data significant.
    """
    squares, vectors = np.linalg.eigh(lost.mT @ lost)
    root = np.sqrt(1 - squares.clip(0, 1) + ROUNDING)[:, None]
    axes = lost @ vectors
    return coordinates + axes / (root * (1 + root)) @ (axes.mT @ coordinates)


class Differences:
    """How the regression of X on Y departs, in each environment, from a shared one.

    ``kind`` is "all" for any departure, "slopes" to let each environment have its
    offset, or "signal" for slopes that depart from zero. The roots are the canonical
    correlations between the shared regression's residuals and the departures.
    """

    def __init__(self, X: Floats, Y: Floats, sites: Sites, kind: str) -> None:
        self.units, codes = sites.units, sites.codes
        order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
        self.rows = [rows for rows in np.split(order, np.cumsum(sizes)) if len(rows)]
        self.has_offsets = kind != "all"
        design = np.column_stack([np.ones(len(X)), Y])
        if self.has_offsets:
            X, design = sites.centre(X), sites.centre(Y)
        # By rank, so that an environment may lack a class or have a single row.
        self.bases = [column_space(design[rows]) for rows in self.rows]
        shared = design[:, :0] if kind == "signal" else design
        # Unweighted, a noisy environment spills its noise into the others' residuals,
        # which wide data take for a difference.
        noise = np.mean(project_out(X.T, column_space(shared).T) ** 2, axis=0)
        # One average row more keeps a tiny environment's weight in bounds.
        noise = (np.bincount(codes, noise) + noise.mean()) / (sizes + 1) + ROUNDING
        # Tall data are weighted little, which keeps the spreads for ``directions``.
        power = min(1, X.shape[1] / len(X)) / 2
        weights = (noise.mean() / noise)[codes, None] ** power
        self.shared = column_space(weights * shared)
        self.residuals = project_out((weights * X).T, self.shared.T).T
        self.scores = whitened(self.residuals)
        unflipped = np.ones((1, len(X)))
        self.common = self._coordinates(self.shared, unflipped)[0]
        left, roots, right = np.linalg.svd(
            self._coordinates(self.scores, unflipped)[0], full_matrices=False
        )
        n_roots = len(self.common) - self.shared.shape[1]
        self.left, self.roots = left[:, :n_roots], roots[:n_roots]
        self.right = right[:n_roots]

    def _coordinates(self, columns: Floats, signs: Floats) -> Floats:
        """Regress columns in each environment: (draws, coefficients, columns)."""
        blocks = []
        for basis, rows in zip(self.bases, self.rows, strict=True):
            flipped = signs[:, None, rows] * basis.T
            block = np.tensordot(flipped, columns[rows], 1)
            if self.has_offsets:
                lost = flipped.sum(axis=2, keepdims=True) / np.sqrt(len(rows))
                block = _lengthened(block, lost)
            blocks.append(block)
        return np.concatenate(blocks, axis=1)

    def count(self, alpha: float, rng: np.random.Generator) -> int:
        """Return the number of roots that exceed chance, by a step-down test.

        Each is compared with the largest root under random signs of the residuals,
        once the earlier directions are out. Signs, unlike permutations, leave every
        row its own noise level. The rows of a subject flip together.
        """
        if not self.roots.size:
            return 0
        n_batches = int(np.ceil(max(200, 2 / alpha) / _DRAWS_AT_ONCE))
        draws = [draw for _ in range(n_batches) for draw in self._flipped(rng)]
        for count, root in enumerate(self.roots):
            left, right = self.left[:, :count].T, self.right[:count]
            allowed = alpha * (len(draws) + 1) - 1
            for draw in draws:
                rest = project_out(project_out(draw, right).T, left)
                gram = rest @ rest.T if len(rest) < rest.shape[1] else rest.T @ rest
                allowed -= np.linalg.eigvalsh(gram)[-1] >= root**2 - ROUNDING**2
                if allowed < 0:
                    return count
        return len(self.roots)

    def _flipped(self, rng: np.random.Generator) -> Floats:
        signs = rng.choice([-1.0, 1.0], (_DRAWS_AT_ONCE, self.units.max() + 1))
        both = np.hstack([self.shared, self.scores])
        found = self._coordinates(both, signs[:, self.units])
        found -= self.common @ (self.common.T @ found)
        lost, flipped = np.split(found, [self.shared.shape[1]], axis=2)
        return _lengthened(flipped, lost)

    def directions(self, count: int) -> Floats:
        """Return orthonormal rows that span the strongest ``count`` directions.

        A direction is the covariance of X with what is peculiar to the environment
        in a canonical score: its own fit, and its excess spread. A shortcut whose
        strength varies often varies in spread too, which places it more exactly.
        """
        axes = self.right[:count].T
        for _ in range(_REFINEMENTS):
            peculiar = self._peculiar(self.scores @ axes)
            axes = np.linalg.qr(self.scores.T @ peculiar)[0]
        return np.linalg.qr(self.residuals.T @ peculiar)[0].T

    def _peculiar(self, scores: Floats) -> Floats:
        peculiar = np.empty_like(scores)
        for basis, rows in zip(self.bases, self.rows, strict=True):
            peculiar[rows] = basis @ (basis.T @ scores[rows])
        within = scores - peculiar
        variance = np.mean(within**2, axis=0) + ROUNDING**2 / len(scores)
        for rows in self.rows:
            excess = np.mean(within[rows] ** 2, axis=0) / variance - 1
            peculiar[rows] += excess * within[rows]
        return peculiar
