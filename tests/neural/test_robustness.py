"""The objectives do what they are for."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from skorch.callbacks import LRScheduler

from skcausalrobust import (
    GroupDROClassifier,
    GroupDRORegressor,
    IRMClassifier,
    IRMRegressor,
    VRExClassifier,
    VRExRegressor,
    environment_scores,
)
from skcausalrobust.datasets import make_shifted_child, make_two_bit

LINEAR = {"hidden_layer_sizes": (), "random_state": 0}


def reversed_accuracy(model, *data, n_noise=0):
    X, y, groups = make_two_bit(*data, n_noise=n_noise, random_state=0)
    X_new, y_new, _ = make_two_bit(5000, [0.1], n_noise=n_noise, random_state=1)
    return model.fit(X, y, groups=groups).score(X_new, y_new)


def test_a_linear_model_meets_the_penalty_by_default():
    model = IRMClassifier(**LINEAR).fit(*make_two_bit(random_state=0))
    assert model.penalty_weight_ * model.history_[-1, "train_penalty"] < 0.01


def test_default_irm_drops_the_shortcut():
    assert reversed_accuracy(IRMClassifier(random_state=0), n_noise=8) > 0.6


def test_no_penalty_keeps_the_shortcut():
    assert reversed_accuracy(IRMClassifier(penalty_weight=0, **LINEAR), 1000) < 0.25


@pytest.mark.parametrize("cls", [IRMClassifier, VRExClassifier])
@pytest.mark.parametrize(
    ("data", "batch_size"),
    [
        ((5000,), 1000),
        ((200, np.linspace(0.7, 0.98, 200).tolist()), 2000),
        (([9000, 600], (0.95, 0.7)), 1000),
    ],
    ids=["two", "two hundred", "unequal"],
)
def test_mini_batches_drop_the_shortcut(cls, data, batch_size):
    assert reversed_accuracy(cls(batch_size=batch_size, **LINEAR), *data) > 0.6


@pytest.mark.parametrize("cls", [IRMClassifier, VRExClassifier])
def test_batches_of_64_drop_the_shortcut(cls):
    assert reversed_accuracy(cls(batch_size=64, **LINEAR), n_noise=8) > 0.62


@pytest.mark.parametrize("step_every", ["epoch", "batch"])
def test_a_plateau_scheduler_waits_for_the_full_penalty(step_every):
    plateau = LRScheduler("ReduceLROnPlateau", step_every=step_every)
    model = IRMClassifier(callbacks=[plateau], **LINEAR)
    assert reversed_accuracy(model, 3000, n_noise=8) > 0.6


def test_multiclass_with_an_environment_that_lacks_a_class():
    rng = np.random.default_rng(0)

    def copy(values, rate):
        others = (values + rng.integers(1, 3, len(values))) % 3
        return np.where(rng.random(len(values)) < rate, values, others)

    def draw(rates):
        groups = np.repeat(np.arange(len(rates)), 1500)
        stable = rng.integers(3, size=len(groups))
        y = copy(stable, 0.8)
        X = np.hstack([np.eye(3)[stable], np.eye(3)[copy(y, np.take(rates, groups))]])
        return X, np.array(["cat", "dog", "fox"])[y], groups

    X, y, groups = draw([0.95, 0.75, 0.85])
    kept = (groups < 2) | (y != "fox")
    X_new, y_new, _ = draw([0.1])
    scores = [
        IRMClassifier(penalty_weight=weight, **LINEAR)
        .fit(X[kept], y[kept], groups=groups[kept])
        .score(X_new, y_new)
        for weight in (0, "auto")
    ]
    assert scores[0] < 0.45
    assert scores[1] > 0.7


@pytest.mark.parametrize("cls", [IRMRegressor, VRExRegressor])
def test_default_regressors_close_half_the_gap_to_the_mechanism(cls):
    X, y, groups = make_shifted_child(random_state=0)
    X_new, y_new, _ = make_shifted_child(2000, [4.0], random_state=1)
    pooled, ours = (
        np.mean((model.predict(X_new) - y_new) ** 2)
        for model in (
            LinearRegression().fit(X, y),
            cls(random_state=0).fit(X, y, groups=groups),
        )
    )
    assert ours < (pooled + 1) / 2


def test_group_dro_protects_a_small_environment():
    X, y, groups = make_two_bit([1900, 100], (0.95, 0.1), n_noise=0, random_state=0)
    pooled, ours = (
        environment_scores(model.fit(X, y, groups=groups), X, y, groups).min()
        for model in (
            GroupDROClassifier(penalty_weight=0, **LINEAR),
            GroupDROClassifier(batch_size=200, **LINEAR),
        )
    )
    assert pooled < 0.3
    assert ours > 0.65


def test_group_dro_finds_the_minimax_slope():
    groups = np.repeat([0, 1], [450, 50])
    X = np.resize([[-1.0], [1.0]], (500, 1))
    y = X[:, 0] * np.where(groups, 3, 1)
    model = GroupDRORegressor(weight_decay=0, max_epochs=1500, **LINEAR)
    model.fit(X, y, groups=groups)
    assert model.predict([[1.0]])[0] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1, 1: 3}])
def test_no_penalty_is_logistic_regression_with_the_same_weights(class_weight):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)) * [1, 1000, 0.001] + [0, 1e6, 0]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    y = (standard @ [2, -1, 1] + rng.logistic(size=400) > 1.5).astype(int)
    weights = rng.integers(4, size=400)
    ours = IRMClassifier(
        penalty_weight=0, weight_decay=0, cv=None, class_weight=class_weight, **LINEAR
    ).fit(X, y, groups=np.arange(400) < 40, sample_weight=weights)
    reference = LogisticRegression(C=1e9, class_weight=class_weight, tol=1e-8)
    reference.fit(standard, y, sample_weight=weights)
    np.testing.assert_allclose(
        ours.predict_proba(X), reference.predict_proba(standard), atol=2e-3
    )


@pytest.mark.parametrize("cls", [IRMRegressor, VRExRegressor, GroupDRORegressor])
def test_units_of_y_do_not_matter(cls):
    X, y, groups = make_shifted_child(100, random_state=0)
    model = cls(max_epochs=40, random_state=0)
    expected = model.fit(X, y, groups=groups).predict(X)
    for scale in (1e-9, 1e9):
        predicted = model.fit(X, scale * (y + 1e4), groups=groups).predict(X)
        np.testing.assert_allclose(predicted / scale - 1e4, expected, atol=1e-2)
