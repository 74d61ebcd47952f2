import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

from skcausalrobust import (
    LeaveDatasetsOut,
    environment_scores,
    with_environments,
    worst_environment_scorer,
)

GROUPS = np.tile(["a", "b", "c"], 4)
Y = np.tile([1.0, 2.0, 4.0], 4)
X = np.zeros((12, 1))
ZERO = DummyRegressor(strategy="constant", constant=0)


def test_scores_by_label():
    scores = environment_scores(
        ZERO.fit(X, Y), X, Y, GROUPS, scoring="neg_mean_absolute_error"
    )
    assert scores.to_dict() == {"a": -1, "b": -2, "c": -4}


@pytest.mark.parametrize("routed", [True, False])
@pytest.mark.parametrize("several", [True, False])
def test_worst_scorer_in_cross_validation(routed, several):
    scorer = worst_environment_scorer("neg_mean_absolute_error")
    with sklearn.config_context(enable_metadata_routing=routed):
        result = cross_validate(
            ZERO,
            X,
            Y if routed else with_environments(Y, GROUPS),
            params={"groups": GROUPS} if routed else None,
            cv=LeaveDatasetsOut(n_test=2),
            scoring={"score": scorer, "r2": "r2"} if several else scorer,
            error_score="raise",
        )
    assert_allclose(result["test_score"], [-2, -4, -4])


def test_an_undefined_score_is_nan_and_not_the_worst():
    x, y, groups = [[0], [1], [2], [3]], [0, 1, 1, 1], ["a", "a", "b", "b"]
    model = LogisticRegression().fit(x, y)
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(environment_scores(model, x, y, groups, scoring="roc_auc")["b"])
    with pytest.warns(UndefinedMetricWarning):
        assert worst_environment_scorer("roc_auc")(model, x, y, groups) == 1


def test_a_misspelt_metric_fails_at_once():
    with pytest.raises(ValueError, match="not a valid scoring value"):
        worst_environment_scorer("acuracy")
