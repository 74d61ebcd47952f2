"""The experiments of Hasthanasombat (2022, chapter 4): training on one data set."""

import time
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
from sensor_data import Task
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skcausalrobust
from skcausalrobust import ConvLSTM, ConvNet, DFTFeatures, IRMClassifier

MAX_FREQUENCIES = (1, 2, 3, 4, 6, 8, 12)
N_ADDED = 128


def pooled_network(module: type | None, seed: int) -> IRMClassifier:
    """All three networks get the same schedule: about 500 steps of 32 windows."""
    return IRMClassifier(
        module,
        penalty_weight=0,
        batch_size=32,
        cv=None,
        class_weight="balanced",
        random_state=seed,
    )


def normalise_amplitude(windows: np.ndarray) -> np.ndarray:
    centred = windows - windows.mean(axis=2, keepdims=True)
    return centred / (centred.std(axis=2, keepdims=True) + 1e-9)


def dft_mlp(seed: int, max_frequency: float = 3) -> Pipeline:
    dft = DFTFeatures(max_frequency=max_frequency)
    return make_pipeline(dft, pooled_network(None, seed))


def deep(module: type, seed: int) -> Pipeline:
    normalise = FunctionTransformer(normalise_amplitude)
    return make_pipeline(normalise, pooled_network(module, seed))


MODELS = {
    "DFT-MLP": dft_mlp,
    "ConvNet": partial(deep, ConvNet),
    "ConvLSTM": partial(deep, ConvLSTM),
}


def fit(model: Pipeline, train: Task) -> Pipeline:
    return model.fit(train.windows, train.activity, groups=train.dataset)


def score(model: Pipeline, task: Task, name: str) -> float:
    test = task.take(task.dataset == name)
    return 100 * balanced_accuracy_score(test.activity, model.predict(test.windows))


def plus_minus(values: pd.Series) -> str:
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}"


def transfer_matrices(task: Task, seeds: range) -> pd.DataFrame:
    """Return each model's matrix, its mean off the diagonal and its training time."""
    fit(dft_mlp(0), task.take(task.dataset == task.names[0]))  # Loads parts of torch.
    tables = {}
    for name, make in MODELS.items():
        matrices = [
            100
            * skcausalrobust.transfer_matrix(
                make(seed),
                task.windows,
                task.activity,
                task.dataset,
                subjects=task.subject,
                scoring="balanced_accuracy",
                n_splits=3,
                random_state=seed,
            )
            for seed in seeds
        ]
        table = pd.concat(matrices).groupby(level=0).agg(plus_minus)
        off_diagonal = ~np.eye(len(table), dtype=bool)
        means = [matrix.to_numpy()[off_diagonal].mean() for matrix in matrices]
        table["off the diagonal"] = [plus_minus(means)] + [""] * (len(table) - 1)
        table["training (CPU s)"] = [
            training_time(make(0), task.take(task.dataset == dataset))
            for dataset in table.index
        ]
        tables[name] = table
    return pd.concat(tables, names=["model", "trained on"]).reset_index()


def training_time(model: Pipeline, train: Task) -> float:
    start = time.process_time()
    fit(model, train)
    return round(time.process_time() - start, 2)


def frequency_sweep(task: Task, seeds: range) -> pd.DataFrame:
    """Return DFT-MLP's mean off the diagonal for each maximum frequency."""

    def transfer(max_frequency: float, seed: int) -> float:
        scores = []
        for name in task.names:
            model = fit(dft_mlp(seed, max_frequency), task.take(task.dataset == name))
            scores += [score(model, task, test) for test in task.names if test != name]
        return np.mean(scores)

    row = {
        f"{hertz} Hz": plus_minus([transfer(hertz, seed) for seed in seeds])
        for hertz in MAX_FREQUENCIES
    }
    return pd.DataFrame([row])


def second_dataset(task: Task, seeds: range) -> pd.DataFrame:
    """Score on a third data set, without and with a few windows of a second one."""

    def scores(model_name: str, seed: int) -> pd.Series:
        make, rng, pairs = MODELS[model_name], np.random.default_rng(seed), []
        alone = {n: fit(make(seed), task.take(task.dataset == n)) for n in task.names}
        for first, second in permutations(task.names, 2):
            rows = task.dataset == first
            others = np.flatnonzero(task.dataset == second)
            rows[rng.choice(others, min(N_ADDED, len(others)), replace=False)] = True
            mixed = fit(make(seed), task.take(rows))
            pairs += [
                (score(alone[first], task, test), score(mixed, task, test))
                for test in task.names
                if test not in (first, second)
            ]
        one, two = np.mean(pairs, axis=0)
        return pd.Series({"one set": one, f"+ {N_ADDED}": two, "gain": two - one})

    table = {
        name: pd.DataFrame([scores(name, seed) for seed in seeds]).agg(plus_minus)
        for name in MODELS
    }
    return pd.DataFrame(table).T.reset_index(names="model")
