"""How a model's score changes with the number of periods since its training."""

from collections import defaultdict

import numpy as np
import pandas as pd

from .fitting import mean_of
from .scoring import Metric
from .study import Study


def staleness_table(study: Study, metric: Metric) -> pd.DataFrame:
    """Return each estimator's mean score by its age. All ages get the same periods."""
    columns = {}
    for name, later in study.later.items():
        targets, by_age = {part.environment for part in later}, defaultdict(list)
        next_ones = [part for part in study.parts[name] if part.environment in targets]
        for part in next_ones + later:
            by_age[part.age].append(study.outcome(name, metric, part).score)
        columns[name] = {age: mean_of(each).value for age, each in by_age.items()}
    table = pd.DataFrame(columns, dtype=np.float64).sort_index()
    return table.rename_axis(index="periods_ahead", columns="estimator")
