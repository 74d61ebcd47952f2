"""PAMAP2, the physical activity monitoring data of DFKI."""

from collections.abc import Iterator

import pandas as pd

from ._docs import sensor_docs
from ._files import DataFile, PathLike
from ._parsing import parse_table
from ._recordings import (
    Activities,
    Recording,
    SensorFormat,
    load_recordings,
    split_by_activity,
)

_ACTIVITIES = {
    1: "lying",
    2: "sitting",
    3: "standing",
    4: "walking",
    5: "running",
    6: "cycling",
    7: "nordic_walking",
    9: "watching_tv",
    10: "computer_work",
    11: "driving",
    12: "ascending_stairs",
    13: "descending_stairs",
    16: "vacuuming",
    17: "ironing",
    18: "folding_laundry",
    19: "house_cleaning",
    20: "soccer",
    24: "rope_jumping",
}
_HAND_16G = [4, 5, 6]


def _read(file: DataFile) -> Iterator[Recording]:
    frame = parse_table(file, 54, missing="NaN")
    name = f"{file.parts['session'] or 'protocol'}-{file.parts['subject']}"
    values, times = frame[_HAND_16G].to_numpy(), frame[0].to_numpy()
    return split_by_activity(file, name, frame[1], values, times, _ACTIVITIES)


_FORMAT = SensorFormat(
    dataset="pamap2",
    sampling_rate=100,
    pattern=r"(?:(?P<session>protocol|optional)/)?subject(?P<subject>\d+)\.dat",
    expected="PAMAP2's files, such as Protocol/subject101.dat",
    activities=_ACTIVITIES,
    read=_read,
)


@sensor_docs
def load_pamap2(
    path: PathLike, *, activities: Activities = None, verbose: int = 0
) -> pd.DataFrame:
    """Read PAMAP2: 18 activities of 9 people, on the dominant wrist at 100 Hz.

    Cite Reiss and Stricker (2012), *Introducing a new benchmarked dataset for activity
    monitoring*, ISWC. The licence is reported to be CC BY 4.0. The reader has been
    tested on one original line, not on the full files.

    Parameters
    ----------
    path : str or path-like
        The publisher's archive (a zip within a zip will do), its folder, or a part of
        it such as ``Protocol``.
    {activities}
    {verbose_and_returns}
        The values are those of the 16 g sensor, NaN where it dropped out. Samples
        between activities are left out.

    Examples
    --------
    >>> from skcausalrobust.datasets import load_pamap2
    >>> samples = load_pamap2("PAMAP2_Dataset.zip")  # doctest: +SKIP
    """
    return load_recordings(_FORMAT, path, activities, verbose)
