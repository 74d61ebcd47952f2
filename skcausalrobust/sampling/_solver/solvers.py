"""The exact and the approximate solver: which pairs are priced, and for how long."""

from dataclasses import dataclass
from itertools import count

import numpy as np
from tqdm import tqdm

from ..._core.aliases import Floats, Indices
from ..._core.progress import progress
from .blossoms import NEVER, NONE
from .partitions import Partition, at_random, by_position, halved, in_boxes
from .pricing import extend_duals, price
from .problem import Matching, MatchingProblem
from .scan import ROUNDING
from .sparse import SparseMatching

_EXACT_OFFERS = 8  # new edges per row and round
_SMALLEST_SAMPLE = 50
_BOX = 128  # rows
# Rows are crowded if a round leaves this share unproved. Far from the other
# environments, for one, all rows want the same partners, unless the duals are precise.
_CROWDED = 0.6
# With this share unproved, their duals are a worse start than the guess.
_RESTART = 0.1
# The first rounds lack edges, so long searches in them would be wasted.
_SHORT_ROUNDS, _SHORT_SCANS = 2, 100
# Integer weights keep 26 bits of a pair that is this much lighter than the heaviest.
_LIGHT = 2.0**-32

# The approximate solver compares each row with _ROUNDS * _BLOCK others.
_ROUNDS = 6
_LEFTOVER_ROUNDS = 3
_BLOCK = 1024
_APPROXIMATE_OFFERS = 3
_DEGREE = 6
_MAX_SCANS = 40


def match(
    problem: MatchingProblem,
    *,
    exact: bool,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Matching:
    """Return a matching of maximum weight, or nearly so with a bound of NaN."""
    total = None if exact else _ROUNDS + _LEFTOVER_ROUNDS
    with progress(description="Matching rounds", verbose=verbose, total=total) as bar:
        # The seed only steers the search and breaks ties, so it is not a parameter.
        solver = _Solver(np.random.default_rng(0), n_jobs, bar)
        if exact:
            pairs, bound = solver.exact(problem)
        else:
            pairs, bound = solver.approximate(problem), np.nan
    pairs = np.sort(pairs, axis=1)
    pairs = pairs[np.argsort(pairs[:, 0])]
    return Matching(pairs, problem.weights(pairs), bound)


@dataclass
class _Solver:
    rng: np.random.Generator
    n_jobs: int | None
    bar: tqdm
    is_crowded: bool = False

    def exact(self, problem: MatchingProblem) -> tuple[Indices, float]:
        matching = self._solve_by_samples(problem)
        bound = (matching.duals.sum() + matching.shared.sum()) * (1 + 2 * ROUNDING)
        pairs = matching.pairs()

        # Beside very heavy pairs, light ones are lost in rounding: redo them alone.
        weights = problem.weights(pairs)
        is_heavy = weights >= _LIGHT * weights.max(initial=0)
        if not is_heavy.all():
            rest = _rows_outside(pairs[is_heavy], len(problem))
            light, _ = self.exact(problem.take(rest))
            pairs = np.concatenate([pairs[is_heavy], rest[light]])
        return pairs, float(bound)

    def approximate(self, problem: MatchingProblem) -> Indices:
        pairs = self._price_in_blocks(problem, _ROUNDS)
        rest = _rows_outside(pairs, len(problem))  # short searches leave some over
        if len(rest) < 2:
            return pairs
        more = self._price_in_blocks(problem.take(rest), _LEFTOVER_ROUNDS)
        return np.concatenate([pairs, rest[more]])

    def _starting_prices(self, problem: MatchingProblem, size: int) -> Floats:
        if size < _SMALLEST_SAMPLE:
            return np.zeros(len(problem))
        sample = problem.take(self.rng.choice(len(problem), size, replace=False))
        solved = self._solve_by_samples(sample, shown=False)
        return extend_duals(problem, sample, solved.prices, self.n_jobs)

    def _solve_by_samples(
        self, problem: MatchingProblem, shown: bool = True
    ) -> SparseMatching:
        """Solve ever larger samples, and guess each one's duals from the last.

        From zero, all rows would ask for the same few partners with extreme targets.
        """
        boxes = in_boxes(problem, _BOX)
        samples = [np.concatenate(boxes)]
        while len(samples[-1]) >= 2 * _SMALLEST_SAMPLE:
            samples.append(halved(samples[-1], self.rng))
        level = (len(samples) - 1) // 2 * 2
        prices = np.zeros(len(samples[level]))
        while level:
            part = problem.take(samples[level])
            matching = self._price_until_optimal(part, in_boxes(part, _BOX), prices)
            level = max(level - (1 if self.is_crowded else 2), 0)
            larger = problem.take(samples[level]) if level else problem
            prices = extend_duals(larger, part, matching.prices, self.n_jobs)
        return self._price_until_optimal(problem, boxes, prices, shown)

    def _price_until_optimal(
        self,
        problem: MatchingProblem,
        boxes: list[Indices],
        prices: Floats,
        shown: bool = False,
    ) -> SparseMatching:
        """Add the edges that the duals fail to cover, until they cover all pairs."""
        matching, duals, is_solved = SparseMatching(prices), prices, False
        for number in count():
            block, shared = _in_tiles(boxes, matching)
            k = _EXACT_OFFERS * (1 + self.is_crowded)
            offers = price(
                problem, block, duals, shared, k=k, n_jobs=self.n_jobs, once=True
            )
            if shown:
                self.bar.set_postfix(unproved_rows=offers.violated.sum(), refresh=False)
                self.bar.update()
            if is_solved and not offers.violated.any():
                break
            if prices.any() and offers.violated.mean() > _CROWDED:
                self.is_crowded = True
            if self.is_crowded and offers.violated.mean() > _RESTART:
                edges, matching = matching.edges, SparseMatching(prices)
                matching.edges = edges
            is_solved = number >= _SHORT_ROUNDS or self.is_crowded or not shown
            matching.add(offers.partners, offers.weights)
            matching.solve(NEVER if is_solved else _SHORT_SCANS)
            duals = matching.duals
        return matching

    def _price_in_blocks(self, problem: MatchingProblem, n_rounds: int) -> Indices:
        """Price only within blocks, drawn anew each round, and keep searches short."""
        n = len(problem)
        order = by_position(problem.X, _BLOCK, self.rng).order  # fewer cache misses
        problem = problem.take(order)
        matching = SparseMatching(self._starting_prices(problem, min(n // 4, _BLOCK)))
        for number in range(n_rounds):
            if number == 0:  # every block then holds all environments and classes
                blocks = at_random(n, _BLOCK, self.rng)
            elif number % 2:
                blocks = by_position(problem.X, _BLOCK, self.rng)
            else:
                # Similar pairs share a block, even if the environments lie far apart.
                mates = np.where(matching.mates == NONE, np.arange(n), matching.mates)
                blocks = by_position(problem.X + problem.X[mates], _BLOCK, self.rng)
            k = _APPROXIMATE_OFFERS
            offers = price(problem, blocks, matching.prices, k=k, n_jobs=self.n_jobs)
            matching.prune(_DEGREE)
            matching.add(offers.partners, offers.weights)
            matching.solve(_MAX_SCANS)
            self.bar.update()
        return order[matching.pairs()]


def _in_tiles(
    boxes: list[Indices], matching: SparseMatching
) -> tuple[Partition, Floats]:
    """Order the rows of blossoms as they are nested, and the others by their boxes."""
    n, shared = len(matching.order), matching.shared
    is_shared = (shared > 0) | (np.roll(shared, 1) > 0)
    nested = matching.order[is_shared]
    is_free = np.bincount(nested, minlength=n) == 0
    parts = [nested, *(box[is_free[box]] for box in boxes)]
    tiles = np.cumsum([len(part) for part in parts]).tolist()
    block = Partition(np.concatenate(parts), [0, n], tiles)
    return block, np.pad(shared[is_shared], (0, n - len(nested)))


def _rows_outside(pairs: Indices, n: int) -> Indices:
    return np.flatnonzero(np.bincount(pairs.ravel(), minlength=n) == 0)
