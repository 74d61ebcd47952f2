"""selfBACK wrist50, of Robert Gordon University."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.constants import g

from ._docs import sensor_docs
from ._files import DataFile, PathLike
from ._parsing import parse_table
from ._recordings import Activities, Recording, SensorFormat, load_recordings

_ACTIVITIES = {
    "walk_mod": "walking",
    "walk_slow": "walking_slow",
    "walk_fast": "walking_fast",
    "upstairs": "ascending_stairs",
    "downstairs": "descending_stairs",
} | {name: name for name in ("jogging", "lying", "sitting", "standing")}


def _read(file: DataFile) -> Iterator[Recording]:
    frame = parse_table(file, ["time", "x", "y", "z"], text=("time",))
    text = frame["time"].astype(str)
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if len(unread := np.flatnonzero(dates.isna())):
        raise file.error(
            f"has {text.iloc[unread[0]][:40]!r} in row {unread[0] + 1} instead of a "
            "time such as 2016-04-13 11:12:19.459"
        )
    yield Recording(
        file.parts["subject"],
        file.parts["activity"],
        "{activity}-{subject}".format(**file.parts),
        frame[["x", "y", "z"]].to_numpy(),
        (dates - dates.min()).dt.total_seconds().to_numpy(),
    )


_FORMAT = SensorFormat(
    dataset="selfback",
    sampling_rate=100,
    # The repository also has the thigh, a subset of the people, and merged classes.
    pattern=(
        r"(?<!thigh34/)(?<!wrist34/)(?<![0-8]_class/wrist50/)"
        rf"(?P<activity>{'|'.join(_ACTIVITIES)})/(?P<subject>\d+)\.csv"
    ),
    expected="selfBACK's files, such as raw/9_class/wrist50/upstairs/026.csv",
    activities=_ACTIVITIES,
    read=_read,
    to_si=lambda values: values * g,
    joined_table="selfback_wrist",
)


@sensor_docs
def load_selfback(
    path: PathLike, *, activities: Activities = None, verbose: int = 0
) -> pd.DataFrame:
    """Read selfBACK ``wrist50``: 9 activities of 50 people, on the wrist at 100 Hz.

    The publisher asks you to cite Sani, Wiratunga, Massie and Cooper (2017), *kNN
    sampling for personalised human activity recognition*, ICCBR. No licence is known.

    Parameters
    ----------
    path : str or path-like
        The publisher's repository or its archive, the folder ``raw/9_class/wrist50``
        or a part of it, or a joined table ``selfback_wrist.csv.gz``.
    {activities}
    {verbose_and_returns}
        ``walking`` is the moderate pace. Times come from the files' stamps, whose
        true rate is between 97 and 103 Hz.

    Examples
    --------
    >>> from skcausalrobust.datasets import load_selfback
    >>> samples = load_selfback("Datasets/raw/9_class/wrist50")  # doctest: +SKIP
    """
    return load_recordings(_FORMAT, path, activities, verbose)
