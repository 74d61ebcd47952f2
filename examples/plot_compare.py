"""
How will a model fare at the next hospital?
===========================================

Five simulated hospitals record a diagnosis. Four of them send most heart patients to
ward A, so the ward predicts the disease, until a model meets the fifth. ``compare``
holds out each hospital in turn, and sets the result beside what an ordinary shuffled
split would have claimed.
"""

import matplotlib.pyplot as plt
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcausalrobust import compare
from skcausalrobust.datasets import make_hospitals

X, y, hospital = make_hospitals(random_state=0)

pooled = make_pipeline(StandardScaler(), LogisticRegression())
drop_ward = make_column_transformer(("drop", ["ward_a"]), remainder="passthrough")
estimators = {"pooled": pooled, "no ward": make_pipeline(drop_ward, pooled)}

report = compare(estimators, X, y, groups=hospital)
print(report)

# %%
# The shuffled split prefers the model that uses the ward. The two have about the same
# held-out mean. Only the worst hospital tells them apart.

report.plot()
plt.show()

# %%
# The price of dropping the ward is a lower score wherever the shortcut holds.

report.plot(kind="environments")
plt.show()

# %%
# Every figure is in a pandas frame, and ``report.to_html("report.html")`` writes a page
# to pass on.

report.scores.loc[
    "no ward", ["score", "difference", "difference_low", "difference_high"]
]
