"""What a site's unlabelled rows change: its features, and the model's probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ..._core.aliases import Floats
from ..._core.cross_fitting import Fitted
from ..._core.data import Metadata
from ..._core.frames import join_rows, take_rows
from ..._core.sklearn_private import _num_samples
from .alignment import Aligner
from .features import SiteFeatures
from .structure import Axes, Discriminant
from .weighing import ALIGNED, PLAIN

# More rows would move a mean by under 2% of a standard deviation.
_MAX_ROWS, _FEWEST_ROWS, _MAX_CELLS = 5000, 500, 5_000_000


@dataclass(frozen=True)
class Sample:
    """A random sample of a site's ``n_rows`` unlabelled rows, from all calls so far."""

    table: Any
    n_rows: int

    @classmethod
    def of(cls, table: Any, before: "Sample | None") -> Self:
        parts: list[Sample] = [before] if before else []
        parts.append(cls(table, _num_samples(table)))
        n_rows, rng = sum(each.n_rows for each in parts), np.random.default_rng(0)
        width = np.prod(np.shape(take_rows(table, np.arange(1)))[1:])
        share = min(np.clip(_MAX_CELLS / width, _FEWEST_ROWS, _MAX_ROWS) / n_rows, 1)
        kept = (
            take_rows(each.table, np.sort(order[: round(share * each.n_rows)]))
            for each in parts
            for order in [rng.permutation(_num_samples(each.table))]
        )
        return cls(join_rows(*kept), n_rows)


@dataclass(frozen=True)
class Alignment:
    """A blend of predictions, with ``weights`` as in ``weigh``.

    ``models`` has the last step for each table. Until ``for_site``, it suits no site.
    """

    weights: Floats
    models: tuple[Fitted, ...]
    aligner: Aligner | None
    features: SiteFeatures
    shares: Floats
    trust: float = 1.0  # in the class structure's log probabilities
    structures: dict[int, tuple[Axes, Discriminant]] = field(default_factory=dict)

    @property
    def moves_features(self) -> bool:
        return bool(self.weights[ALIGNED:].any())

    def forced(self) -> Self:
        """Keep the ways that align the features."""
        weights = self.weights * (np.arange(len(self.weights)) != PLAIN)[:, None]
        weights[ALIGNED, 0] += not weights.any()
        return replace(self, weights=weights / weights.sum())

    def for_site(self, table: Any, metadata: Metadata) -> Self:
        own = self
        if self.aligner and self.moves_features:
            own = replace(self, aligner=self.aligner.for_site(table))
        structures = {}
        for at, each in own._tables(table, own.weights[:, 1:].any(axis=1)):
            values = own.features.values(each)
            axes, chances = Axes.of(values), own.models[at].predict(each, metadata)
            structures[at] = axes, Discriminant.of(axes(values), chances, own.shares)
        return replace(own, structures=structures)

    def __call__(
        self, table: Any, metadata: Metadata, plain: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        """Return the blend, and the features that labels may then weigh."""
        parts = []
        for at, each in self._tables(table, self.weights.any(axis=1)):
            own = plain() if at == PLAIN else self.models[at].predict(each, metadata)
            parts.append(self.weights[at, 0] * own)
            if at in self.structures:
                axes, discriminant = self.structures[at]
                points = axes(self.features.values(each))
                logs = self.trust * discriminant(points, own)
                parts.append(self.weights[at, 1] * softmax(logs, axis=1))
        return np.sum(parts, axis=0), self.features(each)

    def _tables(self, table: Any, used: Any) -> Iterator[tuple[int, Any]]:
        moved = self.aligner(table) if self.aligner and used[ALIGNED:].any() else table
        return ((at, moved if at else table) for at in np.flatnonzero(used).tolist())

    def in_words(self) -> str:
        said = []
        if self.aligner and self.moves_features:
            count, share = len(self.aligner.columns), self.weights[ALIGNED:].sum()
            noun = "feature was" if count == 1 else "features were"
            said += [f"{count:,} {noun} aligned in location and scale{_for(share)}"]
        if share := self.weights[:, 1:].sum():
            said += [f"the site's own class structure was added{_for(share)}"]
        return ", and ".join(said)


def _for(share: float) -> str:
    return "" if np.isclose(share, 1) else f" with a weight of {share:.0%}"
