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
from ..._core.folds import deal_folds, forward_splits, leave_each_out
from .departures import Rows
from .rehearsal import rehearse
from .sites import Link
from .tracking import MAX_PERIODS, Tracker

_N_ORIGINS, _MAX_LENGTH = 4, 8
_N_FOLDS, _SET_ASIDE, _FEWEST_ROWS = 3, 4, 8
_ROWS_PER_PERIOD = 2000


def rehearse_forward(
    model: Any,
    data: Dataset,
    times: Floats,
    features: Floats,
    seed: int,
    *,
    refit: bool,
    balanced: bool,
    keeps_offset: bool,
    **options: Any,
) -> tuple[Tracker, Indices, Floats]:
    """Return the final model's tracker, the rows that were forecast, and how.

    The forecasts are tracked, and then aligned as in ``held_out_expectations``.
    """
    rng = np.random.default_rng(seed)
    read = _rows_to_read(data, times, rng)
    cross, ahead, stretches = _splits(data, times, read, rng)
    found = rehearse(model, data, refit, cross + ahead, **options)
    order = np.argsort(np.concatenate([test for _, test in cross]))
    expected = np.concatenate([each[0] for each in found[: len(cross)]])[order]
    link = Link.learn(expected[read], data.take(read))

    def rows_of(at: Indices, predicted: Floats) -> Rows:
        return link.rows(predicted, features[at], data.target.encoded[at])

    past, bias = rows_of(read, expected[read]), np.zeros(link.family.n_scores)
    if keeps_offset:
        bias = _usual_offset(link, expected, data)
    tracker = Tracker(link, past.reach(), balanced, bias)
    forecasts, tested, fresh, aged = [], [], {}, []
    for (_, test), own, end in zip(ahead, found[len(cross) :], stretches, strict=True):
        rows, when, is_past = rows_of(test, own[0]), times[test], times[test] < end[0]
        before = np.flatnonzero(is_past)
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
) -> tuple[list[Split], list[Split], list[Floats]]:
    """Return folds within periods, splits that go forward, and the latter's periods."""
    every, codes = np.arange(len(data)), np.unique(times, return_inverse=True)[1]
    units = None if data.subjects is None else data.subjects * (codes.max() + 1) + codes
    strata = [codes, data.target.strata]
    cross = leave_each_out(deal_folds(_N_FOLDS, strata, rng, units))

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
    return cross, ahead, stretches


def _usual_offset(link: Link, expected: Floats, data: Dataset) -> Floats:
    """Return the offset that the model lacks, on the rows as it weighed them."""
    rows = link.rows(expected, np.empty((len(data), 0)), data.target.encoded)
    family, offset = link.family, np.zeros(link.family.n_scores)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    for _ in range(1 if family.is_quadratic else 20):
        mean = family.mean(rows.scores + offset)
        derivatives = family.gradient(rows.response, mean), family.curvature(mean)
        offset -= family.offset_step(
            *(weights / weights.mean() @ d for d in derivatives)
        )
    return offset


def _staleness(
    fresh: dict[float, float], aged: list[tuple[float, float, float]]
) -> float:
    """Return the share by which a period's loss grew with each further step ahead."""
    times, ahead, losses = np.transpose(aged)
    usual, further = np.array([fresh[time] for time in times]), (ahead - 1).clip(0)
    return max(further @ (losses - usual) / max(further**2 @ usual, 1e-300), 0.0)
