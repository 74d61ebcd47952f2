"""
Which sites transfer, and is another site worth it?
===================================================

Six simulated sites measure an effect of the target, each with its own offset. A model
trained at one site leans on that measurement, and so travels only to similar sites.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LinearRegression

from skcausalrobust import (
    DiversityCurveDisplay,
    TransferMatrixDisplay,
    diversity_curve,
    transfer_matrix,
)
from skcausalrobust.datasets import make_shifted_child

X, y, site = make_shifted_child(
    300, child_noise=1, child_shift=[-3, -2.5, 0, 0.5, 3, 4], random_state=0
)

matrix = transfer_matrix(LinearRegression(), X, y, groups=site)
TransferMatrixDisplay(matrix).plot()
plt.show()

# %%
# Now spread the same 300 training rows over more sites. The model learns that the
# measurement is unreliable, and its error at an unseen site falls.

curve = diversity_curve(LinearRegression(), X, y, groups=site)
DiversityCurveDisplay(curve).plot()
plt.show()
