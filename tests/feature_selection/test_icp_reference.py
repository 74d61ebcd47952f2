"""Agreement with the R package InvariantCausalPrediction 0.8."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from skcausalrobust import ICPSelector, invariance_test
from skcausalrobust._core.environments import encode_labels
from skcausalrobust._core.families import Binomial, Gaussian
from skcausalrobust._invariance.linear import LinearTester
from skcausalrobust._invariance.logistic import LogisticTester
from skcausalrobust._invariance.problem import Problem

CONTINUOUS = ["two_envs", "five_envs", "target_intervened", "empty_accepted"]
BINARY = ["binary_target", "college_distance"]
CASES = [
    *((case, "normal", 1e-10, 1e-10) for case in CONTINUOUS),
    *((case, "ks", 1e-4, 1e-10) for case in CONTINUOUS),
    *((case, "normal", 1e-6, 1e-4) for case in BINARY),
]


def load(request, case, test):
    folder = Path(__file__).with_name("icp_reference") / case
    if case == "college_distance":  # third-party data, which the clone cannot hold
        folder = request.getfixturevalue("shared") / "reference" / "icp" / case
    X = pd.read_csv(folder / "data.csv")
    y, groups = X.pop("y"), X.pop("env")
    return X, y, groups, json.loads((folder / f"r_{test}.json").read_text())


@pytest.mark.parametrize(("case", "test", "p_tolerance", "end_tolerance"), CASES)
def test_results(request, case, test, p_tolerance, end_tolerance):
    X, y, groups, r = load(request, case, test)
    icp = ICPSelector(r["alpha"], test, select="all").fit(X, y, groups=groups)

    assert icp.exhaustive_
    assert icp.accepted_sets_ == [tuple(each) for each in r["accepted_sets"]]
    assert icp.causal_set_ == tuple(r["estimate"] or ())
    assert (icp.status_ == "rejected") == r["model_rejected"]
    assert_allclose(icp.best_pvalue_, r["best_pvalue"], rtol=0, atol=p_tolerance)
    assert_allclose(icp.pvalues_, r["variable_pvalues"], rtol=0, atol=p_tolerance)
    intervals = r["confidence_intervals"] or np.nan
    assert_allclose(icp.confidence_intervals_, intervals, rtol=0, atol=end_tolerance)


@pytest.mark.parametrize(("case", "test", "tolerance", "_"), CASES)
def test_pvalue_of_each_set(request, case, test, tolerance, _):
    X, y, groups, r = load(request, case, test)
    step = 23 if case == "college_distance" else 1
    sets, expected = zip(*r["subset_pvalues"][::step], strict=True)
    family = Binomial() if case in BINARY else Gaussian()
    problem = Problem(
        X.to_numpy(float), y.to_numpy(), encode_labels(groups), family, test
    )
    tester = (LogisticTester if case in BINARY else LinearTester)(problem)
    tester.prepare(np.arange(X.shape[1]))
    masks = np.array([np.isin(np.arange(X.shape[1]), each) for each in sets])
    assert_allclose(tester(masks).pvalue, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("test", ["normal", "ks"])
def test_invariance_test_on_least_squares(request, test):
    X, y, groups, r = load(request, "five_envs", test)
    for columns, expected in r["subset_pvalues"][1::7]:
        fitted = (
            LinearRegression().fit(X.iloc[:, columns], y).predict(X.iloc[:, columns])
        )
        result = invariance_test(y, fitted, groups, test=test)
        assert result.pvalue == pytest.approx(expected, abs=1e-4)
