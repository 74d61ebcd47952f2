"""Power spectra at chosen frequencies, as shares of a window's total power.

Windows have shape (n_windows, n_channels, n_times). Spectra have shape
(n_windows, n_signals, n_frequencies), and a pure tone scores 1 at its frequency.
"""

import numpy as np
from numpy.typing import NDArray

from .._core.aliases import Floats, Masks

Complex = NDArray[np.complex128]

# Less of a window's power than this counts as none.
SMALLEST_SHARE = 1e-10
# Variation below this fraction of a signal's level is rounding error, not motion.
_ROUNDING = 1e-14
# A variance above this fraction of the squared mean keeps ten digits in one pass.
_FAINT = 1e-5


def fourier_basis(
    step: float, count: int, n_times: int, sampling_rate: float
) -> Floats:
    """Return columns of cosines, then of sines, then one that takes the mean.

    For a few frequencies a matrix product is faster than an FFT, and is not tied to
    its bins. Between bins a constant would leak in, so the waves are centred.
    """
    slowest = np.exp(2j * np.pi * step / sampling_rate * np.arange(n_times))
    waves = np.broadcast_to(slowest, (count, n_times)).cumprod(axis=0)
    waves -= waves.mean(axis=1, keepdims=True)
    waves *= np.sqrt(2) / n_times
    return np.vstack([waves.real, waves.imag, np.full(n_times, 1 / n_times)]).T


def separate_spectra(windows: NDArray, basis: Floats) -> Floats:
    """Return each channel's spectrum, over that channel's variance."""
    coefficients, mean, variance = _moments(windows, basis)
    return _share(_power(coefficients), variance, mean**2)


def magnitude_spectrum(windows: NDArray, basis: Floats) -> Floats:
    """Return the spectrum of the length of the vector of channels."""
    squares = np.einsum("wct,wct->wt", windows, windows, dtype=np.float64)
    return separate_spectra(np.sqrt(squares, out=squares)[:, None], basis)


def gravity_spectra(windows: NDArray, basis: Floats) -> Floats:
    """Return the spectra along and across the mean vector, over the total variance.

    The transform is linear, so it is the few coefficients that are projected.
    """
    coefficients, mean, variance = _moments(windows, basis)
    up = unit_vectors(mean)
    along = _power((up[:, None] @ coefficients)[:, 0])
    across = np.einsum("wck->wk", _power(coefficients)) - along
    return _share(
        np.stack([along, across], axis=1),
        variance.sum(axis=1, keepdims=True),
        (mean**2).sum(axis=1, keepdims=True),
    )


def unit_vectors(vectors: Floats) -> Floats:
    """Scale each row to length one; a row of zeros stays as it is."""
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(length > 0, length, 1)


def _moments(windows: NDArray, basis: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each channel's Fourier coefficients, mean and variance."""
    signals = np.ascontiguousarray(windows, dtype=np.float64).reshape(-1, len(basis))
    products, variance = _project(signals, basis)
    # A large offset cancels the variance's digits. Taking off the first sample saves
    # them and makes flat signals exactly zero, but is too slow to do for all.
    faint = np.flatnonzero(variance < _FAINT * products[:, -1] ** 2)
    if len(faint):
        first = signals[faint, :1]
        products[faint], variance[faint] = _project(signals[faint] - first, basis)
        products[faint, -1:] += first
    products = products.reshape(*windows.shape[:2], -1)
    return products[..., :-1], products[..., -1], variance.reshape(windows.shape[:2])


def _project(signals: Floats, basis: Floats) -> tuple[Floats, Floats]:
    products = signals @ basis
    return products, np.vecdot(signals, signals) / len(basis) - products[:, -1] ** 2


def _power(coefficients: Floats) -> Floats:
    n_frequencies = coefficients.shape[-1] // 2
    squares = coefficients**2
    return squares[..., :n_frequencies] + squares[..., n_frequencies:]


def _share(power: Floats, variance: Floats, squared_level: Floats) -> Floats:
    flat = is_flat(variance, squared_level)
    return power / np.where(flat, np.inf, variance)[..., None]


def is_flat(variance: Floats, squared_level: Floats) -> Masks:
    return variance <= _ROUNDING**2 * squared_level
