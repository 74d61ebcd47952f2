"""WHARF, the wrist-worn accelerometer recordings of the University of Genoa."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.constants import g

from ._docs import sensor_docs
from ._files import DataFile, PathLike
from ._parsing import parse_table
from ._recordings import Activities, Recording, SensorFormat, load_recordings

_ACTIVITIES = {
    "walk": "walking",
    "climb_stairs": "ascending_stairs",
    "descend_stairs": "descending_stairs",
} | {
    name: name
    for name in (
        *("brush_teeth", "comb_hair", "drink_glass", "eat_meat", "eat_soup"),
        *("getup_bed", "liedown_bed", "pour_water", "sitdown_chair", "standup_chair"),
        "use_telephone",
    )
}


def _read(file: DataFile) -> Iterator[Recording]:
    codes = parse_table(file, 3).to_numpy()
    if not np.isin(codes, range(64)).all():
        raise file.error("has values other than the sensor's codes, 0 to 63")
    parts = file.parts
    yield Recording(parts["subject"], parts["activity"], parts["name"], codes)


_FORMAT = SensorFormat(
    dataset="wharf",
    sampling_rate=32,
    # The *_MODEL folders repeat recordings of the others.
    pattern=(
        r"(?<!_model/)accelerometer-(?P<name>[\d-]+"
        rf"-(?P<activity>{'|'.join(_ACTIVITIES)})-(?P<subject>[fm]\d+))\.txt"
    ),
    expected="WHARF's files, such as Walk/Accelerometer-<time>-walk-f1.txt",
    activities=_ACTIVITIES,
    read=_read,
    to_si=lambda codes: (3 * codes / 63 - 1.5) * g,
    joined_table="wharf",
)


@sensor_docs
def load_wharf(
    path: PathLike, *, activities: Activities = None, verbose: int = 0
) -> pd.DataFrame:
    """Read WHARF: 14 daily activities of 16 people, on the right wrist at 32 Hz.

    Cite Bruno, Mastrogiovanni, Sgorbissa, Vernazza and Zaccaria (2013), *Analysis of
    human behavior recognition algorithms based on acceleration data*, ICRA. The data
    are for your own research: commercial use and redistribution need the authors'
    agreement.

    Parameters
    ----------
    path : str or path-like
        The publisher's archive, its folder or a part of it, or a joined table
        ``wharf.csv.gz``. The ``*_MODEL`` folders are skipped.
    {activities}
    {verbose_and_returns}
        The sensor saturates at 1.5 g.

    Examples
    --------
    >>> from skcausalrobust.datasets import load_wharf
    >>> samples = load_wharf("HMP_Dataset", activities="walking")  # doctest: +SKIP
    """
    return load_recordings(_FORMAT, path, activities, verbose)
