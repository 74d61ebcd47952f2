"""Follow a model's departures from period to period, and the errors of doing so."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from ..._core.aliases import Floats
from ..._core.columns import clip_outliers
from ..._core.environments import SAME_TIME
from ..._core.folds import thinned_rows
from .coverage import Misses
from .forecast import N_WAYS, Forecast, Period
from .link import Link
from .meaning import Meaning
from .rows import Rows
from .sites import MAX_LABELS, Site
from .subjects import Recurrence

#: Older periods are forgotten.
MAX_PERIODS = 60
# In periods: how fast old forecasts cease to count, for the ways and for the bounds.
_HALF_LIFE = 5.0
# Of the scaled chi-square that a period's excess loss is taken to follow.
_DEGREES_OF_FREEDOM = 4
_KEPT_ERRORS, _HALF_WEIGHT_ROWS = 500, 20


class Trial(NamedTuple):
    """How the forecasts for one period fared."""

    n_rows: int
    deviance: float  # by row, as if it had been the very next period
    excess: Floats  # each way's mean deviance, beyond that of the period's own fit
    shared: float  # the same for their mixture


@dataclass(frozen=True)
class Tracker:
    """Once there is a ``judge``, the ``misses`` of each period's forecast are kept.

    More labels may come for the latest period. So ``open`` has the tracker as it was
    before that period, and the period's rows so far.
    """

    link: Link
    reach: Floats
    meaning: Meaning
    recurrence: Recurrence
    judge: Site | None = None
    misses: tuple[Misses, ...] = ()
    periods: tuple[Period, ...] = ()
    trials: tuple[Trial, ...] = ()
    evidence: Floats = field(default_factory=lambda: np.zeros(1))
    staleness: float = 0.0  # the share of deviance that a step adds, beside the level
    n_labels: int = 0
    open: "tuple[Tracker, Rows] | None" = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "forecast"}

    @property
    def latest(self) -> float:
        return self.periods[-1].time

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast.of(list(self.periods), self.reach, self.evidence)

    @cached_property
    def weights(self) -> Floats:
        """Each way's weight: its likelihood, from its losses in the past periods."""
        prior = np.log(np.r_[N_WAYS / 2, np.ones(N_WAYS - 1)])
        if not self.trials:
            return softmax(prior)
        counts = self._importance()
        excess = counts @ [each.excess for each in self.trials]
        return softmax(prior - _DEGREES_OF_FREEDOM / 2 * counts.sum() * np.log(excess))

    def next_effects(self) -> Floats:
        return np.tensordot(self.weights, self.forecast.effects(self.latest + 1), 1)

    def scores(self, rows: Rows, times: Floats) -> Floats:
        codes, distinct = pd.factorize(times)
        offsets = self.forecast.drift.at(distinct)
        slopes = np.tensordot(self.weights, self.forecast.slopes, 1)
        now = rows.moved(slopes) + (self.weights @ offsets)[codes]
        # Today's slopes say little of a period long past, which keeps the model's own.
        recency = 2 ** np.minimum(times - self.latest, 0)[:, None]
        return recency * now + (1 - recency) * (rows.scores + offsets[codes, 0])

    def corrected(self, expected: Floats, features: Floats, times: Floats) -> Floats:
        batches = self.link.batches(expected, features)
        scores = [self.scores(rows, times[at]) for at, rows in batches]
        forecast = np.concatenate(scores)
        return self.link.prediction(forecast, self.link.prediction(forecast))

    def judged_by(self, site: Site, misses: list[Misses]) -> Self:
        """Start from the errors of the rehearsal, in the order of their periods."""
        kept = (own.take(thinned_rows(len(own.errors), _KEPT_ERRORS)) for own in misses)
        return replace(self, judge=site, misses=tuple(kept))

    def next_period(self) -> Site:
        """Return the belief about it, with bounds from the latest forecasts' errors."""
        assert self.judge is not None
        shared = [each.shared for each in self.trials]
        sizes = [len(each.errors) for each in self.misses]
        return replace(self.judge, link=self.link).judged_by(
            list(self.misses),
            float(np.average(shared, weights=self._importance())),
            _by_age(sizes),
        )

    def added_by_level(self, times: Floats) -> Floats:
        """Return the deviance that the level's doubt adds, beyond the next period's."""
        codes, ahead = pd.factorize(np.maximum(times - self.latest, 1))
        variances = self.weights @ self.forecast.drift.variance(np.append(ahead, 1))
        # A score moves a deviance by at most this curvature.
        curvature = 1 if self.link.family.has_dispersion else 1 / 4
        return curvature * (variances[:-1] - variances[-1]).mean(axis=1).clip(0)[codes]

    def widening(self, times: Floats) -> Floats:
        """Return the size of errors at these times, over that in the next period."""
        if not self.trials:
            return np.ones(len(times))
        means = [each.deviance for each in self.trials]
        usual = max(np.average(means, weights=self._importance()), 1e-12)
        aged = self.staleness * np.maximum(times - self.latest - 1, 0)
        return np.sqrt(1 + self.added_by_level(times) / usual + aged)

    def started(self, rows: Rows, times: Floats) -> Self:
        """Return a tracker with this past, which keeps what it knows of forecasting."""
        by_time = sorted(pd.Series(times).groupby(times).indices.items())[-MAX_PERIODS:]
        periods: list[Period] = []
        for time, at in by_time:
            before = periods[-1] if periods else None
            periods.append(Period.of(self._shown(rows.take(at)), time, before)[0])
        return replace(self, periods=tuple(periods), open=None)

    def updated(self, rows: Rows, times: Floats, n_new: int) -> "Tracker":
        """Add labelled rows, which are a random sample of ``n_new``."""
        tracker: Tracker = self
        link = self.link.admitting(rows)
        for time, at in sorted(pd.Series(times).groupby(times).indices.items()):
            tracker = tracker._with_period(rows.take(at), time)
        return replace(tracker, link=link, n_labels=self.n_labels + n_new)

    def _with_period(self, rows: Rows, time: float) -> "Tracker":
        if time > self.latest + SAME_TIME:
            return self._advanced(rows, time)
        if self.open is None:
            return self._amended(rows, time)
        before, so_far = self.open
        if time < self.latest - SAME_TIME:
            return before._amended(rows, time)._advanced(so_far, self.latest)
        rows = so_far.join(rows)
        rows = rows.take(thinned_rows(len(rows), MAX_LABELS))
        return before._advanced(rows, self.latest)

    def _advanced(self, rows: Rows, time: float) -> "Tracker":
        """Score the forecasts for a new period, and only then learn from it."""
        rows = self.recurrence.counted(rows)
        shown, times = self._shown(rows), np.full(len(rows), time)
        period, own = Period.of(shown, time, self.periods[-1])
        # Its own fit, less that fit's optimism, is what a perfect forecast would lose.
        best = (own.deviance() + own.effective_df.sum()) / rows.size
        ways = self.forecast.effects(time)
        effects = [*ways, np.tensordot(self.weights, ways, 1)]
        losses = np.array([shown.deviances(shown.moved(way)).mean() for way in effects])
        excess = losses - min(best, losses.min())
        kept = thinned_rows(len(rows), _KEPT_ERRORS)
        tested = _without_typos(rows).take(kept)
        scores = self.scores(tested, times[kept])
        stretch = self.widening(times[:1])[0] ** 2
        deviance, excess = tested.deviances(scores).mean() / stretch, excess / stretch
        noise = (own.effective_df.sum() + 1) / rows.size
        trial = Trial(len(kept), deviance, excess[:-1] + noise, excess[-1])
        misses = self.misses
        if self.judge:
            missed = self.judge.misses(tested, scores)
            if rows.family.has_dispersion:
                missed = missed._replace(errors=missed.errors / np.sqrt(stretch))
            misses = (*misses, missed)[-MAX_PERIODS:]
        return replace(
            self,
            misses=misses,
            periods=(*self.periods, period)[-MAX_PERIODS:],
            trials=(*self.trials, trial)[-MAX_PERIODS:],
            open=(replace(self, open=None), rows),
        )

    def _amended(self, rows: Rows, time: float) -> Self:
        """Add labels that came late, for a period before the latest."""
        nearest = min(self.periods, key=lambda each: abs(each.time - time))
        late = Period.of(self._shown(rows), time, nearest)[0]
        same = [each for each in self.periods if abs(each.time - time) <= SAME_TIME]
        periods = [each for each in self.periods if abs(each.time - time) > SAME_TIME]
        periods.append(same[0].join(late) if same else late)
        return replace(self, periods=tuple(sorted(periods, key=lambda each: each.time)))

    def _shown(self, rows: Rows) -> Rows:
        return self.meaning.shown(_without_typos(self.recurrence.counted(rows)))

    def _importance(self) -> Floats:
        return _by_age([each.n_rows for each in self.trials])


def _by_age(n_rows: list[int]) -> Floats:
    sizes, ages = np.array(n_rows), np.arange(len(n_rows))[::-1]
    return 2 ** (-ages / _HALF_LIFE) * sizes / (sizes + _HALF_WEIGHT_ROWS)


def _without_typos(rows: Rows) -> Rows:
    """Clip an error far beyond all others, which would else decide the next period."""
    if not rows.family.has_dispersion or len(rows) < _HALF_WEIGHT_ROWS:
        return rows
    mean = rows.family.mean(rows.scores)
    noise = np.sqrt(rows.family.curvature(mean))
    errors = noise * clip_outliers((rows.response - mean) / noise)
    is_typo = ~np.isclose(mean + errors, rows.response)
    return replace(rows, response=np.where(is_typo, mean + errors, rows.response))
