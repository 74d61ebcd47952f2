"""Fit a user's model on some rows, and predict others."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from .aliases import Floats, Indices, Split, Values
from .data import Dataset, Metadata, take_metadata
from .families import RISK, RISK_SCORE, Family
from .frames import take_columns, take_rows
from .hazards import risk_scores, risks_by
from .nesting import takes_kernel
from .progress import parallel_map
from .routing import fit_model, responder


@dataclass(frozen=True)
class Fitted:
    """A model fitted on some rows, which answers for the classes of all rows."""

    model: Any
    family: Family
    kernel_columns: Indices | None = None  # the training rows, if X is a kernel
    _responders: dict[str, Any] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_responders": {}}

    def inputs(self, data: Dataset, rows: Indices) -> tuple[Any, Metadata]:
        X = take_rows(data.X, rows)
        if self.kernel_columns is not None:
            X = take_columns(X, self.kernel_columns)
        return X, take_metadata(data.metadata, rows)

    def respond(self, method: str, X: Any, metadata: Metadata) -> Values:
        if method == RISK_SCORE:
            return risk_scores(self.model, X, metadata)
        if method == RISK:
            return risks_by(self.model, X, metadata, self.family.horizon)
        if method not in self._responders:
            self._responders[method] = responder(self.model, method)
        output = np.asarray(self._responders[method](X, metadata))
        return self.family.completed(output, method, self.model)

    def predict(self, X: Any, metadata: Metadata) -> Floats:
        """Return the family's prediction, such as quantities or probabilities."""
        respond = partial(self.respond, X=X, metadata=metadata)
        return self.family.predict(self.model, respond)


def fit_rows(estimator: Any, data: Dataset, rows: Indices | None = None) -> Fitted:
    """Fit a clone on some rows, or on all."""
    model = clone(estimator, safe=False)
    if rows is None:
        fit_model(model, data.X, data.y, data.metadata)
        return Fitted(model, data.target.family)
    fitted = Fitted(model, data.target.family, rows if takes_kernel(model) else None)
    X, metadata = fitted.inputs(data, rows)
    fit_model(model, X, take_rows(data.y, rows), metadata)
    return fitted


def cross_fit(
    estimator: Any,
    data: Dataset,
    splits: list[Split],
    *,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> tuple[list[Fitted], Floats]:
    """Return each split's model, and their predictions for the rows held out."""
    results = parallel_map(
        _fit_and_predict,
        [(estimator, data, *split) for split in splits],
        n_jobs=n_jobs,
        description="Cross-fitting",
        verbose=verbose,
    )
    predictions = np.full((len(data), results[0][1].shape[1]), np.nan)
    for (_, test), (_, predicted) in zip(splits, results, strict=True):
        predictions[test] = predicted
    return [fitted for fitted, _ in results], predictions


def _fit_and_predict(
    estimator: Any, data: Dataset, train: Indices, test: Indices
) -> tuple[Fitted, Floats]:
    fitted = fit_rows(estimator, data, train)
    try:
        return fitted, fitted.predict(*fitted.inputs(data, test))
    except ValueError as error:
        error.add_note(
            "The model is tried on rows that it was not fitted on, so it must accept "
            "new categories: see its encoder's handle_unknown."
        )
        raise
