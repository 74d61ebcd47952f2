"""Raw tables: each column's kind is learnt once, and later rows are read by it."""

from .coding import GAPS, LEVELS, MAX_CODES, VALUES, Coded, code_table, placeholders
from .columns import Column, Dates, Labels, Numbers, is_gap, learn_column
from .reader import TableReader
from .spelling import UnreadableError

__all__ = [
    "GAPS",
    "LEVELS",
    "MAX_CODES",
    "VALUES",
    "Coded",
    "Column",
    "Dates",
    "Labels",
    "Numbers",
    "TableReader",
    "UnreadableError",
    "code_table",
    "is_gap",
    "learn_column",
    "placeholders",
]
