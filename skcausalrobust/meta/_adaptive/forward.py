"""Live through the last training periods as if they were still to come.

A model fits its own rows too well to show where its last period ended. So every model
here is fitted without some rows of its own periods, and those tell.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Indices, Split
from ..._core.data import Dataset
from ..._core.folds import deal_folds, forward_splits
from .lessons import Tested
from .link import Link
from .meaning import Meaning
from .rehearsal import rehearse, subjects_by_period
from .subjects import Recurrence
from .tracking import MAX_PERIODS, Tracker

_N_ORIGINS, _MAX_LENGTH = 4, 8
_SET_ASIDE, _FEWEST_ROWS = 4, 8
_ROWS_PER_PERIOD = 2000


def rehearse_forward(
    model: Any,
    within: Tested,
    times: Floats,
    link: Link,
    meaning: Meaning,
    seed: int,
    *,
    refit: bool,
    **options: Any,
) -> tuple[Tracker, Indices, Floats]:
    """Return the final model's tracker, the rows that were forecast, and how.

    The forecasts are tracked, and then aligned as in ``held_out_expectations``.
    """
    data, rng = within.data, np.random.default_rng(seed)
    read = _rows_to_read(data, times, rng)
    ahead, stretches = _splits(data, times, read, rng)
    found = rehearse(model, data, refit, ahead, **options)
    data = replace(data, weights=None)  # the rows were drawn by their weights
    within = replace(within, data=data)
    past = within.rows(link, read)
    periods = pd.Series(read).groupby(times[read]).indices
    recurrence = Recurrence.learn([past.take(at) for at in periods.values()])
    tracker = Tracker(link, past.reach(), meaning, recurrence)
    forecasts, tested, fresh, aged = [], [], {}, []
    for (_, test), own, end in zip(ahead, found, stretches, strict=True):
        predicted = Tested(data.take(test), own[0], within.features[test])
        rows, when = predicted.rows(link, np.arange(len(test))), times[test]
        before = np.flatnonzero(when < end[0])
        start = tracker = tracker.started(rows.take(before), when[before])
        losses = rows.deviances(start.scores(rows, when)) - start.added_by_level(when)
        means = pd.Series(losses).groupby(when).mean()
        aged += [(t, t - start.latest, loss) for t, loss in means.loc[end[0] :].items()]
        for time in end:
            at = np.flatnonzero(when == time)
            scores = tracker.scores(rows.take(at), when[at])
            fresh[time] = rows.take(at).deviances(scores).mean()
            forecasts.append(np.stack([link.prediction(scores), *own[1:, at]]))
            tested.append(test[at])
            tracker = tracker.updated(rows.take(at), when[at], 0)
        # The final model has a past of its own, but only these show how a model ages.
        news = tracker.forecast.drift.evidence - start.forecast.drift.evidence
        tracker = replace(tracker, evidence=tracker.evidence + news)
    tracker = replace(tracker, staleness=_staleness(fresh, aged))
    found_rows = np.concatenate(tested)
    return tracker.started(past, times[read]), found_rows, np.concatenate(forecasts, 1)


def _rows_to_read(data: Dataset, times: Floats, rng: np.random.Generator) -> Indices:
    """Return a sample from each late period, in which heavy rows are likelier."""
    rows = rng.permutation(len(data))
    if data.weights is not None:
        rows = rows[data.weights[rows] > 0]
        weights = pd.Series(data.weights[rows])
        heavy = weights.groupby(times[rows]).transform("quantile", 0.9)
        rows = rows[rng.random(len(rows)) < weights / heavy]
    rows = rows[times[rows] >= np.unique(times[rows])[-2 * MAX_PERIODS :][0]]
    ranks = pd.Series(rows).groupby(times[rows]).cumcount()
    return np.sort(rows[ranks < _ROWS_PER_PERIOD])


def _splits(
    data: Dataset, times: Floats, read: Indices, rng: np.random.Generator
) -> tuple[list[Split], list[Floats]]:
    """Return splits that go forward, and their periods."""
    every, units = np.arange(len(data)), subjects_by_period(data)
    strata = [data.environments.codes, data.target.strata]
    is_aside = deal_folds(_SET_ASIDE, strata, rng, units)[read] == 0
    length = np.clip(len(np.unique(times[read])) // 6, 1, _MAX_LENGTH)
    ahead, stretches = [], []
    for past, stretch in forward_splits(times[read], _N_ORIGINS, length):
        stretches.append(np.unique(times[read[stretch]]))
        train, aside = every[times < stretches[-1][0]], read[past[is_aside[past]]]
        if len(train) < _FEWEST_ROWS or len(aside) in (0, len(train)):
            aside = read[past]  # too few to spare any, so they are seen
        else:
            train = np.setdiff1d(train, aside)
        ahead.append((train, np.append(aside, read[times[read] >= stretches[-1][0]])))
    return ahead, stretches


def _staleness(
    fresh: dict[float, float], aged: list[tuple[float, float, float]]
) -> float:
    """Return the share by which a period's loss grew with each further step ahead."""
    times, ahead, losses = np.transpose(aged)
    usual, further = np.array([fresh[time] for time in times]), (ahead - 1).clip(0)
    return max(further @ (losses - usual) / max(further**2 @ usual, 1e-300), 0.0)
