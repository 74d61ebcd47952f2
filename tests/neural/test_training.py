"""Modules, callbacks, repeatability and failures."""

import pickle
import signal
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    GradientNormClipping,
    LRScheduler,
)
from torch import nn

from skcausalrobust import (
    MLP,
    ConvLSTM,
    ConvNet,
    GroupDROClassifier,
    IRMClassifier,
    IRMRegressor,
    VRExClassifier,
    with_environments,
)
from skcausalrobust.neural._inputs import Inputs, Scaling

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4))
y = np.where(X[:, 0] + rng.normal(0, 0.5, 120) > 0, "yes", "no")
groups = np.resize(["Oslo", "Lima", "Pune"], 120)


def fit(module=None, X=X, y=y, cls=IRMClassifier, **params):
    model = cls(module, **{"max_epochs": 10, "random_state": 0} | params)
    return model.fit(X, y, groups=groups)


class Net(nn.Module):
    def __init__(self, n_features, n_outputs, width=5):
        super().__init__()
        self.hidden = nn.Linear(n_features, width)
        self.out = nn.Linear(width, n_outputs)

    def forward(self, X):
        hidden = self.hidden(X.flatten(1)).tanh()
        if self.training:
            hidden = hidden + 0.1 * torch.randn_like(hidden)
        return self.out(hidden).squeeze(1)


class Squashed(Net):
    def forward(self, X):
        return super().forward(X).sigmoid().view(-1, 1)


class Call(Callback):
    def __init__(self, function):
        self.function = function

    def on_epoch_end(self, net, **kwargs):
        self.function(net)


@pytest.mark.parametrize("shape", [(4,), (2, 2), (1, 2, 2), (1, 2, 1, 2)])
@pytest.mark.parametrize("module", [None, Net])
def test_inputs_of_any_shape(module, shape):
    shaped = X.reshape(-1, *shape)
    model = fit(module, shaped, penalty_weight=0, max_epochs=40)
    assert model.score(shaped, y) > 0.8
    assert model.transform(shaped).shape == (120, 5 if module else 32)


def test_transform_feeds_the_last_layer():
    model = fit(hidden_layer_sizes=8)
    head = model.module_.head
    logits = model.transform(X) @ head.weight.detach().numpy()[0] + head.bias.item()
    logits = model.output_scale_ * logits + model.output_offset_
    np.testing.assert_allclose(logits, model.decision_function(X), atol=1e-6)


def test_an_instance_is_copied_and_may_give_two_logits():
    module = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 2))
    before = pickle.dumps([each.tolist() for each in module.state_dict().values()])
    model = fit(module)
    assert [each.tolist() for each in module.state_dict().values()] == pickle.loads(
        before
    )
    odds = np.exp(model.decision_function(X))
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], odds / (1 + odds))


def test_a_module_may_change_its_input_in_place():
    def doubling(in_place):
        class Doubling(MLP):
            def forward(self, X):
                return super().forward(X.mul_(2) if in_place else 2 * X)

        return fit(Doubling).predict_proba(X)

    np.testing.assert_array_equal(doubling(True), doubling(False))


def test_a_module_may_return_more_and_keep_what_it_computed():
    class Attentive(Net):
        def forward(self, X):
            self.attention = super().forward(X)
            return self.attention, X

    model, expected = fit(Attentive), fit(Net)
    np.testing.assert_array_equal(model.transform(X), expected.transform(X))
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


def test_module_arguments_in_a_grid():
    model = IRMClassifier(Net, max_epochs=3, optimizer__amsgrad=True)
    search = GridSearchCV(model, {"module__width": [2, 7]}, cv=2, error_score="raise")
    best = search.fit(X, with_environments(y, groups)).best_estimator_
    assert best.module_.hidden.out_features == search.best_params_["module__width"]
    assert clone(best).get_params()["optimizer__amsgrad"]
    assert "module__width" not in model.get_params()


@pytest.mark.parametrize("module", [ConvNet, ConvLSTM])
def test_convolutional_modules_learn_a_frequency(module):
    rng = np.random.default_rng(0)
    fast = rng.random(240) < 0.5
    phase = np.arange(32) * np.where(fast, 0.9, 0.3)[:, None, None]
    windows = np.sin(phase + rng.uniform(0, 7, (240, 3, 1)))
    model = fit(module, windows[:120], fast[:120], penalty_weight=0, max_epochs=30)
    assert model.score(windows[120:], fast[120:]) > 0.95
    with pytest.raises(ValueError, match=r"fitted on rows of shape \(3, 32\)"):
        model.predict(windows[:, :, :30])
    assert fit(module, windows[:120, 0], max_epochs=2).input_shape_ == (32,)


def test_history_has_the_risks_and_the_rise_of_the_penalty():
    model = fit(max_epochs=30, warmup_fraction=0.5, penalty_weight=100, cv=None)
    weights = model.history_[:, "penalty_weight"]
    assert weights[:15] == [0] * 15
    assert np.all(np.diff(weights[14:20]) > 0)
    assert weights[19:] == [100] * 11
    last = model.history_[-1]
    assert last["train_loss"] == pytest.approx(
        last["train_risk"] / 100 + last["train_penalty"], abs=2e-3
    )
    losses = -np.log(model.predict_proba(X)[np.arange(120), (y == "yes").astype(int)])
    expected = {name: losses[groups == name].mean() for name in set(groups)}
    assert last["train_risks"] == pytest.approx(expected, abs=0.01)


def test_no_penalty_is_the_same_pooled_training_for_all_objectives():
    one_environment = IRMClassifier(penalty_weight=0, max_epochs=10, random_state=0)
    one_environment.set_params(cv=None)
    expected = one_environment.fit(X, y, groups=["a"] * 120).predict_proba(X)
    for cls in (IRMClassifier, VRExClassifier, GroupDROClassifier):
        model = fit(cls=cls, penalty_weight=0, cv=None)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)


def test_rows_of_zero_weight_do_not_count():
    wild = np.vstack([X, 1e6 * X[:30]]), np.r_[y, y[30:60]], np.r_[groups, ["new"] * 30]
    model = IRMClassifier(max_epochs=10, random_state=0)
    model.fit(*wild, sample_weight=np.arange(150) < 120)
    np.testing.assert_allclose(
        model.predict_proba(X), fit().predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize(
    "stopping",
    [{"early_stopping": True}, {"callbacks": [EarlyStopping(patience=2)]}],
)
def test_early_stopping_waits_for_the_full_penalty(stopping):
    noise = np.random.default_rng(1).random(120) < 0.5
    model = fit(y=noise, max_epochs=200, penalty_weight=2, weight_decay=0, **stopping)
    assert model.n_epochs_ < 200
    assert model.history_[-3:, "penalty_weight"] == [2] * 3
    assert set(model.history_[-1]["valid_risks"]) == set(groups)


def test_skorch_callbacks(tmp_path):
    rates = []
    callbacks = [
        ("accuracy", EpochScoring("accuracy", lower_is_better=False)),
        EpochScoring("roc_auc", on_train=True, name="auc"),
        Call(lambda net: rates.append(net.optimizer_.param_groups[0]["lr"])),
        LRScheduler("StepLR", step_size=1, gamma=0.5),
        GradientNormClipping(1.0),
        Checkpoint(dirname=tmp_path, load_best=True, f_history=None),
    ]
    model = fit(callbacks=callbacks, lr=0.1, callbacks__accuracy__name="held_out")
    assert rates == pytest.approx(0.1 * 0.5 ** np.arange(10))
    assert model.history_[-1, "held_out"] > 0.6
    assert model.history_[-1, "auc"] > 0.8
    assert (tmp_path / "params.pt").exists()
    assert not hasattr(callbacks[1], "best_score_")


@pytest.mark.parametrize(
    "params",
    [
        {"optimizer": torch.optim.SGD, "lr": 0.1, "optimizer__momentum": 0.9},
        {"optimizer": torch.optim.AdamW},
        # Its curvature estimate needs a loss that stays the same between steps.
        {
            "optimizer": torch.optim.LBFGS,
            "optimizer__line_search_fn": "strong_wolfe",
            "max_epochs": 3,
            "penalty_weight": 0,
        },
    ],
)
def test_other_optimizers(params):
    assert fit(**{"max_epochs": 30, "penalty_weight": 1} | params).score(X, y) > 0.75


def test_fits_repeat_in_threads_and_leave_global_generators_alone():
    def run(seed):
        module, params = (Net, {}) if seed % 2 else (None, {"module__dropout": 0.3})
        return fit(module, random_state=seed, batch_size=30, **params).predict_proba(X)

    state = torch.get_rng_state()
    expected = [run(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(run, range(4))), expected)
    assert not np.array_equal(expected[0], expected[2])
    assert torch.equal(state, torch.get_rng_state())


def test_another_thread_that_draws_changes_nothing():
    def draw_elsewhere(net):
        thread = threading.Thread(target=torch.rand, args=[3])
        thread.start()
        thread.join()

    with torch.random.fork_rng():
        disturbed = fit(Net, callbacks=[Call(draw_elsewhere)], max_epochs=20)
    expected = fit(Net, max_epochs=20).predict_proba(X)
    np.testing.assert_array_equal(disturbed.predict_proba(X), expected)


def test_a_thread_that_draws_all_the_time_and_a_fit_ignore_each_other():
    expected = fit(module__dropout=0.3).predict_proba(X)
    with torch.random.fork_rng(), ThreadPoolExecutor(1) as pool:
        torch.manual_seed(0)
        fitting, drawn = pool.submit(fit, module__dropout=0.3), []
        while not fitting.done():
            drawn.append(torch.rand(1).item())
        torch.manual_seed(0)
        assert drawn == [torch.rand(1).item() for _ in drawn]
    np.testing.assert_array_equal(fitting.result().predict_proba(X), expected)


class Noisy(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.out = kind, nn.Linear(4, 1)
        nn.init.orthogonal_(self.out.weight)
        self.lstm = nn.LSTM(2, 2, 2, dropout=0.5, batch_first=True)
        self.attention = nn.TransformerEncoderLayer(2, 1, 4, 0.5, batch_first=True)

    def forward(self, X):
        X = X.view(-1, 2, 2)
        draw = {
            "lstm": lambda: self.lstm(X)[0],
            "attention": lambda: self.attention(X),
            "channels": lambda: nn.functional.dropout1d(X),
            "alpha": lambda: nn.functional.alpha_dropout(X, training=True),
            "rrelu": lambda: nn.functional.rrelu(X, training=True),
            "gumbel": lambda: nn.functional.gumbel_softmax(X),
            "gamma": lambda: torch.distributions.Gamma(X.exp(), 1).rsample(),
            "shuffle": lambda: X[torch.randperm(len(X))],
            "like": lambda: torch.rand_like(X),
        }[self.kind]
        return self.out((X + draw() if self.training else X).flatten(1))


KINDS = ["lstm", "attention", "channels", "alpha", "rrelu", "gumbel", "gamma", "like"]


@pytest.mark.parametrize("kind", [*KINDS, "shuffle", "script"])
def test_every_kind_of_draw_follows_random_state(kind):
    module, params = Noisy, {"module__kind": kind}
    if kind == "script":
        with warnings.catch_warnings(action="ignore"):  # deprecated, and still about
            scripted = torch.jit.script(nn.Dropout())
        module, params = nn.Sequential(scripted, nn.Linear(4, 1)), {}
    state = torch.get_rng_state()
    first, again, other = (
        fit(module, random_state=seed, max_epochs=14, **params).history_[
            :, "train_risk"
        ]
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "cls", [IRMClassifier, VRExClassifier, GroupDROClassifier, IRMRegressor]
)
def test_torchs_default_dtype_may_be_float64(cls):
    target = X[:, 0] if cls is IRMRegressor else y
    module = nn.Linear(4, 1)
    settings = {"y": target, "cls": cls, "early_stopping": True, "batch_size": 30}
    expected = fit(module, **settings).history_[:, "valid_loss"]
    torch.set_default_dtype(torch.float64)
    try:
        found = fit(module, **settings).history_[:, "valid_loss"]
        assert fit(**settings).predict(X).shape == (120,)
    finally:
        torch.set_default_dtype(torch.float32)
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_frames_of_other_libraries(library):
    module = pytest.importorskip(library)
    columns = dict(zip("abcd", X.T, strict=True))
    frame = (module.table if library == "pyarrow" else module.DataFrame)(columns)
    model = fit(X=frame)
    assert model.feature_names_in_.tolist() == list("abcd")
    np.testing.assert_allclose(model.predict_proba(frame), fit().predict_proba(X), 1e-5)


def test_a_pickle_holds_no_training_data_and_predicts_without_its_device():
    model = fit(X=np.tile(X, 50), hidden_layer_sizes=())
    assert len(pickle.dumps(model)) < 120 * 200
    assert {each.device.type for each in model.module_.parameters()} == {"cpu"}
    expected = model.predict_proba(np.tile(X, 50))
    loaded = pickle.loads(pickle.dumps(model.set_params(device="cuda")))
    np.testing.assert_allclose(loaded.predict_proba(np.tile(X, 50)), expected, 1e-4)


def test_a_memory_map_is_not_copied(tmp_path):
    shape = (6000, 2, 1000)
    large = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, shape)
    large[::2, 0] = 1
    labels = np.arange(6000) % 2
    model = IRMClassifier(hidden_layer_sizes=(), batch_size=200, max_epochs=1)
    sizes = []

    def record(net):
        sizes.extend(net.history[-1, "batches", :, "train_batch_size"])

    model.set_params(callbacks=[Call(record)], n_blocks=2).fit(large[:4], labels[:4])
    tracemalloc.start()
    model.fit(large, labels).predict(large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.nbytes / 2
    assert max(sizes) == 200
    # torch's memory is not traced.
    assert not Inputs(large, Scaling(), torch.device("cpu")).fits_memory


@pytest.mark.parametrize("callbacks", [[], [EarlyStopping(patience=50)]])
def test_ctrl_c_propagates(callbacks):
    interrupt = Call(lambda net: signal.default_int_handler(signal.SIGINT, None))
    model = IRMClassifier(callbacks=[*callbacks, interrupt])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, groups=groups)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("params", [{"optimizer": torch.optim.SGD}, {}])
def test_divergence_is_an_error(params):
    with pytest.raises(ValueError, match=r"diverged.*Lower lr"):
        fit(y=X[:, 0], cls=IRMRegressor, lr=1e4, **params)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"module": nn.Linear(4, 3)}, r"must return a tensor of shape"),
        ({"module": nn.Sequential(nn.Linear(4, 2), nn.Softmax(1))}, "need logits"),
        ({"module": nn.Sequential(nn.Linear(4, 1), nn.Sigmoid())}, "need logits"),
        ({"module": Squashed}, "need logits"),
        ({"module": Squashed, "cls": IRMRegressor, "y": X[:, 0]}, "ends in sigmoid"),
        ({"module": nn.Linear(5, 1)}, r"fails on a float32 batch of shape \(3, 4\)"),
        ({"module": nn.Embedding(5, 1)}, "integer codes"),
        ({"module": nn.Linear(4, 1).requires_grad_(False)}, "no parameter to train"),
        ({"module": nn.Linear}, "module__name=value"),
        ({"module": ConvNet, "X": X.reshape(-1, 1, 2, 2)}, "For images"),
        ({"module": ConvNet, "X": X.reshape(-1, 4, 1)}, "channels come last"),
        ({"module": ConvLSTM, "X": np.zeros((120, 250, 3))}, "channels come last"),
        ({"hidden_layer_sizes": (4, 0)}, "positive integers"),
        ({"epochs": 3}, "no parameter 'epochs'"),
        ({"y": ["yes"] * 120}, "only one class"),
        ({"y": X[:, 0]}, "needs a regressor"),
        ({"y": pd.to_timedelta(X[:, 0], "D"), "cls": IRMRegressor}, "divide by a unit"),
        ({"class_weight": {"yes": -1}}, "not negative"),
        ({"early_stopping": True, "validation_fraction": 0.01}, "holds out no row"),
    ],
)
def test_bad_settings_name_their_cause(params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(**params)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 120, "at least 2 environments"),
        (range(120), "identifier"),
        (["a"] * 119 + ["b"], "coarser groups"),
    ],
)
def test_a_penalty_needs_environments_to_compare(labels, message):
    with pytest.raises(ValueError, match=message):
        IRMClassifier().fit(X, y, groups=list(labels))


def test_groups_in_another_order_than_the_frame_are_refused():
    with pytest.raises(ValueError, match="order"):
        IRMClassifier().fit(pd.DataFrame(X), y, groups=pd.Series(groups)[::-1])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_missing_device_is_named():
    with pytest.raises(ValueError, match="device='cuda' is not available"):
        fit(device="cuda")
