"""Environment labels."""

from .index import (
    carries_environments,
    check_one_per_row,
    check_row_order,
    has_environments,
    without_environments,
)
from .labels import Environments, encode_labels
from .periods import SAME_TIME, Calendar, are_periods, in_time_order
from .reading import read_environments, read_subjects, with_environments

__all__ = [
    "SAME_TIME",
    "Calendar",
    "Environments",
    "are_periods",
    "carries_environments",
    "check_one_per_row",
    "check_row_order",
    "encode_labels",
    "has_environments",
    "in_time_order",
    "read_environments",
    "read_subjects",
    "with_environments",
    "without_environments",
]
