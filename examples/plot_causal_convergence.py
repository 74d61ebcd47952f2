"""
Empirical causal convergence
============================

Hasthanasombat (2022, section 3.6) argues that a model which predicts well in ever more
environments must approach the target's true mechanism. Here plain least squares is
fitted to 3,200 rows, spread over more and more environments, and its coefficients are
compared with the true ones.

Diversity closes the gap, and more environments of one kind do not. The gap also levels
off above zero: pooling minimises the *average* error, so an effect of the target keeps
some weight as long as the interventions on it are bounded.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LinearRegression

from skcausalrobust import SCM

CAUSES = ["cause_1", "cause_2"]
EFFECTS = ["effect_1", "effect_2", "effect_3", "effect_4"]
TRUE_COEFFICIENTS = [1, -1, 0, 0, 0, 0]
COUNTS = [1, 2, 4, 8, 16, 32]

scm = SCM(
    {
        **dict.fromkeys(CAUSES, lambda noise: noise),
        "y": lambda cause_1, cause_2, noise: cause_1 - cause_2 + noise,
        **dict.fromkeys(EFFECTS, lambda y, noise: y + noise),
    }
)


def distance(n_environments, shifted, spread, rng):
    """Pool environments that each shift some variables, and compare with the truth."""
    environments = [
        {"shift": {name: rng.normal(scale=spread) for name in shifted}}
        for _ in range(n_environments)
    ]
    X, y, _ = scm.sample(3200 // n_environments, environments, random_state=rng)
    return np.linalg.norm(LinearRegression().fit(X, y).coef_ - TRUE_COEFFICIENTS)


# %%
# Lines are medians of 15 draws, and bands their quartiles.
designs = {
    "Only the causes shift": (CAUSES, 10),
    "One effect shifts": (EFFECTS[:1], 10),
    "Every feature shifts a little": (CAUSES + EFFECTS, 2),
    "Every feature shifts a lot": (CAUSES + EFFECTS, 10),
}
rng = np.random.default_rng(0)
_, ax = plt.subplots(layout="constrained")
for label, design in designs.items():
    draws = [[distance(count, *design, rng) for count in COUNTS] for _ in range(15)]
    low, median, high = np.percentile(draws, [25, 50, 75], axis=0)
    ax.plot(COUNTS, median, marker="o", label=label)
    ax.fill_between(COUNTS, low, high, alpha=0.2)
ax.set_xscale("log")
ax.set_xticks(COUNTS, map(str, COUNTS))
ax.minorticks_off()
ax.set(xlabel="Environments", ylabel="Distance from the true coefficients", ylim=0)
ax.legend()
plt.show()
