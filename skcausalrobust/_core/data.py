"""A caller's rows with all their labels, checked once and then kept together."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from .aliases import Floats, Indices
from .environments import (
    Environments,
    check_one_per_row,
    check_row_order,
    read_subjects,
)
from .frames import take_rows
from .sklearn_private import _check_sample_weight, _num_samples
from .targets import Target

#: "groups", "subjects" and "sample_weight", if given, each with one entry per row.
Metadata = dict[str, Any]


@dataclass(frozen=True)
class Dataset:
    """``X``, ``y`` and ``metadata`` are as the caller gave them, for their model.

    The other fields hold the same as arrays, for our own calculations.
    """

    X: Any
    y: Any
    metadata: Metadata
    target: Target
    environments: Environments
    subjects: Indices | None = None
    weights: Floats | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        target: Target,
        environments: Environments,
        *,
        groups: Any = None,
        subjects: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        n_rows = _num_samples(X)
        if len(target.values) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(target.values)}.")
        metadata = {"groups": environments.for_model(groups)}
        people = weights = None
        if subjects is not None:
            people = read_subjects(X, y, subjects)
            metadata["subjects"] = people.for_model(subjects)
        if sample_weight is not None:
            metadata["sample_weight"] = weights = read_weights(X, y, sample_weight)
        X = X.tocsr() if issparse(X) and X.format not in ("csr", "csc") else X
        y = target.values if target.is_censored else y  # the one form that models take
        codes = None if people is None else people.codes
        return cls(X, y, metadata, target, environments, codes, weights)

    def __len__(self) -> int:
        return len(self.target.values)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=take_rows(self.y, rows),
            metadata=take_metadata(self.metadata, rows),
            target=self.target.take(rows),
            environments=self.environments.take(rows),
            subjects=None if self.subjects is None else self.subjects[rows],
            weights=None if self.weights is None else self.weights[rows],
        )


def read_weights(X: Any, y: Any, sample_weight: Any) -> Floats:
    """Return each row's weight, by default one."""
    if sample_weight is not None and not np.isscalar(sample_weight):
        check_one_per_row(X, y, sample_weight, "sample_weight")
        check_row_order(X, y, sample_weight, "sample_weight")
    rows = np.empty(_num_samples(X))
    return _check_sample_weight(
        sample_weight, rows, dtype=np.float64, ensure_non_negative=True
    )


def take_metadata(metadata: Metadata, rows: Indices) -> Metadata:
    return {name: take_rows(values, rows) for name, values in metadata.items()}
