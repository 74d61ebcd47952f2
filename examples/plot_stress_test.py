"""
Which variable breaks the model?
================================

Working hours determine free time, and free time determines exercise (Hasthanasombat,
2022, section 3.3). Exercise helps to predict free time, until the model meets people
who train to a schedule. ``stress_test`` shows that, and ``GraphSelector`` trades some
accuracy for safety from it.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from skcausalrobust import SCM, GraphSelector, stress_test

scm = SCM(
    {
        "work": lambda noise: 8 + noise,
        "free_time": lambda work, noise: 14 - work + noise,
        "exercise": lambda free_time, noise: 0.2 * free_time + 0.1 * noise,
    },
    target="free_time",
)
X, y, _ = scm.sample(2000, random_state=0)
selector = GraphSelector(scm.graph, "free_time", mutable=["work", "exercise"])
models = {
    "All features": LinearRegression(),
    "GraphSelector": make_pipeline(selector, LinearRegression()),
}

_, axes = plt.subplots(ncols=2, sharey=True, figsize=(8, 3.5), layout="constrained")
for ax, (title, model) in zip(axes, models.items(), strict=True):
    result = stress_test(model.fit(X, y), scm, random_state=0)
    print(title, result.summary().round(2), sep="\n")
    result.plot(ax).ax_.set_title(title)
    ax.label_outer()
plt.show()
