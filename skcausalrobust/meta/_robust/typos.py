"""Tell typos from values that are merely large."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..._core.aliases import Floats, Masks, Values
from ..._core.columns import clip_outliers

# In widths of the training range. A trend seldom goes further, and a slipped decimal
# point seldom falls short.
_REACH = 3.0
# Beyond the range, these stand for "missing", with either sign.
_CODES = 10.0 ** np.arange(2, 9) - 1
_MAX_ROWS = 20_000


class TypoGuard:
    """Values within ``limits`` pass, and a row that goes beyond is cut to ``range``.

    Each has a row for the lower end and one for the upper. A training value far from
    all others widens the range if y follows it, and sets the limit if y does not.
    """

    def fit_transform(self, values: Floats, response: Floats | None) -> Floats:
        clipped, self.medians = clip_outliers(values), np.median(values, axis=0)
        followed, refuted, is_stray = _verdicts(values, clipped, response)
        believed = np.where(followed[:, None], values, clipped)
        self.range = np.array([believed.min(axis=0), believed.max(axis=0)])
        reach, self.limits = _REACH * np.ptp(self.range, axis=0), self.range.copy()
        for end, sign in enumerate([-1, 1]):
            doubted, last = sign * values[refuted], sign * self.range[end]
            first = doubted.min(axis=0, where=doubted > last, initial=np.inf)
            self.limits[end] = sign * np.minimum(last + reach, (last + first) / 2)
        # At the end of a long tail, one typo would outweigh many other rows.
        strays = is_stray[:, None] & (values != clipped)
        return self.transform(np.where(strays, self.medians, values))

    def transform(self, values: Floats) -> Floats:
        """Change ``values`` in place, and return them."""
        (bottom, top), (low, high) = self.range, self.limits
        rows, columns = np.nonzero((values < bottom) | (values > top))
        # A new value in a column that was constant says nothing of the others.
        is_blank = (
            np.isin(np.abs(values[rows, columns]), _CODES) | (low == high)[columns]
        )
        values[rows[is_blank], columns[is_blank]] = self.medians[columns[is_blank]]
        # The whole row comes back, or columns that move together would be torn apart.
        wild = ((values < low) | (values > high)).any(axis=1)
        values[wild] = values[wild].clip(bottom, top)
        return values


def _verdicts(
    values: Floats, clipped: Floats, response: Floats | None
) -> tuple[Masks, Masks, Masks]:
    """Judge the rows with a far value, by a line through the others.

    Return those that it fits better raw, those that it fits better clipped, and those
    that it fits still better with a typical value.
    """
    is_far = (values != clipped).any(axis=1)
    followed, is_stray = np.zeros((2, len(values)), dtype=bool)
    refuted = is_far.copy()
    usual = np.flatnonzero(~is_far)
    usual = usual[:: len(usual) // _MAX_ROWS + 1]
    if response is None or not is_far.any() or len(usual) < 2:
        return followed, refuted, is_stray
    line = make_pipeline(StandardScaler(), Ridge()).fit(values[usual], response[usual])

    def errors(table: Floats, rows: Values) -> Floats:
        predicted = line.predict(table).reshape(response[rows].shape)
        return np.sum((response[rows] - predicted) ** 2, axis=1)

    raw, cut = values[is_far], clipped[is_far]
    typical = np.where(raw == cut, raw, np.median(values[usual], axis=0))
    as_raw, as_cut, as_typical = (errors(t, is_far) for t in (raw, cut, typical))
    by_chance = 4 * errors(values[usual], usual).mean()
    followed[is_far] = as_raw < np.minimum(as_cut, as_typical) - by_chance
    refuted[is_far] = ~(as_raw < np.minimum(as_cut, as_typical) + by_chance)
    is_stray[is_far] = as_typical < as_cut - by_chance
    return followed, refuted, is_stray
