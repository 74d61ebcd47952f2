"""A report's environments: their order, their characteristics and their calibration."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.aliases import Indices
from ..._core.wording import Scale, label
from .._engine.characteristics import MAX_FEATURES
from .cells import Cell, Table, by_columns, estimate, estimates, percent
from .findings import Findings

_SHOWN_IN_BRIEF, _MAX_DESCRIBED = 8, 70


def environment_order(report: Findings) -> Indices:
    """Return the environments' positions: by time, or else worst first."""
    if report.is_ordered:
        return np.arange(len(report.environments))
    scores = report.scores["score"].xs(report.baseline).to_numpy()
    return np.argsort(scores, kind="stable")


def shown_rows(report: Findings, brief: bool) -> tuple[Indices, str]:
    order = environment_order(report)
    if not brief or len(order) <= _SHOWN_IN_BRIEF + 4:
        return order, ""
    is_ordered = report.is_ordered
    kept = order[-_SHOWN_IN_BRIEF:] if is_ordered else order[:_SHOWN_IN_BRIEF]
    return kept, f"{len(order) - len(kept)} more are in report.scores."


def characteristics(report: Findings) -> Table:
    sizes, rows = report.environments["n_rows"].to_numpy(), []
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_DESCRIBED])
    table = report.characteristics.iloc[:, largest]
    for (feature, what), values in table.iterrows():
        name, cells = label(feature), [Cell(percent(each)) for each in values]
        if what == "std" or (what == "missing" and not values.any()):
            continue
        if what == "mean":
            spreads = table.iloc[table.index.get_loc((feature, "std"))]
            write = Scale("", np.append(values, spreads))
            asides = [f"({write(each)})" * (each >= 0) for each in spreads]
            cells = list(map(Cell, map(write, values), asides))
        elif what != "share of 1":
            name += f": {what.removeprefix('share of ')}"
        rows.append([Cell(name), *cells])
    footnote = (
        f"Means with standard deviations, or shares, for up to {MAX_FEATURES} "
        "features. A figure from under five rows is withheld."
    )
    if len(largest) < len(sizes):
        footnote += f" These are the {len(largest)} largest environments."
    header = ["", *map(label, table.columns)]
    return Table("Characteristics and missing values", header, rows, footnote)


def _measures(report: Findings) -> dict[str, str]:
    if not report.is_risk:
        return {"bias": "observed less predicted", "slope": "slope"}
    return {
        "observed_expected": "observed / expected",
        "intercept": "intercept",
        "slope": "slope",
    }


def calibration(report: Findings, name: Any, *, brief: bool) -> Table:
    order, footnote = shown_rows(report, brief)
    figures = report.calibration.xs(name).iloc[order]
    columns = {
        heading: estimates(_writer(measure, figures[measure]), figures, measure)
        for measure, heading in _measures(report).items()
    }
    meaning = "the first is 0 and the slope is 1"
    if report.is_risk:
        meaning = "these are 1, 0 and 1"
    footnote = (
        f"Ideally {meaning}. A slope under 1 means that the predictions are too "
        f"extreme. {footnote.replace('scores', 'calibration')}"
    )
    if report.environments.filter(like="share of").shape[1] > 1:
        footnote = f"The event is that {report.event}. {footnote}"
    sites = figures.index if figures["bias"].notna().any() else []
    return by_columns(f"Calibration of {label(name)}", sites, columns, footnote.strip())


def pooled_calibration(report: Findings, name: Any) -> Table:
    figures, rows = report.pooled_calibration.xs(name), []
    for measure, row in figures.dropna(subset="pooled").iterrows():
        write = _writer(measure, report.calibration.xs(name)[measure])
        upcoming = write.interval(row["next_low"], row["next_high"])
        upcoming = upcoming if row["next_low"] < np.inf else "n/a"
        texts = upcoming, write(row["tau"]), percent(row["i_squared"])
        pooled = estimate(write, *row[["pooled", "low", "high"]])
        rows.append([Cell(_measures(report)[measure]), pooled, *map(Cell, texts)])
    header = ["", "pooled", f"next {report.place}", "tau", "I²"]
    footnote = (
        "Tau is the standard deviation of the true values, for a ratio in "
        "logarithms. I² is the share of the variation that is not chance."
    )
    return Table(f"Calibration of {label(name)}, overall", header, rows, footnote)


def _writer(measure: str, values: pd.Series) -> Scale:
    """Ratios, slopes and log odds get two decimals."""
    return Scale("", values if measure == "bias" else [5.0])
