"""Splitting and choosing by environment."""

from .._core.environments import with_environments
from ._invariant import refit_invariant
from ._split import LeaveDatasetsOut
from ._worst_split import refit_worst_split

__all__ = [
    "LeaveDatasetsOut",
    "refit_invariant",
    "refit_worst_split",
    "with_environments",
]
