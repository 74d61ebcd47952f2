import networkx as nx
import numpy as np
import pytest


@pytest.fixture
def random_graphs():
    """A function that yields random acyclic graphs, in which "y" is observed."""

    def generate(n_graphs, hidden_share, max_nodes=8):
        rng = np.random.default_rng(0)
        for _ in range(n_graphs):
            names = ["y", *(f"v{k}" for k in range(rng.integers(2, max_nodes)))]
            graph = nx.DiGraph()
            graph.add_nodes_from(names)
            order = rng.permutation(names).tolist()
            density = rng.uniform(0.2, 0.6)
            for rank, node in enumerate(order):
                parents = [other for other in order[:rank] if rng.random() < density]
                graph.add_edges_from((parent, node) for parent in parents)
                if node != "y" and rng.random() < hidden_share:
                    graph.nodes[node]["observed"] = "no"
            yield graph

    return generate
