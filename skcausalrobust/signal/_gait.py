"""Descriptions of gait that do not depend on the sensor's units, rate or pose.

Windows have shape (n_windows, 3, n_times) and include gravity. Every quantity is built
from lengths and dot products of vectors, so rotations and mirror images (the other
wrist) leave it unchanged. Acceleration is measured in units of its mean length, about
1 g, and only frequencies that slow devices also record are kept.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from .._core.aliases import Floats
from ._spectra import Complex, unit_vectors

Features = Iterator[tuple[str, Floats]]

_PASS_HZ, STOP_HZ = 7.0, 9.0
_RATE = 32  # Hz. Enough for cubes and envelopes of what passes.
_STEP_RATES = np.arange(0.8, 3.2, 0.02)
_POSTURE_HZ = 0.4  # Slower changes are turns of the wrist, not steps.
_HARMONICS = (0.5, 1, 1.5, 2, 2.5, 3, 4)  # Multiples of the step rate; 0.5 is a stride.
_NOISE = 1e-3  # In g. Below what sensors resolve; it keeps still windows finite.


class Motion:
    """One scalar signal for each window, as a cosine series.

    A cosine series continues the signal by reflection, so filtering it does not ring
    at the window's ends as a Fourier series would.
    """

    def __init__(self, values: Floats, duration: float) -> None:
        self.duration = duration
        self.hertz = np.arange(values.shape[-1]) / (2 * duration)
        self.series = fft.dct(values, norm="forward")
        self.series *= _ramp(self.hertz, _POSTURE_HZ / 2, _POSTURE_HZ * 1.5)
        self.values = fft.idct(self.series, norm="forward")
        self.power = _mean_square(self.values)

    def analytic(self, gain: Floats) -> Complex:
        """Return the filtered signal plus i times its Hilbert transform."""
        n = len(self.hertz)
        half_sample = np.exp(0.5j * np.pi * np.arange(n) / n)
        series = 2 * self.series * gain * half_sample
        return fft.ifft(series, 2 * n, norm="forward")[..., :n]

    def around(self, harmonic: float, step_rate: Floats) -> Floats:
        """Return the gain of a band that follows a harmonic as the pace drifts."""
        offset = self.hertz / step_rate[:, None] - harmonic
        return np.exp(-0.5 * (offset / 0.2) ** 2)

    def phasor(self, step_rate: Floats) -> Complex:
        """Return exp(-i phase), where the phase is 0 at each step's peak."""
        step = self.analytic(self.around(1, step_rate))
        return step.conj() / (np.abs(step) + _NOISE)

    def band_power(self, gain: Floats) -> Floats:
        return 2 * np.sum((self.series * gain) ** 2, axis=-1) + _NOISE**2

    def derivative(self, order: int) -> Floats:
        """Differentiate, or integrate if ``order`` is negative."""
        angular = 2 * np.pi * np.maximum(self.hertz, _POSTURE_HZ)
        return self.analytic((1j * angular) ** order).real


def describe_gait(windows: NDArray, sampling_rate: float) -> dict[str, Floats]:
    """Return each feature's name, ``<family>_<detail>``, and its values."""
    duration = windows.shape[-1] / sampling_rate
    vectors = _in_common_form(windows, duration)
    up = unit_vectors(vectors.mean(axis=2))
    along = np.einsum("wc,wct->wt", up, vectors)
    across = vectors - up[:, :, None] * along[:, None]

    length = np.linalg.norm(vectors, axis=1)
    magnitude, vertical = Motion(length, duration), Motion(along, duration)
    horizontal = [Motion(across[:, axis], duration) for axis in range(3)]
    step_rate = _step_rate(magnitude, horizontal)

    features = {"pace_step_rate": np.log(step_rate)}
    for name, motion in {"magnitude": magnitude, "vertical": vertical}.items():
        for describe in (_intensity, _harmonics, _shape, _phase, _regularity):
            for label, values in describe(motion, step_rate):
                features[label.format(name)] = values
    features.update(_swing(across, horizontal, magnitude, step_rate))
    return features


def _in_common_form(windows: NDArray, duration: float) -> Floats:
    """Low-pass, resample to one rate, and divide by gravity."""
    series = fft.dct(np.asarray(windows, dtype=np.float64), norm="forward")
    hertz = np.arange(series.shape[-1]) / (2 * duration)
    series *= 1 - _ramp(hertz, _PASS_HZ, STOP_HZ)
    n_times = fft.next_fast_len(round(duration * _RATE), real=True)
    vectors = fft.idct(series, n=n_times, norm="forward")
    gravity = np.linalg.norm(vectors, axis=1).mean(axis=1)
    return vectors / np.where(gravity > 0, gravity, 1)[:, None, None]


def _step_rate(magnitude: Motion, horizontal: list[Motion]) -> Floats:
    """Find the rate with bounce at it and at twice it, and arm swing at half of it."""
    n, duration = len(magnitude.hertz), magnitude.duration
    time = (np.arange(n) + 0.5) * duration / n
    taper = np.sin(np.pi * time / duration)[:, None] / n

    def amplitude(motions: list[Motion], multiple: float) -> Floats:
        angles = 2 * np.pi * np.outer(time, multiple * _STEP_RATES)
        values = np.stack([motion.values for motion in motions])
        cosine, sine = (values @ (taper * wave(angles)) for wave in (np.cos, np.sin))
        return np.sqrt(np.sum(cosine**2 + sine**2, axis=0))

    score = amplitude([magnitude], 1)
    score += (amplitude([magnitude], 2) + amplitude(horizontal, 0.5)) / 2
    # A peak near 1 Hz is more often the stride of a normal walk than a slow step.
    score *= np.sqrt(np.minimum(_STEP_RATES, 1.6))
    # Rounding, so that the last bits of a still window do not pick its rate.
    return _STEP_RATES[np.argmax(score.round(9), axis=1)]


def _intensity(motion: Motion, step_rate: Floats) -> Features:
    yield "intensity_{}", np.log(motion.power)
    yield "intensity_{}_jerk", np.log(_mean_square(motion.derivative(1)))
    # Acceleration over frequency squared is how far the body rises in a step.
    bounce = motion.band_power(motion.around(1, step_rate))
    yield "intensity_{}_rise", np.log(bounce / step_rate**4)


def _harmonics(motion: Motion, step_rate: Floats) -> Features:
    for harmonic in _HARMONICS:
        power = motion.band_power(motion.around(harmonic, step_rate))
        yield f"harmonic_{{}}_{harmonic:g}", np.log(power / motion.power)


def _shape(motion: Motion, step_rate: Floats) -> Features:
    """Tell push from fall, and a quick rise from a quick drop."""
    signals = {
        "": motion.values,
        "_jerk": motion.derivative(1),
        "_velocity": motion.derivative(-1),
    }
    for suffix, values in signals.items():
        z = _standardized(values)
        squares = z * z
        yield f"shape_{{}}{suffix}_skew", np.arcsinh(np.mean(squares * z, axis=1))
        yield f"shape_{{}}{suffix}_tails", np.log1p(np.mean(squares**2, axis=1))
        yield f"shape_{{}}{suffix}_balance", np.mean(np.tanh(3 * z), axis=1)


def _phase(motion: Motion, step_rate: Floats) -> Features:
    """Say where in the step the overtones peak, and where the impacts fall."""
    phasor = motion.phasor(step_rate)
    for harmonic in (2, 3):
        overtone = motion.analytic(motion.around(harmonic, step_rate))
        locking = np.mean(overtone * phasor**harmonic, axis=1)
        size = np.abs(overtone).mean(axis=1) + _NOISE
        yield from _parts(f"phase_{{}}_{harmonic}", locking / size)
    fast = _ramp(motion.hertz / step_rate[:, None], 1.5, 2.5)
    impacts = np.abs(motion.analytic(fast))
    yield from _parts("phase_{}_impact", _locking(impacts, phasor))


def _regularity(motion: Motion, step_rate: Floats) -> Features:
    """Return the autocorrelation one step and one stride later."""
    for name, n_steps in {"step": 1, "stride": 2}.items():
        yield f"regularity_{{}}_{name}", _correlation([motion], n_steps / step_rate)


def _swing(
    across: Floats, horizontal: list[Motion], magnitude: Motion, step_rate: Floats
) -> Features:
    """Describe the motion across gravity, which at the wrist is mostly arm swing."""
    values = np.stack([axis.values for axis in horizontal], axis=1)
    power = sum(axis.power for axis in horizontal)
    yield "swing_power", np.log(power)
    yield "swing_to_bounce", np.log(power / magnitude.power)
    yield "swing_drift", np.log(_mean_square(across - values).sum(axis=1))
    spread = np.linalg.eigvalsh(values @ values.mT / values.shape[2]) + _NOISE**2
    yield "swing_roundness", np.log(spread[:, 1] / spread[:, 2])
    for harmonic in _HARMONICS:
        gain = magnitude.around(harmonic, step_rate)
        band = sum(axis.band_power(gain) for axis in horizontal)
        yield f"swing_harmonic_{harmonic:g}", np.log(band / power)
    yield "swing_step", _correlation(horizontal, 1 / step_rate)
    yield "swing_stride", _correlation(horizontal, 2 / step_rate)
    phasor = magnitude.phasor(step_rate)
    yield from _parts("swing_phase", _locking(np.linalg.norm(values, axis=1), phasor))
    jerk = np.linalg.norm([axis.derivative(1) for axis in horizontal], axis=0)
    yield from _parts("swing_jerk_phase", _locking(jerk, phasor))


def _correlation(motions: list[Motion], lag: Floats) -> Floats:
    """Correlate with the signal ``lag`` seconds on, as far as the window reaches."""
    values = np.stack([motion.values for motion in motions])
    n = values.shape[-1]
    position = np.arange(n) + lag[:, None] * n / motions[0].duration
    left = np.minimum(position.astype(int), n - 2)[None]
    before, after = (np.take_along_axis(values, left + i, axis=2) for i in (0, 1))
    inside = position < n - 1
    now = values * inside
    later = (before + (position - left) * (after - before)) * inside
    powers = _mean_square(now).sum(axis=0) * _mean_square(later).sum(axis=0)
    return np.vecdot(now, later).sum(axis=0) / n / np.sqrt(powers)


def _locking(envelope: Floats, phasor: Complex) -> Complex:
    """Return how much an envelope rises and falls with the step, and at what phase."""
    level = envelope.mean(axis=1)
    return np.mean((envelope - level[:, None]) * phasor, axis=1) / (level + _NOISE)


def _parts(name: str, values: Complex) -> Features:
    yield f"{name}_cos", values.real
    yield f"{name}_sin", values.imag


def _mean_square(values: Floats) -> Floats:
    return np.vecdot(values, values) / values.shape[-1] + _NOISE**2


def _standardized(values: Floats) -> Floats:
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / np.sqrt(_mean_square(centred))[:, None]


def _ramp(values: Floats, start: float, stop: float) -> Floats:
    """Rise smoothly from 0 at ``start`` to 1 at ``stop``."""
    return np.sin(np.pi / 2 * np.clip((values - start) / (stop - start), 0, 1)) ** 2
