"""Simulated problems, and readers of public data sets."""

from ._colored_mnist import make_colored_mnist
from ._dsads import load_dsads
from ._heart_disease import load_heart_disease
from ._ihdp import load_ihdp
from ._ihdp_outcomes import make_ihdp_outcomes
from ._mhealth import load_mhealth
from ._pamap2 import load_pamap2
from ._selfback import load_selfback
from ._simulated import (
    make_hospitals,
    make_shifted_child,
    make_spurious_features,
    make_two_bit,
)
from ._wharf import load_wharf

__all__ = [
    "load_dsads",
    "load_heart_disease",
    "load_ihdp",
    "load_mhealth",
    "load_pamap2",
    "load_selfback",
    "load_wharf",
    "make_colored_mnist",
    "make_hospitals",
    "make_ihdp_outcomes",
    "make_shifted_child",
    "make_spurious_features",
    "make_two_bit",
]
