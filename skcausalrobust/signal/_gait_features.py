"""Features of walking that are the same on any accelerometer, worn any way round."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted

from .._core.sklearn_private import Interval, _check_feature_names_in, fit_context
from ._base import WindowTransformer, check_three_axes, refuse_offset, sample_windows
from ._gait import STOP_HZ, describe_gait

_MIN_SECONDS = 2
# Of a window's root mean square. Walking has over 0.9, and centred signals almost 0.
_MIN_GRAVITY_SHARE = 0.25


class GaitFeatures(WindowTransformer):
    r"""Describe the steps in each window of a three-axis accelerometer.

    The 72 features do not change with the sensor's units, nor when it is rotated or
    mirrored, as on the other wrist. They use frequencies below 9 Hz, so they barely
    change with its rate. Their names begin with their family:

    - ``pace``: the step rate, between 0.8 and 3.2 Hz.
    - ``intensity``: power, jerk and rise of the body, relative to gravity.
    - ``harmonic``: shares of power at multiples of the step rate.
    - ``shape``, ``phase``: the asymmetry of a step, and the timing of its overtones.
    - ``regularity``: likeness to the next step and the next stride.
    - ``swing``: motion across gravity, which at the wrist is mostly the arm's.

    Parameters
    ----------
    sampling_rate : float, default=50
        Samples per second in the windows, at least 18.

    Attributes
    ----------
    n_times_ : int
        The length of the windows seen in `fit`.
    n_features_in_ : int
        The number of channels: 3.

    See Also
    --------
    GaitClassifier : The recommended classifier on these features.
    DFTFeatures : Spectra of any signal.

    Notes
    -----
    Nothing is learnt from the data. The features :math:`\phi` of a window :math:`x` are
    built from lengths and dot products, relative to gravity, so that

    .. math:: \phi(c \, Q x) = \phi(x)

    for any gain :math:`c > 0` and any rotation or reflection :math:`Q`.

    References
    ----------
    Hasthanasombat (2022), A causal perspective on model robustness, section 4.4.1,
    argues for building such knowledge into the features. These are not its features,
    which :class:`DFTFeatures` gives.

    Examples
    --------
    A tilted sensor bounces 1.8 times a second, and that step rate is recovered.

    >>> import numpy as np
    >>> from skcausalrobust import GaitFeatures
    >>> bounce = 9.8 + 2 * np.sin(2 * np.pi * 1.8 * np.arange(250) / 50)
    >>> windows = np.outer([0.6, 0.8, 0], bounce)[None]
    >>> gait = GaitFeatures().set_output(transform="pandas")
    >>> np.exp(gait.fit_transform(windows)["pace_step_rate"]).round(2).tolist()
    [1.8]
    """

    _parameter_constraints = {
        "sampling_rate": [Interval(Real, 2 * STOP_HZ, None, closed="left")]
    }

    def __init__(self, sampling_rate: float = 50) -> None:
        self.sampling_rate = sampling_rate

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the windows, and record their shape.

        Parameters
        ----------
        X : array-like of shape (n_windows, 3, n_times)
            At least 2 s of acceleration each, gravity included, in any unit.
        y : None
            Ignored.

        Returns
        -------
        self : GaitFeatures
            The fitted transformer.
        """
        windows = self._validate_windows(X, reset=True)
        check_three_axes(windows, "The description of gait")
        if self.n_times_ < _MIN_SECONDS * self.sampling_rate:
            raise ValueError(
                f"Windows of {self.n_times_} samples at {self.sampling_rate} Hz are "
                f"too short to show a stride. Cut windows of at least {_MIN_SECONDS} "
                "s, or correct sampling_rate."
            )
        _check_acceleration(windows)
        self._names = list(describe_gait(windows[:1], self.sampling_rate))
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """Return the features of each window.

        Parameters
        ----------
        X : array-like of shape (n_windows, 3, n_times)
            Windows of the same shape as in `fit`.

        Returns
        -------
        features : ndarray of shape (n_windows, 72)
            Powers and the step rate are logarithms.
        """
        if getattr(X, "ndim", None) == 3:  # Clearer than a wrong count of "features".
            check_three_axes(np.asarray(X), "The description of gait")
        windows = self._validate_windows(X, reset=False)
        _check_acceleration(windows)
        return self._at_speed(windows, 1.0)

    def _at_speed(self, windows: NDArray, speed: float) -> NDArray[np.floating]:
        """Describe the same movements as if made ``speed`` times as fast."""

        def describe(chunk: NDArray) -> NDArray:
            gravity = chunk.mean(axis=2, keepdims=True, dtype=np.float64)
            faster = gravity + (chunk - gravity) * speed**2
            features = describe_gait(faster, self.sampling_rate * speed)
            return np.column_stack(list(features.values()))

        return self._map_chunks(describe, windows)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> NDArray[np.object_]:
        """Return names such as ``harmonic_vertical_2``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked for its length.

        Returns
        -------
        names : ndarray of str
            One name for each output column.
        """
        check_is_fitted(self, "_names")
        _check_feature_names_in(self, input_features)
        return np.array(self._names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def _check_acceleration(windows: NDArray) -> None:
    assert_all_finite(windows, input_name="X")
    refuse_offset(windows)
    sample = sample_windows(windows)
    gravity = np.linalg.norm(sample.mean(axis=2), axis=1)
    total = np.linalg.norm(sample, axis=(1, 2)) / np.sqrt(sample.shape[2])
    if np.mean(gravity < _MIN_GRAVITY_SHARE * total) > 0.5:
        raise ValueError(
            "Most windows have a mean near zero, so gravity seems to have been taken "
            "out. Gait is described relative to it: pass the acceleration as measured, "
            "not centred, standardised or high-pass filtered."
        )
