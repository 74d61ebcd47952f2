"""
Coyote or raccoon at a new camera
=================================

Train a linear head on frozen ResNet-18 features from two camera traps, and test it on
a third, as in Cloudera Fast Forward (2020). The images are a subset of iWildCam 2019::

    pip install "skcausalrobust[examples]"
    python examples/wildcam.py FOLDER --output wildcam_output

``FOLDER/wildcam`` holds ``labels.csv``, with the columns ``file, camera, split,
label``, and an archive ``camera_<number>.zip`` for each camera. Every setting is
fixed, or chosen on the training cameras. The curves show the test camera by epoch,
but the last epoch is always the one kept.
"""

import argparse
import zipfile
from pathlib import Path
from typing import Any

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback
from tqdm import tqdm

from skcausalrobust import (
    IRMClassifier,
    LeaveDatasetsOut,
    refit_worst_split,
    with_environments,
)

SIDE = 224
METRICS = {"Accuracy": accuracy_score, "Balanced accuracy": balanced_accuracy_score}


class Backbone:
    """A frozen image model that turns RGB images into feature vectors."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForImageClassification

        self.name = name
        self.model = AutoModelForImageClassification.from_pretrained(name).base_model

    @torch.no_grad()
    def __call__(self, images: np.ndarray) -> np.ndarray:
        imagenet_mean, imagenet_sd = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
        pixels = (images / 255 - imagenet_mean) / imagenet_sd
        batch = torch.from_numpy(pixels).float().permute(0, 3, 1, 2)
        return self.model(batch).pooler_output.flatten(1).numpy()

    def cached(self, images: np.ndarray, folder: Path) -> np.ndarray:
        path = folder / f"features_{joblib.hash((self.name, images))}.npy"
        if not path.exists():
            starts = tqdm(range(0, len(images), 16), desc="Features")
            np.save(path, np.vstack([self(images[at : at + 16]) for at in starts]))
        return np.load(path)


class RecordScores(Callback):
    """Note in the history how the network does on some sets of rows."""

    def __init__(self, sets: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
        self.sets = sets

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        if len(net.history) % 5 == 0:
            for name, (X, codes) in self.sets.items():
                net.history.record(name, balanced_accuracy_score(codes, net.predict(X)))


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds wildcam/")
    parser.add_argument("--output", type=Path, default=Path("wildcam_output"))
    parser.add_argument("--model", default="microsoft/resnet-18", help="name or folder")
    return parser


def read_images(folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_csv(folder / "wildcam" / "labels.csv")
    images = np.empty((len(table), SIDE, SIDE, 3), dtype=np.uint8)
    for camera, files in table.groupby("camera")["file"]:
        with zipfile.ZipFile(folder / "wildcam" / f"camera_{camera}.zip") as archive:
            for row, file in files.items():
                with Image.open(archive.open(file)) as image:
                    images[row] = image.convert("RGB").resize((SIDE, SIDE))
    return table, images


def tune_heads(X: np.ndarray, y: pd.Series) -> dict[str, IRMClassifier]:
    """Tune the pooled head by leaving a training camera out.

    IRM cannot be fitted to the one camera that is left, so it takes the same
    settings, and its default penalty.
    """
    head = IRMClassifier(hidden_layer_sizes=(), class_weight="balanced", random_state=0)
    search = GridSearchCV(
        clone(head).set_params(penalty_weight=0),
        {"weight_decay": [0.001, 0.01, 0.1, 1, 10], "standardize": [True, False]},
        scoring="balanced_accuracy",
        cv=LeaveDatasetsOut(),
        refit=refit_worst_split,
        error_score="raise",
    ).fit(X, y)
    print("Chosen on the training cameras:", search.best_params_)
    return {
        "Pooled": clone(search.best_estimator_),
        "IRM": head.set_params(**search.best_params_),
    }


def plot_curves(heads: dict[str, IRMClassifier], names: list[str], path: Path) -> None:
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    for label, head in heads.items():
        history = pd.DataFrame(head.history_).set_index("epoch")
        for ax, name in zip(axes, names, strict=False):
            ax.plot(history[name].dropna(), label=label)
            ax.set(
                title=name, xlabel="Epoch", ylabel="Balanced accuracy", ylim=(0.4, 1)
            )
        axes[2].plot(history["train_penalty"])
    axes[2].set_yscale("symlog", linthresh=1e-6)
    axes[2].set(title="IRM penalty on the training cameras", xlabel="Epoch")
    for ax in axes:
        ax.axvline(head.warmup_fraction * head.n_epochs_, color="grey", linestyle=":")
    axes[0].lines[-1].set_label("End of the warm-up")
    axes[0].legend(loc="lower right")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argument_parser("Test pooled training and IRM at a new camera.")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    table, images = read_images(args.data)
    features = Backbone(args.model).cached(images, args.output)
    train = (table["split"] == "train").to_numpy()
    X, X_test, y_test = features[train], features[~train], table["label"][~train]
    y = with_environments(table["label"], table["camera"])[train]

    heads = tune_heads(X, y)
    plain = IRMClassifier(hidden_layer_sizes=())
    models = {
        "Always the training majority": DummyClassifier(),
        "Always raccoon": DummyClassifier(strategy="constant", constant="raccoon"),
        "Pooled, untuned": clone(plain).set_params(penalty_weight=0),
        "IRM, untuned": plain,
    } | {f"{name}, class-balanced and tuned": head for name, head in heads.items()}
    rows = []
    for name, model in models.items():
        for seed in range(args.seeds):
            predicted = model.set_params(random_state=seed).fit(X, y).predict(X_test)
            scores = {key: 100 * f(y_test, predicted) for key, f in METRICS.items()}
            rows.append({"Model": name} | scores)
    by_model = pd.DataFrame(rows).groupby("Model", sort=False)
    scores = by_model.agg(lambda values: f"{values.mean():.1f} ± {values.sem():.1f}")
    print(scores.to_markdown())

    _, codes = np.unique(table["label"], return_inverse=True)
    sets = {
        "Training cameras": (X, codes[train]),
        "Test camera": (X_test, codes[~train]),
    }
    for head in heads.values():
        head.set_params(callbacks=[RecordScores(sets)], random_state=0).fit(X, y)
    plot_curves(heads, list(sets), args.output / "curves.png")
    print("Wrote", args.output / "curves.png")


if __name__ == "__main__":
    main()
