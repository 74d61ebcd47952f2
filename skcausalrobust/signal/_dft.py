"""Low-frequency spectra of windows."""

import math
from functools import partial
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from .._core.aliases import Floats
from .._core.sklearn_private import (
    Interval,
    StrOptions,
    _check_feature_names_in,
    fit_context,
)
from . import _spectra as spectra
from . import _waveforms as waveforms
from ._base import WindowTransformer, check_three_axes, refuse_offset, sample_windows

_SPECTRA = {
    "separate": spectra.separate_spectra,
    "magnitude": spectra.magnitude_spectrum,
    "gravity": spectra.gravity_spectra,
}
_WAVEFORMS = {
    "separate": waveforms.separate_waveforms,
    "magnitude": waveforms.magnitude_waveform,
    "gravity": waveforms.gravity_waveforms,
}
_MAX_BASIS_SIZE = 10**8
# Each value of a window becomes several complex ones, which must stay in the cache.
_WAVEFORM_CHUNK = 2**15


class DFTFeatures(WindowTransformer):
    r"""Log power of each window at evenly spaced low frequencies, and its shape.

    By default these are the features of Hasthanasombat (2022, section 4.4.1). The
    Fourier transform is evaluated at exactly ``resolution, 2 * resolution, ...,
    max_frequency``, whatever the window's length. Power is divided by the window's
    variance, so units and gain do not matter: a pure tone scores ``log(1) = 0`` at its
    frequency, and a flat window ``log(1e-10)`` everywhere.

    Power cannot tell a quick rise from a quick fall. ``phase=True`` adds features that
    can, and that hardly depend on where in its cycle a window starts. They need a
    ``max_frequency`` of about three times the signal's rhythm.

    Parameters
    ----------
    sampling_rate : float, default=50
        Samples per second in the windows.
    max_frequency : float, default=3.0
        The highest frequency in Hz, at most ``sampling_rate / 2``.
    resolution : float, default=0.25
        The lowest frequency, and the step between frequencies, in Hz.
    axes : {"separate", "magnitude", "gravity"}, default="separate"
        The signals to describe.

        - ``"separate"``: each channel, whatever its own offset and amplitude.
        - ``"magnitude"``: the length of the vector of channels.
        - ``"gravity"``: acceleration along gravity (``vertical``) and across it
          (``horizontal``), as shares of their joint power. Gravity is the window's
          mean, so pass the three axes as measured, not centred.

        The last two do not change when the sensor is rotated or mirrored.
    phase : bool, default=False
        Describe the waveform's shape too. Each power is then that of a band, so
        neighbouring frequencies share a tone's power, and none is lost. For
        ``"magnitude"`` and ``"gravity"`` it is relative to the vector's mean length, so
        it keeps how vigorous a motion is, and ``"gravity"`` adds the magnitude as a
        third signal.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_frequencies,)
        The frequencies in Hz.
    n_times_ : int
        The length of the windows seen in `fit`.
    n_features_in_ : int
        The number of channels, or of columns for 2-D input.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `fit` was given a data frame.

    See Also
    --------
    make_windows : Cut a table of samples into windows.
    GaitClassifier : The recommended model for walking and stairs on a new device.

    Notes
    -----
    For a centred signal :math:`x` of :math:`T` samples at the rate :math:`r`, with
    variance :math:`s^2`, the feature at the frequency :math:`\nu` is

    .. math::

        \log \frac{2}{s^2} \left| \frac{1}{T} \sum_{t=0}^{T-1}
        x_t e^{-2 \pi i \nu t / r} \right|^2.

    With ``phase=True``, let :math:`z` be the analytic signal up to ``max_frequency``,
    scaled to a power of 1, and :math:`z_a` its part in the octave around :math:`a` Hz.
    The octaves halve from ``max_frequency`` down. Each product :math:`p` gives the real
    (``cos``) and the imaginary (``sin``) part of a correlation,

    .. math:: \frac{\operatorname{mean}(p \, \bar z)}
        {\sqrt{\operatorname{mean} |p|^2 + 0.01}}.

    The products are :math:`z_a z_b` for the same or the next octave (named ``a+bHz``),
    :math:`z_a^3` (``a+a+aHz``) and :math:`|z_a|^2` (``a-aHz``). The first kind are
    bicoherences: ``cos`` tells sharp peaks from sharp troughs, and ``sin`` a quick rise
    from a quick fall. Most change sign with the signal, so a channel's gain must be
    positive.

    References
    ----------
    Hasthanasombat (2022), A causal perspective on model robustness, section 4.4.1.

    Examples
    --------
    The three channels swing at 0.75, 1.5 and 2 Hz, and the features find each tone.

    >>> import numpy as np
    >>> from skcausalrobust import DFTFeatures
    >>> time = np.arange(250) / 50
    >>> windows = np.sin(2 * np.pi * np.outer([0.75, 1.5, 2], time))[None]
    >>> dft = DFTFeatures(sampling_rate=50)
    >>> features = dft.fit_transform(windows)
    >>> features.shape
    (1, 36)
    >>> dft.get_feature_names_out()[features[0] > -0.1].tolist()
    ['x_0.75Hz', 'y_1.5Hz', 'z_2Hz']

    A sawtooth has the same power forwards and backwards, but not the same shape.

    >>> ramps = np.stack([time % 1, -time % 1])
    >>> dft = DFTFeatures(max_frequency=8, phase=True).set_output(transform="pandas")
    >>> dft.fit_transform(ramps)["x_sin_1+1Hz"].round(1).tolist()
    [0.4, -0.4]
    """

    _parameter_constraints = {
        "sampling_rate": [Interval(Real, 0, None, closed="neither")],
        "max_frequency": [Interval(Real, 0, None, closed="neither")],
        "resolution": [Interval(Real, 0, None, closed="neither")],
        "axes": [StrOptions(set(_SPECTRA))],
        "phase": ["boolean"],
    }

    def __init__(
        self,
        sampling_rate: float = 50,
        max_frequency: float = 3.0,
        resolution: float = 0.25,
        axes: str = "separate",
        phase: bool = False,
    ) -> None:
        self.sampling_rate = sampling_rate
        self.max_frequency = max_frequency
        self.resolution = resolution
        self.axes = axes
        self.phase = phase

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the settings, and record the shape of the windows.

        Parameters
        ----------
        X : array-like of shape (n_windows, n_channels, n_times)
            The windows. Shape (n_windows, n_times) is one channel.
        y : None
            Ignored.

        Returns
        -------
        self : DFTFeatures
            The fitted transformer.
        """
        assert_all_finite(self._fit(X), input_name="X")
        return self

    @fit_context(prefer_skip_nested_validation=True)
    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None
    ) -> NDArray[np.floating]:
        """Fit and transform, reading the windows once.

        Parameters
        ----------
        X : array-like of shape (n_windows, n_channels, n_times)
            The windows. Shape (n_windows, n_times) is one channel.
        y : None
            Ignored.

        Returns
        -------
        features : ndarray of shape (n_windows, n_features)
            As from `transform`.
        """
        return self._transform(self._fit(X))

    def _fit(self, X: ArrayLike) -> NDArray:
        windows = self._validate_windows(X, reset=True)
        _, n_channels, n_times = windows.shape
        if self.axes == "gravity":
            check_three_axes(windows, "DFTFeatures(axes='gravity')")
        lacks_a_cycle = n_times * self.max_frequency < self.sampling_rate
        if n_times < n_channels and (lacks_a_cycle or _time_comes_first(windows)):
            raise ValueError(
                f"X has {n_channels} channels of only {n_times} samples, so time seems "
                "to come before channels. Its shape must be (n_windows, n_channels, "
                "n_times): pass X.transpose(0, 2, 1)."
            )
        self.frequencies_ = self._frequencies()
        return windows

    def _frequencies(self) -> Floats:
        if self.max_frequency > self.sampling_rate / 2:
            raise ValueError(
                f"max_frequency={self.max_frequency} is past the Nyquist frequency, "
                f"{self.sampling_rate / 2:g} Hz at sampling_rate={self.sampling_rate}. "
                "Lower it, or correct sampling_rate."
            )
        # The slack keeps the last frequency when 0.3 / 0.1 rounds to just below 3.
        count = math.floor(self.max_frequency / self.resolution + 1e-9)
        if count == 0:
            raise ValueError(
                f"resolution={self.resolution} is above max_frequency="
                f"{self.max_frequency}, which leaves no frequency. Lower it."
            )
        if count * self.n_times_ > _MAX_BASIS_SIZE:
            raise ValueError(
                f"{count} frequencies times {self.n_times_} samples a window is past "
                f"the limit of {_MAX_BASIS_SIZE:,}. Use a coarser resolution or "
                "shorter windows."
            )
        return self.resolution * np.arange(1.0, count + 1)

    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """Return the log power of each signal at each frequency, and any shape.

        Parameters
        ----------
        X : array-like of shape (n_windows, n_channels, n_times)
            Windows of the same shape as in `fit`. They are read a few at a time, so
            a memory-mapped array may be larger than memory.

        Returns
        -------
        features : ndarray of shape (n_windows, n_features)
            All features of the first signal, then of the next.
        """
        return self._transform(self._validate_windows(X, reset=False))

    def _transform(self, windows: NDArray) -> NDArray[np.floating]:
        if self.axes == "gravity":
            refuse_offset(windows)
        count = len(self.frequencies_)
        grid = self.frequencies_[0], count, self.n_times_, self.sampling_rate
        if self.phase:
            describe = partial(_WAVEFORMS[self.axes], bands=waveforms.bands_for(*grid))
            return self._map_chunks(describe, windows, _WAVEFORM_CHUNK)
        basis = spectra.fourier_basis(*grid)

        def log_power(chunk: NDArray) -> NDArray:
            shares = _SPECTRA[self.axes](chunk, basis)
            return np.log(np.maximum(shares, spectra.SMALLEST_SHARE))

        return self._map_chunks(log_power, windows)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> NDArray[np.object_]:
        """Return names such as ``x_0.25Hz`` and ``x_sin_0.75+1.5Hz``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The channels' names: by default ``x``, ``y``, ``z``, or ``x0``, ``x1``,
            ... for more than three.

        Returns
        -------
        names : ndarray of str
            One name for each output column.
        """
        check_is_fitted(self)
        names = []
        for signal in self._signal_names(input_features):
            names += [f"{signal}_{each:.10g}Hz" for each in self.frequencies_]
            if self.phase:
                is_vector = self.axes == "gravity" and signal == "horizontal"
                terms = waveforms.shape_names(self.frequencies_, is_vector)
                names += [f"{signal}_{term}" for term in terms]
        return np.array(names, dtype=object)

    def _signal_names(self, input_features: ArrayLike | None) -> list[str]:
        channels = list(_check_feature_names_in(self, input_features))
        if self.axes == "magnitude":
            return ["magnitude"]
        if self.axes == "gravity":
            return ["vertical", *["magnitude"] * bool(self.phase), "horizontal"]
        if len(self._window_shape) == 1:  # The input's columns are times.
            return ["x"]
        if input_features is None and len(channels) <= 3:
            return ["x", "y", "z"][: len(channels)]
        return channels


def _time_comes_first(windows: NDArray) -> bool:
    """A signal changes less from one sample to the next than between channels."""
    sample = sample_windows(windows, 20)
    first, last = (np.abs(np.diff(sample, axis=axis)).sum() for axis in (1, 2))
    return bool(first < 0.9 * last)
