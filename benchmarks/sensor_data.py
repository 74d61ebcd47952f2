"""Accelerometer data sets as windows, prepared as in Hasthanasombat (2022, 4.3.3)."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.constants import g

from skcausalrobust import datasets, make_windows

NAMES = ("wharf", "dsads", "selfback", "pamap2", "mhealth")
THESIS_EXCLUSIONS = ["pamap2-108", "pamap2-109", "wharf-f2", "wharf-f6"]
# Three more devices, as tables without time stamps: the file, and its rate in Hz.
WRIST_TABLES = {
    "weda": ("weda_wrist.csv.gz", 50),
    "wisdm": ("wisdm2019_watch.csv.gz", 20),
    "umafall": ("umafall.csv.gz", 20),
}
STAIRS = ["ascending_stairs", "descending_stairs"]
OTHER_NAMES_OF_STAIRS = ["stairs", "upstairs", "downstairs"]


class Task(NamedTuple):
    windows: np.ndarray
    activity: np.ndarray
    dataset: np.ndarray
    subject: np.ndarray

    def take(self, rows: np.ndarray) -> "Task":
        return Task(*(column[rows] for column in self))

    @property
    def names(self) -> list[str]:
        return np.unique(self.dataset).tolist()


def load_task(data: Path, names: Sequence[str], activities: Sequence[str]) -> Task:
    """Read ``data/<name>`` for each name. The thesis's sets bring its exclusions."""
    excluded = THESIS_EXCLUSIONS if {"pamap2", "mhealth"} & set(names) else []
    windows, labels = [], []
    for name in names:
        samples = getattr(datasets, f"load_{name}")(data / name, activities=activities)
        samples = samples[~samples["subject"].isin(excluded)]
        cut, cut_labels, skipped = make_windows(samples, return_skipped=True)
        print(
            f"- {name}: {len(cut):,} windows of {cut_labels['subject'].nunique()} "
            f"subjects; {len(skipped)} stretch(es) too short"
        )
        windows.append(align_axes(cut))
        labels.append(cut_labels[["activity", "dataset", "subject"]])
    return Task(np.concatenate(windows), *pd.concat(labels).to_numpy(dtype=str).T)


def load_wrists(data: Path, names: Sequence[str], max_windows: int = 1000) -> Task:
    """Return walking and stairs in either direction, with the axes as recorded."""
    tasks = []
    for name in names:
        samples, rate = _wrist_samples(data, name)
        wanted = ["walking", *STAIRS, *OTHER_NAMES_OF_STAIRS]
        samples = samples[samples["activity"].isin(wanted)]
        windows, labels, _ = make_windows(
            samples, source_rate=rate, return_skipped=True
        )
        activity = np.where(labels["activity"] == "walking", "walking", "stairs")
        subject = np.array([f"{name}-{each}" for each in labels["subject"]])
        task = Task(windows, activity, np.full(len(windows), name), subject)
        kept = np.random.default_rng(0).permutation(len(windows))[:max_windows]
        tasks.append(task.take(np.sort(kept)))
    return Task(*map(np.concatenate, zip(*tasks, strict=True)))


def _wrist_samples(data: Path, name: str) -> tuple[pd.DataFrame, float | None]:
    if name not in WRIST_TABLES:
        load = getattr(datasets, f"load_{name}")
        return load(data / name, activities=["walking", *STAIRS]), None
    file, rate = WRIST_TABLES[name]
    samples = pd.read_csv(data / "wrists" / file)
    if name == "umafall":  # four positions, in g
        samples = samples[samples["position"] == "wrist"]
        samples = samples.assign(**{axis: g * samples[axis] for axis in "xyz"})
    return samples, rate


def align_axes(windows: np.ndarray) -> np.ndarray:
    """Order and flip a data set's axes by how much of gravity they carry on average."""
    gravity = windows.mean(axis=(0, 2))
    order = np.argsort(-np.abs(gravity))
    return windows[:, order] * np.sign(gravity[order])[:, None]
