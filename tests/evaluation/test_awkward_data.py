"""Whatever an estimator can be fitted on gives a whole report, and no warning."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from skcausalrobust import compare

RNG = np.random.default_rng(0)
X, Y, SITE = RNG.normal(size=(60, 2)), RNG.normal(size=60), np.arange(60) % 3
OBJECTS = np.array(
    [[None if row % 7 else row, [row], "a"] for row in range(60)], object
)

CASES = {
    "four rows": (X[:4], Y[:4], [0, 0, 1, 1], None),
    "environments of one row": (X, Y, np.maximum(np.arange(60), 45), None),
    "one class in each environment": (X, SITE > 0, SITE, None),
    "one row of a class": (X, np.arange(60) == 0, SITE, None),
    "nearly as many classes as rows": (X, np.arange(60) // 2, SITE, None),
    "constant y": (X, np.ones(60), SITE, None),
    "constant X": (np.ones((60, 2)), Y, SITE, None),
    "y that X gives exactly": (X, X[:, 0], SITE, None),
    "several outputs": (X, X > 0, SITE, None),
    "infinite features": (np.where(X > 1, np.inf, X), Y.astype("f4"), SITE, None),
    "objects": (OBJECTS, Y, SITE, None),
    "dictionaries": ([{"age": age} for age in Y], Y > 0, SITE, None),
    "ragged windows": ([np.ones((2, 3 + s)) * s for s in SITE], Y, SITE, None),
    "images": (RNG.integers(9, size=(60, 3, 4, 4), dtype="u1"), Y > 0, SITE, None),
    "tuples as environments": (X, Y + SITE, [(s, "x") for s in SITE], None),
    "dates as environments": (X, Y + SITE, pd.to_datetime(SITE, unit="D"), None),
    "booleans as environments": (X, Y, SITE > 0, None),
    "one subject to an environment": (X, Y > 0, SITE, SITE),
    "one subject": (X, Y, SITE, np.zeros(60)),
}


@pytest.mark.parametrize("case", CASES)
def test_report_is_whole(case):
    X, y, site, subjects = CASES[case]
    model = DummyRegressor() if y.dtype.kind == "f" else DummyClassifier()
    rival = (
        DummyRegressor(strategy="median")
        if is_regressor(model)
        else DummyClassifier(strategy="uniform")
    )
    report = compare({"m": model, 2: rival}, X, y, site, subjects=subjects, n_splits=2)
    assert (report.summary["status"] == "ok").all()
    assert report.summary["mean_low"].le(report.summary["mean"]).all()
    assert report.summary["worst"].le(report.summary["worst_high"]).all()
    assert "nan" not in str(report)
    report.plot()
