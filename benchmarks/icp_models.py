"""Random causal models with known parents, for the error rates of ICP."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcausalrobust import SCM

CURVES = [np.abs, lambda x: 1.5 * np.sin(1.5 * x), lambda x: 2 * np.tanh(x)]


class Draw(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series
    coefficients: np.ndarray


def draw(
    seed: int,
    n_environments: int,
    n_rows: int,
    noise: str = "gaussian",
    mechanism: str = "linear",
    n_features: int = 5,
) -> Draw:
    """Draw a model and ``n_rows`` rows in each environment.

    Every environment but the first shifts each feature by N(0, 1) and scales its noise
    by U(0.5, 2), with probability 0.4. The target's mechanism never changes.
    """
    rng = np.random.default_rng(seed)
    density = min(0.4, 3 / n_features)
    scm = SCM.random_linear(
        n_features, edge_probability=density, noise=noise, random_state=rng
    )
    slopes = {name: edge["coefficient"] for name, edge in scm.graph.pred["y"].items()}
    if mechanism != "linear":
        curves = [np.positive] * len(slopes)
        if "nonlinear" in mechanism:
            curves = [CURVES[at] for at in rng.integers(len(CURVES), size=len(slopes))]
        binary = "binary" in mechanism
        target = partial(_target, slopes=slopes.values(), curves=curves, binary=binary)
        scm = scm.intervene(
            mechanism={"y": (list(slopes), target)},
            noise={"y": "logistic"} if binary else None,
        )
    environments = [{}]
    for _ in range(n_environments - 1):
        changed = [name for name in scm.features if rng.random() < 0.4]
        environments.append(
            {
                "shift": {name: rng.normal() for name in changed},
                "noise": {name: rng.uniform(0.5, 2) for name in changed},
            }
        )
    X, y, groups = scm.sample(n_rows, environments, random_state=rng)
    return Draw(X, y, groups, np.array([slopes.get(name, 0) for name in X]))


def _target(*parents, noise, slopes, curves, binary):
    terms = zip(slopes, curves, parents, strict=True)
    value = noise + sum(slope * curve(parent) for slope, curve, parent in terms)
    return (value > 0).astype(int) if binary else value
