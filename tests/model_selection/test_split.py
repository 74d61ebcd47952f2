from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, LeavePGroupsOut

from skcausalrobust import LeaveDatasetsOut, refit_worst_split

GROUPS = np.random.default_rng(0).choice(list("abcde"), size=60)
X = np.zeros((60, 1))


@pytest.mark.parametrize("n_test", [1, 2, 4])
def test_training_on_the_rest_equals_scikit_learn(n_test):
    ours = LeaveDatasetsOut(n_test).split(X, groups=GROUPS)
    theirs = LeavePGroupsOut(n_test).split(X, groups=GROUPS)
    for (train, test), expected in zip(ours, theirs, strict=True):
        assert_array_equal(train, expected[0])
        assert_array_equal(test, expected[1])


def test_every_choice_of_training_environments_comes_once_in_order():
    cv = LeaveDatasetsOut(n_test=2, n_train=2)
    seen = [
        (tuple(np.unique(GROUPS[test])), tuple(np.unique(GROUPS[train])))
        for train, test in cv.split(X, groups=GROUPS)
    ]
    assert seen == sorted(set(seen))
    assert len(seen) == cv.get_n_splits(groups=GROUPS) == 10 * 3
    assert all(len({*test, *train}) == 4 for test, train in seen)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (LeaveDatasetsOut(n_test=5), "5,461,512 splits"),
        (LeaveDatasetsOut(n_train=30), "over a trillion"),
        (LeaveDatasetsOut(n_test=60), "at least 61 environments"),
        (LeaveDatasetsOut(n_test=0), "n_test == 0"),
        (LeaveDatasetsOut(n_train=0), "n_train == 0"),
    ],
)
def test_impossible_requests_are_refused_before_any_split(cv, message):
    with pytest.raises(ValueError, match=message):
        cv.split(X, groups=range(60))


def results(*scores, metric="score"):
    by_split = enumerate(np.transpose(scores))
    return {f"split{index}_test_{metric}": column for index, column in by_split}


def test_worst_split_decides_then_the_mean():
    assert refit_worst_split(results([1, 1, 0.4], [0.5, 0.5, 0.5])) == 1
    assert refit_worst_split(results([0.5, 0.6], [0.5, 0.9], [0.5, 0.7])) == 1


def test_failed_candidates_lose_and_undefined_splits_are_left_out():
    nan = np.nan
    assert refit_worst_split(results([0.9, nan, nan], [0.1, 0.2, nan])) == 1
    with pytest.raises(ValueError, match="error_score='raise'"):
        refit_worst_split(results([nan, 1], [1, nan]))


def test_one_of_several_metrics_in_a_search():
    x = np.linspace(0, 1, 60)[:, None]
    search = GridSearchCV(
        LinearRegression(),
        {"fit_intercept": [False, True]},
        cv=LeaveDatasetsOut(),
        scoring=["r2", "neg_mean_squared_error"],
        refit=partial(refit_worst_split, metric="r2"),
    )
    assert search.fit(x, 5 + x[:, 0], groups=GROUPS).best_index_ == 1
    with pytest.raises(ValueError, match=r"it has \['r2'"):
        refit_worst_split(search.cv_results_)
