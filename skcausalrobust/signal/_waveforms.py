"""The power and the shape of waveforms, band by band."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse
from scipy.signal.windows import tukey

from .._core.aliases import Floats
from ._spectra import SMALLEST_SHARE, Complex, is_flat, unit_vectors

# The share of a window that fades in or out, so that its ends add no overtones.
_TAPER = 0.25
# A band with this share of the power holds mostly leakage, which depends on where the
# window starts.
_FAINT_BAND = 1e-4
# Enough for a fundamental with its second and third harmonic.
_MIN_OCTAVES = 3


class Bands:
    """Narrow bands for the power, and octaves for the shape, of windows of one length.

    Neighbours of either kind overlap, so that their gains add up to 1. Signals have
    shape (n_windows, n_signals, n_times).
    """

    def __init__(
        self, step: float, count: int, n_times: int, sampling_rate: float
    ) -> None:
        top = step * count
        # Padding gives every narrow band some bins, however short the window is.
        n_fft = fft.next_fast_len(n_times, real=True)
        self._padding = math.ceil(sampling_rate / step / n_fft)
        self._n_fft = n_fft * self._padding
        self._taper = tukey(n_times + 2, _TAPER)[1:-1]
        self._taper *= np.sqrt(2 / self._n_fft) / np.linalg.norm(self._taper)

        hertz = fft.rfftfreq(self._n_fft, 1 / sampling_rate)
        hertz = hertz[hertz < top + step]
        below, share = np.divmod(hertz / step, 1)
        places = np.r_[below, below + 1].astype(int), np.tile(range(len(hertz)), 2)
        shape = count + 3, len(hertz)
        gains = sparse.csr_array((np.r_[1 - share, share], places), shape)
        self._gains = gains[1:-2]

        centres = _octaves(top, count)
        distances = np.log2(hertz.clip(centres[0], top) / centres[:, None])
        gains = (1 - np.abs(distances)).clip(0)
        self._octave_gains = (gains * self._gains.sum(axis=0))[:, :: self._padding]

    def spectra(self, signals: Floats) -> Complex:
        """Return Fourier coefficients whose squares add up to the variance."""
        tapered = signals - (signals @ self._taper / self._taper.sum())[..., None]
        tapered *= self._taper
        return fft.rfft(tapered, self._n_fft)[..., : self._gains.shape[1]]

    def log_power(self, power: Floats) -> Floats:
        """Gather the squared coefficients into the narrow bands."""
        bands = (self._gains @ power.reshape(-1, power.shape[-1]).T).T
        bands += _FAINT_BAND * bands.sum(axis=1, keepdims=True) + SMALLEST_SHARE
        return np.log(bands).reshape(*power.shape[:-1], -1)

    def analytic(self, spectra: Complex) -> Complex:
        """Return each octave's analytic signal, with a new axis before time."""
        n_octaves, n_bins = self._octave_gains.shape
        # No product of octaves goes past twice the top frequency, so none is aliased.
        shape = *spectra.shape[:2], n_octaves, fft.next_fast_len(2 * n_bins)
        padded = np.zeros(shape, np.complex128)
        bins = spectra[:, :, None, :: self._padding]
        np.multiply(bins, self._octave_gains, out=padded[..., :n_bins])
        return fft.ifft(padded, norm="forward", overwrite_x=True)


# Setting up would take as long as describing some dozens of windows.
bands_for = lru_cache(maxsize=4)(Bands)


def _octaves(top: float, count: int) -> Floats:
    """Return their centres. The lowest takes in all that is slower."""
    n_octaves = max(int(math.log2(count)) - 1, _MIN_OCTAVES)
    return top / 2.0 ** np.arange(n_octaves)[::-1]


def shape_names(frequencies: Floats, is_vector: bool) -> list[str]:
    """Name the columns of a signal's shape. A vector has only the pairs."""
    centres = [f"{hertz:.4g}" for hertz in _octaves(frequencies[-1], len(frequencies))]
    pairs = range(2 * len(centres) - 3)
    terms = [f"{centres[k // 2]}+{centres[(k + 1) // 2]}" for k in pairs]
    if not is_vector:
        terms += [f"{each}+{each}+{each}" for each in centres[:-2]]
        terms += [f"{each}-{each}" for each in centres]
    return [f"{part}_{term}Hz" for term in terms for part in ("cos", "sin")]


def separate_waveforms(windows: NDArray, bands: Bands) -> Floats:
    """Describe each channel in units of its own standard deviation."""
    centred = np.subtract(windows, windows[..., :1], dtype=np.float64)
    mean_square = np.vecdot(centred, centred) / centred.shape[2]
    variance = mean_square - centred.mean(axis=2) ** 2
    flat = is_flat(variance, windows[..., 0].astype(np.float64) ** 2)
    unit = np.sqrt(np.where(flat, np.inf, variance))
    return _each_signal(centred / unit[..., None], bands)


def magnitude_waveform(windows: NDArray, bands: Bands) -> Floats:
    """Describe the length of the vector of channels, in units of its mean."""
    return _each_signal(_relative_lengths(windows)[0], bands)


def gravity_waveforms(windows: NDArray, bands: Bands) -> Floats:
    """Describe the motion along gravity, its magnitude, and the motion across it.

    The last has no direction of its own, so its pairs are dot products, and they are
    set against the vertical signal: that says when in the step the arm swings.
    """
    from ._couplings import plane_couplings  # loads numba

    vectors = np.asarray(windows, dtype=np.float64)
    lengths, gravity = _relative_lengths(vectors)
    turned = _upright(vectors.mean(axis=2)) / gravity @ vectors
    spectra = bands.spectra(np.concatenate([turned[:, :1], lengths, turned[:, 1:]], 1))
    power, octaves = _squares(spectra), bands.analytic(spectra)
    parts = [
        _describe(power[:, :2], octaves, bands).reshape(len(windows), -1),
        bands.log_power(power[:, 2] + power[:, 3]),
        plane_couplings(octaves).view(np.float64),
    ]
    return np.hstack(parts)


def _upright(gravity: Floats) -> Floats:
    """Return Householder's reflections onto axes of which the first points up."""
    up = unit_vectors(gravity)
    sign = np.where(up[:, 0] < 0, -1.0, 1.0)
    normal = unit_vectors(up + sign[:, None] * [1, 0, 0])
    mirror = np.eye(3) - 2 * normal[:, :, None] * normal[:, None]
    return -sign[:, None, None] * mirror


def _describe(power: Floats, octaves: Complex, bands: Bands) -> Floats:
    from ._couplings import scalar_couplings  # loads numba

    shape = scalar_couplings(octaves, power.shape[1]).view(np.float64)
    return np.concatenate([bands.log_power(power), shape], axis=-1)


def _each_signal(signals: Floats, bands: Bands) -> Floats:
    spectra = bands.spectra(signals)
    return _describe(_squares(spectra), bands.analytic(spectra), bands)


def _relative_lengths(windows: NDArray) -> tuple[Floats, Floats]:
    """Return the vectors' lengths over their mean, and that mean."""
    lengths = np.sqrt(np.einsum("wct,wct->wt", windows, windows, dtype=np.float64))
    mean = lengths.mean(axis=1)[:, None, None]
    mean[mean == 0] = 1
    return lengths[:, None] / mean, mean


def _squares(values: Complex) -> Floats:
    return values.real**2 + values.imag**2
