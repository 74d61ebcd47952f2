"""Which rows make up each training step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from skorch.dataset import Dataset
from torch import Tensor

from .._core.aliases import Floats, Indices, Values
from ._inputs import Inputs
from ._layout import Layout

# An unbiased square needs two rows; a few more keep its variance in check.
_MIN_ROWS_PER_ENVIRONMENT = 4


@dataclass(frozen=True)
class Sample:
    """All the rows of a fit."""

    inputs: Inputs
    targets: Values  # class codes, or standardised quantities
    codes: Indices  # of the environments
    weights: Floats


class Batch(tuple[Tensor, Tensor]):
    """The pair (X, y) that skorch and its callbacks expect, with its layout."""

    layout: Layout

    @classmethod
    def of(cls, X: Any, y: Tensor, layout: Layout) -> "Batch":
        batch = cls((X, y))
        batch.layout = layout
        return batch


class RowsOnDemand(Dataset):
    """Some rows, as the dataset that callbacks get. They are read on demand."""

    def __init__(self, sample: Sample, rows: Indices) -> None:
        self.inputs, self.rows = sample.inputs, rows
        self.y = torch.from_numpy(sample.targets[rows])

    @property
    def X(self) -> Values:
        return self.inputs.X[self.rows]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, i: int) -> tuple[Tensor, Tensor]:
        return self.inputs.take(self.rows[[i]])[0], self.y[i]


class Batches:
    """The batches of one epoch, drawn afresh by each iteration.

    They are the full set if ``batch_size`` allows. Otherwise they hold equally many
    rows of each environment if ``balanced``, and are a plain shuffle if not.
    """

    def __init__(
        self,
        sample: Sample,
        rows: Indices,
        *,
        batch_size: int,
        balanced: bool,
        rng: np.random.Generator,
    ) -> None:
        self.sample, self.rows, self.rng = sample, rows, rng
        self.dataset = RowsOnDemand(sample, rows)
        codes, weights = sample.codes, sample.weights
        self.n_batches = math.ceil(len(rows) / batch_size)
        if batch_size > 1:  # batch normalisation fails on a lone row
            self.n_batches = min(self.n_batches, max(len(rows) // 2, 1))
        self.sizes = np.bincount(codes[rows], minlength=codes.max() + 1)
        totals = np.bincount(codes[rows], weights[rows], minlength=len(self.sizes))
        mean_weights = np.where(totals > 0, totals, 1) / np.maximum(self.sizes, 1)
        self.weights = weights / mean_weights[codes]
        self.pooling = weights / weights[rows].mean()
        self.quotas = None
        if balanced and self.n_batches > 1:
            self.quotas = _quotas(self.sizes, batch_size)
            self.n_batches = math.ceil(len(rows) / max(batch_size, self.quotas.sum()))
            # Undo the balancing, so that the pooled risk keeps its meaning.
            rates = self.quotas / np.maximum(self.sizes, 1)
            overall_rate = self.quotas.sum() / len(rows)
            self.pooling *= overall_rate / np.where(rates > 0, rates, 1)[codes]
            by_environment = rows[np.argsort(codes[rows], kind="stable")]
            self._members = np.split(by_environment, np.cumsum(self.sizes)[:-1])
        self.shares = totals / totals.sum()
        self._weighted = bool(np.ptp(weights[rows]))
        self._full: Batch | None = None

    def __iter__(self) -> Iterator[Batch]:
        if self.n_batches == 1:
            self._full = self._full or self._batch(self.rows, self.layout(self.rows))
            X, y = self._full  # copied, since a module may work on its input in place
            yield Batch.of(X.clone(), y, self._full.layout)
        elif self.quotas is None:
            shuffled = self.rng.permutation(self.rows)
            for rows in np.array_split(shuffled, self.n_batches):
                yield self._batch(rows, self.layout(rows))
        else:
            # Small environments go round again. A quota is at most one round, so no
            # batch holds a row twice, which would bias the penalty.
            columns = [
                np.resize(self.rng.permutation(members), (self.n_batches, quota))
                for members, quota in zip(self._members, self.quotas, strict=True)
            ]
            epoch = np.hstack(columns)
            layout = self.layout(epoch[0])  # the same for all, but for the weights
            for rows in epoch:
                if self._weighted:
                    layout = replace(layout, **self._weights_of(rows))
                yield self._batch(rows, layout)

    def cycle(self) -> Iterator[Batch]:
        while True:
            yield from self

    def layout(self, rows: Indices) -> Layout:
        codes = self.sample.codes[rows]
        counts = np.bincount(codes, minlength=len(self.sizes))
        # With two environments, a batch estimates the penalty of all training rows,
        # which a network can bring to zero. With hundreds, much of that penalty is
        # chance, and only a network that predicts nothing would escape it. So the
        # chance part is discounted too, but for one standard error.
        standard_error = math.sqrt(2 / max(int(np.sum(self.sizes > 1)), 2))
        discount = 1 - standard_error * counts / np.maximum(self.sizes, 1)
        factors = (counts > 1) * discount / (counts * (counts - 1)).clip(1)
        return Layout(
            codes=codes,
            counts=counts.astype(np.float64),
            variance_factors=factors,
            shares=self.shares,
            **self._weights_of(rows),
        )

    def _weights_of(self, rows: Indices) -> dict[str, Any]:
        return {
            "weights": self.weights[rows] if self._weighted else None,
            "pooling": self.pooling[rows] / len(rows),
        }

    def _batch(self, rows: Indices, layout: Layout) -> Batch:
        y = torch.from_numpy(self.sample.targets[rows])
        return Batch.of(self.sample.inputs.take(rows), y, layout)


def _quotas(sizes: Indices, batch_size: int) -> Indices:
    """Share a batch equally; what small environments cannot fill goes to the rest."""
    ordered = np.sort(sizes)
    left = batch_size - (np.cumsum(ordered) - ordered)
    quota = (left // np.arange(len(sizes), 0, -1)).max()
    return np.minimum(sizes, max(quota, _MIN_ROWS_PER_ENVIRONMENT))
