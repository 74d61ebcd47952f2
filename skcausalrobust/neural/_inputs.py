"""Standardised float32 tensors from an array that may be far larger than memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches
from torch import Tensor

from .._core.aliases import Floats, Indices, Values

_VALUES_PER_CHUNK = 2**19
_MAX_ROWS_PER_CHUNK = 2**13
_MAX_COPIED_VALUES = 2**25


def chunks(X: Values | Tensor, n_rows: int | None = None) -> Iterator[slice]:
    """Cut ``n_rows`` rows like those of ``X`` into slices of a few megabytes."""
    size = min(_VALUES_PER_CHUNK // math.prod(X.shape[1:]), _MAX_ROWS_PER_CHUNK)
    return gen_batches(len(X) if n_rows is None else n_rows, max(size, 1))


@dataclass(frozen=True)
class Scaling:
    """An offset and a scale for each column of a table, or each channel."""

    offset: Floats | float = 0.0
    scale: Floats | float = 1.0

    @classmethod
    def standardizing(cls, X: Values, weights: Floats) -> "Scaling":
        """Return the scaling that gives axis 1 of ``X`` mean 0 and variance 1."""
        scaler = StandardScaler()
        for chunk in chunks(X):
            if weights[chunk].any():
                values = X[chunk].reshape(-1, math.prod(X.shape[1:]))
                scaler.partial_fit(values.astype(float), sample_weight=weights[chunk])
        # A scale for each pixel or time step would blow up those that rarely vary.
        means = scaler.mean_.reshape(X.shape[1], -1)
        offset = means.mean(axis=1)
        variances = scaler.var_.reshape(means.shape)
        scale = np.sqrt(variances.mean(axis=1) + means.var(axis=1))
        scale[scale <= 1e-14 * np.abs(offset)] = 1.0
        shape = (-1,) + (1,) * (X.ndim - 2)
        return cls(offset.reshape(shape), scale.reshape(shape))

    def apply(self, X: Values, dtype: torch.dtype = torch.float32) -> Tensor:
        # In float64 first: float32 would lose a small signal on a large offset.
        scaled = np.subtract(X, self.offset, dtype=np.float64, order="C")
        scaled /= self.scale
        return torch.from_numpy(scaled).to(dtype)

    def invert(self, scaled: Floats) -> Floats:
        return scaled * self.scale + self.offset


class Inputs:
    """Rows of ``X`` on demand. Only a modest array in memory is converted up front."""

    def __init__(self, X: Values, scaling: Scaling, device: torch.device) -> None:
        self.X = X
        self.scaling = scaling
        self.device = device
        self.fits_memory = X.size <= _MAX_COPIED_VALUES and not _is_memory_mapped(X)
        self._converted = self._read(np.arange(len(X))) if self.fits_memory else None

    def take(self, rows: Indices) -> Tensor:
        if self._converted is None:
            return self._read(rows)
        if self.device.type == "cpu":  # where NumPy is quicker
            return torch.from_numpy(self._converted.numpy().take(rows, axis=0))
        return self._converted[rows]

    def take_in_chunks(self, rows: Indices) -> Iterator[Tensor]:
        return (self.take(rows[chunk]) for chunk in chunks(self.X, len(rows)))

    def limits(self, rows: Indices) -> Tensor:
        """Return each column's range, widened by half of itself on either side."""
        extremes = [torch.stack(X.aminmax(dim=0)) for X in self.take_in_chunks(rows)]
        low, high = torch.cat(extremes).aminmax(dim=0)
        return torch.stack([low - (high - low) / 2, high + (high - low) / 2])

    def _read(self, rows: Indices) -> Tensor:
        shape = (len(rows), *self.X.shape[1:])
        taken = torch.empty(shape, dtype=torch.float32, device=self.device)
        for chunk in chunks(self.X, len(rows)):
            taken[chunk] = self.scaling.apply(self.X[rows[chunk]])
        return taken


def _is_memory_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        array = array.base
    return isinstance(array, np.memmap)
