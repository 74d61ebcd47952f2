"""Score a search's candidates by accuracy and by invariance at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRequest

from .._core.environments import Environments, read_subjects, without_environments
from .._core.routing import for_scorer
from .._core.scorers import Scoring
from .._core.sklearn_private import _num_samples
from .._core.targets import read_target_for
from ._invariance import InvarianceResult, invariance_test
from ._scorer import EnvironmentScorer, apply_scorer, read_scored_rows


class _InvarianceScorer(EnvironmentScorer):
    maker = "invariance_scorer"

    def get_metadata_routing(self) -> MetadataRequest:
        request = super().get_metadata_routing()
        request.score.add_request(param="subjects", alias=True)
        return request

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        subjects: Any = None,
    ) -> dict[str, float]:
        environments, metadata = read_scored_rows(X, y, groups, sample_weight)
        if environments.n_environments < 2:
            raise ValueError(
                f"{self!r} compares environments, but these held-out rows come from "
                "one. Hold out rows of all of them, as cv=KFold(3, shuffle=True) does."
            )
        people = None if subjects is None else read_subjects(X, y, subjects)
        y, model = without_environments(y), for_scorer(estimator, metadata)
        result = _test_predictions(model, X, y, environments, people)
        family = read_target_for([estimator], y, multi_output=True).family
        constant = family.constant_model().fit(X, y, sample_weight)
        scorer = check_scoring(estimator, self.scoring)
        return {
            "score": apply_scorer(scorer, estimator, X, y, metadata),
            "constant_score": apply_scorer(scorer, constant, X, y, metadata),
            "effect_size": result.effect_size,
            "pvalue": result.pvalue,
        }


def _test_predictions(
    estimator: Any, X: Any, y: Any, groups: Environments, subjects: Environments | None
) -> InvarianceResult:
    if is_classifier(estimator):
        # A rare class may be missing from a split's training rows.
        labels = np.asarray(y).ravel()
        known = np.flatnonzero(np.isin(labels, estimator.classes_))
        return invariance_test(
            labels[known],
            estimator.predict_proba(X)[known],
            groups.take(known),
            subjects=subjects and subjects.take(known),
            labels=estimator.classes_,
        )
    targets = np.asarray(y).reshape(_num_samples(y), -1)
    predictions = np.asarray(estimator.predict(X)).reshape(targets.shape)
    results = [
        invariance_test(*pair, groups, subjects=subjects, target_type="continuous")
        for pair in zip(targets.T, predictions.T, strict=True)
    ]
    pvalues, effect_sizes = zip(*results, strict=True)
    return InvarianceResult(min(1.0, len(pvalues) * min(pvalues)), max(effect_sizes))


def invariance_scorer(scoring: Scoring = None) -> Callable[..., dict[str, float]]:
    """Make a scorer that also tests held-out predictions for invariance.

    Give it to a search with ``refit=refit_invariant``. Each test set must hold rows
    of several environments, as with ``cv=KFold(3, shuffle=True)``. A classifier
    needs ``predict_proba``.

    Parameters
    ----------
    scoring : str, callable or None, default=None
        A scikit-learn scorer or its name; None uses the estimator's ``score``.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y, groups=None)``, which requests ``groups`` and
        ``subjects``. It returns a dict: the ``score``, a constant predictor's
        ``constant_score``, and the ``effect_size`` and ``pvalue`` of
        :func:`invariance_test`. Of several targets, the least invariant counts.
        ``sample_weight`` weighs the two scores.

    See Also
    --------
    refit_invariant : The rule that reads these scores.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcausalrobust import invariance_scorer
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, _ = make_two_bit(random_state=0)
    >>> model = LogisticRegression().fit(X, y)
    >>> scores = invariance_scorer()(model, *make_two_bit(random_state=1))
    >>> print(scores["score"] > 0.8, scores["pvalue"] < 0.001)
    True True
    """
    return _InvarianceScorer(scoring)
