"""The UCI heart disease data of four hospitals."""

import numpy as np
import pandas as pd

from ._download import download
from ._files import PathLike, find_files
from ._parsing import parse_table

_URL = "https://archive.ics.uci.edu/static/public/45/heart+disease.zip"
_SHA256 = "b17cd273da9ce1caa4710fce80227ea454d4dbf9fcbc8e6a9121672751563adc"
_N_PATIENTS = {"cleveland": 303, "hungarian": 294, "switzerland": 123, "va": 200}
_COLUMNS = [
    *("age", "sex", "cp", "trestbps", "chol", "fbs", "restecg", "thalach", "exang"),
    *("oldpeak", "slope", "ca", "thal", "num"),
]


def load_heart_disease(
    path: PathLike | None = None, *, data_home: PathLike | None = None, verbose: int = 0
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Read the heart disease data: 920 patients of four hospitals.

    Cite Janosi, Steinbrunn, Pfisterer and Detrano, *Heart Disease*, UCI Machine
    Learning Repository, doi:10.24432/C52P4X. The licence is reported to be CC BY 4.0.

    Parameters
    ----------
    path : str or path-like, default=None
        The publisher's archive, a folder with its ``processed.<hospital>.data``
        files, or one of those. By default the archive is downloaded.
    data_home : str or path-like, default=None
        Where downloads are kept: by default ``$SKCAUSALROBUST_DATA``, else the
        user's cache folder.
    verbose : int, default=0
        Show the progress of a download.

    Returns
    -------
    X : DataFrame of shape (920, 13)
        ``age, sex, cp, trestbps, chol, fbs, restecg, thalach, exang, oldpeak, slope,
        ca, thal``. Missing values are NaN, and so are the zeros that stand for
        missing in cholesterol and blood pressure.
    y : Series
        ``disease``: 1 for any grade of disease, else 0.
    groups : Series
        ``hospital``: ``cleveland``, ``hungarian``, ``switzerland`` or ``va``.

    Examples
    --------
    >>> from skcausalrobust.datasets import load_heart_disease
    >>> X, y, hospital = load_heart_disease("heart+disease.zip")  # doctest: +SKIP
    """
    if path is None:
        path = download(_URL, _SHA256, data_home, verbose)
    pattern = rf"processed\.(?P<hospital>{'|'.join(_N_PATIENTS)})\.data"
    expected = "the heart disease files, such as processed.cleveland.data"
    tables = {}
    for file in find_files(path, pattern, expected):
        hospital = file.parts["hospital"]
        n_rows = _N_PATIENTS[hospital]
        table = parse_table(file, len(_COLUMNS), missing="?", n_rows=n_rows)
        tables[hospital] = table.set_axis(_COLUMNS, axis=1).assign(hospital=hospital)
        if not tables[hospital]["num"].isin(range(5)).all():
            raise file.error("has a diagnosis other than 0 to 4 in its last column")

    frame = pd.concat([tables[name] for name in sorted(tables)], ignore_index=True)
    X = frame[_COLUMNS[:-1]].astype(float)
    X = X.replace({"chol": 0, "trestbps": 0}, np.nan)
    return X, (frame["num"] > 0).astype(int).rename("disease"), frame["hospital"]
