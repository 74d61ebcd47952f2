"""What each step costs at its default settings, over the same model without it.

Usage: python benchmarks/real_defaults.py [--quick] [--data FOLDER] [--methods ...]
"""

import numpy as np
from harness import make_parser, print_ratios, trained
from imblearn.pipeline import Pipeline, make_pipeline
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold

import skcausalrobust as cr


def linear(task):
    return LogisticRegression(max_iter=1000) if task.is_classes else Ridge()


def boosting(task):
    kind = (
        HistGradientBoostingClassifier
        if task.is_classes
        else HistGradientBoostingRegressor
    )
    return kind(random_state=0)


def network(task, family="IRM", **settings):
    kind = getattr(cr, family + ("Classifier" if task.is_classes else "Regressor"))
    return kind(random_state=0, **settings)


def encoded(task, *steps):
    return make_pipeline(*task.encoder(), *steps)


def searched(task, model, grid):
    """Choose among the settings by held-out training environments."""
    scoring = "neg_log_loss" if task.is_classes else "neg_mean_squared_error"
    cv = GroupKFold(min(3, task.groups.nunique() - 1))
    return encoded(task, GridSearchCV(model, grid, scoring=scoring, cv=cv))


def tuned_linear(task):
    name = "C" if task.is_classes else "alpha"
    return searched(task, linear(task), {name: np.logspace(-3, 4, 8)})


def stable(task):
    # The stable set does not depend on the search for causes, so that is cut short.
    target_type = "classes" if task.is_classes else "continuous"
    return cr.ICPSelector(select="stable", max_sets=4, target_type=target_type)


def all_three(task):
    sampler = cr.InvariantExactMatchingSampler(40, target_type=stable(task).target_type)
    return Pipeline([("icp", stable(task)), ("match", sampler), ("irm", network(task))])


def all_three_searched(task):
    if task.groups.nunique() < 4:  # one to test, one to validate, and two for ICP
        return None
    off = {
        "icp__select": ["all"],
        "match__threshold": [None],
        "irm__penalty_weight": [0],
    }
    return searched(task, all_three(task), [off, {}])


ESTIMATORS = {
    "linear": lambda t: encoded(t, linear(t)),
    "tuned linear": tuned_linear,
    "network": lambda t: encoded(t, network(t, penalty_weight=0)),
    "stable": lambda t: encoded(t, stable(t), linear(t)),
    "sampler": lambda t: (
        encoded(t, cr.InvariantExactMatchingSampler(), linear(t))
        if t.is_classes
        else None
    ),
    "matching regressor": lambda t: (
        None if t.is_classes else encoded(t, cr.InvariantMatchingRegressor(linear(t)))
    ),
    "IRM": lambda t: encoded(t, network(t)),
    "V-REx": lambda t: encoded(t, network(t, "VREx")),
    "Group DRO": lambda t: encoded(t, network(t, "GroupDRO")),
    "all three": lambda t: encoded(t, all_three(t)),
    "all three, searched": all_three_searched,
}
BASELINES = dict.fromkeys(
    ["tuned linear", "network", "stable", "sampler", "matching regressor"], "linear"
)
BASELINES |= dict.fromkeys(
    ["IRM", "V-REx", "Group DRO", "all three", "all three, searched"], "network"
)
NETWORKS = ["network", "IRM", "V-REx", "Group DRO"]

if __name__ == "__main__":
    methods = {name: trained(make) for name, make in ESTIMATORS.items()}
    args = make_parser(__doc__).parse_args()
    print_ratios(methods, BASELINES, args)
    if not args.methods:
        args.refit = None
        for baseline in "linear", "tuned linear":
            print_ratios(methods, dict.fromkeys(NETWORKS, baseline), args)
