"""From the causes that invariant causal prediction found, to a graph for DoWhy."""

from collections.abc import Hashable
from typing import Any

import networkx as nx
from sklearn.utils.validation import check_is_fitted

from ._names import as_names, check_known, quoted


def graph_from_icp(selector: Any, treatment: Any, outcome: Hashable) -> nx.DiGraph:
    """Turn a fitted ``ICPSelector`` into a graph for ``dowhy.CausalModel``.

    ICP finds the outcome's direct causes, and nothing about how they affect each other.
    The other causes are drawn as confounders, pointing at both the treatment and the
    outcome, so that DoWhy adjusts for them. It then estimates the treatment's *direct*
    effect, with the other causes held fixed. That is also the total effect if the
    treatment affects none of them.

    Parameters
    ----------
    selector : ICPSelector
        A fitted selector. Its causal set is used, whatever its ``select``; columns in
        ``always_include`` count as causes.
    treatment : str or list of str
        The cause whose effect is wanted, or several. Columns without names are called
        ``x0, x1, ...``.
    outcome : str
        The name of the target in the data that DoWhy will get.

    Returns
    -------
    graph : networkx.DiGraph
        A graph over the causes and the outcome.

    Raises
    ------
    ValueError
        If ICP did not identify the treatment as a cause, or if the causes that it
        identified are not invariant by themselves, so that a confounder may be missing.

    Examples
    --------
    >>> from skcausalrobust import ICPSelector, graph_from_icp
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(
    ...     child_noise=[0.2, 2], cause_shift=[0, 2], random_state=0
    ... )
    >>> selector = ICPSelector().fit(X, y, groups=groups)
    >>> sorted(graph_from_icp(selector, "cause_1", "y").edges)
    [('cause_1', 'y'), ('cause_2', 'cause_1'), ('cause_2', 'y')]
    """
    check_is_fitted(selector, "causal_set_")
    default_names = [f"x{position}" for position in range(selector.n_features_in_)]
    names = list(getattr(selector, "feature_names_in_", default_names))
    treatments = as_names(treatment, names)
    owner = "the selector's features"
    check_known(treatments, names, role="The treatment", owner=owner)
    if outcome in names:
        raise ValueError(f"The outcome {outcome!r} is a feature. Name the target.")
    causes = [names[position] for position in selector.causal_set_]
    if not treatments or not set(treatments) <= set(causes):
        raise ValueError(
            f"ICP did not identify {treatment!r} as a cause of {outcome!r}: its status "
            f"is {selector.status_!r}, with the causes [{quoted(causes)}]. That does "
            "not rule out an effect; see the selector's summary()."
        )
    if set(selector.causal_set_) not in map(set, selector.accepted_sets_):
        raise ValueError(
            f"The causes that ICP identified, {quoted(causes)}, are not invariant by "
            f"themselves. So {outcome!r} has another, which may confound the effect. "
            "Add environments, or name a cause that you know in always_include; the "
            "selector's defining_sets_ hold the candidates."
        )
    graph = nx.DiGraph([(cause, outcome) for cause in causes])
    others = [cause for cause in causes if cause not in treatments]
    graph.add_edges_from((other, treated) for other in others for treated in treatments)
    return graph
