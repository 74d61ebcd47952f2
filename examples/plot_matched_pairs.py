"""
Which rows does matching keep?
==============================

The sampler pairs rows from different environments that are close in X and far apart in
y. Choosing rows by their y makes the slope too steep, and
:class:`~skcausalrobust.meta.InvariantMatchingRegressor` corrects it.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from sklearn.linear_model import LinearRegression

from skcausalrobust import InvariantMatchingRegressor
from skcausalrobust.datasets import make_spurious_features

X, y, groups = make_spurious_features(50, random_state=0)
model = InvariantMatchingRegressor(LinearRegression()).fit(X, y, groups=groups)
sampler = model.sampler_
pairs = sampler.matching_[sampler.weights_ >= sampler.threshold_]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
points = np.column_stack([X["cause"], y])
kept = np.isin(np.arange(len(y)), pairs)
left.add_collection(LineCollection(points[pairs], color="0.4", linewidth=0.7))
left.scatter(*points[~kept].T, s=10, color="0.8", label="dropped")
for environment, marker in enumerate("os^"):
    rows = kept & (groups == environment)
    label = f"kept, environment {environment}"
    left.scatter(*points[rows].T, s=22, marker=marker, zorder=3, label=label)
left.set(xlabel="cause", ylabel="y", title="The heaviest 40% of the pairs")
left.legend()

slopes = {"all rows": [], "matched rows": [], "recalibrated": []}
for seed in range(30):
    X, y, groups = make_spurious_features(random_state=seed)
    model.fit(X, y, groups=groups)
    slopes["all rows"].append(LinearRegression().fit(X, y).coef_[0])
    slopes["matched rows"].append(model.estimator_.coef_[0])
    slopes["recalibrated"].append(model.scale_ * model.estimator_.coef_[0])
right.boxplot(slopes.values(), tick_labels=slopes.keys())
right.axhline(1, color="0.4", linestyle="--", label="true slope")
right.set(ylabel="slope of the cause", title="30 data sets of 600 rows")
right.legend()
plt.show()
