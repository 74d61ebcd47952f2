"""Tell typos from values that are merely large."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..._core.aliases import Floats, Masks, Values
from ..._core.columns import clip_outliers

# In widths of the training range. A trend seldom goes further, and a slipped decimal
# point or a code like 999 seldom falls short.
_REACH = 3.0
_MAX_ROWS = 20_000


class TypoGuard:
    """Values within ``limits`` pass, and those beyond are taken back to ``edges``.

    Each has a row for the lower end and one for the upper. A training value far from
    all others widens the range if y follows it, and sets the limit if y does not.
    """

    def __init__(self, values: Floats, response: Floats | None) -> None:
        clipped = clip_outliers(values)
        is_far = values != clipped
        followed, refuted = _verdicts(values, clipped, is_far.any(axis=1), response)
        believed = np.where(followed[:, None], values, clipped)
        self.range = np.array([believed.min(axis=0), believed.max(axis=0)])
        reach = _REACH * np.ptp(self.range, axis=0)
        self.limits, self.edges = np.empty((2, *self.range.shape))
        for end, sign in enumerate([-1, 1]):
            doubted, last = sign * values[refuted], sign * self.range[end]
            first = doubted.min(axis=0, where=doubted > last, initial=np.inf)
            self.limits[end] = sign * np.minimum(last + reach, (last + first) / 2)
            # Far out in a long tail, one typo would outweigh all the other rows.
            inner = (sign * clipped).max(axis=0)
            self.edges[end] = sign * np.where(np.isfinite(first), inner, last)

    def __call__(self, values: Floats) -> Floats:
        """Change ``values`` in place, and return them."""
        (low, high), (bottom, top) = self.limits, self.edges
        is_constant = low == high  # a new value there says nothing of the others
        values[:, is_constant] = low[is_constant]
        rows = np.flatnonzero(((values < low) | (values > high)).any(axis=1))
        wild = values[rows]
        # The whole row comes back, or columns that move together would be torn apart.
        pulled = np.where(wild < low, bottom, np.where(wild > high, top, wild))
        values[rows] = pulled.clip(*self.range)
        return values


def _verdicts(
    values: Floats, clipped: Floats, is_far: Masks, response: Floats | None
) -> tuple[Masks, Masks]:
    """Tell the rows that a line through the others fits better raw, and clipped."""
    followed, refuted = np.zeros_like(is_far), is_far.copy()
    usual = np.flatnonzero(~is_far)
    usual = usual[:: len(usual) // _MAX_ROWS + 1]
    if response is None or not is_far.any() or len(usual) < 2:
        return followed, refuted
    line = make_pipeline(StandardScaler(), Ridge()).fit(values[usual], response[usual])

    def errors(table: Floats, rows: Values) -> Floats:
        predicted = line.predict(table[rows]).reshape(response[rows].shape)
        return np.sum((response[rows] - predicted) ** 2, axis=1)

    gain = errors(clipped, is_far) - errors(values, is_far)
    by_chance = 4 * errors(values, usual).mean()
    followed[is_far], refuted[is_far] = gain > by_chance, ~(gain > -by_chance)
    return followed, refuted
