"""Which columns of new rows differ by more than the training environments do.

Every statistic is found for each training environment and, last, for the new rows.
Those of the training environments say what is usual for one more like them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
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
from ..._core.wording import label, listing
from ..._invariance.pooling import pool

# Each feature is reported by the first of these that differs: the earlier explain
# the later, as a code for "missing" moves the mean.
ASPECTS = ["presence", "type", "units", "codes", "missing values", "range"]
ASPECTS += ["categories", "level", "spread"]

# Sites are taken to differ by at least this many standard deviations, so that with
# very many rows a trifle is no alarm.
_LEAST_SPREAD = 0.1
# What the other columns, which lend their spread, count for in degrees of freedom.
_LENT_FREEDOM = 4
_FEW_ROWS = 5
_ENOUGH_ROWS = 1000  # with more, a share a hair above the usual would be an alarm


class Check(NamedTuple):
    aspect: str
    detail: str
    p_value: float = np.nan  # or else it follows from the estimates
    estimates: Floats = np.empty(0)
    variances: Floats = np.empty(0)  # by sampling; infinite without values


@dataclass(frozen=True)
class OldAndNew:
    codes: Indices
    n_training: int
    rows_per_unit: float  # as in training, since the new rows name no subjects

    def count(self, weights: Any = None) -> Floats:
        return np.bincount(self.codes, weights, self.n_training + 1).astype(float)

    def mean(self, values: Floats | Masks) -> Floats:
        return self.count(values) / np.maximum(self.count(), 1)

    def variance_of_mean(self, variances: Floats | float) -> Floats:
        with np.errstate(divide="ignore"):
            return variances * self.rows_per_unit / self.count()

    def take(self, rows: Masks) -> "OldAndNew":
        return replace(self, codes=self.codes[rows])

    @property
    def is_new(self) -> Masks:
        return self.codes == self.n_training


def check_new_rows(
    old: pd.DataFrame,
    new: pd.DataFrame,
    environments: Indices,
    rows_per_unit: float,
    alpha: float,
) -> pd.DataFrame:
    """Return a row for each feature, the clearest difference first."""
    k = int(environments.max()) + 1
    sites = OldAndNew(np.append(environments, np.full(len(new), k)), k, rows_per_unit)
    absent = Check("presence", "the new rows lack this column", 0)
    extra = Check("presence", "the training rows lack this column", 0)
    pairs = [
        (name, check)
        for name, column in old.items()
        for check in (_checks(column, new[name], sites) if name in new else [absent])
    ]
    pairs += [(name, extra) for name in new if name not in old]
    table = pd.DataFrame([check for _, check in pairs])
    table["feature"] = pd.Series([name for name, _ in pairs], dtype=object)
    for _, own in table[table["p_value"].isna()].groupby("aspect"):
        table.loc[own.index, "p_value"] = _beyond_sites(
            np.vstack(own["estimates"]), np.vstack(own["variances"])
        )
    table["p_value"] = np.minimum(table["p_value"] * len(table), 1)
    table["differs"] = table["p_value"] <= alpha
    table["rank"] = np.where(
        table["differs"], table["aspect"].map(ASPECTS.index) - 100, table["p_value"]
    )
    table = table.sort_values(["rank", "p_value"], kind="stable")
    table = table.drop_duplicates("feature").set_index("feature")
    table.loc[table["p_value"] == 1, ["aspect", "detail"]] = ""
    return table[["differs", "aspect", "p_value", "detail"]]


def _beyond_sites(estimates: Floats, variances: Floats) -> Floats:
    """Test each row's last estimate by a random-effects prediction from the others."""
    noise = variances[:, :-1]
    pooled = pool(estimates[:, :-1].T, noise.T)
    tau2, k = pooled.between, pooled.df + 1
    # A few sites may agree by chance, so no column counts as steadier than the usual.
    # That is itself uncertain with few columns and sites, and is widened for it.
    doubt = 1 + np.sqrt(8 / max((k - 1).sum(), 1))
    usual = max(doubt * np.quantile(tau2, 0.75, method="lower"), _LEAST_SPREAD**2)
    tau2 = np.maximum(tau2, usual)
    # The further a column's own spread is beyond the usual, the less that says of it.
    sampling = np.median(noise, axis=1).clip(max=1)
    freedom = k - 1 + _LENT_FREEDOM * np.sqrt((usual + sampling) / (tau2 + sampling))
    mean, variance = pooled.next_site(tau2)
    z = np.abs(estimates[:, -1] - mean) / np.sqrt(variance + variances[:, -1])
    return 2 * special.stdtr(freedom, -z)


def _checks(old: pd.Series, new: pd.Series, sites: OldAndNew) -> Iterator[Check]:
    missing = np.append(old.isna(), new.isna())
    yield _gaps("missing values", "missing", missing, sites)
    old, new, sites = old.dropna(), new.dropna(), sites.take(~missing)
    if old.empty or new.empty:
        return
    column = learn_column(old, strict=False)
    if isinstance(column, Labels):
        # The user's model may not know a label that is spelled in another way.
        labels = [column.read(each, exactly=True).astype(object) for each in (old, new)]
        yield from _of_codes(
            pd.Series(np.append(*labels)).fillna("").values, sites, True
        )
        return
    kind = column.kind
    try:
        values = np.append(column.floats(old), column.floats(new))
    except UnreadableError as error:
        yield Check("type", str(error).partition(". ")[0], 0)
        return
    known = np.isfinite(values)
    if known[: len(old)].all() and (marks := np.isnan(values[len(old) :])).any():
        example = _quoted(new[marks][:1])
        yield Check("type", f"holds text, such as {example}, in place of {kind}", 0)
        return
    if not known.all():
        yield _gaps("missing values", "no number", ~known, sites)
    for code in placeholders(values[known & ~sites.is_new]):
        yield _gaps("codes", f"is {_as_number(code)}", values == code, sites)
        known &= values != code
    values, sites = values[known], sites.take(known)
    if sites.is_new.all() or not sites.is_new.any():
        return
    n_distinct = len(np.unique(values[~sites.is_new]))
    if n_distinct <= MAX_CODES and kind != "dates":
        yield from _of_codes(values, sites, n_distinct <= 2)
    if n_distinct > 2:
        write = _as_day if kind == "dates" else _as_number
        yield from _of_measurements(values, sites, write, n_distinct > MAX_CODES)


def _share(aspect: str, what: str, flags: Masks, sites: OldAndNew) -> Check:
    shares, sizes = sites.mean(flags), sites.count()
    usual = _span(shares[:-1][sizes[:-1] > 0], "{:.0%}".format)
    detail = f"{what} in {shares[-1]:.0%} of the new rows, against {usual} in training"
    # On this scale a share has the variance of a standardised mean, whatever its size.
    angles = 2 * np.arcsin(np.sqrt(shares))
    return Check(aspect, detail, np.nan, angles, sites.variance_of_mean(1.0))


def _gaps(aspect: str, what: str, flags: Masks, sites: OldAndNew) -> Check:
    """A column with nothing in it matters however much the sites' gaps vary."""
    check = _share(aspect, what, flags, sites)
    is_empty = flags[sites.is_new].all()
    return check._replace(p_value=_rare(flags, sites)) if is_empty else check


def _rare(flags: Masks, sites: OldAndNew) -> float:
    """Test a kind of row that each training site has few of, as judged by the rest."""
    shares, sizes = sites.mean(flags), sites.count()
    is_large = sizes[:-1] >= min(_FEW_ROWS, sizes[:-1].max())
    most, units = shares[:-1][is_large].max(), sizes / sites.rows_per_unit
    if most == 1 or not shares[-1]:
        return 1.0
    # The rule of three covers a count of none.
    usual = min(3 * most + 3 / units[:-1].sum(), (1 + most) / 2)
    n = min(units[-1], _ENOUGH_ROWS)
    return float(special.betainc(n * shares[-1], n * (1 - shares[-1]) + 1, usual))


def _of_codes(values: Any, sites: OldAndNew, by_share: bool) -> Iterator[Check]:
    codes, names = pd.factorize(values)
    old, k = ~sites.is_new, sites.n_training
    homes = np.unique(codes[old] * k + sites.codes[old]) // k
    unseen = np.bincount(homes, minlength=len(names))[codes] == old  # by other sites
    if len(found := pd.Series(values[unseen & ~old]).value_counts()):
        detail = (
            f"{sites.mean(unseen)[-1]:.0%} of the new values never occur in training: "
            f"{_quoted(found.index)}"
        )
        yield Check("codes", detail, _rare(unseen, sites))
    counts = np.bincount(codes[old], minlength=len(names))
    n_tested = 1 if len(names) == 2 else MAX_CODES
    for code in np.argsort(-counts, kind="stable")[: n_tested * by_share]:
        if counts[code] >= _FEW_ROWS:
            what = f"is {_quoted([names[code]])}"
            yield _share("categories", what, codes == code, sites)


def _of_measurements(
    values: Floats, sites: OldAndNew, write: Any, is_fine: bool
) -> Iterator[Check]:
    order = np.lexsort([values, sites.codes])
    values, sites = values[order], replace(sites, codes=sites.codes[order])
    sizes = sites.count().astype(np.intp)
    seen, old = np.flatnonzero(sizes[:-1]), ~sites.is_new

    def quantile(of: Floats, share: float) -> Floats:
        ends = np.cumsum(sizes) - 1
        return of[ends - np.round((1 - share) * (sizes - 1)).astype(np.intp)]

    # Amounts differ by factors, and are compared on a scale like the logarithm.
    is_amount = values[old].min() >= 0
    knee = np.quantile(values[old & (values > 0)], 0.1) if is_amount else 0
    scaled = np.arcsinh(values / knee) if is_amount else values
    low, high = (quantile(scaled, share)[sites.codes] for share in (0.02, 0.98))
    trimmed = np.clip(scaled, low, high)
    means = sites.mean(trimmed)
    squares = (trimmed - means[sites.codes]) ** 2
    # Untrimmed if need be, for a column that is nearly always zero.
    unit = max(squares[old].mean(), scaled[old].var() / 100)
    variances = sites.mean(squares) / unit

    def beside(what: str, figures: Floats, write: Any) -> str:
        usual = _span(figures[seen], write)
        return f"{what} is {write(figures[-1])}, against {usual} in training"

    noise = sites.variance_of_mean(np.maximum(variances, 1))
    detail = beside("the median", quantile(values, 0.5), write)
    if np.ptp(quantile(values, 0.5)[[*seen, -1]]) == 0 or not is_fine:
        detail = beside("the mean", sites.mean(values), write)
    level = Check("level", detail, np.nan, means / np.sqrt(unit), noise)
    if not is_fine:
        yield level
        return

    is_stuck = quantile(values, 0) == quantile(values, 1)
    if is_stuck[-1] and not is_stuck[seen][sizes[seen] >= _FEW_ROWS].any():
        yield _gaps("codes", f"is {write(values[-1])}", values == values[-1], sites)
    deviations = np.sqrt(sites.mean((values - sites.mean(values)[sites.codes]) ** 2))
    kurtosis = np.mean((squares[old] / unit) ** 2)
    noise = sites.variance_of_mean(max(kurtosis - 1, 2) / 4)
    noise[-1] = noise[-1] if sizes[-1] >= _FEW_ROWS else np.inf
    detail = beside("the standard deviation", deviations, _as_number)
    spread = Check("spread", detail, np.nan, np.log(variances + 0.01) / 2, noise)
    if write is _as_number and (factor := _factor(values[old], values[~old])):
        hint = (
            f"the values are about {float(f'{factor:.2g}'):g} times those in training: "
        )
        level = level._replace(detail=hint + level.detail)
        spread = spread._replace(detail=hint + spread.detail)
        yield (level if is_amount else spread)._replace(aspect="units")
        yield spread if is_amount else level
    else:
        yield from (level, spread)

    # Each training site is set against the range of the others, the new against all.
    lows, highs = (
        _of_others(sign * quantile(scaled, end), seen) * sign
        for sign, end in [(1, 0), (-1, 1)]
    )
    beyond = np.maximum(lows[sites.codes] - scaled, scaled - highs[sites.codes])
    width = highs[-1] - lows[-1]
    outside = beyond > width / 10 + 3 * np.ptp(means[seen])
    far = outside & (beyond > width / 2)
    usual = f"the training range of {_span(values[old], write)}"
    distinct, counts = np.unique(values[~old], return_counts=True)
    code = values == distinct[counts.argmax()]
    # A value that towers over all others need only be outside the range at all.
    if np.sum(2 * counts >= counts.max()) == 1:
        outside |= code & (beyond > 0)
    distinct, counts = np.unique(values[~old & outside], return_counts=True)
    if counts.max(initial=0) > max(counts.sum() / 2, 2):
        code = values == distinct[counts.argmax()]
        detail = (
            f"{sites.mean(code)[-1]:.0%} of the new values are "
            f"{write(values[code][0])}, outside {usual}: "
            "perhaps a code for a missing value"
        )
        yield Check("codes", detail, _rare(np.where(old, far, code), sites))
    elif far[~old].any():
        detail = (
            f"{sites.mean(far)[-1]:.0%} of the new values lie far outside {usual}: "
            f"they run from {_span(values[~old], write)}"
        )
        yield Check("range", detail, _rare(far, sites))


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


def _span(values: Floats, write: Any) -> str:
    return " to ".join(dict.fromkeys([write(values.min()), write(values.max())]))


def _quoted(values: Any) -> str:
    return listing(
        _as_number(each) if isinstance(each, float | int) else f"'{label(each, 30)}'"
        for each in values
    )


def _as_number(value: float) -> str:
    return f"{value:z.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.3g}"


def _as_day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
