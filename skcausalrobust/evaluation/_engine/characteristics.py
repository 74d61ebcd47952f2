"""Who is in each environment: its outcomes, its features and what it lacks."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._core.aliases import Floats
from ..._core.censoring.kaplan_meier import Timeline
from ..._core.censoring.records import reaches
from ..._core.frames import column_names, take_columns
from ..._core.tables import TableReader
from ..._core.tabulating import is_table
from ..._core.wording import label
from ..._invariance.sites import Sites
from .data import Data

MAX_FEATURES, _MAX_LEVELS = 50, 6
# A figure from fewer rows, or a label that fewer have, could give a person away.
_FEWEST_ROWS = 5


def environment_table(data: Data) -> pd.DataFrame:
    codes, labels = data.environments.codes, data.environments.labels
    sites = Sites(codes, None, data.weights)
    columns: dict[str, Any] = {"n_rows": data.environments.sizes}
    if data.subjects is not None:
        columns["n_subjects"] = pd.Series(data.subjects).groupby(codes).nunique()
    if data.target.is_censored:
        columns |= _follow_up(data, sites.weights[:, 0])
    elif (classes := data.family.classes) is not None:
        for code in range(len(classes)) if len(classes) > 2 else [data.event_code]:
            shares = _means(1.0 * (data.strata == code), sites)
            columns[f"share of {classes.tolist()[code]}"] = shares
    elif data.values.ndim == 1:
        values = data.values.astype(np.float64)
        columns["mean of y"] = _means(values, sites)
        columns["std of y"] = _spreads(values, sites)
    return pd.DataFrame(columns).set_axis(labels.rename("environment"))


def _follow_up(data: Data, weights: Floats) -> dict[str, Any]:
    horizon, found = data.family.horizon, []
    for rows in data.environments.rows():
        y, own = data.target.encoded[rows], weights[rows]
        line = Timeline(y)
        # By the reverse Kaplan-Meier method (Schemper and Smith, 1996).
        median = np.append(line.times, np.nan)[np.sum(line.followed(own)[1:] > 0.5)]
        row = {"n_events": y["event"].sum(), "median follow-up": median}
        row["longest follow-up"] = line.times[-1]
        if horizon is not None:
            is_known = reaches(y[own > 0], horizon) and own.any()
            row["risk"] = line.risk_by(horizon, own) if is_known else np.nan
        found.append(row)
    return pd.DataFrame(found).to_dict("list")


def characteristics_table(data: Data) -> pd.DataFrame:
    """Describe the first features of a dense table, with environments as columns."""
    sites = Sites(data.environments.codes, None, data.weights)
    rows: dict[tuple[Any, str], Floats] = {}
    if is_table(data.X) and not sparse.issparse(data.X):
        width = min(np.shape(data.X)[1], MAX_FEATURES)
        X = take_columns(data.X, np.arange(width))
        names = column_names(X) or [f"x{j}" for j in range(width)]
        table = TableReader(strict=False).fit(X).transform(X)
        for name, (_, column) in zip(names, table.items(), strict=True):
            for what, values in _describe(column, sites).items():
                rows[name, what] = values
    index = pd.MultiIndex.from_tuples(list(rows), names=["feature", "statistic"])
    labels = data.environments.labels.rename("environment")
    return pd.DataFrame(list(rows.values()), index, labels, dtype=float)


def _describe(column: pd.Series, sites: Sites) -> dict[str, Floats]:
    found, gaps = {}, column.isna().to_numpy(copy=True)
    if column.dtype.kind == "f":
        values = column.to_numpy()
        gaps |= np.isinf(values)
        values = np.where(gaps, np.nan, values)
        if ((values == 0) | (values == 1) | gaps).all():
            found["share of 1"] = _means(values, sites)
        else:
            found = {"mean": _means(values, sites), "std": _spreads(values, sites)}
    elif column.dtype.kind != "M":
        counts = column.value_counts().iloc[:_MAX_LEVELS]
        for level in sorted(counts.index[counts >= _FEWEST_ROWS]):
            flags = np.where(gaps, np.nan, column == level)
            found[f"share of {label(level, 40)}"] = _means(flags, sites)
    are_few = sites.sum(1.0 * ~gaps) < _FEWEST_ROWS
    found = {what: np.where(are_few, np.nan, values) for what, values in found.items()}
    return found | {"missing": _means(1.0 * gaps, sites)}


def _means(values: Floats, sites: Sites) -> Floats:
    weights = sites.weights[:, 0] * ~np.isnan(values)
    sums, totals = sites.sum(weights * np.nan_to_num(values)), sites.sum(weights)
    return sums / np.where(totals > 0, totals, np.nan)


def _spreads(values: Floats, sites: Sites) -> Floats:
    counts = sites.sum(1.0 * ~np.isnan(values))
    with np.errstate(over="ignore"):
        squares = _means((values - _means(values, sites)[sites.codes]) ** 2, sites)
    return np.sqrt(squares * counts / np.where(counts > 1, counts - 1, np.nan))
