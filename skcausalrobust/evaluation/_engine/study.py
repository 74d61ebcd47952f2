"""The fits of a comparison, of which only the predictions and scores are kept."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Indices, Masks, Values
from ..._core.seeds import draw_seeds
from .data import Data
from .fitting import fit_on, mean_of
from .intervals import bootstrap_weights
from .predictions import PredictionError, Predictions, join
from .scoring import OK, Metric, Score
from .shuffled import ShuffledFold, scores_when_seen

SHUFFLED = -1  # in place of an environment's code
# A search that holds environments out around a method that needs two needs three.
_MAX_EARLY = 2


@dataclass(frozen=True)
class HeldOut:
    """One estimator's outcome on some held-out rows."""

    score: Score
    fit_time: float
    resampled: Floats
    n_units: float = 0
    exact: bool = False


@dataclass(frozen=True)
class Part:
    """One fit's predictions for the rows of one environment, or of a shuffled fold."""

    split: int
    environment: int
    rows: Indices
    responses: dict[str, Values]
    error: str
    fit_time: float
    age: int = 1  # above 1 for a later period, which only shows how the model ages
    outcomes: dict[str, HeldOut] = field(default_factory=dict)


@dataclass(frozen=True)
class Sampling:
    """How each environment is resampled. Estimators share it, so resamples pair up."""

    units: Indices  # numbers each row's subject, or stretch of windows, or itself
    seeds: list[int]

    @classmethod
    def of(cls, data: Data, seed: int) -> "Sampling":
        units = np.empty(len(data), dtype=np.intp)
        for rows in data.environments.rows():
            units[rows] = data.independent_units(rows)
        return cls(units, draw_seeds(seed, data.environments.n_environments))

    def assess(
        self, metric: Metric, predictions: Predictions, data: Data, part: Part
    ) -> HeldOut:
        score, rows = metric.score(predictions, data, part.rows), part.rows
        most = 500 if metric.weighted else 300 // data.environments.n_environments
        n_resamples = max(min(most, 2_000_000 // len(data)), 25)
        if score.status != OK or part.environment == SHUFFLED or part.age > 1:
            return HeldOut(score, part.fit_time, np.full(n_resamples, np.nan))
        units = self.units_of(rows)
        batches = bootstrap_weights(units, n_resamples, self.seeds[part.environment])
        resampled = [metric.resample(predictions, data, rows, w) for w in batches]
        n_units = metric.n_units(data, rows, units)
        exact = metric.is_chance_level(predictions)
        return HeldOut(score, part.fit_time, np.concatenate(resampled), n_units, exact)

    def units_of(self, rows: Indices) -> Indices:
        return pd.factorize(self.units[rows], sort=True)[0]


def run_split(
    estimator: Any,
    data: Data,
    metrics: list[Metric],
    sampling: Sampling,
    number: int,
    split: tuple[Indices | None, Indices],
    is_shuffled: bool,
    later: Iterable[int] = (),
) -> list[Part]:
    """Fit once, and score each environment tested while the model lives."""
    train, test = split
    train = np.delete(np.arange(len(data)), test) if train is None else train
    fit, parts = fit_on(estimator, data, train), []
    codes = np.where(is_shuffled, SHUFFLED, data.environments.codes[test])
    positions = pd.Series(codes).groupby(codes).indices
    tested = [(code, test[at], 1) for code, at in positions.items()]
    for code in later:
        rows = np.flatnonzero(data.environments.codes == code)
        tested.append((code, rows, int(code - codes[0] + 1)))
    for code, rows, age in tested:
        predictions = fit.predictions(data, rows)
        if not fit.error:
            for method in predictions.methods if data.values.ndim == 1 else ["predict"]:
                with suppress(PredictionError):  # a score that needs it will say why
                    predictions.get(method)
        part = Part(
            number, int(code), rows, predictions.stored, fit.error, fit.seconds, age
        )
        for metric in metrics:
            outcome = sampling.assess(metric, predictions, data, part)
            part.outcomes[metric.label] = outcome
        parts.append(part)
    return parts


@dataclass(frozen=True)
class Study:
    """``data`` has no features here, so that a report holds none."""

    data: Data
    parts: dict[Any, list[Part]]
    sampling: Sampling
    baseline: Any
    constant: str
    alpha: float
    later: dict[Any, list[Part]]
    early: Indices  # the periods whose models had too short a past to count
    frozen: list[Any]  # the estimators that were fitted elsewhere

    @property
    def is_external(self) -> bool:
        return len(self.frozen) == len(self.parts) - 1

    @property
    def tested(self) -> Indices:
        codes = np.unique([part.environment for part in self.parts[self.constant]])
        return codes[codes != SHUFFLED]

    @property
    def is_early(self) -> Masks:
        """Tell the tested periods that do not count, unless that is all of them."""
        is_early = np.isin(self.tested, self.early)
        return is_early & (not is_early.all())

    def inflation(self, name: Any, n_tested: int) -> float:
        """Return the factor that noisy training rows add to a test's variance."""
        n_trained = max(len(self.data) - n_tested, 1)
        return 1.0 if name in self.frozen else 1 + n_tested / n_trained

    def after_early_failures(self) -> "Study":
        """Start a forward study where every estimator has enough of a past."""
        every = [p for own in self.parts.values() for p in own]
        held_out = [part for part in every if part.environment != SHUFFLED]
        early = sorted({part.split for part in held_out})[: _MAX_EARLY + 1]
        failed = {part.split for part in held_out if part.error}
        first = next((split for split in early if split not in failed), 0)
        parts = {
            n: [p for p in own if p.split >= first] for n, own in self.parts.items()
        }
        return replace(self, parts=parts)

    def by_environment(self, name: Any) -> dict[int, list[Part]]:
        found: dict[int, list[Part]] = {}
        for part in sorted(self.parts[name], key=lambda part: part.environment):
            if part.environment != SHUFFLED:
                found.setdefault(part.environment, []).append(part)
        return found

    def held_out(self, name: Any, metric: Metric) -> list[HeldOut]:
        """Return each environment's outcome: the mean, if several splits test it."""
        found = []
        for parts in self.by_environment(name).values():
            outcomes = [self.outcome(name, metric, part) for part in parts]
            defined = [each for each in outcomes if each.score.status == OK] or outcomes
            rows = np.concatenate([part.rows for part in parts])
            overlap = len(rows) / len(np.unique(rows)) if len(parts) > 1 else 1
            found.append(
                HeldOut(
                    mean_of([each.score for each in outcomes]),
                    float(np.mean([part.fit_time for part in parts])),
                    np.mean([each.resampled for each in defined], axis=0),
                    sum(each.n_units for each in defined) / overlap,
                    defined[0].exact,
                )
            )
        return found

    def folds(self, name: Any, metric: Metric) -> list[ShuffledFold]:
        return [
            ShuffledFold(p.rows, self.outcome(name, metric, p).score, p.responses)
            for p in self.parts[name]
            if p.environment == SHUFFLED
        ]

    def seen(self, name: Any, metric: Metric, folds: list[ShuffledFold]) -> Floats:
        return scores_when_seen(self._like(name), self.data, metric, folds)[self.tested]

    def outcome(self, name: Any, metric: Metric, part: Part) -> HeldOut:
        if metric.label in part.outcomes and metric.is_recorded:
            return part.outcomes[metric.label]
        predictions = join([part.responses], self._like(name), self.data.family)
        predictions.error = part.error
        return self.sampling.assess(metric, predictions, self.data, part)

    def _like(self, name: Any) -> Any:
        """Return a model that tells a scorer its kind, and whether it is a constant."""
        family = self.data.family
        return family.constant_model() if name == self.constant else family.forest()
