"""Choosing the penalty weight from the training environments."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

from skcausalrobust import (
    IRMClassifier,
    invariance_scorer,
    refit_invariant,
    with_environments,
)
from skcausalrobust.datasets import make_shifted_child, make_two_bit


@pytest.mark.parametrize(
    ("agreement", "accuracy"), [((0.9, 0.7), (0.65, 0.8)), ((0.9, 0.9), (0.85, 1))]
)
def test_search_drops_a_feature_only_if_it_differs(routing, agreement, accuracy):
    X, y, groups = make_two_bit(2000, agreement, n_noise=0, random_state=0)
    search = GridSearchCV(
        IRMClassifier(hidden_layer_sizes=(), max_epochs=200, random_state=0),
        {"penalty_weight": [0, 1e4]},
        scoring=invariance_scorer("neg_log_loss"),
        refit=refit_invariant,
        cv=KFold(2, shuffle=True, random_state=0),
        error_score="raise",
    )
    y = y.map({0: "no", 1: "yes"})
    search.fit(X, y, groups=groups)
    assert accuracy[0] < np.mean(search.predict(X) == y) < accuracy[1]
    if agreement[0] != agreement[1]:
        assert search.best_params_ == {"penalty_weight": 1e4}


def results(*candidates):
    names = ("score", "effect_size", "pvalue")
    columns = dict(zip(names, zip(*candidates, strict=True), strict=True))
    columns["constant_score"] = [0.5] * len(candidates)
    return {f"split{k}_test_{name}": columns[name] for name in columns for k in (0, 1)}


POOLED = (0.85, 0.02, 0.0)


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        ([POOLED, (0.74, 2e-4, 0.3), (0.70, 0.0, 0.9)], 1),
        ([POOLED, (0.8, 0.008, 1e-9), (0.74, 8e-4, 0.01), (0.7, 6e-4, 0.02)], 2),
        ([POOLED, (0.74, 8e-4, 0.01), (0.51, 0.0, 0.9)], 1),
        ([POOLED, (0.7, 0.015, 0.0)], 0),
        ([(np.nan,) * 3, POOLED], 1),
        ([(0.4, 0.0, 0.5), (0.45, 0.0, 0.5)], 1),
    ],
    ids=[
        "best accepted",
        "all narrowly rejected",
        "one collapsed",
        "penalty buys little",
        "one failed",
        "none beats a constant",
    ],
)
def test_rule(candidates, expected):
    assert refit_invariant(results(*candidates)) == expected


def test_rule_says_what_is_missing():
    with pytest.raises(ValueError, match=r"scoring=invariance_scorer\(\)"):
        refit_invariant({"split0_test_score": [0.5]})
    with pytest.raises(ValueError, match="error_score='raise'"):
        refit_invariant(results((np.nan,) * 3))


def test_scorer_takes_the_least_invariant_target():
    X, y, groups = make_shifted_child(random_state=0)
    invariant = X["cause_1"] + np.random.default_rng(0).normal(size=len(y))
    scorer = invariance_scorer()
    first, second, both = (
        scorer(LinearRegression().fit(X, target), X, with_environments(target, groups))
        for target in (invariant, y, np.column_stack([invariant, y]))
    )
    assert first["pvalue"] > 0.01
    assert both["effect_size"] == pytest.approx(second["effect_size"])
    assert both["effect_size"] > 0.1
    assert both["constant_score"] == pytest.approx(0)


def test_scorer_tests_only_the_classes_that_the_model_has_seen():
    X, y, groups = make_two_bit(200, random_state=0)
    model = LogisticRegression().fit(X, y)
    rare = invariance_scorer()(model, X, y.mask(y.index == 0, 2), groups)
    without = invariance_scorer()(model, X[1:], y[1:], groups[1:])
    assert rare["pvalue"] == pytest.approx(without["pvalue"])
    assert rare["score"] == pytest.approx(without["score"] * 399 / 400)


def test_scorer_needs_several_environments_in_a_test_set():
    X, y, _ = make_two_bit(50, random_state=0)
    with pytest.raises(ValueError, match="shuffle=True"):
        invariance_scorer()(LogisticRegression().fit(X, y), X, y, groups=[0] * 100)
