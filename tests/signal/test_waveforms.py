"""DFTFeatures(phase=True): band powers, and the shape of a waveform."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from skcausalrobust import DFTFeatures

AXES = ["separate", "magnitude", "gravity"]
seeds = st.integers(0, 10**6)


def features(windows, **params):
    dft = DFTFeatures(**{"phase": True, "max_frequency": 8} | params)
    return dft.set_output(transform="pandas").fit_transform(windows)


def split(frame):
    is_shape = frame.columns.str.contains("_cos_|_sin_")
    return np.exp(frame.loc[:, ~is_shape]), frame.loc[:, is_shape]


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=(6, 3, 250)) + np.c_[[9.8, -1, 0]]


def waves(hertz, harmonic, phases, starts, seconds=5):
    """A fundamental with one overtone, along gravity."""
    angles = 2 * np.pi * hertz * np.arange(50 * seconds) / 50 + np.c_[starts]
    wave = np.cos(angles) + 0.5 * np.cos(harmonic * angles + np.c_[phases])
    return np.c_[[0.6, 0, 0.8]] * (9.8 + wave[:, None])


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("harmonic", [2, 3])
@pytest.mark.parametrize("hertz", [0.6, 1.37, 2.45])
def test_shape_follows_the_overtones_phase_and_not_the_start(axes, harmonic, hertz):
    starts, phases = np.tile(np.arange(7), 4), np.repeat(np.arange(4) * np.pi / 2, 7)
    shape = split(features(waves(hertz, harmonic, phases, starts), axes=axes))[1]
    shape = shape.to_numpy().reshape(4, 7, -1)
    centres = shape.mean(axis=1)
    within = np.linalg.norm(shape - centres[:, None], axis=2).max()
    between = np.linalg.norm(centres - np.roll(centres, 1, axis=0), axis=1).min()
    assert between > 2.5 * within


def test_a_bicoherence_equals_its_closed_form():
    phase = 0.7
    found = features(waves(2, 2, [phase], [0.3], seconds=40)[:, 0]).iloc[0]
    # The octaves hold one tone each, of powers 0.8 and 0.2.
    expected = 0.8 * 0.2**0.5 / (0.8**2 + 0.01) ** 0.5 * np.exp(-1j * phase)
    assert found["x_cos_2+2Hz"] + 1j * found["x_sin_2+2Hz"] == pytest.approx(
        expected, rel=0.04
    )


def test_horizontal_shape_says_when_in_the_step_the_arm_swings():
    angles = 2 * np.pi * np.arange(250) / 50
    windows = [
        [9.8 + np.cos(2 * angles), np.cos(angles + lag), 0 * angles]
        for lag in (0, np.pi / 2)
    ]
    found = features(np.array(windows), axes="gravity")["horizontal_cos_1+1Hz"]
    assert_allclose(found, [1, -1], atol=0.05)


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("seconds", [3, 5, 40])
def test_no_power_is_lost_between_frequencies(axes, seconds):
    hertz = np.linspace(2, 2.25, 9)
    tones = np.sin(2 * np.pi * np.outer(hertz, np.arange(50 * seconds) / 50))
    windows = np.c_[[1, 0, 0]] * (10 + tones[:, None])
    signal = {"separate": "x", "gravity": "vertical"}.get(axes, axes)
    power = split(features(windows, axes=axes))[0].filter(like=signal)
    assert_allclose(power.sum(axis=1), 1 if axes == "separate" else 0.005, rtol=0.03)


@settings(max_examples=20)
@given(seeds, st.floats(-1e3, 1e3), st.floats(1e-3, 1e6))
def test_ignores_each_channels_offset_and_gain(seed, offset, gain):
    changed = (gain * noise(seed) + offset) * np.c_[[1, 2, 3]]
    assert_allclose(features(changed), features(noise(seed)), atol=1e-6)


@pytest.mark.parametrize("axes", ["magnitude", "gravity"])
@settings(max_examples=20)
@given(seeds, st.floats(1e-9, 1e9))
def test_ignores_rotation_mirroring_and_units(axes, seed, gain):
    turned = gain * ortho_group.rvs(3, size=6, random_state=seed) @ noise(seed)
    assert_allclose(
        features(turned, axes=axes), features(noise(seed), axes=axes), atol=1e-8
    )


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("level", [0, 0.1, -9.81e6])
def test_flat_windows_have_no_power_and_no_shape(axes, level):
    power, shape = split(features(np.full((2, 3, 250), level), axes=axes))
    assert_allclose(power, 1e-10)
    assert_allclose(shape, 0, atol=1e-12)


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("convert", [np.asfortranarray, np.int16, np.float32])
def test_other_containers_give_the_same_features(axes, convert):
    windows = np.round(1000 * noise())
    expected = features(windows, axes=axes)
    assert_allclose(features(convert(windows), axes=axes), expected, atol=1e-5)


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_refuses_values_that_are_not_finite(axes, value, name):
    windows = noise()
    windows[4, 1, 17] = value
    with pytest.raises(ValueError, match=name):
        features(windows, axes=axes)


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize(
    ("top", "step", "n_times"),
    [(0.25, 0.25, 250), (25, 0.25, 101), (25, 5, 8), (3, 0.01, 64)],
)
def test_any_grid_gives_finite_columns_with_names_of_their_own(
    axes, top, step, n_times
):
    found = features(
        noise()[..., :n_times], axes=axes, max_frequency=top, resolution=step
    )
    assert np.isfinite(found).all(axis=None)
    assert found.columns.is_unique
    assert found.columns.str.endswith("Hz").all()
    assert (split(found)[0].std() > 0).all()
