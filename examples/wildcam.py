"""
Coyote or raccoon at a new camera
=================================

Train a linear head on frozen image features from two camera traps, and test it on a
third. The features are ResNet-18's, as in Cloudera Fast Forward (2020), or those of
DINOv2 (Oquab et al., 2024). The images are a subset of iWildCam 2019::

    pip install "skcausalrobust[examples]"
    python examples/wildcam.py FOLDER --output wildcam_output
    python examples/wildcam.py FOLDER --model facebook/dinov2-small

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
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.class_weight import compute_sample_weight
from skorch.callbacks import Callback
from tqdm import tqdm

from skcausalrobust import (
    IRMClassifier,
    LeaveDatasetsOut,
    refit_worst_split,
    with_environments,
)

SIDE = 224


class Backbone:
    """A frozen image model that turns RGB images into feature vectors."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModel

        self.name = name
        self.model = AutoModel.from_pretrained(name)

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


def balanced_log_score(head: IRMClassifier, X: np.ndarray, y: pd.Series) -> float:
    """A proper score for a new camera, where either class may be the common one."""
    weights = compute_sample_weight("balanced", y)
    return -log_loss(y, head.predict_proba(X), sample_weight=weights)


def tune_heads(X: np.ndarray, y: pd.Series) -> dict[str, IRMClassifier]:
    """Tune the pooled head by leaving a training camera out.

    IRM cannot be fitted to the one camera that is left, so it takes the same
    settings, and its default penalty.
    """
    head = IRMClassifier(hidden_layer_sizes=(), class_weight="balanced", random_state=0)
    search = GridSearchCV(
        clone(head).set_params(penalty_weight=0),
        {"weight_decay": [0.001, 0.01, 0.1, 1, 10], "standardize": [True, False]},
        scoring=balanced_log_score,
        cv=LeaveDatasetsOut(),
        refit=refit_worst_split,
        error_score="raise",
    ).fit(X, y)
    print("Chosen on the training cameras:", search.best_params_)
    return {
        "Pooled": clone(search.best_estimator_),
        "IRM": head.set_params(**search.best_params_),
    }


def accuracies(y: pd.Series, predicted: np.ndarray) -> dict[str, str]:
    """Return percentages, with the standard error of sampling each class's images."""
    right = (y == predicted).groupby(y)
    weights = {"Accuracy": right.size() / len(y), "Balanced accuracy": 0.5}
    return {
        name: f"{(100 * w * right.mean()).sum():.1f} "
        f"± {np.linalg.norm(100 * w * right.sem()):.1f}"
        for name, w in weights.items()
    }


def plot_curves(heads: dict[str, IRMClassifier], names: list[str], path: Path) -> None:
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    for label, head in heads.items():
        history = pd.DataFrame(head.history_).set_index("epoch")
        style = "--" if label == "IRM" else "-"  # the two coincide without a penalty
        for ax, name in zip(axes, names, strict=False):
            ax.plot(history[name].dropna(), style, label=label)
            ax.set(
                title=name, xlabel="Epoch", ylabel="Balanced accuracy", ylim=(0.4, 1)
            )
        axes[2].plot(history["train_penalty"], style)
    axes[2].set_yscale("symlog", linthresh=1e-6)
    axes[2].set(title="IRM penalty on the training cameras", xlabel="Epoch")
    for epoch in history.index[history["penalty_weight"] > 0][:1]:
        for ax in axes:
            ax.axvline(epoch, color="grey", linestyle=":", label="End of the warm-up")
    axes[0].legend(loc="lower right")
    figure.savefig(path, dpi=120)


def main() -> None:
    args = argument_parser("Test pooled training and IRM at a new camera.").parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    table, images = read_images(args.data)
    features = Backbone(args.model).cached(images, args.output)
    train = (table["split"] == "train").to_numpy()
    X, X_test, y_test = features[train], features[~train], table["label"][~train]
    y = with_environments(table["label"], table["camera"])[train]

    heads = tune_heads(X, y)
    plain = IRMClassifier(hidden_layer_sizes=(), random_state=0)
    models = {
        "Always the training majority": DummyClassifier(),
        "Always raccoon": DummyClassifier(strategy="constant", constant="raccoon"),
        "Pooled, untuned": clone(plain).set_params(penalty_weight=0),
        "IRM, untuned": plain,
    } | {f"{name}, class-balanced and tuned": head for name, head in heads.items()}
    scores = {
        name: accuracies(y_test, model.fit(X, y).predict(X_test))
        for name, model in models.items()
    }
    print(pd.DataFrame(scores).T.to_markdown())
    for name, model in models.items():
        if name.startswith("IRM"):
            print(f"{name}: chose a penalty weight of {model.penalty_weight_:g}.")

    _, codes = np.unique(table["label"], return_inverse=True)
    sets = {
        "Training cameras": (X, codes[train]),
        "Test camera": (X_test, codes[~train]),
    }
    for head in heads.values():
        head.set_params(callbacks=[RecordScores(sets)]).fit(X, y)
    plot_curves(heads, list(sets), args.output / "curves.png")
    print("Wrote", args.output / "curves.png")


if __name__ == "__main__":
    main()
