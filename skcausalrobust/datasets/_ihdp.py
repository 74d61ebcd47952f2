"""The Infant Health and Development Program, with Hill's simulated outcomes."""

from numbers import Integral
from typing import Any

from .._core.sklearn_private import Interval, validate_params
from ._download import download
from ._files import PathLike, find_files
from ._parsing import parse_table

_URL = (
    "https://raw.githubusercontent.com/AMLab-Amsterdam/CEVAE/master/datasets/IHDP/csv/"
    "ihdp_npci_{}.csv"
)
_SHA256 = {
    1: "2bdc8b94fdf2f669b1d3d49325fd9359d88418566545003867841312a1653411",
    2: "36db2f3d002250bc95e5214477718c939fbe7dfe8df573c4050d8b246d314042",
    3: "bd792ce0642468195b2c3f0cd4c521378d7d52d044f153e844d151a87e067518",
    4: "ac04602a2f052af1211347bcaff87f7bab356a4a7f42f8c6a81edede51549006",
    5: "8f9b3ef4b66e8f9dd240c9851233f4fb483c73c25b6d23c6459c666edb9cd691",
    6: "e05192794201c8a8fe1e4a88f12d3367d3d6b568eadb46365557661bff00712e",
    7: "246684bfc9e1258e5bdc59c3d1c13c0694a331d1f13026ff79f6c4605e6d3678",
    8: "6e88b890ee4ed6274b8ea4285500dd0865ab71e17010ee505f7e2a2d507c4511",
    9: "fe959d86a37be9278ef195fbf139b2b8af1b8246b3518208cd00b295d906a98f",
    10: "b9bce7e081f245b7689a3c2b5e4ed37162dca8cd596e0998b73ddc0ac92a4919",
}
_OUTCOMES = ["y_factual", "y_cfactual", "mu0", "mu1"]
_SITES = ["ark", "ein", "har", "mia", "pen", "tex", "was"]
_COVARIATES = [
    *("bw", "b_head", "preterm", "birth_o", "nnhealth", "momage", "sex", "twin"),
    *("b_marr", "mom_lths", "mom_hs", "mom_scoll", "cig", "first", "booze", "drugs"),
    *("work_dur", "prenatal", *_SITES),
]


@validate_params(
    {"replication": [Interval(Integral, 1, None, closed="left"), None]},
    prefer_skip_nested_validation=True,
)
def load_ihdp(
    path: PathLike | None = None,
    *,
    replication: int | None = None,
    return_outcomes: bool = False,
    data_home: PathLike | None = None,
    verbose: int = 0,
) -> tuple[Any, ...]:
    """Read IHDP: real covariates of 747 children at eight sites, simulated outcomes.

    Cite Hill (2011), *Bayesian nonparametric modeling for causal inference*, JCGS
    20(1). The files are those of the CEVAE repository; no licence for them is known.

    Parameters
    ----------
    path : str or path-like, default=None
        A file ``ihdp_npci_<replication>.csv``, gzipped or not, or a folder or archive
        of them. By default the file is downloaded.
    replication : int, default=None
        Which simulation of the outcomes to read; ten are published. By default the
        one that ``path`` names, else the first.
    return_outcomes : bool, default=False
        Also return the outcomes that only a simulation can know.
    data_home : str or path-like, default=None
        Where downloads are kept: by default ``$SKCAUSALROBUST_DATA``, else the
        user's cache folder.
    verbose : int, default=0
        Show the progress of a download.

    Returns
    -------
    X : DataFrame of shape (747, 26)
        ``treatment``, six standardised covariates, and 19 that are 0 or 1. The last
        seven indicate the site: drop them when sites are the environments.
    y : Series
        ``y_factual``, the simulated outcome under the treatment given.
    groups : Series
        ``site``: the name of the child's indicator, or ``other`` for the eighth.
    outcomes : DataFrame
        ``y_factual``, ``y_cfactual``, and the means ``mu0`` and ``mu1`` without and
        with treatment. Only with ``return_outcomes``.

    Examples
    --------
    >>> from skcausalrobust.datasets import load_ihdp
    >>> X, y, site = load_ihdp("IHDP/csv", replication=3)  # doctest: +SKIP
    """
    number = replication or 1
    if path is None:
        if number not in _SHA256:
            raise ValueError(f"replication must be 1 to 10 to download, not {number}.")
        path = download(_URL.format(number), _SHA256[number], data_home, verbose)
    names_a_file = str(path).lower().endswith((".csv", ".csv.gz"))
    digits = r"\d+" if names_a_file and replication is None else number
    files = find_files(path, rf"ihdp_npci_{digits}\.csv", f"ihdp_npci_{number}.csv")
    columns = ["treatment", *_OUTCOMES, *_COVARIATES]
    (frame,) = (parse_table(file, len(columns), n_rows=747) for file in files)
    frame.columns = columns
    frame["first"] -= 1  # The only indicator that is coded 1 and 2.

    indicators = frame[_SITES]
    site = indicators.idxmax(axis=1).where(indicators.any(axis=1), "other")
    result = frame.drop(columns=_OUTCOMES), frame["y_factual"], site.rename("site")
    return (*result, frame[_OUTCOMES]) if return_outcomes else result
