import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning, UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeRegressor

from skcausalrobust import TransferMatrixDisplay, transfer_matrix

PERSON = np.arange(180) % 4


@pytest.mark.parametrize(
    "scoring", ["accuracy", "f1_micro", lambda model, X, y: model.score(X, y)]
)
def test_equals_a_loop(labels, scoring):
    X, y, site = labels
    model = LogisticRegression()
    matrix = transfer_matrix(model, X, y, site, subjects=PERSON, scoring=scoring)
    for source in "abc":
        train = site == source
        model.fit(X[train], y[train])
        expected = {s: model.score(X[site == s], y[site == s]) for s in "abc"}
        left_out = cross_val_predict(
            model, X[train], y[train], groups=PERSON[train], cv=LeaveOneGroupOut()
        )
        expected[source] = np.mean(left_out == y[train])
        assert matrix.loc[source].to_dict() == pytest.approx(expected)
    assert list(matrix.attrs["fit_time"]) == ["a", "b", "c"]


@pytest.mark.parametrize("n_splits", [None, 3])
def test_subjects_of_one_class_count_and_are_not_split(n_splits):
    rng = np.random.default_rng(0)
    person = np.arange(400) // 5
    X, y, site = rng.normal(size=(80, 4))[person], person % 2, person // 40
    model = KNeighborsClassifier(1)
    honest = transfer_matrix(model, X, y, site, subjects=person, n_splits=n_splits)
    assert np.diag(honest).max() < 0.7
    assert np.diag(transfer_matrix(model, X, y, site)).min() > 0.95


def test_overlapping_windows_stay_on_one_side(windows):
    class Memoriser(DummyClassifier):
        def fit(self, X, y):
            self.seen_ = X
            return super().fit(X, y)

    def leaked(model, X, y):
        return np.isin(X, model.seen_).mean()

    rows = np.random.default_rng(0).permutation(288)
    matrix = transfer_matrix(Memoriser(), *(w[rows] for w in windows), scoring=leaked)
    assert (matrix == 0).all(axis=None)


def test_missing_cells_say_why(labels):
    X, y, site = labels
    y, person = np.where(site == "c", "ill", y), PERSON * (site != "a")
    with pytest.warns(FitFailedWarning), pytest.warns(UndefinedMetricWarning):
        matrix = transfer_matrix(LogisticRegression(), X, y, site, subjects=person)
    reasons = {(p["train"], p["test"]): p["detail"] for p in matrix.attrs["problems"]}
    assert len(reasons) == matrix.isna().sum(axis=None) == 6
    assert "too few rows or subjects" in reasons["a", "a"]
    assert "one class only" in reasons["b", "c"]
    assert reasons["c", "a"].startswith("fit: ValueError")
    texts = TransferMatrixDisplay(matrix).plot().ax_.texts
    assert sum(text.get_text() == "n/a" for text in texts) == 6


def test_raises_if_nothing_can_be_fitted(numbers):
    with pytest.raises(ValueError, match=r"No score could be computed.*alpha"):
        transfer_matrix(Ridge(-1), *numbers)


def test_repeats_and_displays(numbers):
    scoring = get_scorer("neg_mean_absolute_error")
    first, second = (
        transfer_matrix(ExtraTreeRegressor(), *numbers, scoring=scoring) for _ in "12"
    )
    assert_frame_equal(first, second)
    assert_allclose(TransferMatrixDisplay(first).plot().image_.get_array(), -first)
