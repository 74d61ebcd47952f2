"""What adapt(X) gains from a new site's unlabelled rows, beside its peers.

Usage: python benchmarks/aligning.py batches --data DATA [--components N]
       python benchmarks/aligning.py ordinary

The peers have their default settings, and each gets one held-out site at a time.
Linear transport fails on the singular covariances that --components 0 leaves.
"""

import logging
from functools import partial

import numpy as np
import pandas as pd
from adaptation_peers import expectation, losses
from harness import chosen_tasks, make_parser, measure_all, summarise
from real_adaptation import labels, members
from real_defaults import encoded, linear
from real_tasks import load_tasks
from sklearn.decomposition import PCA

import skcausalrobust as cr

HALVES = {
    "develop": ["emg_electrode_shift", "ms_batches", "gas_drift", "crc_microbiome"],
    "confirm": ["eeg_ssvep", "pacs_resnet18", "pbmc_chemistry", "office_caltech_surf"],
}


def model_for(task, n_components):
    is_wide = n_components and task.X.shape[1] > n_components
    return encoded(
        task, *[PCA(n_components, random_state=0)] * bool(is_wide), linear(task)
    )


def figures(expected, y):
    return {"loss": losses(expected, y), "accuracy": expected.argmax(axis=1) == y}


def site_by_site(predict, test):
    sites = list(members(test))
    return np.concatenate(list(map(predict, sites)))[np.argsort(np.concatenate(sites))]


def adaptive(n_components, task, train, test):
    kind = cr.AdaptiveClassifier if task.is_classes else cr.AdaptiveRegressor
    model = kind(model_for(task, n_components), random_state=0)
    model.fit(train.X, train.y, groups=train.groups, subjects=train.subjects)

    def predict(rows):
        return expectation(model.adapt(test.X.iloc[rows]), test.X.iloc[rows])

    y = labels(task, test)
    before = figures(expectation(model, test.X), y)
    after = figures(site_by_site(predict, test), y)
    return after | {f"{name} before": values for name, values in before.items()}


def skada(name, X, groups, X_new):
    import skada

    domains = np.r_[np.ones(len(X)), -np.ones(len(X_new))].astype(int)
    both = getattr(skada, name)().fit_transform(np.r_[X, X_new], sample_domain=domains)
    return np.split(both, [len(X)])


def harmony(X, groups, X_new):
    import harmonypy

    logging.getLogger("harmonypy").setLevel(logging.ERROR)
    batches = pd.DataFrame({"batch": np.r_[groups, [-1] * len(X_new)].astype(str)})
    both = harmonypy.run_harmony(
        np.r_[X, X_new], batches, "batch", verbose=False
    ).Z_corr
    return np.split(both, [len(X)])


def peer(align, n_components, task, train, test):
    encoder = model_for(task, n_components)[:-1].fit(train.X)
    X, X_new = encoder.transform(train.X), encoder.transform(test.X)

    def predict(rows):
        old, new = align(X, train.groups, X_new[rows])
        return linear(task).fit(old, train.y).predict_proba(new)

    return figures(site_by_site(predict, test), labels(task, test))


def batches(args):
    names = (
        args.tasks or HALVES.get(args.half) or [*HALVES["develop"], *HALVES["confirm"]]
    )
    tasks = [
        task
        for source in ("batches", "shifted")
        for task in load_tasks(source, max_rows=10_000, data=args.data, names=names)
    ]
    methods = {
        "adapt": adaptive,
        "CORAL": partial(peer, partial(skada, "CORALAdapter")),
        "linear transport": partial(peer, partial(skada, "LinearOTMappingAdapter")),
        "Harmony": partial(peer, harmony),
    }
    methods = {n: partial(methods[n], args.components) for n in args.methods or methods}
    args.cache /= f"batches, {args.components}"
    found = measure_all(tasks, methods, args)
    before = 100 * found["accuracy before", "adapt"]
    table = (100 * found["accuracy"]).sub(before, axis=0)
    table.insert(0, "unadapted", before)
    table["log loss ratio"] = found["loss", "adapt"] / found["loss before", "adapt"]
    print(pd.concat([table, table.agg(["mean", "sem"])]).to_markdown(floatfmt=".2f"))
    print(found["seconds"].mean().round(2).to_dict())


def ordinary(args):
    args.cache /= "aligning"
    tasks = [task for tasks in chosen_tasks(args).values() for task in tasks]
    found = measure_all(tasks, {"adapt": partial(adaptive, None)}, args)
    ratios = found["loss"] / found["loss before"]
    print(ratios[(ratios != 1).any(axis=1)].to_markdown(floatfmt=".3f"), end="\n\n")
    print(summarise(ratios).to_markdown(disable_numparse=True))


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("part", choices=["batches", "ordinary"])
    parser.add_argument(
        "--components", type=int, default=80, help="0 keeps all columns"
    )
    args = parser.parse_args()
    {"batches": batches, "ordinary": ordinary}[args.part](args)
