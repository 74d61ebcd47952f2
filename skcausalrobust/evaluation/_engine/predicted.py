"""A study's held-out predictions as frames: rows, calibration and net benefit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.families import RISK, Binomial
from ..._core.wording import label
from . import curves
from .calibration import COLUMNS, calibrate
from .outcomes import Outcomes, held_out_outcomes
from .pooling import POOLED_COLUMNS, pool_calibration
from .study import Part, Study
from .tables import estimator_index


def calibration_tables(study: Study) -> dict[str, pd.DataFrame]:
    data, figures, benefits = study.data, [], {}
    for name in study.parts:
        found = held_out_outcomes(study, name)
        for each in found:
            if each is None:
                figures.append([np.nan] * len(COLUMNS))
                continue
            inflation = study.inflation(name, len(each.units))
            figures.append(calibrate(each, data.family.horizon, study.alpha, inflation))
        if _has_benefit(study, found):
            everyone = _acting(study, name, Outcomes.joined(list(filter(None, found))))
            benefits[_as_policy(study, name)] = curves.net_benefit(everyone)
    index = estimator_index(list(study.parts), data.environments.labels[study.tested])
    calibration = pd.DataFrame(figures, index, COLUMNS)
    measures = ["observed_expected", "intercept", "slope"]
    measures = ["bias", "slope"] if data.family.has_dispersion else measures
    models = list(study.parts)[:-1]
    pooled = [
        pool_calibration(calibration.xs(name)[~study.is_early], measure, study.alpha)
        for name in models
        for measure in measures
    ]
    index = estimator_index(models, pd.Index(measures)).set_names("measure", level=1)
    return {
        "calibration": calibration,
        "pooled_calibration": pd.DataFrame(pooled, index, POOLED_COLUMNS),
        "net_benefit": pd.DataFrame(benefits, curves.THRESHOLDS),
    }


def _has_benefit(study: Study, found: list[Outcomes | None]) -> bool:
    """A model is compared with treating all only if it has the same environments."""
    if not (type(study.data.family) is Binomial or study.data.target.is_censored):
        return False
    usable = held_out_outcomes(study, study.constant) if not all(found) else found
    return any(found) and list(map(bool, found)) == list(map(bool, usable))


def _as_policy(study: Study, name: Any) -> Any:
    return "treat all" if name == study.constant else name


def _acting(study: Study, name: Any, found: Outcomes) -> Outcomes:
    is_constant = name == study.constant
    return replace(found, expected=np.ones(len(found.units))) if is_constant else found


def calibration_curves(study: Study) -> pd.DataFrame:
    def curve(name: Any, found: Outcomes) -> pd.DataFrame:
        return curves.calibration_curve(found, study.alpha)

    models = list(study.parts)[:-1]
    return _by_site(study, models, curve, curves.CURVE_COLUMNS).droplevel(2)


def net_benefit_by_site(study: Study, policies: pd.Index) -> pd.DataFrame:
    def band(name: Any, found: Outcomes) -> pd.DataFrame:
        return curves.net_benefit_band(_acting(study, name, found), study.alpha)

    names = [name for name in study.parts if _as_policy(study, name) in policies]
    table = _by_site(study, names, band, ["net_benefit", "low", "high"])
    return table.rename({study.constant: "treat all"}, level=0)


def _by_site(
    study: Study, names: list[Any], make: Any, columns: list[str]
) -> pd.DataFrame:
    """Stack the frames that ``make`` gives for each estimator and environment."""
    sites = estimator_index(names, study.data.environments.labels[study.tested])
    every = [(name, each) for name in names for each in held_out_outcomes(study, name)]
    frames = {at: make(name, found) for at, (name, found) in enumerate(every) if found}
    table = pd.concat(frames or {0: pd.DataFrame(columns=columns, dtype=float)})
    at, inner = (table.index.get_level_values(level) for level in (0, 1))
    inner_codes, inner_level = pd.factorize(inner, sort=True)
    levels, level_names = [*sites.levels, inner_level], [*sites.names, inner.name]
    codes = [*(each[at] for each in sites.codes), inner_codes]
    return table.set_axis(pd.MultiIndex(levels, codes, names=level_names))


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
    if study.data.target.is_censored:
        y = study.data.target.encoded[part.rows]
        wanted = {"event": y["event"], "time": y["time"]}
    for method, name in (
        (RISK, "risk"),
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
