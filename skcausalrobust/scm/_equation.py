"""One variable's structural equation: its parents, its function and its noise."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .._core.aliases import Values

_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_LOGNORMAL_MEAN = np.exp(0.5)
_LOGNORMAL_SD = np.sqrt(np.e * (np.e - 1))

# The first three have mean 0 and variance 1, so they differ in shape alone.
NOISES: dict[str, Callable[[np.random.Generator, int], Values]] = {
    "gaussian": lambda rng, n: rng.standard_normal(n),
    "t": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "lognormal": lambda rng, n: (
        (rng.lognormal(size=n) - _LOGNORMAL_MEAN) / _LOGNORMAL_SD
    ),
    "uniform": lambda rng, n: rng.random(n),
    "logistic": lambda rng, n: rng.logistic(size=n),
}


class Flags(np.ndarray):
    """A boolean column that adds as 0 and 1. To NumPy, True + True is True."""

    def __add__(self, other: Any) -> Any:
        return 1 * np.asarray(self) + other

    def __sub__(self, other: Any) -> Any:
        return 1 * np.asarray(self) - other

    def __rsub__(self, other: Any) -> Any:
        return other - 1 * np.asarray(self)

    def __neg__(self) -> Any:
        return -1 * np.asarray(self)

    __radd__ = __iadd__ = __add__
    __isub__ = __sub__


@dataclass(frozen=True)
class Equation:
    """``name := function(parents, scale * noise) + shift``."""

    name: str
    function: Callable[..., Any]
    parents: tuple[str, ...] = ()
    by_keyword: bool = False
    takes_noise: bool = False
    noise: Any = "gaussian"
    scale: float = 1.0
    shift: float = 0.0

    def with_mechanism(self, mechanism: Any) -> "Equation":
        """Return the equation with another function, and the same noise."""
        new = parse_mechanism(self.name, mechanism)
        return replace(new, noise=self.noise, scale=self.scale)

    def with_noise(self, noise: Any) -> "Equation":
        """Return the equation with another noise, or its own times a number."""
        if not self.takes_noise:
            raise ValueError(
                f"The noise of {self.name!r} cannot be set, since its mechanism has "
                "no argument named 'noise'. Add one."
            )
        if isinstance(noise, Real):
            if not 0 <= float(noise) < np.inf:
                raise ValueError(
                    f"The noise scale of {self.name!r} must be finite and not "
                    f"negative, but it is {noise}."
                )
            return replace(self, scale=self.scale * float(noise))
        is_named = isinstance(noise, str) and noise in NOISES
        if not (is_named or hasattr(noise, "rvs") or callable(noise)):
            raise ValueError(
                f"The noise of {self.name!r} must be one of {list(NOISES)}, a scale, a "
                f"scipy.stats distribution or a function (rng, n), not {noise!r}."
            )
        return replace(self, noise=noise, scale=1.0)

    def shifted(self, by: Any) -> "Equation":
        """Return the equation with a number added to its result."""
        if not (isinstance(by, Real) and np.isfinite(float(by))):
            raise ValueError(
                f"The shift of {self.name!r} must be a finite number, not {by!r}."
            )
        return replace(self, shift=self.shift + float(by))

    def draw_noise(self, rng: np.random.Generator, n_samples: int) -> Values:
        if isinstance(self.noise, str):
            noise = NOISES[self.noise](rng, n_samples)
        elif hasattr(self.noise, "rvs"):
            noise = self.noise.rvs(size=n_samples, random_state=rng)
        else:
            noise = self.noise(rng, n_samples)
        noise = np.asarray(noise)
        if noise.shape[:1] != (n_samples,):
            raise ValueError(
                f"The noise of {self.name!r} must give {n_samples} draws, but it gave "
                f"shape {noise.shape}."
            )
        return noise if self.scale == 1 else self.scale * noise

    def evaluate(self, values: Mapping[str, Any], noise: Any, n_samples: int) -> Values:
        # Copies, so that `parent += noise` in a mechanism cannot alter a column.
        parents = {parent: np.array(values[parent]) for parent in self.parents}
        parents |= {k: v.view(Flags) for k, v in parents.items() if v.dtype == bool}
        extra = {"noise": noise} if self.takes_noise else {}
        try:
            if self.by_keyword:
                result = np.asarray(self.function(**parents, **extra))
            else:
                result = np.asarray(self.function(*parents.values(), **extra))
            if self.shift:
                result = result + self.shift
        except Exception as error:
            error.add_note(
                f"Raised while computing {self.name!r}. Mechanisms get whole NumPy "
                "columns (so use np.where, not if), and only numbers can be shifted."
            )
            raise
        if result.shape not in ((), (n_samples,)) or result[()] is None:
            raise ValueError(
                f"The mechanism of {self.name!r} must return one value per row, shape "
                f"({n_samples},), but it returned {result!r:.60} of shape "
                f"{result.shape}."
            )
        return np.full(n_samples, result) if result.ndim == 0 else result


def parse_mechanism(name: str, mechanism: Any) -> Equation:
    """Read a function, whose arguments name its parents, or (parents, function)."""
    match mechanism:
        case ([*parents], function) if callable(function):
            if len(set(parents)) < len(parents):
                raise ValueError(f"{name!r} lists a parent twice: {parents}.")
            takes_noise = "noise" in _parameters(function)
            return Equation(name, function, tuple(parents), False, takes_noise)
        case function if callable(function):
            parameters = _parameters(function)
            required = [key for key, p in parameters.items() if p.default is p.empty]
            names = tuple(key for key in required if key != "noise")
            if all(parameters[key].kind in _BY_KEYWORD for key in names):
                return Equation(name, function, names, True, "noise" in parameters)
    raise TypeError(
        f"The mechanism of {name!r} must be a function whose arguments are named after "
        "its parents, such as `lambda age, noise: 2 * age + noise`, or a pair "
        f"(list of parents, function). Got {mechanism!r}."
    )


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # compiled functions may have no signature
        return inspect.signature(lambda *parents: None).parameters


@dataclass(frozen=True)
class Constant:
    """The mechanism that a do-intervention leaves."""

    value: Any

    def __call__(self) -> Any:
        return self.value


@dataclass(frozen=True)
class Linear:
    """A weighted sum of the parents, plus noise."""

    coefficients: tuple[float, ...]

    def __call__(self, *parents: Values, noise: Values) -> Values:
        terms = zip(self.coefficients, parents, strict=True)
        return sum((weight * parent for weight, parent in terms), start=noise)
