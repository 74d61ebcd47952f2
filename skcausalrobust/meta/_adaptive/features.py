"""The features on which a site may have slopes of its own."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.extmath import randomized_svd

from ..._core.aliases import Floats
from ..._core.sklearn_private import _num_samples
from ..._core.tables import TableReader
from .._robust import TableEncoder
from .stages import Stages

# Few labels cannot move more slopes than these, and the time grows with their cube.
_MAX_COMPONENTS, _MAX_SLOPES = 48, 200
_MAX_COLUMNS = 100


class SiteFeatures:
    """The leading components of a table. ``loadings`` has a row for each of ``names``.

    They have equal variances, which sum to one. So a group of near copies gets no more
    weight than one column, and a wide table no more than a narrow one. A model that
    makes its own features shares them as a fitted transformer, ``features_``.
    ``columns`` turns the components of a narrow table back into its columns.
    """

    def __init__(self, stages: Stages, table: Any, n_scores: int, seed: int) -> None:
        self.names: list[str] = []
        self.loadings, self._steps = np.empty((0, 0)), []
        self.columns: Floats = np.empty((0, 0))
        own = getattr(stages.last.model, "features_", None)
        if own is not None and hasattr(own, "transform"):
            table, names = own.transform(table), own.get_feature_names_out()
            self._steps = [own]
        elif stages.holds_features(table):
            names = stages.names(table)
        else:
            return
        reader, encoder = TableReader(strict=False).fit(table), TableEncoder(seed)
        values = encoder.fit_transform(reader.transform(table))
        self._steps += [reader, encoder]
        self.names = encoder.output_names(list(names))
        count = min(_MAX_COMPONENTS, max(_MAX_SLOPES // n_scores, 1), *values.shape)
        directions = randomized_svd(values, count, random_state=seed)[2].T
        variances = (values @ directions).var(axis=0)
        is_real = variances > 1e-12
        directions, variances = directions[:, is_real], variances[is_real]
        # The floor keeps rounding errors from being blown up into components.
        scales = variances + 1e-3 * variances.sum() / count
        self.loadings = directions / np.sqrt(scales * np.sum(variances / scales))
        self._centre = (values @ self.loadings).mean(axis=0)
        self.columns = np.eye(len(variances))
        if values.shape[1] <= _MAX_COLUMNS:
            self.columns = np.linalg.pinv(self.loadings).astype(np.float64)

    def __call__(self, table: Any) -> Floats:
        if not self.loadings.size:
            return np.empty((_num_samples(table), 0))
        return np.asarray(self._encoded(table) @ self.loadings) - self._centre

    def values(self, table: Any) -> Floats:
        """Return all of a table as numbers, or the components of a sparse one."""
        values = self._encoded(table)
        return values @ self.loadings if issparse(values) else values

    def _encoded(self, table: Any) -> Any:
        for step in self._steps:
            table = step.transform(table)
        return table
