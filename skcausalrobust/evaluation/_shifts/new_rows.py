"""Which columns of new rows differ by more than the training environments do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..._core.aliases import Indices
from .beyond import beyond_sites
from .column_checks import LEVEL, PRIORS, Check, OldAndNew, column_checks

# Each feature is reported by the first of these that differs: the earlier explain
# the later, as a code for "missing" moves the mean.
ASPECTS = ["presence", "type", "units", "codes", "missing values", "range"]
ASPECTS += ["categories", "level", "spread", "relation", "fractions"]

# Where more columns are at odds with the rest, the whole table has moved.
_MOST_BLAMED = 5
_RIDGE = 0.003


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
    pairs = []
    for name, column in old.items():
        found = column_checks(column, new[name], sites) if name in new else [absent]
        pairs += [(name, check) for check in found]
    pairs += [(name, extra) for name in new if name not in old]
    table = pd.DataFrame([check for _, check in pairs])
    table["feature"] = pd.Series([name for name, _ in pairs], dtype=object)
    for kind, own in table[table["p_value"].isna()].groupby("kind"):
        values, noise = (np.column_stack(own[c]) for c in ("estimates", "variances"))
        table.loc[own.index, "p_value"] = beyond_sites(values, noise, *PRIORS[kind])
    levels = table[table["kind"] == LEVEL]
    n_checks = len(table) + len(levels)
    flagged = table.loc[table["p_value"] <= alpha / n_checks, "feature"]
    levels = levels[~levels["feature"].isin(flagged)]
    table = pd.concat([table, *_relations(levels, len(old), alpha / n_checks)])
    table = table.reset_index(drop=True)
    own = table["p_value"]
    least = own.groupby(pd.factorize(table["feature"])[0]).transform("min")
    table["p_value"] = np.minimum(least * n_checks, 1)
    table["differs"] = table["p_value"] <= alpha
    # Once a column is known to differ, an aspect needs no correction to explain it.
    is_shown = table["differs"] & (own <= alpha)
    ranks = np.where(is_shown, table["aspect"].map(ASPECTS.index) - 100, own)
    table = table.iloc[np.lexsort([own, ranks])]
    table = table.drop_duplicates("feature").set_index("feature")
    table.loc[table["p_value"] == 1, ["aspect", "detail"]] = ""
    return table[["differs", "aspect", "p_value", "detail"]]


def _relations(
    levels: pd.DataFrame, n_old: int, level: float
) -> Iterator[pd.DataFrame]:
    """Find the columns whose level is not what the other columns predict.

    Sites differ far less in that. One such column makes its partners look odd too, so
    the oddest is blamed, and the rest are tried without it.
    """
    if len(levels) < 2:
        return
    values = pd.DataFrame(np.column_stack(levels["values"])[:n_old])
    centre, scale = values.mean().to_numpy(), values.std().fillna(1).to_numpy().clip(1)
    values = np.nan_to_num((values.to_numpy() - centre) / scale)
    noise = np.column_stack(levels["variances"])
    means = np.isfinite(noise) * (np.column_stack(levels["estimates"]) - centre) / scale
    ridge = (_RIDGE + len(levels) / n_old) * np.eye(len(levels))
    precision = np.linalg.inv(values.T @ values / n_old + ridge)
    for _ in range(min(_MOST_BLAMED, len(levels) - 1)):
        gaps = means @ precision / np.sqrt(precision.diagonal())
        pvalues = beyond_sites(gaps, noise, *PRIORS[LEVEL])
        if pvalues.min() > level:
            return
        at = np.where(pvalues <= level, pvalues * levels["p_value"], 2).argmin()
        found = levels.iloc[[at]].assign(p_value=pvalues[at])
        if found["aspect"].item() == "level":
            side = "higher" if gaps[-1, at] > 0 else "lower"
            detail = f"is {side} than the other columns predict: " + found["detail"]
            found = found.assign(aspect="relation", detail=detail)
        yield found
        rest = np.arange(len(levels)) != at
        levels, means, noise = levels[rest], means[:, rest], noise[:, rest]
        precision -= np.outer(precision[at], precision[at]) / precision[at, at]
        precision = precision[rest][:, rest]
