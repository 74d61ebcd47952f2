"""Accelerometer data sets as windows, prepared as in Hasthanasombat (2022, 4.3.3)."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcausalrobust import datasets, make_windows

NAMES = ("wharf", "dsads", "selfback", "pamap2", "mhealth")
THESIS_EXCLUSIONS = ["pamap2-108", "pamap2-109", "wharf-f2", "wharf-f6"]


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


def align_axes(windows: np.ndarray) -> np.ndarray:
    """Order and flip a data set's axes by how much of gravity they carry on average."""
    gravity = windows.mean(axis=(0, 2))
    order = np.argsort(-np.abs(gravity))
    return windows[:, order] * np.sign(gravity[order])[:, None]
