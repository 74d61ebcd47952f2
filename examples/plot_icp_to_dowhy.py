"""
From environments to an effect estimate
=======================================

Without a causal graph, it is unclear what to adjust for. Here ``ICPSelector`` finds the
causes of recovery from three clinics' data, and DoWhy estimates the effect of the dose
and tries to refute it. The true effect is 2. This example needs the ``dowhy`` extra.
"""

import matplotlib.pyplot as plt
import numpy as np
from dowhy import CausalModel
from sklearn.linear_model import LinearRegression

from skcausalrobust import SCM, ICPSelector, graph_from_icp

TRUE_EFFECT = 2

# %%
# Sicker patients get higher doses and recover less. The length of stay is an effect of
# recovery. The clinics differ in their patients, their dosing and their stays.
scm = SCM(
    {
        "severity": lambda noise: noise,
        "dose": lambda severity, noise: severity + noise,
        "recovery": lambda dose, severity, noise: (
            TRUE_EFFECT * dose - 3 * severity + noise
        ),
        "stay": lambda recovery, noise: -recovery + noise,
        "height": lambda noise: noise,
    },
    target="recovery",
)
clinics = {
    "general": {},
    "referral": {"shift": {"severity": 1.5}},
    "private": {"shift": {"dose": 1}, "noise": {"stay": 3}},
}
X, y, clinic = scm.sample(1000, clinics, random_state=0)

selector = ICPSelector().fit(X, y, groups=clinic)
graph = graph_from_icp(selector, treatment="dose", outcome="recovery")
print(list(graph.edges))

# %%
# DoWhy identifies the effect from that graph, and estimates it. With a placebo in the
# dose's place, the effect should vanish.
model = CausalModel(X.join(y)[list(graph)], "dose", "recovery", graph=graph)
estimand = model.identify_effect()
estimate = model.estimate_effect(estimand, method_name="backdoor.linear_regression")
placebo = model.refute_estimate(
    estimand,
    estimate,
    method_name="placebo_treatment_refuter",
    placebo_type="permute",
    num_simulations=20,
    random_state=np.random.RandomState(0),
)
print(placebo)

# %%
# Adjusting for nothing leaves the confounding in. Adjusting for everything includes the
# stay, which soaks up part of the effect.
effects = {
    "Adjusted for nothing": LinearRegression().fit(X[["dose"]], y).coef_[0],
    "Adjusted for everything": LinearRegression()
    .fit(X, y)
    .coef_[list(X).index("dose")],
    "ICP, then DoWhy": estimate.value,
    "Placebo": placebo.new_effect,
}
_, ax = plt.subplots(figsize=(6.5, 3), layout="constrained")
ax.bar_label(ax.barh(list(effects), list(effects.values())), fmt="%.2f", padding=7)
ax.axvline(TRUE_EFFECT, color="black", linestyle="--", label="True effect")
ax.set(xlabel="Estimated effect of the dose", xlim=(-0.3, 2.4))
ax.invert_yaxis()
ax.legend(loc="lower center")
plt.show()
