"""Which columns are shortcuts: the one body of evidence that every feature draws on."""

from .audit import ALPHA, MAX_SHIFT, Audit
from .prices import HeldOutErrors, Hidden
from .summary import AuditSummary

__all__ = ["ALPHA", "MAX_SHIFT", "Audit", "AuditSummary", "HeldOutErrors", "Hidden"]
