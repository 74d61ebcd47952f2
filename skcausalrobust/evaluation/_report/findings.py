"""The plain tables and sentences that a report is drawn and written from."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """The attributes of :class:`RobustnessReport`, which describes them."""

    summary: pd.DataFrame
    differences: pd.DataFrame
    scores: pd.DataFrame
    environments: pd.DataFrame
    shifts: pd.DataFrame
    feature_shifts: pd.DataFrame
    shortcut_effects: pd.DataFrame
    calibration: pd.DataFrame
    calibration_curves: pd.DataFrame
    net_benefit: pd.DataFrame
    staleness: pd.DataFrame
    problems: pd.DataFrame
    verdict: str
    notes: tuple[str, ...]
    next_steps: tuple[str, ...]
    scoring: str
    other_scoring: dict[str, str]
    baseline: str
    constant: str
    confidence_level: float
    title: str | None
    descriptions: dict[Any, str]
    outcome: str
    event: str
    is_classes: bool
    is_ordered: bool
    n_early: int

    @property
    def place(self) -> str:
        return place_word(self.is_ordered)


def place_word(is_ordered: bool) -> str:
    return "period" if is_ordered else "site"


def at_new(where: str) -> str:
    return f"{'in' if where == 'period' else 'at'} a new {where}"
