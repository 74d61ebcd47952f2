"""The figures by which one column of new rows is set against the training sites.

Each is found for every training environment and, last, for the new rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..._core.aliases import Floats, Indices, Masks
from ..._core.tables import (
    MAX_CODES,
    Labels,
    UnreadableError,
    learn_column,
    placeholders,
)
from ..._core.wording import label, listing, span

#: The kinds of figure. Strays are rows of a kind that other sites do not have.
GAPS, SHARE, STRAYS = "gaps", "share", "strays"
LEVEL, OF_SITES, SPREAD = "level", "level of a site", "spread"
# How far sites differ at least in each kind of figure, in units of one row's deviation.
# The second figure is the weight of columns unlike the rest, as all OF_SITES are.
PRIORS = {
    GAPS: (0.04,),
    SHARE: (0.12,),
    STRAYS: (0.03,),
    LEVEL: (0.12, 0.01),
    OF_SITES: (1.0, 10.0),
    SPREAD: (0.12,),
}
_FEW_ROWS, _TRIMMED = 5, 0.02


class Check(NamedTuple):
    aspect: str
    detail: str
    p_value: float = np.nan  # or else it follows from the estimates
    kind: str = ""
    estimates: Floats = np.empty(0)
    variances: Floats = np.empty(0)  # by sampling; infinite without values
    values: Floats | None = None  # of each row, on the scale of the estimates


@dataclass(frozen=True)
class OldAndNew:
    codes: Indices
    n_training: int
    rows_per_unit: float  # as in training, since the new rows name no subjects

    @cached_property
    def sizes(self) -> Floats:
        return self.sum(None)

    def sum(self, values: Any) -> Floats:
        return np.bincount(self.codes, values, self.n_training + 1).astype(float)

    def mean(self, values: Floats | Masks) -> Floats:
        return self.sum(values) / np.maximum(self.sizes, 1)

    def variance_of_mean(self, variances: Floats | float) -> Floats:
        with np.errstate(divide="ignore"):
            return variances * self.rows_per_unit / self.sizes

    def take(self, rows: Masks | Indices) -> "OldAndNew":
        return replace(self, codes=self.codes[rows])

    @cached_property
    def is_new(self) -> Masks:
        return self.codes == self.n_training

    def beside(self, figures: Floats, write: Callable[[float], str]) -> str:
        usual = span(figures[:-1][self.sizes[:-1] > 0], write)
        return f"{write(figures[-1])}, against {usual} in training"


def column_checks(old: pd.Series, new: pd.Series, sites: OldAndNew) -> Iterator[Check]:
    missing = np.append(old.isna(), new.isna())
    yield _gaps("missing values", "missing", missing, sites)
    old, new = old.dropna(), new.dropna()
    if old.empty or new.empty:
        return
    rows, column = np.flatnonzero(~missing), learn_column(old, strict=False)
    if isinstance(column, Labels):
        # The user's model may not know a label that is spelled in another way.
        labels = [column.read(each, exactly=True).astype(object) for each in (old, new)]
        names = pd.Series(np.append(*labels)).fillna("").values
        yield from _of_codes(names, sites.take(rows), True)
        return
    try:
        values = np.append(column.floats(old), column.floats(new))
    except UnreadableError as error:
        yield Check("type", str(error).partition(". ")[0], 0)
        return
    known, own = np.isfinite(values), sites.take(rows)
    if known[: len(old)].all() and (marks := np.isnan(values[len(old) :])).any():
        example = _quoted(new[marks][:1])
        detail = f"holds text, such as {example}, in place of {column.kind}"
        yield Check("type", detail, 0)
        return
    if not known.all():
        yield _gaps("missing values", "no number", ~known, own)
    for code in placeholders(values[known & ~own.is_new]):
        yield _gaps("codes", f"is {_as_number(code)}", values == code, own)
        known &= values != code
    if 0 < own.is_new[known].sum() < known.sum():
        is_date = column.kind == "dates"
        yield from _of_numbers(values[known], sites, rows[known], is_date)


def _share(
    aspect: str, detail: str, flags: Masks, sites: OldAndNew, kind: str
) -> Check:
    # On this scale a share has the variance of a standardised mean, whatever its size.
    angles = 2 * np.arcsin(np.sqrt(sites.mean(flags)))
    return Check(aspect, detail, np.nan, kind, angles, sites.variance_of_mean(1.0))


def _usual_share(aspect: str, what: str, flags: Masks, sites: OldAndNew) -> Check:
    found = sites.beside(sites.mean(flags), "{:.0%}".format)
    detail = f"{what} in {found.replace(',', ' of the new rows,', 1)}"
    return _share(aspect, detail, flags, sites, SHARE)


def _gaps(aspect: str, what: str, flags: Masks, sites: OldAndNew) -> Check:
    """A column with nothing in it matters however much the sites' gaps vary."""
    check = _usual_share(aspect, what, flags, sites)._replace(kind=GAPS)
    is_empty = flags[sites.is_new].all()
    return check._replace(p_value=_by_chance(flags, sites)) if is_empty else check


def _by_chance(flags: Masks, sites: OldAndNew) -> float:
    """Return the chance of so many such rows, at the highest training site's rate."""
    shares, units = sites.mean(flags), sites.sizes / sites.rows_per_unit
    rate = min(shares[:-1].max() + 3 / units[:-1].sum(), 1)  # the rule of three
    count = shares[-1] * units[-1]
    return float(special.betainc(count, units[-1] - count + 1, rate))


def _of_codes(values: Any, sites: OldAndNew, by_share: bool) -> Iterator[Check]:
    codes, names = pd.factorize(values)
    old, k = ~sites.is_new, sites.n_training
    # One training site has no others, and new rows differ as its own rows do.
    places = sites.codes[old] if k > 1 else np.arange(old.sum())
    homes = np.unique(codes[old] * len(codes) + places) // len(codes)
    unseen = np.bincount(homes, minlength=len(names))[codes] == old
    if len(found := pd.Series(values[unseen & ~old]).value_counts()):
        detail = (
            f"{sites.mean(unseen)[-1]:.0%} of the new values never occur in training: "
            f"{_quoted(found.index)}"
        )
        yield _share("codes", detail, unseen, sites, STRAYS)
    counts = np.bincount(codes[old], minlength=len(names))
    n_tested = 1 if len(names) == 2 else MAX_CODES
    for code in np.argsort(-counts, kind="stable")[: n_tested * by_share]:
        if counts[code] >= _FEW_ROWS:
            what = f"is {_quoted([names[code]])}"
            yield _usual_share("categories", what, codes == code, sites)


def _of_numbers(
    values: Floats, every: OldAndNew, rows: Indices, is_date: bool
) -> Iterator[Check]:
    order = np.lexsort([values, every.codes[rows]])
    values, rows = values[order], rows[order]
    sites, write = every.take(rows), _as_day if is_date else _as_number
    old, new = values[~sites.is_new], values[sites.is_new]
    n_distinct, factor = len(np.unique(old)), None if is_date else _factor(old, new)
    lows, highs = _quantiles(values, sites, 0), _quantiles(values, sites, 1)
    is_flat = (lows == highs)[sites.sizes > 0]

    def named(check: Check) -> Check:
        """Tell the likely cause of whatever is found."""
        if is_flat[-1] and len(new) >= _FEW_ROWS and n_distinct > MAX_CODES:
            detail = f"is {write(new[0])} in all the new rows"
            return check._replace(aspect="codes", detail=detail)
        if factor and n_distinct > 2:
            median = sites.beside(_quantiles(values, sites, 0.5), write)
            hint = f"the values are about {float(f'{factor:.2g}'):g} times those"
            detail = f"{hint} in training: the median is {median}"
            return check._replace(aspect="units", detail=detail)
        return check

    outside = (values < old.min()) | (values > old.max())
    # A column that describes the site, such as its altitude, has one value there.
    is_of_sites = is_flat.all() and n_distinct > 1
    if (share := sites.mean(outside)[-1]) > 0.5 and not is_of_sites:
        detail = _beyond(f"{share:.0%} of the new values lie outside", old, new, write)
        yield named(Check("level", detail, _by_chance(outside, sites)))
    if n_distinct <= MAX_CODES and not is_date:
        yield from _of_codes(values, sites, n_distinct <= 2)
    if n_distinct <= 2:
        return
    level, spread = _level_and_spread(values, sites, write)
    placed = np.full(len(every.codes), np.nan)
    placed[rows] = level.values
    yield named(level._replace(values=placed, kind=OF_SITES if is_of_sites else LEVEL))
    if n_distinct <= MAX_CODES:
        return
    yield named(spread)
    yield from _strays(values, sites, write)
    if not is_date and not np.any(old % 1) and np.mean(new % 1 > 0) > 0.5:
        example = new[new % 1 > 0][0]
        detail = f"holds fractions, such as {example:.6g}, in place of whole numbers"
        yield named(Check("fractions", detail, _by_chance(values % 1 > 0, sites)))


def _quantiles(values: Floats, sites: OldAndNew, share: float) -> Floats:
    """The rows are sorted by site, and then by value."""
    sizes = sites.sizes.astype(np.intp)
    n_above = np.round((1 - share) * (sizes - 1)).astype(np.intp)
    return values[np.cumsum(sizes) - 1 - n_above]


def _level_and_spread(
    values: Floats, sites: OldAndNew, write: Any
) -> tuple[Check, Check]:
    old = ~sites.is_new
    ends = (_quantiles(values, sites, q)[sites.codes] for q in (_TRIMMED, 1 - _TRIMMED))
    trimmed, scaled = np.clip(values, *ends), values
    # Amounts differ by factors, and their level is taken on a scale like the logarithm.
    levels = trimmed
    if values[old].min() >= 0:
        knee = np.quantile(values[old & (values > 0)], 0.1)
        levels, scaled = np.arcsinh(trimmed / knee), np.arcsinh(values / knee)

    def standardised(cut: Floats, whole: Floats) -> tuple[Floats, Floats]:
        squares = (cut - sites.mean(cut)[sites.codes]) ** 2
        # Untrimmed if need be, for a column that is nearly always zero.
        unit = max(squares[old].mean(), whole[old].var() / 100)
        return cut / np.sqrt(unit), squares / unit

    levels, squares = standardised(levels, scaled)
    noise = sites.variance_of_mean(np.maximum(sites.mean(squares), 1))
    medians, means = _quantiles(values, sites, 0.5), sites.mean(values)
    detail = f"the median is {sites.beside(medians, write)}"
    if np.any(medians[:-1] == medians[-1]):
        detail = f"the mean is {sites.beside(means, write)}"
    level = Check("level", detail, np.nan, LEVEL, sites.mean(levels), noise, levels)

    squares = standardised(trimmed, values)[1]
    noise = sites.variance_of_mean(max(np.mean(squares[old] ** 2) - 1, 2) / 4)
    noise[sites.sizes < _FEW_ROWS] = np.inf
    deviations = np.sqrt(sites.mean((values - means[sites.codes]) ** 2))
    detail = f"the standard deviation is {sites.beside(deviations, _as_number)}"
    logs = np.log(sites.mean(squares) + 0.01) / 2
    return level, Check("spread", detail, np.nan, SPREAD, logs, noise)


def _strays(values: Floats, sites: OldAndNew, write: Any) -> Iterator[Check]:
    """A training site is set against the range of the others, the new against all."""
    seen, is_new = np.flatnonzero(sites.sizes[:-1]), sites.is_new
    lows, highs = (
        sign * _of_others(sign * _quantiles(values, sites, end), seen)
        for sign, end in [(1, 0), (-1, 1)]
    )
    beyond = np.maximum(lows[sites.codes] - values, values - highs[sites.codes])
    starts = np.r_[True, (np.diff(values) != 0) | (np.diff(sites.codes) != 0)]
    repeats = np.bincount(runs := np.cumsum(starts))[runs]
    most = np.zeros(len(sites.sizes), dtype=np.intp)
    np.maximum.at(most, sites.codes, repeats)
    code = (beyond > 0) & (repeats == most[sites.codes]) & (repeats > 2)
    old, new = values[~is_new], values[is_new]
    far = beyond > np.ptp(old) / 2
    if len(found := np.unique(values[code & is_new])) == 1:
        detail = (
            f"{sites.mean(code)[-1]:.0%} of the new values are {write(found[0])}, "
            f"outside the training range of {span(old, write)}: perhaps a code for a "
            "missing value"
        )
        yield _share("codes", detail, code, sites, STRAYS)
    elif far[is_new].sum() > np.sum(beyond[is_new] > 0) / 2:
        opening = f"{sites.mean(far)[-1]:.0%} of the new values lie far outside"
        yield _share("range", _beyond(opening, old, new, write), far, sites, STRAYS)


def _beyond(opening: str, old: Floats, new: Floats, write: Any) -> str:
    usual = f"the training range of {span(old, write)}"
    return f"{opening} {usual}: they run from {span(new, write)}"


def _of_others(lows: Floats, seen: Indices) -> Floats:
    """Return for each site the least value of the training sites but itself."""
    ranked = seen[np.argsort(lows[seen])]
    result = np.full(len(lows), lows[ranked[0]])
    result[ranked[0]] = lows[ranked[:2][-1]]
    return result


def _factor(old: Floats, new: Floats) -> float | None:
    """Return the ratio of the quantiles, if it is large and about the same for all."""
    before, after = (np.quantile(each, [0.1, 0.5, 0.9]) for each in (old, new))
    factor = float(after @ before / (before @ before or 1))
    width = factor * np.ptp(before)
    errors = np.append(after - factor * before, np.ptp(after) - width)
    is_steady = np.abs(errors).max() < 0.3 * width
    return factor if is_steady and not 1 / 1.5 < factor < 1.5 else None


def _quoted(values: Any) -> str:
    return listing(
        _as_number(each) if isinstance(each, float | int) else f"'{label(each, 30)}'"
        for each in values
    )


def _as_number(value: float) -> str:
    return f"{value:z.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.3g}"


def _as_day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
