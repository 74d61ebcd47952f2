"""A study's held-out predictions as frames: rows, calibration and net benefit."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Indices
from ..._core.families import Binomial
from ..._core.wording import label
from . import calibration
from .study import Part, Study
from .tables import estimator_index

Paired = tuple[Indices, Floats, Floats]  # rows, with their observed and expected values


def outcomes_and_expectations(study: Study, name: Any) -> list[Paired | None]:
    """Return what to calibrate in each environment, or None if the model gave none."""
    return [_paired(study, parts) for parts in study.by_environment(name).values()]


def _paired(study: Study, parts: list[Part]) -> Paired | None:
    data, method = study.data, study.data.family.method
    if data.values.ndim > 1 or not all(method in part.responses for part in parts):
        return None
    rows = np.concatenate([part.rows for part in parts])
    prediction = np.concatenate([part.responses[method] for part in parts])
    prediction = prediction.astype(np.float64).reshape(len(rows), -1)
    return rows, *data.family.to_calibrate(data.target.encoded[rows], prediction)


def calibration_tables(study: Study) -> dict[str, pd.DataFrame]:
    data, figures, curves, benefits = study.data, [], {}, {}
    weights = np.ones(len(data)) if data.weights is None else data.weights
    for position, name in enumerate(study.parts):
        found = outcomes_and_expectations(study, name)
        for place, each in enumerate(found):
            if each is None:
                figures.append([np.nan] * len(calibration.COLUMNS))
                continue
            rows, observed, expected = each
            units = study.sampling.units_of(rows)
            figures.append(
                calibration.calibrate(
                    observed,
                    expected,
                    data.family.marginal,
                    None if data.weights is None else weights[rows],
                    None if units.max() + 1 == len(rows) else units,
                    study.alpha,
                )
            )
            if name != study.constant:
                row = position * len(found) + place
                curves[row] = calibration.curve(observed, expected, weights[rows])
        if isinstance(data.family, Binomial) and all(found):
            rows, observed, risk = map(np.concatenate, zip(*found, strict=True))
            if name == study.constant:
                name, risk = "treat all", np.ones(len(rows))
            benefits[name] = calibration.net_benefit(observed, risk, weights[rows])
    index = estimator_index(list(study.parts), data.environments.labels[study.tested])
    bins = pd.DataFrame(columns=["expected", "observed"], index=index[:0], dtype=float)
    if curves:
        bins = pd.concat(curves)
        bins.index = index[bins.index.get_level_values(0)]
    thresholds = pd.Index(calibration.THRESHOLDS, name="threshold")
    return {
        "calibration": pd.DataFrame(figures, index, calibration.COLUMNS),
        "calibration_curves": bins,
        "net_benefit": pd.DataFrame(benefits, thresholds),
    }


def prediction_table(study: Study) -> pd.DataFrame:
    data, frames = study.data, {}
    for name in study.parts:
        held_out = study.by_environment(name).values()
        pieces = [_frame(study, p) for parts in held_out for p in parts if not p.error]
        if pieces:
            frames[name] = frame = pd.concat(pieces).sort_index(kind="stable")
            codes = data.environments.codes[frame.index]
            frame.insert(0, "environment", data.environments.labels[codes])
    return pd.concat(frames, names=["estimator", "row"], sort=False)


def _frame(study: Study, part: Part) -> pd.DataFrame:
    classes = study.data.family.classes
    columns: dict[str, Any] = {"split": part.split}
    wanted = {"y_true": study.data.values[part.rows]}
    for method, name in (
        ("predict", "y_pred"),
        ("predict_proba", "probability"),
        ("decision_function", "decision"),
    ):
        if method in part.responses:
            wanted[name] = part.responses[method]
    for name, values in wanted.items():
        values = values.reshape(len(part.rows), -1)
        if values.shape[1] == 1 or (name == "probability" and values.shape[1] == 2):
            columns[name] = values[:, -1]
            continue
        suffixes: Any = range(values.shape[1])
        if classes is not None and len(classes) == len(suffixes):
            suffixes = classes
        for suffix, column in zip(suffixes, values.T, strict=True):
            columns[f"{name}_{label(suffix)}"] = column
    return pd.DataFrame(columns, part.rows)
