"""Base rates and noise that differ between sites are no shortcut, and hide none."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss
from skorch.callbacks import Callback

from skcausalrobust import (
    GroupDROClassifier,
    GroupDRORegressor,
    IRMClassifier,
    IRMRegressor,
    VRExClassifier,
    VRExRegressor,
)
from skcausalrobust._core.families import Binomial, Gaussian
from skcausalrobust.datasets import make_hospitals, make_two_bit
from skcausalrobust.neural._batches import Batches, Sample
from skcausalrobust.neural._evidence import Slopes, balance_pvalue
from skcausalrobust.neural._inputs import Inputs, Scaling
from skcausalrobust.neural._outputs import Outputs

CLASSIFIERS = [IRMClassifier, VRExClassifier, GroupDROClassifier]
SMALL = {"hidden_layer_sizes": 8, "max_epochs": 200, "random_state": 0}


def subsampled(data, rates):
    """Drop rows of one class at each site, until it has its rate."""
    X, y, sites = data
    rate = np.take(rates, pd.factorize(sites)[0])
    now = y.groupby(sites).transform("mean")
    odds = rate / (1 - rate) * (1 - now) / now
    kept = np.random.default_rng(0).random(len(y)) < np.where(y, odds, 1 / odds)
    return X[kept], y[kept], sites[kept]


def two_bit_with_intercepts(n_rows, agreement, intercepts, seed):
    rng = np.random.default_rng(seed)
    sites = np.repeat(np.arange(len(agreement)), n_rows)
    stable = rng.choice([-1, 1], len(sites))
    y = np.log(3) * stable + np.take(intercepts, sites) > rng.logistic(size=len(sites))
    spurious = np.where(y == (rng.random(len(y)) < np.take(agreement, sites)), 1, -1)
    X = np.column_stack([stable, spurious]) + rng.normal(0, 0.3, (len(y), 2))
    return X, y, sites


@pytest.mark.parametrize("cls", [IRMClassifier, VRExClassifier])
@pytest.mark.parametrize("how", ["subsampling", "intercept"])
def test_two_bit_with_base_rates_of_25_and_60_percent(cls, how):
    if how == "intercept":
        X, y, sites = two_bit_with_intercepts(5000, [0.9, 0.8], [-1.38, 0.54], 0)
        new = two_bit_with_intercepts(5000, [0.1], [0], 1)
    else:
        X, y, sites = subsampled(make_two_bit(n_noise=0, random_state=0), [0.25, 0.6])
        new = make_two_bit(5000, [0.1], n_noise=0, random_state=1)
    model = cls(random_state=0).fit(X, y, groups=sites)
    assert model.score(*new[:2]) > 0.65
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=1e-3)


def test_hospitals_with_base_rates_from_25_to_60_percent():
    data = make_hospitals(3000, (0.95, 0.9, 0.85, 0.9), random_state=0)
    model = IRMClassifier(random_state=0).fit(*subsampled(data, [0.25, 0.6, 0.35, 0.5]))
    assert model.score(*make_hospitals(3000, [0.2], random_state=1)[:2]) > 0.65


def sites_with_base_rates(n_classes, seed):
    rng = np.random.default_rng(seed)
    sites, X = np.repeat([0, 1, 2], 500), rng.normal(size=(1500, 4))
    logits = X[:, :n_classes] + rng.gumbel(size=(1500, n_classes))
    logits[:, 0] += np.take([3.5, 2, 0.5], sites)
    return X, logits.argmax(axis=1), sites


@pytest.mark.parametrize("cls", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weight", [1, 1e4, 1e8])
def test_any_weight_keeps_the_level_and_beats_a_constant(cls, n_classes, weight):
    X, y, sites = sites_with_base_rates(n_classes, 0)
    X_new, y_new, _ = sites_with_base_rates(n_classes, 1)
    model = cls(penalty_weight=weight, **SMALL).fit(X, y, groups=sites)
    shares = np.bincount(y) / len(y)
    np.testing.assert_allclose(model.predict_proba(X).mean(axis=0), shares, atol=0.01)
    constant = log_loss(y_new, np.tile(shares, (len(y_new), 1)))
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.97 * constant


@pytest.mark.parametrize("cls", [IRMRegressor, VRExRegressor, GroupDRORegressor])
@pytest.mark.parametrize("weight", ["auto", 1e4])
def test_regression_with_other_noise_and_levels(cls, weight):
    rng = np.random.default_rng(0)
    sites, X = np.repeat([0, 1], 600), rng.normal(size=(1200, 3))
    y = 2 * X[:, 0] + np.take([0.5, 2], sites) * rng.normal(size=1200) + 2 * sites - 1
    model = cls(penalty_weight=weight, **SMALL).fit(X, y, groups=sites)
    assert model.penalty_weight_ == (0 if weight == "auto" else weight)
    assert model.score(X, 2 * X[:, 0]) > 0.9


def noisier_labels():
    rng = np.random.default_rng(0)
    sites, X = np.repeat([0, 1], 600), rng.normal(size=(1200, 4))
    flipped = rng.random(1200) < np.take([0.03, 0.3], sites)
    return X, (X[:, 0] + X[:, 1] > 0) ^ flipped, sites


@pytest.mark.parametrize("cls", [IRMClassifier, VRExClassifier])
@pytest.mark.parametrize("data", [sites_with_base_rates(2, 0), noisier_labels()])
def test_no_evidence_no_change(cls, data):
    model = cls(**SMALL).fit(*data)
    pooled = cls(penalty_weight=0, **SMALL).fit(*data)
    assert model.penalty_weight_ == 0
    np.testing.assert_allclose(
        model.predict_proba(data[0]), pooled.predict_proba(data[0]), atol=1e-5
    )


def test_callbacks_see_no_penalty_that_was_tried_and_given_up():
    epochs = []

    class Count(Callback):
        def on_epoch_end(self, net, **kwargs):
            epochs.append(net.history[-1, "penalty_weight"])

    model = IRMClassifier(callbacks=[Count()], **SMALL).fit(*noisier_labels())
    assert model.pvalue_ < 1e-6
    assert epochs == [0] * 200


def test_a_given_weight_is_kept_and_its_collapse_is_announced():
    X, y, sites = noisier_labels()
    model = IRMClassifier(penalty_weight=1e4, **SMALL)
    with pytest.warns(UserWarning, match="barely better than a constant"):
        model.fit(X, y, groups=sites)
    assert model.penalty_weight_ == model.history_[-1, "penalty_weight"] == 1e4


def test_by_default_a_penalty_that_leaves_the_difference_is_given_up():
    rng = np.random.default_rng(0)
    sites, X = np.repeat([0, 1], 500), rng.normal(size=(1000, 2))
    # A slope on either side of the pooled one gives both sites the same risk.
    y = X[:, 0] * np.take([1, 2], sites) + X[:, 1] + rng.normal(size=1000)
    assert VRExRegressor(**SMALL).fit(X, y, groups=sites).penalty_weight_ == 0
    forced = VRExRegressor(penalty_weight=1e4, **SMALL).fit(X, y, groups=sites)
    assert forced.penalty_weight_ == 1e4


def test_group_dro_serves_groups_that_are_defined_by_the_class():
    X, y, _ = make_two_bit(2000, [0.9], n_noise=0, random_state=0)
    groups = 2 * y + (X["spurious"] > 0)
    model = GroupDROClassifier(**SMALL).fit(X, y, groups=groups)
    assert (model.predict(X) == y).groupby(groups).mean().min() > 0.6


def test_group_dro_serves_a_rare_class_if_groups_are_defined_by_the_class():
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.1).astype(int)
    X = rng.normal(size=(2000, 1)) + 1.5 * y[:, None]
    groups = 2 * y + rng.integers(2, size=2000)
    model = GroupDROClassifier(**SMALL).fit(X, y, groups=groups)
    # A threshold halfway between the classes is right for 77% of each.
    assert pd.Series(model.predict(X) == y).groupby(groups).mean().min() > 0.7


def as_outputs(values, y, sites):
    rows, rng = np.arange(len(y)), np.random.default_rng(0)
    inputs = Inputs(rows[:, None], Scaling(), torch.device("cpu"))
    sample = Sample(inputs, y, sites, np.ones(len(y)))
    batches = Batches(sample, rows, batch_size=len(y), balanced=False, rng=rng)
    family = Gaussian() if y.dtype == float else Binomial()
    layout = batches.layout(rows)
    return Outputs(values[:, None], family.response(y), family, layout)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(("n_sites", "size"), [(2, 300), (40, 15)])
def test_the_slopes_test_holds_its_level(classes, n_sites, size):
    rng = np.random.default_rng(0)
    sites, pvalues = np.repeat(np.arange(n_sites), size), []
    for _ in range(200):
        f = rng.normal(size=len(sites)) + rng.normal(size=n_sites)[sites]
        y = f + rng.normal(size=n_sites)[sites]
        if classes:
            y = (y > rng.logistic(size=len(y))).astype(int)
        else:
            y += rng.uniform(0.5, 2, n_sites)[sites] * rng.exponential(size=len(y))
        pvalues.append(Slopes(as_outputs(f, y, sites)).pvalue)
    assert np.mean(np.less(pvalues, 0.05)) < 0.09


@pytest.mark.parametrize("spread", [0, 0.3])
def test_the_variance_of_the_slopes_leaves_out_sampling_noise(spread):
    rng = np.random.default_rng(0)
    sites, f = np.repeat(np.arange(300), 100), rng.normal(size=30_000)
    slopes = rng.normal(1, spread, 300)
    y = slopes[sites] * f + 1.5 * rng.normal(size=30_000)
    found = Slopes(as_outputs(f, y, sites)).relative_variance
    # The noise would add 0.023. The estimate's standard error is 0.005 at most.
    assert found == pytest.approx(slopes.var() / slopes.mean() ** 2, abs=0.012)


@pytest.mark.parametrize(
    ("slopes", "low", "high"), [([2, 2], 0, 0.1), ([3, 1], 0.9, 1)]
)
def test_the_balance_test_tells_a_shortcut_from_noise(slopes, low, high):
    rng = np.random.default_rng(0)
    sites, pvalues = np.repeat([0, 1], 500), []
    for _ in range(100):
        X = rng.normal(size=(1000, 2))
        logits = np.where(sites, X @ slopes, X.sum(axis=1))
        y = (logits + sites > rng.logistic(size=1000)).astype(int)
        both = (as_outputs(f, y, sites) for f in (X @ [1.2, 1], np.tanh(X[:, 1])))
        pvalues.append(balance_pvalue(*both, X))
    assert low <= np.mean(np.less(pvalues, 0.05)) <= high
