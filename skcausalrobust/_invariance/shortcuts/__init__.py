"""Which columns are shortcuts: the one body of evidence that every feature draws on."""

from .audit import ALPHA, Audit
from .prices import HeldOutErrors, Hidden
from .stakes import MAX_SHIFT
from .summary import AuditSummary

__all__ = ["ALPHA", "MAX_SHIFT", "Audit", "AuditSummary", "HeldOutErrors", "Hidden"]
