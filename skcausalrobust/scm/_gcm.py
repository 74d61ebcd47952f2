"""Draw from a fitted DoWhy ``gcm`` model, without importing DoWhy."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from .._core.seeds import draw_seeds
from ._scm import Perturbations

_GLOBAL_RANDOM_LOCK = threading.Lock()


def check_gcm_is_fitted(model: Any) -> None:
    """Raise unless each mechanism was fitted to the parents that it has now."""
    for node, parents in model.graph.nodes(data="parents_during_fit"):
        if parents != sorted(model.graph.predecessors(node)):
            raise ValueError(
                f"The gcm model has no fitted mechanism for {node!r} and its present "
                "parents. Assign mechanisms, and call dowhy.gcm.fit(model, data)."
            )


def simulate_gcm(
    model: Any, n_samples: int, seed: int, perturbations: Perturbations | None = None
) -> pd.DataFrame:
    """Draw every variable. A perturbation alters one before its children see it."""
    graph = model.graph
    order = list(nx.topological_sort(graph))
    values: dict[Any, Any] = {}
    with _global_random_state_restored():
        for node, node_seed in zip(order, draw_seeds(seed, len(order)), strict=True):
            np.random.seed(node_seed)  # noqa: NPY002
            random.seed(node_seed)
            parents = {name: values[name] for name in sorted(graph.predecessors(node))}
            given = pd.DataFrame(parents).to_numpy() if parents else n_samples
            values[node] = np.ravel(model.causal_mechanism(node).draw_samples(given))
            if perturbations and node in perturbations:
                values[node] = perturbations[node](values[node])
    return pd.DataFrame({node: values[node] for node in graph}).infer_objects()


@contextmanager
def _global_random_state_restored() -> Iterator[None]:
    """DoWhy's mechanisms take no seed: they draw from the global generators."""
    with _GLOBAL_RANDOM_LOCK:
        numpy_state = np.random.get_state()  # noqa: NPY002
        python_state = random.getstate()
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
