"""Select features by a known causal graph."""

import re
import warnings
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.aliases import Masks
from .._core.frames import as_pandas, column_names, is_frame, take_columns
from .._core.sklearn_private import _get_output_config, fit_context
from ..graph import read_graph
from ..graph._checks import hidden_nodes
from ..graph._invariant import invariant_blanket, observed_parents, why_no_invariant_set
from ..graph._names import as_names, check_known, plain_spelling, quoted, suggestion


class GraphSelector(SelectorMixin, BaseEstimator):
    r"""Keep the features that a causal graph shows to be safe under interventions.

    By default these are the target's parents. If only some variables can change from
    one environment to the next, some of the target's effects are safe too. The choice
    follows from the graph alone: it needs no environments, and is only as right as
    the graph.

    Parameters
    ----------
    graph : graph, model, list of edges, str or path
        Anything that :func:`~skcausalrobust.graph.read_graph` takes. Every node but
        the target and the hidden ones must match a column: by name, or as
        ``x0, x1, ...`` if the columns have none. An integer is a position, unless
        columns are named by numbers. Columns that are not in the graph are dropped.
    target : str
        The node that ``y`` stands for.
    mutable : list of str or None, default=None
        The variables that may be intervened on, hidden ones included. The selector
        keeps the Markov blanket, less the mutable children of the target and their
        descendants; ``[]`` keeps the whole blanket. None keeps the parents, with a
        hidden one replaced by its own.

    Attributes
    ----------
    graph_ : networkx.DiGraph
        The graph as it was read.
    support_ : ndarray of bool, shape (n_features,)
        Which columns are kept.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had names.

    Notes
    -----
    Add to the graph a node :math:`I`, with an arrow into each variable that may change.
    The kept set :math:`S` satisfies the d-separation

    .. math:: y \perp I \mid X_S,

    so that :math:`P(y \mid X_S)` is the same under every such change.

    With hidden variables, the kept set still d-separates the target from every
    intervention on ``mutable``, and :meth:`fit` raises a ``ValueError`` if no observed
    set does. Where two safe sets exclude each other, the one nearer to the target is
    kept. Without ``mutable``, it warns if a change in some observed variable would
    leave no set invariant, as when a parent and the target share a hidden cause.

    References
    ----------
    Subbaswamy and Saria (2018), Counterfactual normalization. Magliacane et al. (2018),
    Domain adaptation by using causal inference to predict invariant conditional
    distributions.

    Examples
    --------
    Exercise is an effect of free time, so it is dropped.

    >>> import pandas as pd
    >>> from skcausalrobust import GraphSelector
    >>> graph = "digraph { work -> free_time -> exercise }"
    >>> X = pd.DataFrame({"work": [8, 10], "exercise": [1.5, 0.5]})
    >>> GraphSelector(graph, "free_time").fit(X).get_feature_names_out().tolist()
    ['work']

    If only working hours can change between environments, exercise is safe too.

    >>> GraphSelector(graph, "free_time", mutable=["work"]).fit(X).get_support()
    array([ True,  True])
    """

    _parameter_constraints = {
        "graph": "no_validation",
        "target": [Hashable],
        "mutable": [Iterable, None],
    }

    def __init__(self, graph: Any, target: Hashable, mutable: Any = None) -> None:
        self.graph = graph
        self.target = target
        self.mutable = mutable

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Read the graph, and match its nodes to the columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, of any type. Only the columns' names and number are used.
        y : None
            Ignored.

        Returns
        -------
        self : GraphSelector
            The fitted selector.
        """
        labels = column_names(X)
        validate_data(
            self,
            X,
            skip_check_array=labels is not None,  # a frame may mix dates and numbers
            accept_sparse=True,
            dtype=None,
            ensure_all_finite=False,
        )
        graph = read_graph(self.graph)
        check_known([self.target], graph, role="The target", owner="the graph")
        not_features = hidden_nodes(graph) | {self.target}
        features = [node for node in graph if node not in not_features]
        positions = self._match_columns(features, labels)
        if self.mutable is None:
            kept = observed_parents(graph, self.target)
            if reason := why_no_invariant_set(graph, self.target, set(features)):
                warnings.warn(f"{reason} The parents are kept.", stacklevel=4)
        else:
            kept = invariant_blanket(graph, self.target, self._checked_mutable(graph))
        self.graph_ = graph
        self.support_ = np.zeros(self.n_features_in_, dtype=bool)
        self.support_[[positions[node] for node in kept]] = True
        return self

    def transform(self, X: Any) -> Any:
        """Reduce ``X`` to the selected features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns seen in :meth:`fit`, in the same order.

        Returns
        -------
        X : array-like of shape (n_samples, n_selected_features)
            The selected columns.
        """
        if not (is_frame(X) and self.get_support().any()):
            return super().transform(X)
        # Select first, so that a dropped column of text or dates sets no dtype.
        validate_data(self, X, skip_check_array=True, reset=False)
        kept = take_columns(X, self.get_support(indices=True))
        output = _get_output_config("transform", self)["dense"]
        kept = kept if output == "polars" else as_pandas(kept)
        return np.array(kept) if output == "default" else kept

    def _checked_mutable(self, graph: Any) -> set[Hashable]:
        mutable = as_names(self.mutable, graph)
        check_known(mutable, graph, role="The mutable variable", owner="the graph")
        if self.target in mutable:
            raise ValueError(
                f"The target {self.target!r} cannot be mutable: if its own mechanism "
                "changes, no set of features is invariant."
            )
        return set(mutable)

    def _match_columns(self, nodes: list[Hashable], labels: Any) -> dict[Hashable, int]:
        every = range(self.n_features_in_)
        if labels is None or list(labels) == list(every):
            labels = [f"x{position}" for position in every]
        positions = dict(zip(map(plain_spelling, labels), every, strict=True))
        positions |= zip(map(str, labels), every, strict=True)  # an exact match wins
        # Among columns that are named by numbers, a number is never a position.
        if not any(name.isdigit() for name in positions):
            positions |= {str(position): position for position in every}
        matched = {}
        for node in nodes:
            name = str(node) if str(node) in positions else plain_spelling(node)
            if name not in positions:
                advice = self._advice(node, labels)
                raise ValueError(f"The node {node!r} matches no column of X. {advice}")
            matched[node] = positions[name]
        return matched

    def _advice(self, node: Hashable, labels: Any) -> str:
        encoded = re.compile(rf"(.+__)?{re.escape(str(node))}(_.+)?")
        derived = [name for name in labels if encoded.fullmatch(str(name))]
        if len(derived) > 1 or (derived and "__" in str(derived[0])):
            return (
                f"An encoder seems to have turned it into {quoted(derived, 3)}. Put "
                "GraphSelector(...).set_output(transform='pandas') before the encoder."
            )
        advice = suggestion(node, labels)
        if not hasattr(self, "feature_names_in_"):
            advice += (
                " X has no column names: pass a data frame, and in a pipeline put "
                "this step first, or call set_output(transform='pandas')."
            )
        return f'{advice} If it was not measured, mark it observed="no" in the graph.'

    def _get_support_mask(self) -> Masks:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
