"""Kinds of outcome. Other code asks a target's family, and never which one it is."""

from .base import Family, row_sums
from .categorical import Binomial, Multilabel, Multinomial
from .censored import RISK, RISK_SCORE, Censored
from .gaussian import Gaussian
from .poisson import Poisson

__all__ = [
    "RISK",
    "RISK_SCORE",
    "Binomial",
    "Censored",
    "Family",
    "Gaussian",
    "Multilabel",
    "Multinomial",
    "Poisson",
    "row_sums",
]
