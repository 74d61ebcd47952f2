"""The long table that every accelerometer reader returns, and its assembly."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.progress import progress
from ._files import DataFile, PathLike, find_files
from ._parsing import parse_table

Activities = str | Iterable[str] | None

_LABELS = ("subject", "activity", "recording")
_AXES = ["x", "y", "z"]


class Recording(NamedTuple):
    """Consecutive samples of one activity, in the publisher's names and units."""

    subject: str
    activity: Any
    name: str
    values: NDArray
    times: NDArray | None = None


@dataclass(frozen=True)
class SensorFormat:
    """How one publisher stores recordings.

    ``activities`` maps the publisher's labels to the common names. A file whose name
    gives its activity has a group of that name in ``pattern``. ``joined_table`` is the
    name of a CSV file that stands in for the publisher's files.
    """

    dataset: str
    sampling_rate: float
    pattern: str
    expected: str
    activities: Mapping[Any, str]
    read: Callable[[DataFile], Iterable[Recording]]
    to_si: Callable[[NDArray], NDArray] = np.asarray
    joined_table: str | None = None
    joined_names: Mapping[str, str] = field(default_factory=dict)


def load_recordings(
    layout: SensorFormat, path: PathLike, activities: Activities, verbose: int
) -> pd.DataFrame:
    """Read the wanted activities into the long table, ordered by recording."""
    known = set(layout.activities.values())
    if activities is None:
        activities = known
    wanted = {activities} if isinstance(activities, str) else set(activities)
    if not wanted <= known:
        raise ValueError(
            f"{layout.dataset} has no activity {min(wanted - known, key=str)!r}. "
            f"Choose activities from {sorted(known)}."
        )
    recordings = [
        recording
        for recording in _read_all(layout, path, wanted, verbose)
        if layout.activities[recording.activity] in wanted
    ]
    if not recordings:
        raise ValueError(f"{path} holds no samples of {sorted(wanted)}.")
    return _long_table(layout, sorted(recordings, key=lambda r: r.name))


def _read_all(
    layout: SensorFormat, path: PathLike, wanted: set[str], verbose: int
) -> Iterator[Recording]:
    if joined := _find_joined_table(layout, Path(path).expanduser()):
        for file in find_files(joined, re.escape(joined.name), layout.expected):
            yield from _read_joined_table(layout, file)
        return
    files = find_files(path, layout.pattern, layout.expected)
    for file in progress(files, description=layout.dataset, verbose=verbose):
        label = file.parts.get("activity")
        if label is None or layout.activities[label] in wanted:
            yield from layout.read(file)


def _find_joined_table(layout: SensorFormat, path: Path) -> Path | None:
    if layout.joined_table is None:
        return None
    names = [f"{layout.joined_table}.csv", f"{layout.joined_table}.csv.gz"]
    candidates = [path] if path.name in names else [path / name for name in names]
    return next((file for file in candidates if file.is_file()), None)


def _read_joined_table(layout: SensorFormat, file: DataFile) -> Iterator[Recording]:
    frame = parse_table(file, [*_LABELS, *_AXES], text=_LABELS)
    values = frame[_AXES].to_numpy()
    keys = [*_LABELS, "segment"] if "segment" in frame else list(_LABELS)
    for key, rows in frame.groupby(keys, observed=True).indices.items():
        subject, label, name, *segment = map(str, key)
        label = layout.joined_names.get(label.lower(), label.lower())
        if label not in layout.activities:
            raise file.error(f"has the unknown activity {label!r}")
        name += "".join(f"-s{number:0>2}" for number in segment)
        yield Recording(subject, label, name, values[rows])


def split_by_activity(
    file: DataFile,
    name: str,
    labels: pd.Series,
    values: NDArray,
    times: NDArray,
    known: Iterable[int],
) -> Iterator[Recording]:
    """Split a continuous log at each change of label, and drop label 0 (none)."""
    unknown = labels[~labels.isin([0, *known])]
    if len(unknown):
        raise file.error(
            f"has the unknown activity {unknown.iloc[0]} in row {unknown.index[0] + 1}"
        )
    subject = file.parts["subject"]
    changes = np.flatnonzero(np.diff(labels)) + 1
    for rows in np.split(np.arange(len(labels)), changes):
        if label := int(labels.iloc[rows[0]]):
            yield Recording(subject, label, name, values[rows], times[rows])


def _long_table(layout: SensorFormat, recordings: list[Recording]) -> pd.DataFrame:
    lengths = [len(recording.values) for recording in recordings]

    def repeated(labels: list[str]) -> pd.Categorical:
        return pd.Categorical(labels).repeat(lengths)

    # Publishers number their subjects alike, so the prefix keeps joined sets apart.
    prefix = f"{layout.dataset}-"
    times = [
        np.arange(length) / layout.sampling_rate if r.times is None else r.times
        for r, length in zip(recordings, lengths, strict=True)
    ]
    values = np.concatenate([r.values for r in recordings], dtype=np.float64)
    return pd.DataFrame(
        {
            "dataset": repeated([layout.dataset] * len(recordings)),
            "subject": repeated([prefix + r.subject.lstrip("0") for r in recordings]),
            "recording": repeated([prefix + r.name for r in recordings]),
            "activity": repeated([layout.activities[r.activity] for r in recordings]),
            "time": np.concatenate(times, dtype=np.float64),
            **dict(zip(_AXES, layout.to_si(values).T, strict=True)),
            "sampling_rate": float(layout.sampling_rate),
        }
    )
