"""The ordinary cross-validation that held-out scores are set against."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._core.aliases import Floats, Indices
from .data import Data
from .fitting import fit_on, mean_of
from .predictions import join
from .scoring import FAILED, Metric, Score


@dataclass(frozen=True)
class ShuffledFold:
    rows: Indices
    score: Score
    responses: dict[str, NDArray]

    def as_frame(self) -> pd.DataFrame:
        """Return the predictions behind the score, indexed by row."""
        response = next(iter(self.responses.values()), np.zeros(len(self.rows)))
        return pd.DataFrame(response.reshape(len(self.rows), -1), index=self.rows)


def run_fold(
    estimator: Any, data: Data, metric: Metric, train: Indices, test: Indices
) -> ShuffledFold:
    predictions = fit_on(estimator, data, train).predictions(data, test)
    return ShuffledFold(test, metric.score(predictions, data, test), predictions.stored)


def scores_when_seen(
    estimator: Any, data: Data, metric: Metric, folds: list[ShuffledFold]
) -> Floats:
    """Score the folds' predictions within each environment, as held-out ones are.

    A score over all rows also gains from whatever tells the environments apart.
    """
    seen = np.full(data.environments.n_environments, np.nan)
    overall = mean_of([fold.score for fold in folds])
    # A plain callable may want the fitted model, which is not kept.
    if metric.custom or not folds or overall.status == FAILED:
        return seen
    rows = np.concatenate([fold.rows for fold in folds])
    joined = join([fold.responses for fold in folds], estimator, data.family)
    codes = data.environments.codes[rows]
    for code, own in pd.Series(codes).groupby(codes).indices.items():
        part = {method: values[own] for method, values in joined.stored.items()}
        predictions = join([part], estimator, data.family)
        seen[code] = metric.score(predictions, data, rows[own]).value
    if metric.is_chance_level(joined):  # the folds' constants differ, and would rank
        seen[np.isfinite(seen)] = overall.value
    return seen
