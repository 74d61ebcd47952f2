"""How often ICP selects a false cause, finds a true one, and covers the coefficients.

Usage: python benchmarks/icp_error_rates.py linear|binary|nonlinear [--models 1000]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from icp_models import Draw, draw
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.parallel import Parallel, delayed

from skcausalrobust import ICPSelector

ROWS = {3: 300, 10: 100}
NOISES = ["gaussian", "t", "lognormal"]
TESTS = {"robust": {}, "normal": {"test": "normal"}}
METHODS = {
    "linear": TESTS,
    "binary": TESTS,
    "nonlinear": {
        "20 neighbours": {"estimator": KNeighborsRegressor(20)},
        "linear": {},
    },
}


def judge(data: Draw, settings: dict) -> dict[str, float]:
    icp = ICPSelector(select="all", random_state=0, **settings)
    icp.fit(data.X, data.y, groups=data.groups)
    parents = tuple(np.flatnonzero(data.coefficients))
    lower, upper = icp.confidence_intervals_.T
    return {
        "Selects a non-parent": not set(icp.causal_set_) <= set(parents),
        "Rejects the true set": parents not in icp.accepted_sets_,
        "Parents found": len(set(icp.causal_set_) & set(parents)) / len(parents),
        # A rejected model has no intervals, and counts as a miss.
        "Covers all": np.all(
            (lower <= data.coefficients) & (data.coefficients <= upper)
        ),
    }


def one_model(mechanism: str, n_environments: int, noise: str, seed: int) -> list[dict]:
    n_features = 4 if mechanism == "nonlinear" else 5
    data = draw(
        seed, n_environments, ROWS[n_environments], noise, mechanism, n_features
    )
    return [
        {"Method": name, **judge(data, settings)}
        for name, settings in METHODS[mechanism].items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanism", choices=METHODS)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    cells = {}
    for cell, (n_environments, noise) in enumerate(product(ROWS, NOISES), start=1):
        results = Parallel(args.jobs)(
            delayed(one_model)(args.mechanism, n_environments, noise, cell * 10**6 + k)
            for k in range(args.models)
        )
        table = pd.DataFrame([row for rows in results for row in rows])
        cells[n_environments, noise] = 100 * table.groupby("Method", sort=False).mean()
    table = pd.concat(cells, names=["Environments", "Noise"]).reset_index()
    if args.mechanism == "nonlinear":
        table = table.drop(columns="Covers all")
    print(table.to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
