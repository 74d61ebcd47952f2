"""Censored rows with a plain outcome, for the tests that want every one known."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.aliases import Floats
from .._core.censoring.cox import RiskSets, ScoreScale
from .._core.censoring.kaplan_meier import Timeline, common_horizon
from .._core.data import Dataset
from .._core.families import Binomial, Gaussian
from .._core.targets import Target
from .._core.wording import listing, place


class Known(NamedTuple):
    """The same rows, with the outcome "had the event by ``horizon``".

    Rows censored before it have no weight, and the others of their site make up for
    them. So sites that differ only in their censoring look alike. Any other target
    stays as it is, with no horizon.
    """

    data: Dataset
    horizon: float | None = None
    scope: str = ""  # in words
    effect_unit: str = ""

    def predicted(self, original: Target, prediction: Floats) -> Floats:
        """Return a model's prediction of ``original`` as one of this outcome."""
        if self.horizon is None:
            return prediction
        risk_sets, scores = RiskSets(original.encoded), prediction[:, 0]
        scale, fit = ScoreScale.of(scores, risk_sets)
        baseline = fit.baseline[risk_sets.times <= self.horizon].max(initial=0)
        free = np.exp(-baseline * np.exp(scale(scores)))
        return np.column_stack([free, 1 - free])


def as_known(data: Dataset) -> Known:
    if not data.target.is_censored:
        unit = "y" if data.target.family.has_dispersion else "log odds"
        return Known(data, effect_unit=unit)
    y, sites = data.target.encoded, data.environments.rows()
    given = np.ones(len(y)) if data.weights is None else data.weights
    horizon, is_followed = common_horizon(y, sites, given, data.target.family.horizon)
    had_event, weights = np.zeros(len(y), dtype=np.intp), np.zeros(len(y))
    for code in np.flatnonzero(is_followed):
        rows = sites[code]
        timeline = Timeline(y[rows])
        had_event[rows], weights[rows] = timeline.known_by(horizon, given[rows])
    scope = f"the outcome is the event by time {horizon:g}"
    if short := listing(map(place, data.environments.labels[~is_followed])):
        scope += f", which leaves out {short}, with too little follow-up"
    target = Target.of(had_event, Binomial())
    known = replace(data, y=had_event, target=target, weights=weights)
    return Known(known, horizon, scope, "log odds")


def parts_of(data: Dataset) -> Iterator[Known]:
    """Yield the two parts of a censored outcome, of which a column may be an effect.

    Given less than all that it follows, an effect still goes with the causes, and so
    passes for one. The time is known in full for the rows with an event, and choosing
    rows by their time does not change how a column depends on it.
    """
    if not data.target.is_censored:
        return
    event, time = data.target.encoded["event"], data.target.encoded["time"]
    logs = np.log(time + time[time > 0].min(initial=1) / 2)
    timed = replace(data, y=logs, target=Target.of(logs, Gaussian()))
    seen = timed.take(np.flatnonzero(event))
    if seen.environments.n_environments > 1:
        scope = "y is the time of the events that were seen"
        yield Known(seen, None, scope, "log time")
    flagged = replace(data, y=event, target=Target.of(1 * event, Binomial()))
    yield Known(flagged, None, "y is whether an event was seen", "log odds")
