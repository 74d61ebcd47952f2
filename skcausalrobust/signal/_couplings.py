"""How the phases of a signal's octaves are related, which is its waveform's shape.

In a product of analytic signals the phases add up. So its correlation with the whole
signal keeps only how they are related, which no shift in time changes. Pairs of octaves
give the phase of even harmonics, and cubes that of the third, which is all that a
symmetric wave has. An envelope says when in a slow cycle a fast octave swells.

Octaves have shape (n_windows, n_signals, n_octaves, n_times). Each correlation gives
two columns, its real and its imaginary part. The top octave has no overtones to meet,
so it is in no pair, and the top two are in no cube.
"""

import numpy as np

from .._core.jit import summing_kernel
from ._spectra import SMALLEST_SHARE, Complex

# A product with this share of the power of the whole signal's product is mostly
# leakage, which depends on where the window starts.
_FAINT = 0.01


@summing_kernel
def scalar_couplings(octaves: Complex, n_signals: int) -> Complex:
    """Correlate each of the first signals with its pairs, cubes and envelopes."""
    n_windows, _, n_octaves, n_times = octaves.shape
    n_pairs, n_cubes = 2 * n_octaves - 3, n_octaves - 2
    n_products = n_pairs + n_cubes + n_octaves
    found = np.empty((n_windows, n_signals, n_products), np.complex128)
    whole, product = np.empty(n_times, np.complex128), np.empty(n_times, np.complex128)
    for window in range(n_windows):
        for signal in range(n_signals):
            z, out = octaves[window, signal], found[window, signal]
            power = _add_up(z, whole)
            for k in range(n_pairs):
                for t in range(n_times):
                    product[t] = z[k // 2, t] * z[(k + 1) // 2, t]
                out[k] = _correlation(product, power**2, whole, power)
            for k in range(n_cubes):
                for t in range(n_times):
                    product[t] = z[k, t] * z[k, t] * z[k, t]
                out[n_pairs + k] = _correlation(product, power**3, whole, power)
            for k in range(n_octaves):
                for t in range(n_times):
                    product[t] = z[k, t].real ** 2 + z[k, t].imag ** 2
                out[k - n_octaves] = _correlation(product, power**2, whole, power)
    return found


@summing_kernel
def plane_couplings(octaves: Complex) -> Complex:
    """Correlate the first signal with the dot products of the last two."""
    n_windows, _, n_octaves, n_times = octaves.shape
    found = np.empty((n_windows, 2 * n_octaves - 3), np.complex128)
    whole, product = np.empty(n_times, np.complex128), np.empty(n_times, np.complex128)
    for window in range(n_windows):
        x, y = octaves[window, -2], octaves[window, -1]
        plane_power = _add_up(x, whole) + _add_up(y, whole)
        power = _add_up(octaves[window, 0], whole)
        for k in range(found.shape[1]):
            i, j = k // 2, (k + 1) // 2
            for t in range(n_times):
                product[t] = x[i, t] * x[j, t] + y[i, t] * y[j, t]
            found[window, k] = _correlation(product, plane_power**2, whole, power)
    return found


@summing_kernel
def _add_up(octaves: Complex, whole: Complex) -> float:
    """Write the octaves' sum into ``whole``, and return its power."""
    for t in range(len(whole)):
        whole[t] = 0
    for k in range(len(octaves)):
        for t in range(len(whole)):
            whole[t] += octaves[k, t]
    total = 0.0
    for t in range(len(whole)):
        total += whole[t].real ** 2 + whole[t].imag ** 2
    return total / len(whole) + SMALLEST_SHARE


@summing_kernel
def _correlation(
    product: Complex, usual_power: float, whole: Complex, power: float
) -> complex:
    real = imaginary = squares = 0.0
    for t in range(len(whole)):
        a, b = product[t], whole[t]
        real += a.real * b.real + a.imag * b.imag
        imaginary += a.imag * b.real - a.real * b.imag
        squares += a.real**2 + a.imag**2
    size = np.sqrt((squares / len(whole) + _FAINT * usual_power) * power)
    return complex(real, imaginary) * (1 / (size * len(whole)))
