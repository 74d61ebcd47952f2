"""The hazard that a fitted model gives a row at a site of which nothing is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Values
from ..._core.censoring.cox import RiskSets, ScoreScale, as_ratio
from ..._core.censoring.records import cut_at
from ..._core.cross_fitting import fit_rows
from ..._core.data import Dataset, Metadata
from ..._core.folds import deal_folds, leave_each_out
from ..._core.hazards import cumulative_hazards, curve_times, risk_scores
from ..._core.progress import parallel_map
from .departures import N_STAGES, Rows

_N_FOLDS = 5
# A forest may give no chance of surviving at all, and one survivor would outweigh all.
_MOST_EXPECTED = 5.0


@dataclass(frozen=True)
class GeneralHazard:
    """The model's own curves, or else a ``baseline`` at ``times`` under its score.

    ``edges`` cut the follow-up into stages with about as many events each.
    """

    model: Any
    scale: ScoreScale | None  # None if the score is a log hazard ratio already
    times: Floats
    baseline: Any
    edges: Floats

    def index(self, X: Any, metadata: Metadata) -> Floats:
        """Return the risk score, as a log hazard ratio."""
        scores = risk_scores(self.model, X, metadata)
        return scores if self.scale is None else self.scale(scores)

    def read(self, X: Any, metadata: Metadata, times: Floats) -> tuple[Floats, Floats]:
        """Return the index, and cumulative hazards at times (n_rows or 1, n_times)."""
        index = self.index(X, metadata)
        if self.baseline is None:
            return index, cumulative_hazards(self.model, X, metadata, times)
        return index, self._proportional(index, times)

    def rows(self, X: Any, metadata: Metadata, y: Values) -> Rows:
        y = cut_at(y, self.times[-1])
        return _as_rows(*self.read(X, metadata, _marks(y, self.edges)), y, self.edges)

    def _proportional(self, index: Floats, times: Floats) -> Floats:
        passed = np.searchsorted(self.times, times, side="right")
        return np.append(0, self.baseline)[passed] * as_ratio(index)[:, None]


def _marks(y: Values, edges: Floats) -> Floats:
    """Return the end of each stage for each row, and the instant before its own."""
    ends = np.minimum(np.append(edges, np.inf), y["time"][:, None])
    return np.column_stack([ends, np.nextafter(y["time"], -1)])


def _as_rows(
    index: Floats, hazards: Floats, y: Values, edges: Floats, weights: Any = None
) -> Rows:
    # Among tied times, a case was at risk for only a part of its last step.
    step = (hazards[:, -2] - hazards[:, -1]).clip(1e-9, 50)
    spared = y["event"] * (step - 1 + step / np.expm1(step))
    own = (hazards[:, -2] - spared).clip(0, _MOST_EXPECTED)
    expected = np.diff(np.minimum(hazards[:, :-1], own[:, None]), prepend=0)
    stage = np.searchsorted(edges, y["time"])[:, None] == np.arange(N_STAGES)
    counts = np.stack([y["event"][:, None] & stage, expected], axis=1)
    return Rows(index, counts if weights is None else counts * weights[:, None, None])


def learn_general(
    fitted: Any, unfitted: Any, data: Dataset, seed: int, **options: Any
) -> tuple[GeneralHazard, Rows]:
    """Return it, with what it expects of the training rows.

    ``unfitted`` is cross-fitted for that, since a flexible model knows its own rows too
    well. It is None for the default model, which does not, and whose score is exact.
    """
    y, weights = data.target.encoded, data.weights
    weights = None if weights is None else weights / weights.mean()
    risk_sets, shares = RiskSets(y, weights), np.arange(1, N_STAGES) / N_STAGES
    edges = np.quantile(y["time"][risk_sets.event], shares, method="lower")
    own = curve_times(fitted, data.X, data.metadata, np.unique(y["time"]))
    times = np.unique(y["time"]) if own is None else own
    y = cut_at(y, times[-1])
    marks = _marks(y, edges)
    if unfitted is None:
        scale, index = None, risk_scores(fitted, data.X, data.metadata)
    else:
        scores, hazards = _cross_fitted(
            unfitted, data, marks, own is not None, seed, options
        )
        scale = ScoreScale.of(scores, risk_sets)[0]
        # A model with curves means its score to rise with them, however poorly it did.
        scale = scale if own is None else scale.rising()
        index = scale(scores)
    baseline = None
    if own is None:
        steps = np.append(0, risk_sets.at(index[:, None], np.ones(1)).baseline)
        baseline = steps[np.searchsorted(risk_sets.times, times, side="right")]
    general = GeneralHazard(fitted, scale, times, baseline, edges)
    hazards = general._proportional(index, marks) if own is None else hazards
    return general, _as_rows(index, hazards, y, edges, weights)


def _cross_fitted(
    model: Any, data: Dataset, marks: Floats, has_curves: bool, seed: int, options: Any
) -> tuple[Floats, Floats]:
    strata = [data.target.strata, data.environments.codes]
    rng = np.random.default_rng(seed)
    splits = leave_each_out(deal_folds(_N_FOLDS, strata, rng, data.subjects))
    jobs = [(model, data, *s, marks[s[1]] if has_curves else None) for s in splits]
    found = parallel_map(_predict_fold, jobs, description="Cross-fitting", **options)
    order = np.argsort(np.concatenate([test for _, test in splits]))
    scores, hazards = (np.concatenate(each)[order] for each in zip(*found, strict=True))
    return scores, hazards


def _predict_fold(
    model: Any, data: Dataset, train: Any, test: Any, marks: Floats | None
) -> tuple[Floats, Floats]:
    fitted = fit_rows(model, data, train)
    given = fitted.model, *fitted.inputs(data, test)
    scores = risk_scores(*given)
    return scores, scores if marks is None else cumulative_hazards(*given, marks)
