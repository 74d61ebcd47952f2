"""MHEALTH, of the University of Granada."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ._docs import sensor_docs
from ._download import download
from ._files import DataFile, PathLike
from ._parsing import parse_table
from ._recordings import (
    Activities,
    Recording,
    SensorFormat,
    load_recordings,
    split_by_activity,
)

_URL = "https://archive.ics.uci.edu/static/public/319/mhealth+dataset.zip"
_SHA256 = "16ad0ce709f3f00df18f348610d15bce0884b79e2143f57f446493673f02b8e0"
_NAMES = [
    *("standing", "sitting", "lying", "walking", "ascending_stairs", "waist_bends"),
    *("arm_raises", "knee_bends", "cycling", "jogging", "running", "jumping"),
]
_ACTIVITIES = dict(enumerate(_NAMES, start=1))
_RIGHT_LOWER_ARM = [14, 15, 16]


def _read(file: DataFile) -> Iterator[Recording]:
    frame = parse_table(file, 24)
    name = f"subject{file.parts['subject']}"
    values = frame[_RIGHT_LOWER_ARM].to_numpy()
    times = np.arange(len(frame)) / _FORMAT.sampling_rate
    return split_by_activity(file, name, frame[23], values, times, _ACTIVITIES)


_FORMAT = SensorFormat(
    dataset="mhealth",
    sampling_rate=50,
    pattern=r"mhealth_subject(?P<subject>\d+)\.log",
    expected="MHEALTH's files, such as mHealth_subject1.log",
    activities=_ACTIVITIES,
    read=_read,
)


@sensor_docs
def load_mhealth(
    path: PathLike | None = None,
    *,
    activities: Activities = None,
    data_home: PathLike | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Read MHEALTH: 12 activities of 10 people, on the right lower arm at 50 Hz.

    The publisher asks you to cite Baños et al. (2014), *mHealthDroid: a novel
    framework for agile development of mobile health applications*, IWAAL. The reader
    has been tested on 72 original lines, not on the full files.

    Parameters
    ----------
    path : str or path-like, default=None
        The publisher's archive, its folder, or one log. By default the archive
        (76 MB) is downloaded.
    {activities}
    data_home : str or path-like, default=None
        Where downloads are kept: by default ``$SKCAUSALROBUST_DATA``, else the
        user's cache folder.
    {verbose_and_returns}
        ``ascending_stairs`` is the publisher's "climbing stairs", which may include
        the way down. Samples between activities are left out.

    Examples
    --------
    >>> from skcausalrobust.datasets import load_mhealth
    >>> samples = load_mhealth("MHEALTHDATASET")  # doctest: +SKIP
    """
    if path is None:
        path = download(_URL, _SHA256, data_home, verbose)
    return load_recordings(_FORMAT, path, activities, verbose)
