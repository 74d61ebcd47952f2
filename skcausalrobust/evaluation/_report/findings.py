"""The plain tables and sentences that a report is drawn and written from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from .._engine import predicted
from .._engine.study import Study


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """The attributes of :class:`RobustnessReport`, which describes them."""

    summary: pd.DataFrame
    differences: pd.DataFrame
    scores: pd.DataFrame
    environments: pd.DataFrame
    characteristics: pd.DataFrame
    shifts: pd.DataFrame
    feature_shifts: pd.DataFrame
    shortcut_effects: pd.DataFrame
    calibration: pd.DataFrame
    pooled_calibration: pd.DataFrame
    net_benefit: pd.DataFrame
    staleness: pd.DataFrame
    problems: pd.DataFrame
    answers: dict[str, str]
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
    is_risk: bool  # the predictions are probabilities
    is_external: bool
    is_ordered: bool
    n_early: int
    _study: Study

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return predicted.prediction_table(self._study)

    @cached_property
    def calibration_curves(self) -> pd.DataFrame:
        return predicted.calibration_curves(self._study)

    @cached_property
    def net_benefit_by_environment(self) -> pd.DataFrame:
        return predicted.net_benefit_by_site(self._study, self.net_benefit.columns)

    @property
    def is_cohort(self) -> bool:
        return self.is_external and len(self.environments) == 1

    @property
    def place(self) -> str:
        return place_word(self.is_ordered)


def place_word(is_ordered: bool) -> str:
    return "period" if is_ordered else "site"


def at_new(where: str) -> str:
    return f"{'in' if where == 'period' else 'at'} a new {where}"
