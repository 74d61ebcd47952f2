"""The parameters and the table that the sensor readers document alike."""

from .._core.docstrings import fill_docstring

_ACTIVITIES = """\
    activities : str or list of str, default=None
        The activities to keep, by default all: see the guide to data sets.
"""

_VERBOSE_AND_RETURNS = """\
    verbose : int, default=0
        Show progress.

    Returns
    -------
    samples : DataFrame
        ``dataset, subject, recording, activity``, ``time`` in seconds, ``x, y, z`` in
        m/s^2 with gravity, and ``sampling_rate`` in Hz: the input of `make_windows`.
"""

sensor_docs = fill_docstring(
    activities=_ACTIVITIES, verbose_and_returns=_VERBOSE_AND_RETURNS
)
