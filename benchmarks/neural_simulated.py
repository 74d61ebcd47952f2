"""The neural estimators' defaults on simulated shifts.

    python benchmarks/neural_simulated.py [--seeds 5]

Nothing is tuned but the penalty of the pooled linear models, by cross-validation on the
training rows.
"""

import argparse
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skcausalrobust import (
    GroupDROClassifier,
    GroupDRORegressor,
    ICPSelector,
    IRMClassifier,
    IRMRegressor,
    VRExClassifier,
    VRExRegressor,
    with_environments,
)
from skcausalrobust.datasets import make_shifted_child, make_two_bit

CLASSIFIERS = {
    "Pooled, linear": GridSearchCV(LogisticRegression(), {"C": [0.01, 1, 100]}),
    "ICP's stable set, linear": make_pipeline(
        ICPSelector(select="stable"), LogisticRegression()
    ),
    "Pooled": IRMClassifier(penalty_weight=0),
    "IRM": IRMClassifier(),
    "IRM, linear": IRMClassifier(hidden_layer_sizes=()),
    "V-REx": VRExClassifier(),
    "Group DRO": GroupDROClassifier(),
}
TWO_BIT = {
    "2 x 5,000 rows": (5000, (0.9, 0.8)),
    "2 x 1,000 rows": (1000, (0.9, 0.8)),
    "200 x 50 rows": (50, np.linspace(0.7, 0.98, 200).tolist()),
}
REGRESSORS = {
    "Constant": DummyRegressor(),
    "Pooled, linear": RidgeCV(),
    "Pooled": IRMRegressor(penalty_weight=0),
    "IRM": IRMRegressor(),
    "IRM, linear": IRMRegressor(hidden_layer_sizes=()),
    "V-REx": VRExRegressor(),
    "Group DRO": GroupDRORegressor(),
}


def fitted(model: Any, data: tuple[Any, ...], seed: int) -> Any:
    model = clone(model)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    X, y, groups = data
    return model.fit(X, with_environments(y, groups))


def two_bit(seed: int) -> Iterable[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    X_test, y_test, _ = make_two_bit(5000, [0.1], random_state=rng)
    sets = {name: make_two_bit(*how, random_state=rng) for name, how in TWO_BIT.items()}
    for name, model in CLASSIFIERS.items():
        yield {"Model": name} | {
            column: 100 * fitted(model, data, seed).score(X_test, y_test)
            for column, data in sets.items()
        }


def noisy_child(seed: int) -> Iterable[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    data = make_shifted_child(random_state=rng)
    X_same, y_same, _ = make_shifted_child(random_state=rng)
    X, y, _, scm = make_shifted_child(5000, [4.0], return_scm=True, random_state=rng)
    models = {name: fitted(model, data, seed) for name, model in REGRESSORS.items()}
    models["True mechanism"] = scm
    errors = {
        name: root_mean_squared_error(y, model.predict(X))
        for name, model in models.items()
    }
    pooled, best = errors["Pooled, linear"], errors["True mechanism"]
    for name, model in models.items():
        yield {
            "Model": name,
            "As in training": root_mean_squared_error(y_same, model.predict(X_same)),
            "Child's noise 4": errors[name],
            "Gap closed": (pooled - errors[name]) / (pooled - best),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    n_seeds = parser.parse_args().seeds
    for title, run, digits in [
        ("Noisy child: root mean squared error", noisy_child, 2),
        ("Two-bit task: accuracy on the reversed environment", two_bit, 1),
    ]:
        rows = pd.DataFrame(row for seed in range(n_seeds) for row in run(seed))
        by_model = rows.groupby("Model", sort=False)
        text = f"{{:.{digits}f}}".format
        table = by_model.mean().map(text) + " ± " + by_model.sem().map(text)
        print(f"{title}\n\n{table.to_markdown()}\n", flush=True)


if __name__ == "__main__":
    main()
