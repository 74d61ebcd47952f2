"""
Find the direct causes of a disease
===================================

At every simulated hospital, age, blood pressure and smoking cause heart disease by the
same law. The ward is an effect of the disease, and its best predictor. Ordinary feature
selection cannot tell the two kinds apart. Invariant causal prediction can, because the
hospitals differ in how they assign wards.
"""

import matplotlib.pyplot as plt
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcausalrobust import ICPSelector, invariance_test
from skcausalrobust.datasets import make_hospitals

X, y, hospital = make_hospitals(2000, random_state=0)
X = StandardScaler().set_output(transform="pandas").fit_transform(X)
seen = hospital != "Westfield"

best = SelectKBest(k=3).fit(X[seen], y[seen])
print("Most predictive:", best.get_feature_names_out())

# %%
# Test all 32 sets of features
# ----------------------------
# A feature is ``causal`` if every invariant set holds it. A cause that the hospitals
# shift too little may stay unidentified, but it is still in the ``stable`` set, which
# holds every feature but the clear shortcuts.

icp = ICPSelector(select="stable").fit(X[seen], y[seen], groups=hospital[seen])
print(icp.summary().round(3).to_string())

icp.plot_intervals().ax_.set_xlabel("Log odds per standard deviation")
plt.show()

# %%
# Check a model before it travels
# -------------------------------
# The model with the ward is more accurate on new patients of the same four hospitals.
# ``invariance_test`` sees from those patients alone that its predictions mean something
# different in each. Westfield, which assigns wards the other way round, bears that out.

check = seen & (X.index % 2 == 0)
train = seen & ~check
for select in ("all", "stable"):
    model = make_pipeline(ICPSelector(select=select), LogisticRegression())
    model.fit(X[train], y[train], icpselector__groups=hospital[train])
    result = invariance_test(y[check], model.predict_proba(X[check]), hospital[check])
    print(
        f"{select:>6}: accuracy {model.score(X[check], y[check]):.0%}, "
        f"invariance p = {result.pvalue:.1g}, "
        f"accuracy at Westfield {model.score(X[~seen], y[~seen]):.0%}"
    )
