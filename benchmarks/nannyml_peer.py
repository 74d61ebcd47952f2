"""NannyML's estimates, in an environment of its own, since its pins conflict with ours.

score_estimates.py starts it. Each line of input names a pickle of plain arrays, and is
answered by a line of JSON, with the estimates of each score by chunk.
"""

import json
import pickle
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import nannyml
import numpy as np
import pandas as pd


def frame(X, expected, y=None):
    table = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(expected).add_prefix("p"))
    table["predicted"] = expected.argmax(1) if expected.shape[1] > 1 else expected[:, 0]
    return table if y is None else table.assign(y=y)


def estimates(reference, chunks, scores):
    width, n_classes = (each.shape[1] for each in reference[:2])
    names = {"y_pred": "predicted", "y_true": "y", "metrics": scores, "chunk_number": 1}
    if n_classes == 1:
        peer = nannyml.DLE(
            feature_column_names=[f"x{j}" for j in range(width)], **names
        )
    elif n_classes == 2:
        peer = nannyml.CBPE(
            y_pred_proba="p1", problem_type="classification_binary", **names
        )
    else:
        chances = {label: f"p{label}" for label in range(n_classes)}
        peer = nannyml.CBPE(
            y_pred_proba=chances, problem_type="classification_multiclass", **names
        )
    peer.fit(frame(*reference))
    found = [peer.estimate(frame(*each)).to_df().iloc[-1] for each in chunks]
    return {name: [float(each[name, "value"]) for each in found] for name in scores}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        with redirect_stdout(sys.stderr), np.errstate(all="ignore"):
            answer = estimates(*pickle.loads(Path(line.strip()).read_bytes()))
        print(json.dumps(answer), flush=True)
