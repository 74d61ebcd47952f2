"""DSADS, the Daily and Sports Activities of Bilkent University."""

from collections.abc import Iterator

import pandas as pd

from ._docs import sensor_docs
from ._files import DataFile, PathLike
from ._parsing import parse_table
from ._recordings import Activities, Recording, SensorFormat, load_recordings

_NAMES = [
    *("sitting", "standing", "lying", "lying_on_side", "ascending_stairs"),
    *("descending_stairs", "standing_in_elevator", "moving_in_elevator", "walking"),
    *("walking_treadmill_flat", "walking_treadmill_inclined", "running_treadmill"),
    *("stepper", "cross_trainer", "cycling_horizontal", "cycling_vertical", "rowing"),
    *("jumping", "basketball"),
]
_ACTIVITIES = {f"a{number:02}": name for number, name in enumerate(_NAMES, start=1)}
_RIGHT_ARM = [9, 10, 11]


def _read(file: DataFile) -> Iterator[Recording]:
    values = parse_table(file, 45, n_rows=125)[_RIGHT_ARM].to_numpy()
    name = "{activity}-p{subject}-s{segment}".format(**file.parts)
    yield Recording(file.parts["subject"], file.parts["activity"], name, values)


_FORMAT = SensorFormat(
    dataset="dsads",
    sampling_rate=25,
    pattern=(
        rf"(?P<activity>{'|'.join(_ACTIVITIES)})"
        r"/p(?P<subject>\d+)/s(?P<segment>\d+)\.txt"
    ),
    expected="DSADS's files, such as data/a09/p1/s01.txt",
    activities=_ACTIVITIES,
    read=_read,
    joined_table="dsads_right_arm",
    joined_names={name: code for code, name in _ACTIVITIES.items()}
    | {"walking_parking_lot": "a09"},
)


@sensor_docs
def load_dsads(
    path: PathLike, *, activities: Activities = None, verbose: int = 0
) -> pd.DataFrame:
    """Read DSADS: 19 activities of 8 people, on the right arm at 25 Hz.

    Cite Altun, Barshan and Tunçel (2010), *Comparative study on classifying human
    activities with miniature inertial and magnetic sensors*, Pattern Recognition
    43(10). Check the publisher's page for the terms.

    Parameters
    ----------
    path : str or path-like
        The publisher's archive, its folder or a part of it, or a joined table
        ``dsads_right_arm.csv.gz``.
    {activities}
    {verbose_and_returns}
        Each file of 5 s is a recording. Those of the stairs do not join up, and
        joining the others would let the cut give away the activity.

    Examples
    --------
    >>> from skcausalrobust.datasets import load_dsads
    >>> samples = load_dsads("daily+and+sports+activities.zip")  # doctest: +SKIP
    """
    return load_recordings(_FORMAT, path, activities, verbose)
