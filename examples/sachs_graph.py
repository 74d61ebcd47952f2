"""
Safe features in a protein-signalling network
=============================================

Draws the consensus graph of Sachs et al. (2005), and marks the features that
``GraphSelector`` keeps for predicting ``erk`` under three assumptions. Give it a folder
with ``sachs.csv.gz`` and ``consensus_edges.csv`` (columns ``cause, effect``)::

    python examples/sachs_graph.py FOLDER --output sachs.png
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import pandas as pd
from matplotlib.patches import Patch

from skcausalrobust import GraphSelector, read_graph

TARGET = "erk"
ASSUMPTIONS = {
    "Anything may change": None,
    "Only pka and pkc may change": ["pka", "pkc"],
    "pka, pkc and akt may change": ["pka", "pkc", "akt"],
}
COLOURS = {"target": "#f2b134", "kept": "#7fbfe8", "dropped": "#e6e6e6"}

parser = argparse.ArgumentParser(description="Draw the Sachs graph.")
parser.add_argument("folder", type=Path)
parser.add_argument("--output", type=Path, help="save the figure instead of showing it")
arguments = parser.parse_args()

graph = read_graph(pd.read_csv(arguments.folder / "consensus_edges.csv"))
X = pd.read_csv(arguments.folder / "sachs.csv.gz").drop(columns=[TARGET, "condition"])
# On a circle, no edge passes behind a node.
positions = nx.circular_layout(list(nx.topological_sort(graph)))

figure, axes = plt.subplots(ncols=3, figsize=(13, 4.8), layout="constrained")
for ax, (title, mutable) in zip(axes, ASSUMPTIONS.items(), strict=True):
    kept = GraphSelector(graph, TARGET, mutable).fit(X).get_feature_names_out()
    print(f"{title}: {', '.join(kept)}")
    roles = {TARGET: "target", **dict.fromkeys(kept, "kept")}
    nx.draw(
        graph,
        positions,
        ax=ax,
        with_labels=True,
        node_size=900,
        node_color=[COLOURS[roles.get(node, "dropped")] for node in graph],
        edge_color="0.4",
        font_size=10,
    )
    ax.set_title(title)
handles = [Patch(color=colour, label=role) for role, colour in COLOURS.items()]
figure.legend(handles=handles, loc="outside lower center", ncols=3)
if arguments.output:
    figure.savefig(arguments.output)
else:
    plt.show()
