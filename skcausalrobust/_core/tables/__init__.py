"""Raw tables: each column's kind is learnt once, and later rows are read by it."""

from .coding import GAPS, LEVELS, Coded, code_table, placeholders
from .columns import Labels
from .learning import MAX_CODES, is_gap, learn_column
from .reader import TableReader
from .spelling import UnreadableError

__all__ = [
    "GAPS",
    "LEVELS",
    "MAX_CODES",
    "Coded",
    "Labels",
    "TableReader",
    "UnreadableError",
    "code_table",
    "is_gap",
    "learn_column",
    "placeholders",
]
