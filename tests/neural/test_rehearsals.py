"""Networks neither overfit nor overclaim."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error

from skcausalrobust import (
    MLP,
    GroupDROClassifier,
    GroupDRORegressor,
    IRMClassifier,
    IRMRegressor,
    VRExClassifier,
    VRExRegressor,
)

rng = np.random.default_rng(0)
X, X_new = rng.normal(size=(450, 36)), rng.normal(size=(4000, 36))
sites = np.arange(450) // 150


def three_classes(X):
    noise = np.random.default_rng(len(X)).gumbel(size=(len(X), 3))
    return (0.8 * X[:, :3] + noise).argmax(axis=1)


def quantity(X):
    return X[:, :3].sum(axis=1) + np.random.default_rng(len(X)).normal(0, 2, len(X))


@pytest.mark.parametrize("cls", [IRMClassifier, VRExClassifier, GroupDROClassifier])
@pytest.mark.parametrize("weight", ["auto", 0])
def test_a_classifier_is_not_misled_by_noise_columns(cls, weight):
    y, y_new = three_classes(X), three_classes(X_new)
    ours = cls(penalty_weight=weight, random_state=0).fit(X, y, groups=sites)
    linear = LogisticRegression().fit(X, y)
    losses = [log_loss(y_new, each.predict_proba(X_new)) for each in (ours, linear)]
    assert losses[0] < 1.02 * losses[1] < np.log(3)


@pytest.mark.parametrize("cls", [IRMRegressor, VRExRegressor, GroupDRORegressor])
def test_a_regressor_is_not_misled_by_noise_columns(cls):
    y, y_new = quantity(X), quantity(X_new)
    models = cls(random_state=0).fit(X, y, groups=sites), Ridge().fit(X, y)
    ours, linear = (mean_squared_error(y_new, each.predict(X_new)) for each in models)
    assert ours < 1.05 * linear


@pytest.mark.parametrize("weight", [0, 1])
def test_a_network_that_is_made_to_memorise_claims_nothing(weight):
    coin = np.random.default_rng(1).integers(2, size=450)
    model = IRMClassifier(
        penalty_weight=weight, max_epochs=150, weight_decay=0, hidden_layer_sizes=32
    )
    model.set_params(random_state=0).fit(X, coin, groups=sites)
    assert model.history_[-1, "train_risk"] < 0.1
    assert np.abs(model.predict_proba(X_new) - 0.5).mean() < 0.05


def test_confidence_is_that_of_a_new_environment():
    rng = np.random.default_rng(0)

    def draw(n_sites):
        """Each site has five slopes of its own, and shows which site it is."""
        sites = np.repeat(np.arange(n_sites), 200)
        X = rng.normal(size=(len(sites), 6))
        own = np.sum(X[:, 1:] * rng.normal(size=(n_sites, 5))[sites], axis=1)
        y = rng.random(len(X)) < expit(1.5 * X[:, 0] + 1.5 * own)
        return np.hstack([X, rng.normal(size=(n_sites, 3))[sites]]), y, sites

    (X, y, sites), (X_new, y_new, _) = draw(6), draw(60)
    model = IRMClassifier(penalty_weight=0, random_state=0)
    across, within = (
        log_loss(y_new, model.fit(X, y, groups=groups).predict_proba(X_new))
        for groups in (sites, 0 * sites)
    )
    assert across < np.log(2) < within


def test_an_interaction_is_still_learned():
    y = X[:, 0] * X[:, 1]
    model = IRMRegressor(random_state=0).fit(X[:, :3], y, groups=sites)
    assert model.score(X_new[:, :3], X_new[:, 0] * X_new[:, 1]) > 0.9


def test_far_from_the_training_rows_only_the_line_goes_on():
    model = IRMRegressor(random_state=0).fit(X[:, :3], X[:, 0] ** 2, groups=sites)
    assert abs(model.predict([[100, 0, 0]])[0]) < 30


def test_given_settings_are_not_chosen_anew():
    model = IRMClassifier(max_epochs=90, weight_decay=1e-5, random_state=0)
    model.fit(X, three_classes(X), groups=sites)
    assert (model.n_epochs_, model.weight_decay_) == (90, 1e-5)


def test_without_cv_there_is_one_run_and_no_scaling():
    model = IRMClassifier(cv=None, penalty_weight=0, max_epochs=5, random_state=0)
    assert model.fit(X, three_classes(X), groups=sites).output_scale_ == 1
    with pytest.raises(ValueError, match="cv=None holds none out"):
        model.set_params(penalty_weight="auto").fit(X, three_classes(X), groups=sites)


def test_rows_that_may_have_been_seen_never_add_confidence():
    y, rows = three_classes(X), np.random.default_rng(0).permutation(500) % 100
    repeated = IRMClassifier(random_state=0).fit(X[rows], y[rows], groups=rows % 2)
    first = IRMClassifier(MLP, penalty_weight=0, cv=None, random_state=0)
    continued = IRMClassifier(first.fit(X, y, groups=sites).module_, random_state=0)
    continued.fit(X, y, groups=sites)
    assert repeated.output_scale_ == continued.output_scale_ == 1


def test_the_decay_is_lowered_for_a_network_that_underfits():
    X, y = X_new[:, :3], X_new[:, :3].prod(axis=1) > 0
    model = IRMClassifier(penalty_weight=0, random_state=0)
    model.fit(X[:1000], y[:1000], groups=np.arange(1000) % 4)
    assert model.score(X[1000:], y[1000:]) > 0.9


def test_no_rehearsal_gives_batch_normalisation_a_lone_row():
    module = torch.nn.Sequential(torch.nn.BatchNorm1d(36), torch.nn.Linear(36, 1))
    model = IRMRegressor(module, batch_size=2, max_epochs=1, penalty_weight=0)
    model.fit(X[:100], X[:100, 0], groups=np.arange(100) % 4)
    assert model.history_[0, "train_batch_count"] == 50


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("sizes", ["auto", 4])
def test_the_module_can_be_scripted(sizes):
    model = IRMRegressor(hidden_layer_sizes=sizes, max_epochs=2, penalty_weight=0)
    module, rows = model.fit(X, X[:, 0], groups=sites).module_, torch.ones(2, 36)
    torch.testing.assert_close(torch.jit.script(module)(rows), module(rows))
