"""Simulated problems with a known causal structure, each an :class:`SCM`."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._core.aliases import Values
from .._core.seeds import RandomStateLike
from .._core.sklearn_private import Interval, StrOptions, validate_params
from ..scm import SCM

PerEnvironment = float | Sequence[float]

# Each hospital's patients: years older, mmHg higher, and the share of smokers.
_HOSPITALS = {
    "Northgate": (0, 0, 0.25),
    "Riverside": (8, -8, 0.15),
    "Hillcrest": (-8, 8, 0.20),
    "Lakeview": (-4, -8, 0.50),
    "Westfield": (4, 4, 0.35),
}
_CURVES = {"linear": np.positive, "quadratic": np.square, "exponential": np.exp}


def make_hospitals(
    n_samples: int | Sequence[int] = 1000,
    agreement: PerEnvironment | Mapping[str, float] = (0.95, 0.9, 0.85, 0.9, 0.2),
    *,
    return_scm: bool = False,
    random_state: RandomStateLike = None,
) -> tuple[Any, ...]:
    """Simulate a diagnosis at several hospitals, with a shortcut that can reverse.

    ``age``, ``blood_pressure`` and ``smoker`` cause heart disease by one logistic law
    everywhere, though each hospital sees another mix of patients. ``height`` is
    irrelevant. ``ward_a`` is the shortcut, an effect of the disease: the first four
    hospitals send most heart patients to ward A, and Westfield sends them elsewhere.

    Parameters
    ----------
    n_samples : int or list of int, default=1000
        The number of patients at each hospital.
    agreement : list or dict of float, default=(0.95, 0.9, 0.85, 0.9, 0.2)
        For each hospital, how often ``ward_a`` equals the diagnosis. A dict's keys
        name the hospitals.
    return_scm : bool, default=False
        Whether to return the model too.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draw.

    Returns
    -------
    X : DataFrame
        The columns ``age, blood_pressure, smoker, height, ward_a``.
    y : Series
        ``disease``, 0 or 1.
    groups : Series
        The name of each patient's hospital.
    scm : SCM
        The first hospital's model, if ``return_scm``.

    Examples
    --------
    >>> from skcausalrobust.datasets import make_hospitals
    >>> X, y, hospital = make_hospitals(random_state=0)
    >>> (X["ward_a"] == y).groupby(hospital).mean().idxmin()
    'Westfield'
    """
    if isinstance(agreement, Mapping):
        names, rates = list(agreement), _rates(list(agreement.values()))
    else:
        rates = _rates(agreement)
        others = (f"Hospital {i + 1}" for i in range(len(_HOSPITALS), len(rates)))
        names = [*_HOSPITALS, *others][: len(rates)]
    scm = SCM(
        {
            "age": partial(_gaussian, mean=58, sd=11),
            "blood_pressure": _blood_pressure,
            "smoker": partial(_coin, rate=0.25),
            "height": partial(_gaussian, mean=170, sd=9),
            "disease": _disease,
            "ward_a": (["disease"], partial(_copy_bit, agreement=1)),
        },
        target="disease",
        noise={"smoker": "uniform", "disease": "logistic", "ward_a": "uniform"},
    )
    mixes = list(_HOSPITALS.values())
    environments = {}
    for position, (name, rate) in enumerate(zip(names, rates, strict=True)):
        years, mmhg, smokers = _HOSPITALS.get(name, mixes[position % len(mixes)])
        environments[name] = {
            "shift": {"age": years, "blood_pressure": mmhg},
            "mechanism": {
                "smoker": partial(_coin, rate=smokers),
                "ward_a": (["disease"], partial(_copy_bit, agreement=rate)),
            },
        }
    X, y, groups, *rest = _draw(scm, n_samples, environments, return_scm, random_state)
    return X, y, groups.rename("hospital"), *rest


def make_two_bit(
    n_samples: int | Sequence[int] = 5000,
    agreement: PerEnvironment = (0.9, 0.8),
    *,
    n_noise: int = 8,
    return_scm: bool = False,
    random_state: RandomStateLike = None,
) -> tuple[Any, ...]:
    """Simulate Colored MNIST without the images: a stable bit and a spurious one.

    ``y`` is a fair bit, flipped a quarter of the time, so the best invariant accuracy
    is 75%. A second bit copies ``y`` at a rate that depends on the environment. Each
    bit is seen as -1 or 1, plus Gaussian noise with a standard deviation of 0.3.

    Parameters
    ----------
    n_samples : int or list of int, default=5000
        The number of rows in each environment.
    agreement : float or list of float, default=(0.9, 0.8)
        For each environment, how often the spurious bit equals ``y``. The usual test
        environment has 0.1.
    n_noise : int, default=8
        The number of irrelevant standard Gaussian columns.
    return_scm : bool, default=False
        Whether to return the model too.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draw. Give training and test data different seeds.

    Returns
    -------
    X : DataFrame
        The columns ``stable, spurious, noise_1, noise_2, ...``.
    y : Series
        The class, 0 or 1.
    groups : Series
        The environment, numbered from 0.
    scm : SCM
        The first environment's model, if ``return_scm``. The bits are hidden in it.

    Examples
    --------
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(random_state=0)
    >>> X_test, y_test, _ = make_two_bit(agreement=[0.1], random_state=1)
    >>> X.shape, X_test.shape
    ((10000, 10), (5000, 10))
    """
    bits = {
        "stable_bit": partial(_coin, rate=0.5),
        "y": (["stable_bit"], partial(_copy_bit, agreement=0.75)),
        "spurious_bit": (["y"], partial(_copy_bit, agreement=1)),
    }
    scm = SCM(
        {
            **bits,
            "stable": (["stable_bit"], _blurred_sign),
            "spurious": (["spurious_bit"], _blurred_sign),
            **_noise_columns(n_noise),
        },
        noise=dict.fromkeys(bits, "uniform"),
        hidden=["stable_bit", "spurious_bit"],
    )
    environments = {
        label: {"mechanism": {"spurious_bit": (["y"], partial(_copy_bit, agreement=p))}}
        for label, p in enumerate(_rates(agreement))
    }
    return _draw(scm, n_samples, environments, return_scm, random_state)


@validate_params(
    {
        "n_causes": [Interval(Integral, 1, None, closed="left")],
        "mechanism": [StrOptions({"linear", "nonlinear"})],
    },
    prefer_skip_nested_validation=True,
)
def make_shifted_child(
    n_samples: int | Sequence[int] = 1000,
    child_noise: PerEnvironment | None = None,
    *,
    child_shift: PerEnvironment = 0.0,
    cause_shift: PerEnvironment = 0.0,
    n_causes: int = 2,
    n_noise: int = 2,
    mechanism: str = "linear",
    noise: str = "gaussian",
    return_scm: bool = False,
    random_state: RandomStateLike = None,
) -> tuple[Any, ...]:
    """Simulate a regression in which an effect of ``y`` changes between environments.

    With independent noise ``e`` of variance 1 in each line::

        cause_k = cause_shift + e
        y       = f(cause_1) + f(cause_2) + ... + e
        child   = y + child_shift + child_noise * e

    The true mechanism has a root mean squared error of 1 in every environment. The
    child beats it while it is clean, and misleads once it is noisy or shifted. A
    setting is one number for all environments, or a list with one for each.

    Parameters
    ----------
    n_samples : int or list of int, default=1000
        The number of rows in each environment.
    child_noise : float or list of float, default=None
        The standard deviation of the child's noise. By default (0.2, 1.0), or 1.0
        throughout if a shift is a list.
    child_shift : float or list of float, default=0.0
        The offset of the child.
    cause_shift : float or list of float, default=0.0
        The mean of each cause.
    n_causes : int, default=2
        The number of causes.
    n_noise : int, default=2
        The number of irrelevant columns.
    mechanism : {"linear", "nonlinear"}, default="linear"
        Whether ``f(x)`` is ``x`` or ``x / 2 + 1.5 * sin(2 * x)``.
    noise : {"gaussian", "t", "lognormal"}, default="gaussian"
        The distribution of ``e``; see :class:`~skcausalrobust.scm.SCM`.
    return_scm : bool, default=False
        Whether to return the model too.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draw. Give training and test data different seeds.

    Returns
    -------
    X : DataFrame
        The columns ``cause_1, ..., child, noise_1, ...``.
    y : Series
        The target.
    groups : Series
        The environment, numbered from 0.
    scm : SCM
        The first environment's model, if ``return_scm``. ``scm.predict(X)`` is the
        true mechanism.

    Examples
    --------
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, _, scm = make_shifted_child(5000, [5.0], return_scm=True, random_state=0)
    >>> print(f"{(y - scm.predict(X)).std():.1f}")
    1.0
    """
    if child_noise is None:
        shift_varies = np.ndim(child_shift) or np.ndim(cause_shift)
        child_noise = 1.0 if shift_varies else (0.2, 1.0)
    settings = _per_environment(
        child_noise=child_noise, child_shift=child_shift, cause_shift=cause_shift
    )
    causes = [f"cause_{k + 1}" for k in range(n_causes)]
    curve = np.positive if mechanism == "linear" else _wave
    scm = SCM(
        {
            **dict.fromkeys(causes, _gaussian),
            "y": (causes, partial(_additive, curve=curve)),
            "child": (["y"], _additive),
            **_noise_columns(n_noise),
        },
        noise=noise,
    )
    environments = {
        label: {
            "noise": {"child": scale},
            "shift": {"child": offset, **dict.fromkeys(causes, mean)},
        }
        for label, (scale, offset, mean) in enumerate(settings)
    }
    return _draw(scm, n_samples, environments, return_scm, random_state)


@validate_params(
    {
        "intervened": ["array-like", None],
        "subset": [StrOptions({"train", "test"})],
        "n_features": [Interval(Integral, 1, None, closed="left")],
        "mechanism": [StrOptions(set(_CURVES))],
    },
    prefer_skip_nested_validation=True,
)
def make_spurious_features(
    n_samples: int | Sequence[int] = 200,
    intervened: Sequence[int | None] | None = None,
    *,
    subset: str = "train",
    n_features: int = 5,
    mechanism: str = "linear",
    return_scm: bool = False,
    random_state: RandomStateLike = None,
) -> tuple[Any, ...]:
    """Simulate the regression of Hasthanasombat (2022, section 5.5.1).

    The ``cause`` is N(10, 2), the other columns are N(10, 5) and unrelated to ``y``,
    and ``y = f(cause) + N(0, 5)``, the second figure being the standard deviation.
    Each environment redraws one column: from N(10, 10) in training, and from N(5, 3)
    in test.

    Parameters
    ----------
    n_samples : int or list of int, default=200
        The number of rows in each environment.
    intervened : list of int or None, default=None
        For each environment, the position of the column to redraw, or None for no
        intervention. By default, training has the first three columns, and test has
        every column and then None. ``range(4)`` gives four environments.
    subset : {"train", "test"}, default="train"
        Which interventions to apply.
    n_features : int, default=5
        The number of columns.
    mechanism : {"linear", "quadratic", "exponential"}, default="linear"
        Whether ``f(x)`` is ``x``, ``x ** 2`` or ``exp(x)``.
    return_scm : bool, default=False
        Whether to return the model too.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draw. Give training and test data different seeds.

    Returns
    -------
    X : DataFrame
        The columns ``cause, spurious_1, spurious_2, ...``.
    y : Series
        The target.
    groups : Series
        The environment, numbered from 0.
    scm : SCM
        The first environment's model, if ``return_scm``. ``scm.predict(X)`` is the
        true mechanism.

    Examples
    --------
    >>> from skcausalrobust.datasets import make_spurious_features
    >>> X, y, groups = make_spurious_features(random_state=0)
    >>> X_test, y_test, _ = make_spurious_features(subset="test", random_state=1)
    >>> X.shape, X_test.shape
    ((600, 5), (1200, 5))
    """
    columns = ["cause", *(f"spurious_{k}" for k in range(1, n_features))]
    if intervened is None:
        positions = range(n_features)
        intervened = positions[:3] if subset == "train" else [*positions, None]
    scm = SCM(
        {
            "cause": partial(_gaussian, mean=10, sd=2),
            **dict.fromkeys(columns[1:], partial(_gaussian, mean=10, sd=5)),
            "y": (["cause"], partial(_additive, curve=_CURVES[mechanism])),
        },
        noise={"y": 5},
    )
    mean, sd = (10, 10) if subset == "train" else (5, 3)
    redrawn = partial(_gaussian, mean=mean, sd=sd)
    environments: dict[int, Any] = {label: {} for label in range(len(intervened))}
    for label, at in enumerate(intervened):
        if at is not None:
            check_scalar(at, "intervened", Integral, min_val=0, max_val=n_features - 1)
            environments[label] = {"mechanism": {columns[at]: redrawn}}
    return _draw(scm, n_samples, environments, return_scm, random_state)


def _draw(
    scm: SCM,
    n_samples: int | Sequence[int],
    environments: Mapping[Any, Any],
    return_scm: bool,
    random_state: RandomStateLike,
) -> tuple[Any, ...]:
    data = scm.sample(n_samples, environments, random_state=random_state)
    if return_scm:
        return *data, scm.intervene(**next(iter(environments.values())))
    return data


def _per_environment(**settings: Any) -> list[tuple[float, ...]]:
    """Return one tuple of settings per environment, repeating single numbers."""
    lengths = {name: len(value) for name, value in settings.items() if np.ndim(value)}
    if len(set(lengths.values())) > 1:
        raise ValueError(
            f"Each list needs one entry per environment, but the lengths are {lengths}."
        )
    columns = np.broadcast_arrays(*map(np.atleast_1d, settings.values()))
    for name, column in zip(settings, columns, strict=True):
        is_numbers = column.ndim == 1 and column.size and column.dtype.kind in "iuf"
        if not (is_numbers and np.isfinite(column).all()):
            raise ValueError(
                f"{name} must be a finite number, or a list with one per environment. "
                f"Got {settings[name]!r}."
            )
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _rates(agreement: Any) -> list[float]:
    return [
        check_scalar(rate, "agreement", Real, min_val=0, max_val=1)
        for (rate,) in _per_environment(agreement=agreement)
    ]


def _noise_columns(n_noise: int) -> dict[str, Any]:
    check_scalar(n_noise, "n_noise", Integral, min_val=0)
    return {f"noise_{k + 1}": _gaussian for k in range(n_noise)}


# Mechanisms are module-level functions, so that the returned models can be pickled.


def _gaussian(noise: Values, mean: float = 0, sd: float = 1) -> Values:
    return mean + sd * noise


def _coin(noise: Values, rate: float) -> Values:
    return (noise < rate).astype(int)


def _copy_bit(bit: Values, noise: Values, agreement: float) -> Values:
    return np.where(noise < agreement, bit, 1 - bit)


def _blurred_sign(bit: Values, noise: Values) -> Values:
    return 2 * bit - 1 + 0.3 * noise


def _additive(*parents: Values, noise: Values, curve: Any = np.positive) -> Values:
    return sum(map(curve, parents), start=noise)


def _wave(x: Values) -> Values:
    return x / 2 + 1.5 * np.sin(2 * x)


def _blood_pressure(age: Values, noise: Values) -> Values:
    return 130 + 0.4 * (age - 58) + 14 * noise


def _disease(
    age: Values, blood_pressure: Values, smoker: Values, noise: Values
) -> Values:
    log_odds = 0.08 * (age - 58) + 0.07 * (blood_pressure - 130) + 1.6 * smoker - 0.5
    return (log_odds + noise > 0).astype(int)
