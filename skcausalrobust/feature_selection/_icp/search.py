"""Which sets to test: all if they are few enough, or else the most promising."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from math import comb

import numpy as np
from tqdm import tqdm

from ..._core.aliases import Indices, Masks
from ..._core.progress import progress
from ..._invariance.problem import SetTester
from .tally import Tally

Screen = Callable[[Indices, int], tuple[Indices, int]]

# Once the guarantee is lost, many more sets buy little.
_SCREENED_SHARE, _MIN_SCREENED_SETS = 1 / 64, 512
_MAX_SHORTLIST = 64
_MAX_SHORTLIST_COLUMNS = 512
_MAX_GRAM_CELLS = 2**26
_MAX_MASK_CELLS = 2**22
_BATCH = 2**15


@dataclass
class Search:
    """A search over sets of ``candidates``, each of which also holds ``forced``.

    ``screen(forced, n)`` orders about ``n`` columns and counts the useful ones.
    """

    tester: SetTester
    screen: Screen
    candidates: list[Indices]
    forced: Indices
    alpha: float
    max_size: int | None
    max_sets: int
    is_default: bool  # the user did not ask for so many
    verbose: int

    def run(self) -> tuple[Tally, bool]:
        """Return the results, and whether they are of every set."""
        n_columns = len(self.forced) + sum(map(len, self.candidates))
        n_environments = self.tester.problem.environments.n_environments
        fits_memory = n_environments * n_columns**2 <= _MAX_GRAM_CELLS
        n_sets = self._count(len(self.candidates))
        if n_sets > (self.max_sets if fits_memory else 2):
            return self._test_screened(), False
        tally = Tally(self.tester, self.candidates, self.forced, self.alpha)
        with self._progress(n_sets) as bar:
            for masks in self._batches(len(self.candidates)):
                tally.sift(masks)
                bar.update(len(masks))
        return tally, True

    def _test_screened(self) -> Tally:
        """Spend half of the sets on the best few candidates, and half on the rest."""
        n_sets = max(int(self.max_sets * _SCREENED_SHARE), _MIN_SCREENED_SETS)
        half = (min(n_sets, self.max_sets) if self.is_default else self.max_sets) // 2
        (shortlist, n_useful), n_core = self._shortlist(), 1
        while n_core < len(shortlist) and self._count(n_core + 1) <= half:
            n_core += 1
        tally = Tally(self.tester, shortlist, self.forced, self.alpha)
        with self._progress(self._count(n_core) + half) as bar:
            for masks in self._batches(n_core):
                padded = np.pad(masks, [(0, 0), (0, len(shortlist) - n_core)])
                # While every p-value underflows, bounds cannot tell the best set.
                (tally.sift if tally.best_pvalue else tally.add)(padded)
                bar.update(len(masks))
            self._explore(tally, n_core, n_useful, half, bar)
        return tally

    def _progress(self, n_sets: int) -> tqdm:
        return progress(description="Testing sets", verbose=self.verbose, total=n_sets)

    def _batches(self, n_candidates: int) -> Iterator[Masks]:
        """Slow tests, of which fewer are allowed, come in short batches."""
        size = min(_MAX_MASK_CELLS / (n_candidates + 1), _BATCH, self.max_sets / 16)
        size = 2 ** int(np.log2(max(size, 16)))
        return _subsets(n_candidates, self._largest(n_candidates), size)

    def _largest(self, n_candidates: int) -> int:
        return min(self.max_size or n_candidates, n_candidates)

    def _count(self, n_candidates: int) -> int:
        # Past 64 candidates in a set, the count is beyond any limit anyway.
        sizes = range(min(self._largest(n_candidates), 64) + 1)
        return sum(comb(n_candidates, size) for size in sizes)

    def _shortlist(self) -> tuple[list[Indices], int]:
        """Return the most promising candidates in order, and how many are useful."""
        n_rows = len(self.tester.problem.y)
        limit = min(_MAX_SHORTLIST, max(n_rows // 4, 2))
        columns, n_useful = self.screen(self.forced, limit * 3 // 4)
        owner = {c: i for i, each in enumerate(self.candidates) for c in each.tolist()}
        ranked = [owner[column] for column in columns.tolist() if column in owner]
        order = list(dict.fromkeys([*ranked, *range(len(self.candidates))]))[:limit]
        n_columns = np.cumsum([len(self.candidates[i]) for i in order])
        order = order[: max(int(np.sum(n_columns <= _MAX_SHORTLIST_COLUMNS)), 2)]
        return [self.candidates[i] for i in order], len(set(ranked[:n_useful]))

    def _explore(
        self, tally: Tally, n_core: int, n_useful: int, budget: int, bar: tqdm
    ) -> None:
        """Step through the shortlist, adding or dropping one candidate at a time.

        More accepted sets can only shrink the intersection, so this makes it safer.
        """
        n_candidates = len(tally.candidates)
        largest, single = self._largest(n_candidates), np.eye(n_candidates, dtype=bool)
        ranks: dict[bytes, float] = {}

        def best_of(masks: Masks) -> tuple[Masks, float]:
            masks = masks[masks.sum(axis=1) <= largest]
            unseen = [at for at, m in enumerate(masks) if m.tobytes() not in ranks]
            batch = masks[unseen][: budget - len(ranks)]
            if len(batch):
                found = tally.add(batch, new=batch[:, n_core:].any(axis=1))
                ranks.update(zip(map(np.ndarray.tobytes, batch), found, strict=True))
                bar.update(len(batch))
            known = [ranks.get(mask.tobytes(), np.inf) for mask in masks]
            return masks[np.argmin(known)], min(known)

        def descend(start: Masks) -> None:
            current, rank = best_of(start[None])
            while True:
                # Drops come first: they are fewer, and cheaper to test.
                for moves in (single[current], single[~current]):
                    step, step_rank = best_of(np.vstack([current, current ^ moves]))
                    if step_rank < rank:
                        current, rank = step, step_rank
                        break
                else:
                    return

        def challenge() -> None:
            """Try to swap each member of the intersection for a left-out candidate."""
            best = tally.best_set
            for member in np.flatnonzero(best & (tally.pvalues <= self.alpha)):
                outside = single[n_core:][~best[n_core:]]
                best_of(np.vstack([best, best ^ single[member] ^ outside]))

        core_best = tally.best_set
        if tally.best_pvalue > self.alpha:
            challenge()
        descend(np.arange(n_candidates) < min(n_useful, largest))
        descend(core_best)
        if tally.best_pvalue > self.alpha:
            challenge()
        else:
            descend(np.zeros(n_candidates, dtype=bool))


def _subsets(n_members: int, largest: int, batch_size: int) -> Iterator[Masks]:
    """Yield all sets of up to ``largest`` members, with like sets side by side.

    ``batch_size`` is a power of two.
    """
    if largest == n_members:
        n_varying = min(batch_size.bit_length() - 1, n_members)
        n_fixed = n_members - n_varying
        varying = _bits(np.arange(2**n_varying), n_varying)
        # An odd stride visits every batch once, and the golden ratio spreads them.
        stride = int(0.618034 * 2**n_fixed) | 1
        for number in range(2**n_fixed):
            fixed = _bits(np.array([number * stride % 2**n_fixed]), n_fixed)
            yield np.vstack([fixed.repeat(2**n_varying, axis=1), varying]).T
        return
    for size in range(largest + 1):
        remaining = combinations(range(n_members), size)
        while batch := list(islice(remaining, batch_size)):
            masks = np.zeros((len(batch), n_members), dtype=bool)
            np.put_along_axis(masks, np.array(batch, dtype=np.intp), True, axis=1)
            yield masks


def _bits(numbers: Indices, n_bits: int) -> Masks:
    """Return a row for each binary digit of the numbers, the highest first."""
    return numbers >> np.arange(n_bits)[::-1, None] & 1 > 0
