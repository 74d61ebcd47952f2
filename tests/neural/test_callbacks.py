"""skorch's stock callbacks behave as they do in skorch."""

import pickle
from numbers import Real
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from skorch.callbacks import (
    BatchScoring,
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    Freezer,
    LoadInitState,
    LRScheduler,
    PrintLog,
    ProgressBar,
    SacredLogger,
    TensorBoard,
    TrainEndCheckpoint,
)
from skorch.scoring import loss_scoring

from skcausalrobust import IRMClassifier, IRMRegressor

rng = np.random.default_rng(0)
y = rng.integers(2, size=200)
X = 100 + 10 * (2 * y[:, None] + rng.normal(size=(200, 2)))
groups = np.resize(["Oslo", "Lima"], 200)


def fit(*callbacks, cls=IRMClassifier, X=X, **params):
    model = cls(callbacks=callbacks, **{"max_epochs": 6, "random_state": 0} | params)
    return model.fit(X, y, groups=groups)


@pytest.mark.parametrize("on_train", [True, False])
@pytest.mark.parametrize("scoring", [BatchScoring, EpochScoring])
@pytest.mark.parametrize(
    ("cls", "metric"), [(IRMClassifier, "neg_log_loss"), (IRMRegressor, "r2")]
)
def test_caching_does_not_change_a_score(cls, metric, scoring, on_train):
    both = [
        scoring(metric, name=str(cached), on_train=on_train, use_caching=cached)
        for cached in (True, False)
    ]
    # The last step is short, so the weights before and after it are alike.
    last = fit(*both, cls=cls, max_epochs=40, penalty_weight=0).history_[-1]
    assert last["True"] == pytest.approx(last["False"], abs=0.01 if on_train else 1e-6)


def test_uncached_scoring_of_a_memory_map(tmp_path):
    np.save(tmp_path / "X.npy", X)
    scoring = BatchScoring("neg_log_loss", name="score", use_caching=False)
    mapped = fit(scoring, X=np.load(tmp_path / "X.npy", mmap_mode="r"))
    assert mapped.history_[:, "score"] == fit(scoring).history_[:, "score"]


def test_a_scorer_may_iterate_over_its_dataset():
    def accuracy(net, dataset, y=None):
        return np.mean(net.predict(dataset) == [int(label) for _, label in dataset])

    history = fit(EpochScoring(accuracy, name="own"), EpochScoring("accuracy")).history_
    assert history[:, "own"] == history[:, "accuracy"]


def test_loggers_get_numbers():
    writer, experiment = Mock(), Mock()
    model = fit(
        TensorBoard(writer),
        SacredLogger(experiment, log_on_batch_end=True),
        early_stopping=True,
    )
    calls = [call.kwargs for call in writer.add_scalar.call_args_list]
    losses = [c["scalar_value"] for c in calls if c["tag"] == "Loss/valid_loss"]
    assert losses == model.history_[:, "valid_loss"]
    assert all(isinstance(call["scalar_value"], Real) for call in calls)
    assert {type(c.args[1]) for c in experiment.log_scalar.call_args_list} <= {
        int,
        float,
    }
    writer.close.assert_called_once()


def test_print_log_and_progress_bar():
    lines = []
    model = fit(PrintLog(sink=lines.append), ProgressBar(), batch_size=50)
    assert "train_loss" in lines[0]
    assert len(lines) == 2 + 6
    assert model.history_[:, "train_batch_count"] == [4] * 6


class Pruner(Callback):
    def __init__(self, trial, monitor):
        self._trial, self._monitor = trial, monitor

    def on_epoch_end(self, net, **kwargs):
        self._trial.append(net.history[-1, self._monitor])
        if len(self._trial) == 3:
            raise TimeoutError


@pytest.mark.parametrize("monitor", ["valid_acc", "valid_loss"])
def test_a_pruner_reports_to_its_trial_and_ends_the_fit(monitor):
    trial = []
    with pytest.raises(TimeoutError):
        fit(Pruner(trial, monitor))
    assert len(trial) == 3


@pytest.mark.parametrize(
    ("callback", "params", "recorded"),
    [
        (EarlyStopping("valid_acc"), {}, {"valid_loss", "valid_acc"}),
        (EarlyStopping, {"callbacks__it__monitor": "train_loss"}, set()),
        (
            EarlyStopping("train_loss"),
            {"callbacks__it__monitor": "valid_acc"},
            {"valid_loss", "valid_acc"},
        ),
        (
            EpochScoring("f1", on_train=True),
            {"callbacks__it__on_train": False},
            {"valid_loss"},
        ),
        (EarlyStopping(), {"callbacks__it": None}, set()),
        (Callback(), {"callbacks__it": EarlyStopping()}, {"valid_loss"}),
        (
            LRScheduler("ReduceLROnPlateau"),
            {"callbacks__it__monitor": "valid_loss"},
            {"valid_loss"},
        ),
    ],
)
def test_rows_are_held_out_for_the_monitor_in_force(callback, params, recorded):
    before = pickle.dumps((callback, params))
    last = fit(("it", callback), **params).history_[-1]
    assert {"valid_loss", "valid_acc"} & set(last) == recorded
    assert pickle.dumps((callback, params)) == before


def test_the_patience_of_early_stopping_can_be_set():
    params = {"early_stopping": True, "penalty_weight": 0, "lr": 1e-9, "max_epochs": 20}
    assert fit(**params).n_epochs_ == 20
    assert fit(callbacks__EarlyStopping__patience=2, **params).n_epochs_ == 3


def is_ninth(net):
    return len(net.history) == 9 and net.history[-1, "valid_loss"] > 0


def test_a_checkpoint_restores_the_epoch_that_it_chose(tmp_path):
    checkpoint = Checkpoint(
        is_ninth,
        f_params="{last_epoch[epoch]}.pt",
        f_pickle="net.pkl",
        dirname=tmp_path,
        load_best=True,
    )
    model = fit(checkpoint, max_epochs=12)
    assert model.module_.head.bias == torch.load(tmp_path / "9.pt")["head.bias"]
    assert set(model.history_[-1, "valid_risks"]) == set(groups)
    saved = pickle.loads((tmp_path / "net.pkl").read_bytes())
    # The saved net is not calibrated, so its logits differ by a scale and an offset.
    logits = saved.scores(X)[:, 0]
    assert np.ptp(model.decision_function(X) - model.output_scale_ * logits) < 1e-4


def test_a_checkpoint_holds_the_whole_module(tmp_path):
    model = fit(TrainEndCheckpoint(dirname=tmp_path))
    saved = torch.load(tmp_path / "train_end_params.pt")
    torch.testing.assert_close(saved, model.module_.state_dict())


def test_a_checkpoint_holds_the_base_rate(tmp_path):
    callbacks = [TrainEndCheckpoint(dirname=tmp_path)]
    model = IRMClassifier(penalty_weight=0, callbacks=callbacks, random_state=0)
    model.fit(X, X[:, 0] > 130, groups=groups)
    assert abs(model.output_offset_[0]) < 0.5


def test_a_scorer_may_ask_for_skorchs_own_loss():
    own = EpochScoring(loss_scoring, name="own", use_caching=False)
    history = fit(own, penalty_weight=0).history_
    assert history[:, "own"] == pytest.approx(history[:, "valid_risk"], abs=1e-5)


def test_a_fit_resumes_from_a_checkpoint(tmp_path):
    end = TrainEndCheckpoint(dirname=tmp_path)
    first = fit(end, LoadInitState(end), penalty_weight=0)
    second = fit(end, LoadInitState(end), Freezer("body*", at=7), penalty_weight=0)
    assert second.history_[:6, "train_risks"] == first.history_[:, "train_risks"]
    assert second.n_epochs_ == 12
    assert second.module_.body[1].weight.equal(first.module_.body[1].weight)


def test_a_scheduler_may_step_with_each_batch():
    scheduler = LRScheduler("StepLR", step_every="batch", step_size=1, gamma=0.5)
    history = fit(scheduler, lr=0.1, batch_size=50).history_
    assert history[0, "batches", :, "event_lr"] == [0.1, 0.05, 0.025, 0.0125]
