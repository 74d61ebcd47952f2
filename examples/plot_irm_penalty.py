"""
Choose IRM's penalty without the test environment
=================================================

A spurious feature predicts the label better than the stable one in both training
environments, and reverses in the test environment. Held-out accuracy therefore prefers
no penalty. :func:`~skcausalrobust.model_selection.refit_invariant` looks at how much
the meaning of the predictions differs between the training environments instead.
"""

import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from skcausalrobust import (
    IRMClassifier,
    invariance_scorer,
    refit_invariant,
    with_environments,
)
from skcausalrobust.datasets import make_two_bit

X, y, groups = make_two_bit(3000, (0.9, 0.7), n_noise=2, random_state=0)
y = with_environments(y, groups)
weights = [0, 10, 100, 10_000]
model = IRMClassifier(hidden_layer_sizes=(), max_epochs=300, random_state=0)
search = GridSearchCV(
    model,
    {"penalty_weight": weights},
    scoring=invariance_scorer("accuracy"),
    refit=refit_invariant,
    cv=KFold(2, shuffle=True, random_state=0),
).fit(X, y)
print(search.best_params_)

# %%
# The choice is made. Only now do we look at the test environment, for every candidate.

X_test, y_test, _ = make_two_bit(3000, [0.1], n_noise=2, random_state=1)
test_scores = [
    clone(model).set_params(penalty_weight=weight).fit(X, y).score(X_test, y_test)
    for weight in weights
]

labels = [f"{weight:,}" for weight in weights]
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
left.plot(labels, search.cv_results_["mean_test_effect_size"], "o-")
left.set(title="Departure from invariance", ylabel="Effect size on held-out rows")
left.set_ylim(bottom=0)
right.plot(labels, search.cv_results_["mean_test_score"], "o-", label="Held-out rows")
right.plot(labels, test_scores, "s-", label="Test environment")
right.set(title="Accuracy", ylim=(0, 1))
for ax in (left, right):
    ax.axvline(search.best_index_, color="grey", linestyle=":", label="Chosen")
    ax.set_xlabel("Penalty weight")
right.legend(loc="lower right")
plt.show()
