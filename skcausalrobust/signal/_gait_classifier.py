"""The recommended model for telling gaits apart on a device that it has not seen."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.aliases import Floats, Indices
from .._core.environments import has_environments, read_environments, read_subjects
from .._core.seeds import as_generator
from .._core.sklearn_private import Interval, fit_context
from .._core.targets import read_target, refuse_records
from ._gait_features import GaitFeatures

_N_LANDMARKS = 400
_SMALLEST_SCALE = 1e-3  # Features are of order 1, so this much is rounding or noise.


class GaitClassifier(ClassifierMixin, BaseEstimator):
    r"""Classify windows of walking, stairs and other gaits, on any accelerometer.

    The recommended pipeline for sensor data: :class:`GaitFeatures`, then logistic
    regression with an RBF kernel on 400 landmark windows. It also trains on a slower
    and a faster copy of each window. Predictions do not depend on the sensor's units
    or orientation.

    Training is pooled. Each class has the same weight; within a class so has each
    environment, and within that each subject, as far as you name them. Probabilities
    are therefore those for equally common classes.

    Parameters
    ----------
    sampling_rate : float, default=50
        Samples per second in the windows, at least 18.
    speed_change : float, default=0.15
        The copies move ``1 + speed_change`` times as fast, and as slowly. 0 makes none.
    gamma : float, default=0.5
        The kernel is ``exp(-gamma * d)``, where ``d`` is the mean squared difference
        of standardised features. Smaller values give a more nearly linear model.
    alpha : float, default=0.0002
        L2 regularisation, relative to the mean loss.
    random_state : int, RandomState or Generator, default=None
        Seeds the choice of landmarks.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    features_ : GaitFeatures
        The fitted transformer.
    n_features_in_ : int
        The number of channels: 3.

    See Also
    --------
    make_windows : Cut recordings at any rate into windows.
    GaitFeatures : The features, for use with another classifier.

    Notes
    -----
    With :math:`\phi` the Nyström approximation of the kernel on the standardised
    features, :math:`\ell` the log loss, and weights :math:`w_i` that sum to 1, the fit
    minimises

    .. math::

        \sum_i w_i \, \ell(y_i, W \phi(x_i) + b) + \frac{\alpha}{2} \|W\|^2.

    No term compares environments, so ``groups`` is optional.

    References
    ----------
    Williams and Seeger (2001), Using the Nyström method to speed up kernel machines.
    The task is that of Hasthanasombat (2022), A causal perspective on model robustness,
    chapter 4.

    Examples
    --------
    >>> import numpy as np
    >>> from skcausalrobust import GaitClassifier
    >>> steps = np.outer(np.linspace(1.5, 2, 20), 2 * np.pi * np.arange(250) / 50)
    >>> smooth, jolting = np.sin(steps), np.sin(steps) + 0.6 * np.sin(2 * steps)
    >>> bounce = 9.8 + 2 * np.vstack([smooth, jolting])
    >>> windows = np.stack([bounce, 0 * bounce, 0 * bounce], axis=1)
    >>> model = GaitClassifier(random_state=0)
    >>> model = model.fit(windows, ["stairs"] * 20 + ["walking"] * 20)
    >>> model.predict(windows[[0, -1], ::-1] / 9.8).tolist()  # turned, and in g
    ['stairs', 'walking']
    """

    __metadata_request__fit = {"groups": True, "subjects": True}

    class_weight = "balanced"  # always, and said as scikit-learn's classifiers do

    _parameter_constraints = {
        **GaitFeatures._parameter_constraints,
        "speed_change": [Interval(Real, 0, 1, closed="both")],
        "gamma": [Interval(Real, 0, None, closed="neither")],
        "alpha": [Interval(Real, 0, None, closed="neither")],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        sampling_rate: float = 50,
        *,
        speed_change: float = 0.15,
        gamma: float = 0.5,
        alpha: float = 2e-4,
        random_state: Any = None,
    ) -> None:
        self.sampling_rate = sampling_rate
        self.speed_change = speed_change
        self.gamma = gamma
        self.alpha = alpha
        self.random_state = random_state

    @fit_context(prefer_skip_nested_validation=True)
    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: Any = None, subjects: Any = None
    ) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like of shape (n_windows, 3, n_times)
            At least 2 s of acceleration each, gravity included, in any unit.
        y : array-like of shape (n_windows,)
            The activity in each window.
        groups : array-like of shape (n_windows,), default=None
            The data set or device of each window. It only sets weights.
        subjects : array-like of shape (n_windows,), default=None
            The person in each window. It only sets weights.

        Returns
        -------
        self : GaitClassifier
            The fitted classifier.
        """
        refuse_records(np.asarray(y))
        windows, labels = validate_data(self, X, y, allow_nd=True)
        weights = _nested_weights(self._strata(X, y, groups, subjects))
        check_classification_targets(labels)
        self.features_ = GaitFeatures(self.sampling_rate).fit(windows)

        speeds = sorted({1 / (1 + self.speed_change), 1.0, 1 + self.speed_change})
        features = np.vstack(
            [self.features_._at_speed(windows, speed) for speed in speeds], dtype=float
        )
        weights = np.tile(weights, len(speeds)) / len(speeds)
        self._mean = weights @ features
        features -= self._mean
        self._scale = np.maximum(np.sqrt(weights @ features**2), _SMALLEST_SCALE)
        features /= self._scale

        n_landmarks = min(_N_LANDMARKS, len(features))
        rng = as_generator(self.random_state)
        landmarks = rng.choice(len(features), n_landmarks, replace=False, p=weights)
        self._kernel = Nystroem(
            gamma=self.gamma / features.shape[1],
            n_components=n_landmarks,
            random_state=0,  # It takes all the landmarks; this only orders them.
        )
        self._kernel.set_output(transform="default").fit(features[landmarks])
        self._linear = LogisticRegression(C=1 / self.alpha, max_iter=1000).fit(
            self._kernel.transform(features), np.tile(labels, len(speeds)), weights
        )
        self.classes_ = self._linear.classes_
        return self

    def _strata(self, X: Any, y: Any, groups: Any, subjects: Any) -> list[Indices]:
        strata = [read_target(y, "classes", multi_output=True).strata]
        if has_environments(y, groups):
            owner = type(self).__name__
            found = read_environments(X, y, groups, owner=owner, min_environments=1)
            strata.append(found.codes)
        if subjects is not None:
            strata.append(read_subjects(X, y, subjects).codes)
        return strata

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_windows, 3, n_times)
            Windows of the same rate and length as in `fit`, in any unit.

        Returns
        -------
        probabilities : ndarray of shape (n_windows, n_classes)
            In the order of ``classes_``.
        """
        check_is_fitted(self, "classes_")
        features = np.asarray(self.features_.transform(X), dtype=float)
        similarities = self._kernel.transform((features - self._mean) / self._scale)
        return self._linear.predict_proba(similarities)

    def predict(self, X: ArrayLike) -> NDArray:
        """Return the most probable class of each window.

        Parameters
        ----------
        X : array-like of shape (n_windows, 3, n_times)
            Windows of the same rate and length as in `fit`, in any unit.

        Returns
        -------
        labels : ndarray of shape (n_windows,)
            Values of ``classes_``.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _nested_weights(strata: list[Indices]) -> Floats:
    """Share a weight of 1 equally at each level in turn, and last among the rows."""
    table = pd.DataFrame(np.column_stack([np.zeros_like(strata[0]), *strata]))
    table["row"] = table.index
    levels = list(table)
    weights = np.ones(len(table))
    for depth in range(1, len(levels)):
        parts = table.groupby(levels[:depth])[levels[depth]].transform("nunique")
        weights /= parts.to_numpy()
    return weights
