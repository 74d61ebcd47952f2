"""The censored cohorts, and the peer that the survival benchmarks share."""

import json
from fnmatch import fnmatch
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis


class Cohort(NamedTuple):
    name: str
    X: pd.DataFrame
    y: np.ndarray
    site: np.ndarray
    horizon: float  # the median time of an event


def load_cohorts(data, half="all"):
    """Every other cohort, from the first, was in view while the design was chosen."""
    tasks = json.loads((data / "survival" / "tasks.json").read_text())
    for task in {"all": tasks, "develop": tasks[::2], "confirm": tasks[1::2]}[half]:
        table = pd.read_csv(data / "survival" / task["file"])
        columns = [
            column
            for feature in task["features"]
            for column in table
            if column == feature or ("*" in feature and fnmatch(column, feature))
        ]
        y = np.rec.fromarrays([table["event"] == 1, table["time"]], names="event,time")
        horizon = float(np.median(y["time"][y["event"]]))
        site = table[task["environment"]].to_numpy()
        yield Cohort(task["name"], table[columns], np.asarray(y), site, horizon)


def ridge_cox(alpha=1.0):
    encode = make_column_transformer(
        (
            SimpleImputer(strategy="median"),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encode, StandardScaler(), CoxPHSurvivalAnalysis(alpha))
