"""What differs between environments: the label, the features, or y given X."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Indices
from ..._core.columns import check_table
from ..._core.frames import take_rows
from ..._core.tables import GAPS, Coded, code_table
from ..._core.tabulating import feature_names, is_table
from ..._core.wording import Scale, label, listing, place
from ..._invariance.horizon import Known, as_known
from ..._invariance.mechanism import MEAN, SLIGHT, Mechanism, compare_mechanisms
from ..._invariance.shortcuts import Audit, AuditSummary
from ..._invariance.sites import Sites
from .._engine.data import Data
from .._engine.splits import draw_evenly
from .._engine.tables import NO_EVIDENCE
from .features import as_frame
from .permutation import PermutationTest, centred_ranks

DIFFERS, SLIGHTLY, NOT_TESTED = "differs", "differs slightly", "not tested"
CANNOT_TELL = "cannot tell"

# More rows would only find differences too slight to matter.
_ROWS_FOR_FEATURES, _ROWS_FOR_LABEL = 4000, 20_000
_MAX_PAIRED = 12  # columns whose products are tested


class Shift(NamedTuple):
    finding: str
    p_value: float = np.nan
    effect_size: float = np.nan
    detail: str = ""


class Shifts(NamedTuple):
    shifts: pd.DataFrame
    feature_shifts: pd.DataFrame
    shortcuts: list[Any]
    effects: pd.DataFrame


def no_shifts() -> Shifts:
    shifts = pd.DataFrame(index=pd.Index([], name="shift"), columns=Shift._fields)
    return Shifts(shifts, _no_features(), [], pd.DataFrame())


def _no_features() -> pd.DataFrame:
    index = pd.Index([], name="feature")
    return pd.DataFrame(index=index, columns=["aspect", "effect_size", "p_value"])


def find_shifts(
    data: Data, predicted: Iterable[pd.DataFrame], alpha: float, seed: int
) -> Shifts:
    """``predicted`` holds a model's predictions in each fold of a shuffled split.

    They stand in for what the tests cannot read of ``X``, such as text or windows.
    """
    test = draw_sample(data, _ROWS_FOR_FEATURES, alpha, seed)
    frame, n_features = as_frame(take_rows(data.X, test.rows))
    coded = code_table(frame)
    features, by_feature = _in_features(coded, frame.columns, test)
    if is_cut := n_features > frame.shape[1]:
        scope = f"tested {frame.shape[1]} of {n_features:,} features"
        detail = "; ".join(filter(None, [features.detail, scope]))
        features = features._replace(detail=detail)

    outcome = mechanism = Shift(NOT_TESTED, detail="no y was given")
    shortcuts, effects = [], pd.DataFrame()
    if data.y is not None:
        known = as_known(data)
        outcome = _in_label(known, alpha, seed)
        mechanism = Shift(NOT_TESTED, detail="y has several outputs")
    if data.y is not None and data.values.ndim == 1:
        summary, names = None, list(frame.columns)
        if is_table(data.X):
            audit = Audit(replace(data, X=check_table(data.X)))
            audit.clear_if_invariant(alpha)
            summary = AuditSummary(audit, feature_names([], audit.data.X), None, 0)
            shortcuts = summary.column_names(summary.shortcuts)
            effects = summary.effects(1 - alpha)
        is_read = summary is not None and (shortcuts or (coded.is_whole and not is_cut))
        folds = [] if is_read else list(predicted)
        if summary is not None and not folds:
            found, names = audit.mechanism(), feature_names([], audit.data.X)
        else:
            learnt = [pd.concat(folds).reindex(test.rows)] if folds else []
            parts = [each.reset_index(drop=True) for each in [frame, *learnt]]
            rows = replace(known.data.take(test.rows), subjects=test.units)
            found = compare_mechanisms(replace(rows, X=pd.concat(parts, axis=1)))
        mechanism = _in_mechanism(found, names, alpha)
        if summary is not None and shortcuts:
            mechanism = _with_shortcuts(mechanism, summary.table, effects)
    index = pd.Index(["label", "features", "y given X"], name="shift")
    shifts = pd.DataFrame([outcome, features, mechanism], index)
    return Shifts(shifts, by_feature, shortcuts, effects)


def draw_sample(data: Data, size: int, alpha: float, seed: int) -> PermutationTest:
    """Draw about as many rows from each environment."""
    environments, codes = data.environments.rows(), data.environments.codes
    units = len(data) * codes
    for own in environments:
        units[own] += data.independent_units(own)
    size, rng = max(size, 10 * len(environments)), np.random.default_rng(seed)
    if (weights := data.weights) is not None:
        environments = [own[weights[own] > 0] for own in environments]
    rows = draw_evenly(environments, np.zeros_like(data.strata), size, rng)
    weights = None if weights is None or not np.ptp(weights[rows]) else weights[rows]
    return PermutationTest(rows, codes[rows], units[rows], alpha, seed, weights)


def _judge(pvalue: float, effect_size: float, alpha: float) -> str:
    if pvalue > alpha + 1e-12:
        return NO_EVIDENCE
    return DIFFERS if effect_size >= SLIGHT else SLIGHTLY


def _with_spreads(values: Floats) -> tuple[Floats, Indices]:
    """Return the columns' ranks, then the spreads of those that have one, and which."""
    ranks, present = centred_ranks(values), ~np.isnan(values)
    spread = np.flatnonzero(pd.DataFrame(values).nunique() > 2)
    sizes, present = np.abs(ranks[:, spread]), present[:, spread]
    sizes = np.where(present, sizes, sizes.sum(axis=0) / present.sum(axis=0))
    return np.hstack([ranks, sizes]), spread


def _in_label(known: Known, alpha: float, seed: int) -> Shift:
    data = cast(Data, known.data)
    test = draw_sample(data, _ROWS_FOR_LABEL, alpha, seed)
    target = data.target.take(test.rows)
    if not target.varies():
        return Shift(NOT_TESTED, detail="y has one value only")
    pvalues, effects = test(_with_spreads(target.response)[0])
    finding = _judge(pvalues.min(), effects.max(), test.alpha)
    is_plain = finding == NO_EVIDENCE or data.values.ndim > 1
    details = ["" if is_plain else _label_range(data, known.horizon), known.scope]
    detail = "; ".join(filter(None, details))
    return Shift(finding, pvalues.min(), effects.max(), detail)


def _label_range(data: Data, horizon: float | None) -> str:
    sites, classes = Sites.of(data), data.family.classes
    means = pd.DataFrame(sites.means(data.target.response), data.environments.labels)
    means = means[sites.sum(sites.weights)[:, 0] > 0]
    column = means.std(ddof=0).argmax()
    write: Any = "{:.0%}".format
    if classes is None:
        subject, write = "the mean of y", Scale("", means)
    elif horizon is not None:
        subject = "the risk"
    elif len(classes) > 2:
        subject = f"the rate of class {label(classes[column])}"
    else:
        subject = f"the rate of class {label(classes[data.event_code])}"
        means = means if data.event_code else 1 - means
    return f"{subject} runs {_from_to(means[column], write)}"


def _from_to(values: pd.Series, write: Any) -> str:
    """Give the ends of a figure that is indexed by environment."""
    if len(values) > 20:  # the extremes would be those of the tiniest environments
        low, high = map(write, values.quantile([0.1, 0.9]))
        return f"from {low} to {high} in the middle 80% of environments"
    low, high = (
        f"{write(values.iloc[end])} ({place(values.index[end])})"
        for end in (values.argmin(), values.argmax())
    )
    return f"from {low} to {high}"


def _in_features(
    coded: Coded, names: pd.Index, test: PermutationTest
) -> tuple[Shift, pd.DataFrame]:
    if not len(coded.sources):
        detail = "X has no varying numbers or categories"
        return Shift(NOT_TESTED, detail=detail), _no_features()
    coded = coded.take(np.argsort(coded.sources, kind="stable"))
    values, spread = _with_spreads(coded.values)
    sources = np.append(coded.sources, coded.sources[spread])
    aspects = [*coded.aspects.tolist(), *["spread"] * len(spread)]
    table = pd.DataFrame({"feature": list(names[sources]), "aspect": aspects})
    first, second = np.triu_indices(min(len(coded.sources), _MAX_PAIRED), 1)
    pvalues, effects = test(np.hstack([values, values[:, first] * values[:, second]]))
    table = (
        table.assign(effect_size=effects[: len(table)], p_value=pvalues[: len(table)])
        .sort_values("effect_size", ascending=False, kind="stable")
        .drop_duplicates("feature")
        .set_index("feature")
    )
    shifted = table[table["p_value"] <= test.alpha + 1e-12]
    finding = _judge(pvalues.min(), effects.max(), test.alpha)
    detail = "" if finding == NO_EVIDENCE else "in how the features vary together"
    if len(shifted):
        names = [
            label(name) + (f" ({aspect})" if aspect in (GAPS, "spread") else "")
            for name, aspect in shifted["aspect"].items()
        ]
        detail = f"{'most ' if len(names) > 4 else ''}in {listing(names)}"
    return Shift(finding, pvalues.min(), effects.max(), detail), table


def _in_mechanism(found: Mechanism | None, names: list[Any], alpha: float) -> Shift:
    if found is None:
        return Shift(NOT_TESTED, detail="there is too little data")
    finding = _judge(found.pvalue, found.effect_size, alpha)
    detail = found.difference(alpha)
    if detail == MEAN and found.slope_pvalue <= alpha and found.column < len(names):
        detail += f", most in how y depends on {label(names[found.column])}"
    elif finding == NO_EVIDENCE and found.tells_site:
        finding = CANNOT_TELL
        detail = "the features give an environment away, which hides any difference"
    return Shift(finding, found.pvalue, found.effect_size, detail)


def _with_shortcuts(rest: Shift, table: pd.DataFrame, effects: pd.DataFrame) -> Shift:
    """Name the shortcuts, and what differs apart from them."""
    first, verb = table.iloc[0], "look like shortcuts; the first one's"
    if len(table) == 1:
        verb = "is a" if len(first["columns"]) == 1 else "carry one"
        verb += f" {first['verdict']}, whose"
    part = "level" if first["varies"] == "level" else "effect"
    if (values := effects.xs(first.name)[part].dropna()).empty:
        part, values = "level", effects.xs(first.name)["level"].dropna()
    ends = _from_to(values, Scale("", values))
    detail = f"{listing(table.index)} {verb} {part} runs {ends}"
    if rest.finding == DIFFERS:
        detail += f"; apart from that, {rest.detail}"
    pvalue = np.nanmin([rest.p_value, *table["p_value"]])
    return Shift(DIFFERS, pvalue, rest.effect_size, detail)
