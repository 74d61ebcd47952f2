"""Kaplan and Meier's (1958) estimate, of the event and of the censoring.

An event comes before a censoring at the same time. Weights have the rows along their
last axis, so that many resamples are estimated at once.
"""

import numpy as np
from scipy.special import ndtri

from ..aliases import Floats, Indices, Masks, Values
from .records import reaches

# No row then stands for more than two. Heavier ones make tests reject too often.
_LEAST_FOLLOWED = 0.5


class Timeline:
    """The rows' distinct ``times``. Row ``i`` ends at ``times[at[i]]``."""

    def __init__(self, y: Values) -> None:
        self.event, self.time = y["event"], y["time"]
        self.order = np.argsort(self.time, kind="stable")
        is_first = np.diff(self.time[self.order], prepend=-1) > 0
        self.starts = np.flatnonzero(is_first)
        self.times = self.time[self.order[self.starts]]
        self.at = np.empty(len(y), dtype=np.intp)
        self.at[self.order] = np.cumsum(is_first) - 1

    def tally(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the weight that has the event, is censored and is at risk, by time."""
        weights = weights.take(self.order, axis=-1)
        events, censored = (
            np.add.reduceat(weights * chosen[self.order], self.starts, axis=-1)
            for chosen in (self.event, ~self.event)
        )
        return events, censored, (events + censored)[..., ::-1].cumsum(-1)[..., ::-1]

    def survival(self, weights: Floats) -> Floats:
        """Return the share without an event: at first, and after each time."""
        events, _, at_risk = self.tally(weights)
        return _product_limit(events, at_risk)

    def risk_by(self, horizon: float, weights: Floats) -> float:
        return float(1 - self.survival(weights)[self.passed(horizon)])

    def followed(self, weights: Floats) -> Floats:
        """Return the chance of being uncensored: at first, and after each time."""
        events, censored, at_risk = self.tally(weights)
        return _product_limit(censored, at_risk - events)

    def passed(self, times: Floats | float) -> Indices:
        """Return where those two curves have their value at these times."""
        return np.searchsorted(self.times, times, side="right")

    def known_by(
        self, horizon: float, weights: Floats, *, ties_censor_first: bool = False
    ) -> tuple[Masks, Floats]:
        """Return who has had the event, and weights that make up for the censored.

        Each row whose state is known counts by the inverse of its chance of that.
        """
        is_case = self.event & (self.time <= horizon)
        if ties_censor_first:
            is_known = is_case | (self.time > horizon)
            at = np.minimum(self.at + 1, self.passed(horizon))
        else:
            is_known = is_case | (self.time >= horizon)
            at = np.minimum(self.at, np.searchsorted(self.times, horizon))
        return is_case, _divide(weights * is_known, self.followed(weights)[..., at])


def _product_limit(leaving: Floats, present: Floats) -> Floats:
    staying = np.ones((*leaving.shape[:-1], leaving.shape[-1] + 1))
    staying[..., 1:] -= _divide(leaving, present)
    return np.where(staying > 1e-12, staying, 0).cumprod(axis=-1)


def _divide(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)


def observed_risk(
    y: Values, horizon: float, weights: Floats, units: Indices, alpha: float
) -> Floats:
    """Return the risk of an event by the horizon, with the ends of its interval.

    The variance is the infinitesimal jackknife's, by whole units, which for plain rows
    is Greenwood's. The interval is on the scale of the log cumulative hazard.
    """
    line = Timeline(y)
    risk = line.risk_by(horizon, weights)
    if risk in (0, 1):  # the binomial's exact bound
        known = np.bincount(units, line.known_by(horizon, weights)[1])
        edge = (alpha / 2) ** (known @ known / known.sum() ** 2)
        return np.array([1, edge, 1] if risk else [0, 0, 1 - edge])
    events, _, at_risk = line.tally(weights)
    share = _divide(np.where(line.times <= horizon, 1.0, 0.0), at_risk - events)
    expected = np.cumsum(share * _divide(events, at_risk))
    influence = weights * (line.event * share[line.at] - expected[line.at])
    hazard = -np.log1p(-risk)
    margin = ndtri(1 - alpha / 2) * np.linalg.norm(np.bincount(units, influence))
    return -np.expm1(-hazard * np.exp(np.array([0, -1, 1]) * min(margin / hazard, 50)))


def common_horizon(
    y: Values, sites: list[Indices], weights: Floats, wanted: float | None = None
) -> tuple[float, Masks]:
    """Return a time at which to compare sites, and which are well followed up to it.

    It has the most information: the number of their rows, times the variance of having
    had the event. But it is ``wanted`` if as many sites reach that.
    """
    ends = np.array([_well_followed_until(y[rows], weights[rows]) for rows in sites])
    line, order = Timeline(y), np.argsort(ends)
    times = line.times[: max(int(line.passed(np.sort(ends)[-2:][0])), 1)]
    sizes = np.array(list(map(len, sites)))[order]
    n_rows = np.append(sizes[::-1].cumsum()[::-1], 0)
    free = line.survival(weights)[1 : len(times) + 1]
    information = n_rows[np.searchsorted(ends[order], times)] * free * (1 - free)
    horizon = float(times[information.argmax()])
    if wanted is not None and np.sum(ends >= wanted) >= np.sum(ends >= horizon):
        horizon = wanted
    return horizon, ends >= horizon


def _well_followed_until(y: Values, weights: Floats) -> float:
    if reaches(y, np.inf):
        return np.inf
    line = Timeline(y)
    return float(line.times[line.followed(weights)[:-1] >= _LEAST_FOLLOWED][-1])
