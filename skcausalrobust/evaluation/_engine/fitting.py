"""Fits on some rows, which report their failures and do not raise them."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from operator import call
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import FitFailedWarning, UndefinedMetricWarning

from ..._core.aliases import Indices
from ..._core.cross_fitting import Fitted, fit_rows
from ..._core.progress import parallel_map
from ..._core.warning_filters import each_warning_once
from .data import Data
from .predictions import Predictions, describe
from .scoring import FAILED, OK, UNDEFINED, Metric, Score

UNSPLITTABLE = Score(np.nan, UNDEFINED, "too few rows or subjects to split")


@dataclass(frozen=True)
class Fit:
    fitted: Fitted
    seconds: float
    error: str = ""

    def predictions(self, data: Data, rows: Indices) -> Predictions:
        return Predictions(self.fitted, *self.fitted.inputs(data, rows), self.error)

    def score(self, metric: Metric, data: Data, rows: Indices) -> Score:
        return metric.score(self.predictions(data, rows), data, rows)


def fit_on(estimator: Any, data: Data, rows: Indices) -> Fit:
    start = time.perf_counter()
    try:
        fitted, error = fit_rows(estimator, data, rows), ""
    except Exception as failure:
        fitted, error = Fitted(estimator, data.family), f"fit: {describe(failure)}"
    return Fit(fitted, time.perf_counter() - start, error)


def run_jobs(
    jobs: Sequence[tuple[Any, ...]], name: str, n_jobs: int | None, verbose: int
) -> list[Any]:
    """Call each ``(function, *arguments)``, and give a repeated warning only once."""
    with each_warning_once():
        return parallel_map(
            call, jobs, n_jobs=n_jobs, description=name, verbose=verbose
        )


def mean_of(scores: Sequence[Score]) -> Score:
    """Average the defined scores. One failure fails the mean, which it would bias."""
    for score in scores:
        if score.status == FAILED:
            return score
    defined = [score.value for score in scores if score.status == OK]
    if defined:
        return Score(float(np.mean(defined)))
    return scores[0] if scores else UNSPLITTABLE


def check_some_score(scores: Sequence[Score], metric: Metric) -> None:
    """Raise if there is not one score, since a table of NaN is no result."""
    if any(score.status == OK for score in scores):
        return
    failures = dict.fromkeys(s.detail for s in scores if s.status == FAILED)
    if failures:
        reasons = "".join(f"\n- In {detail}" for detail in list(failures)[:3])
        raise ValueError(f"No score could be computed.{reasons}")
    raise ValueError(
        f"The score {metric.name} is undefined in every environment "
        f"({scores[0].detail}). Choose another scoring."
    )


def score_frame(
    scores: list[list[Score]], index: pd.Index, columns: pd.Index, metric: Metric
) -> pd.DataFrame:
    """Return the scores as a frame that records, and warns, why any are missing."""
    frame = pd.DataFrame([[s.value for s in row] for row in scores], index, columns)
    problems = [
        {index.name: row, columns.name: column, "status": s.status, "detail": s.detail}
        for row, row_scores in zip(index.tolist(), scores, strict=True)
        for column, s in zip(columns.tolist(), row_scores, strict=True)
        if s.status != OK
    ]
    check_some_score([score for row in scores for score in row], metric)
    frame.attrs = {"scoring": metric.name, "problems": problems}
    for status, wording, category in (
        (FAILED, "missing because the estimator failed", FitFailedWarning),
        (UNDEFINED, "undefined", UndefinedMetricWarning),
    ):
        if found := [problem for problem in problems if problem["status"] == status]:
            row, column, _, detail = found[0].values()
            warnings.warn(
                f"{len(found)} of {frame.size} scores are {wording}; "
                ".attrs['problems'] of the result lists them. The first, at "
                f"{index.name}={row!r} and {columns.name}={column!r}: {detail}",
                category,
                stacklevel=4,  # the user's call, beyond validate_params
            )
    return frame
