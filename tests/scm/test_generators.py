import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from skcausalrobust.datasets import (
    make_hospitals,
    make_shifted_child,
    make_spurious_features,
    make_two_bit,
)


@pytest.mark.parametrize(
    "make", [make_hospitals, make_shifted_child, make_spurious_features, make_two_bit]
)
def test_seeds_and_the_returned_model(make):
    X, y, groups, scm = make(30, return_scm=True, random_state=0)
    pd.testing.assert_frame_equal(make(30, random_state=0)[0], X)
    assert not make(30, random_state=1)[0].equals(X)
    assert set(groups.value_counts()) == {30}
    first_X, first_y, _ = pickle.loads(pickle.dumps(scm)).sample(30, random_state=0)
    pd.testing.assert_frame_equal(first_X, X[:30])
    pd.testing.assert_series_equal(first_y, y[:30])


def test_hospitals_share_one_law_but_not_the_shortcut():
    X, y, hospital = make_hospitals(20_000, {"A": 0.9, "B": 0.2}, random_state=0)
    agreement = (X.ward_a == y).groupby(hospital).mean()
    assert agreement.to_dict() == pytest.approx({"A": 0.9, "B": 0.2}, abs=0.01)
    assert X.age.groupby(hospital).mean().diff().iloc[1] == pytest.approx(8, abs=0.4)
    for _, rows in X[["age", "blood_pressure", "smoker"]].groupby(hospital):
        model = LogisticRegression(solver="newton-cholesky").fit(rows, y[rows.index])
        np.testing.assert_allclose(model.coef_[0], [0.08, 0.07, 1.6], rtol=0.1)


def test_two_bit_rates():
    X, y, groups = make_two_bit(20_000, [0.9, 0.1], random_state=0)
    agreement = (X > 0).eq(y, axis=0).groupby(groups).mean()
    expected = [[0.75, 0.9, 0.5], [0.75, 0.1, 0.5]]
    np.testing.assert_allclose(agreement.iloc[:, :3], expected, atol=0.012)


@pytest.mark.parametrize("mechanism", ["linear", "nonlinear"])
def test_shifted_child(mechanism):
    X, y, groups, scm = make_shifted_child(
        20_000,
        [0.5, 2],
        child_shift=[0, 3],
        cause_shift=[1, -1],
        mechanism=mechanism,
        return_scm=True,
        random_state=0,
    )
    for values, expected in [
        (y - scm.predict(X), [[0, 1], [0, 1]]),
        (X.child - y, [[0, 0.5], [3, 2]]),
        (X.cause_2, [[1, 1], [-1, 1]]),
    ]:
        found = values.groupby(groups).agg(["mean", "std"])
        np.testing.assert_allclose(found, expected, atol=0.05)


@pytest.mark.parametrize(("subset", "mean", "sd"), [("train", 10, 10), ("test", 5, 3)])
def test_spurious_features(subset, mean, sd):
    X, y, groups = make_spurious_features(
        20_000, [1, None], subset=subset, n_features=2, random_state=0
    )
    moments = X.groupby(groups).agg(["mean", "std"])
    np.testing.assert_allclose(moments, [[10, 2, mean, sd], [10, 2, 10, 5]], rtol=0.02)
    assert (y - X.cause).std() == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_two_bit(agreement=[1.5]), "agreement"),
        (lambda: make_shifted_child(10, [1, 2], child_shift=[0, 1, 2]), "lengths"),
        (lambda: make_shifted_child(10, [np.nan]), "finite"),
        (lambda: make_spurious_features(10, [5]), "intervened"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
