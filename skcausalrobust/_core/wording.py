"""Numbers and names as reports and plots write them."""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np

_SCORE_NAMES = {
    "roc_auc": "AUC",
    "uno_concordance": "Uno's concordance",
    "r2": "R²",
    "f1": "F1",
    "brier_score": "Brier score",
    "root_mean_squared_error": "RMSE",
}


def label(name: Any, width: int = 200) -> str:
    """Return a user's name on one line, with no control characters."""
    if isinstance(name, tuple):
        return label(" / ".join(map(label, name)), width)
    text = " ".join(str(name).split())
    if hasattr(name, "hour"):
        text = text.removesuffix(" 00:00:00")
    if len(text) > width:  # similar names tend to differ at one end
        text = f"{text[: width // 2 - 1]}...{text[2 - width // 2 :]}"
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def quoted(name: Any) -> str:
    return f'"{label(name)}"'


def place(environment: Any) -> str:
    """Name an environment, so that a number does not read as a score."""
    text = label(environment)
    return f"environment {text}" if isinstance(environment, Real) else text


def listing(names: Iterable[Any], limit: int = 3) -> str:
    """Return "a, b and c", or "a, b, c and 7 more"."""
    words = [label(name) for name in names]
    if len(words) > limit + 1:
        words[limit:] = [f"{len(words) - limit} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def span(values: Any, write: Callable[[float], str]) -> str:
    """Return "1 to 3", or one figure if both ends read alike."""
    return " to ".join(dict.fromkeys([write(values.min()), write(values.max())]))


class Scale:
    """Shows scores to a reader: losses without their minus sign, to three digits."""

    def __init__(self, scoring: str, scores: Any) -> None:
        self.sign = -1 if scoring.startswith("neg_") else 1
        plain = scoring.removeprefix("neg_")
        self.name = _SCORE_NAMES.get(plain, label(plain).replace("_", " "))
        sizes = np.abs(np.asarray(scores, dtype=np.float64))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        self._decimals = _decimals(np.median(sizes) if sizes.size else 1.0, 3)

    @property
    def direction(self) -> str:
        return f"{'higher' if self.sign > 0 else 'lower'} is better"

    def __call__(self, score: float) -> str:
        return number(self.sign * score, self._decimals)

    def interval(self, low: float, high: float) -> str:
        return " to ".join([self(low), self(high)][:: self.sign])

    def change(self, difference: float) -> str:
        """Write a difference, with more decimals if it would round to nothing."""
        needed = _decimals(difference, 1) if difference else 0
        decimals = int(np.clip(needed, self._decimals, self._decimals + 3))
        return number(self.sign * difference, decimals, "+")

    def change_interval(self, low: float, high: float) -> str:
        return " to ".join([self.change(low), self.change(high)][:: self.sign])


def _decimals(size: float, digits: int) -> int:
    if not np.isfinite(size):
        return 0
    return digits - int(np.ceil(np.log10(abs(size))))


def number(value: float, decimals: int, sign: str = "") -> str:
    if np.isnan(value):
        return "n/a"
    plain = decimals <= 7 and abs(value) < 1e9
    return format(value, f"{sign}z.{max(decimals, 0)}f" if plain else f"{sign}z.2e")
