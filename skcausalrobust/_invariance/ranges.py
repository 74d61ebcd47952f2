"""Environments from a measured variable, such as time or age.

If y is independent of the variable given some features, it is independent of any
function of it. So a test between its ranges is a valid test of that conditional
independence, and one that assumes no shape for the dependence.
"""

import numpy as np
from scipy import stats

from .._core.environments import Environments, encode_labels
from .._core.environments.measured import split_measurements

_MAX_RANGES = 32


def as_discrete(environments: Environments, environment_type: str) -> Environments:
    """Cut continuous environments at quantiles; leave discrete ones as they are.

    Labels beside a measurement stay, and each is cut into the same ranges.
    """
    if (parts := split_measurements(environments, environment_type)) is None:
        return environments
    labels, values = parts
    n_rows = len(values)
    # More ranges follow faster changes, but spread the evidence more thinly.
    rows_each = n_rows / labels.n_environments
    n_cells = min(max(round(0.6 * rows_each ** (1 / 3)), 2), _MAX_RANGES)
    if environments.n_environments <= n_cells:
        return environments
    n_ranges = max(round(n_cells ** (1 / values.shape[1])), 2)
    quantiles = (stats.rankdata(values, axis=0) - 0.5) / n_rows
    ranges = (quantiles * n_ranges).astype(np.intp)
    return encode_labels(np.column_stack([labels.codes, ranges]))
