"""A structural causal model made of plain functions."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from .._core.aliases import Values
from .._core.frames import as_pandas, column_names
from .._core.seeds import RandomStateLike, as_generator, draw_seeds
from ..graph._checks import check_acyclic
from ..graph._names import check_known
from ._equation import Constant, Equation, Linear, parse_mechanism
from ._simulation import Simulation

Intervention = Mapping[str, Mapping[str, Any]]
_KINDS = ("do", "shift", "noise", "mechanism")


class SCM:
    """A structural causal model: each variable is a function of its parents and noise.

    It simulates; to fit such a model to data, use ``dowhy.gcm``.

    Parameters
    ----------
    mechanisms : dict of str to callable
        One function per variable, in any order. Its arguments are named after its
        parents, and one named ``noise`` receives the variable's own noise; arguments
        with a default are left alone. It gets and returns whole NumPy columns. For
        names that cannot be arguments, give a pair ``(list of parents, function)``,
        and the parents are passed by position.
    target : str, default="y"
        The variable that :meth:`sample` returns as ``y``.
    noise : str or dict, default="gaussian"
        The noise of all variables, or of some by name. One of ``"gaussian"``, ``"t"``
        (three degrees of freedom) and ``"lognormal"``, each with mean 0 and variance
        1; ``"uniform"`` on [0, 1); standard ``"logistic"``; a number, the standard
        deviation of Gaussian noise; a frozen ``scipy.stats`` distribution; or a
        function ``(rng, n_samples)``.
    hidden : list of str, default=()
        Variables that are simulated but left out of ``X``.

    Attributes
    ----------
    target : str
        The target variable.
    hidden : tuple of str
        The hidden variables.

    Examples
    --------
    >>> from skcausalrobust import SCM
    >>> scm = SCM(
    ...     {
    ...         "work": lambda noise: 8 + noise,
    ...         "free_time": lambda work, noise: 14 - work + noise,
    ...         "exercise": lambda free_time, noise: 0.2 * free_time + 0.1 * noise,
    ...     },
    ...     target="free_time",
    ... )
    >>> environments = {"office": {}, "athletes": {"shift": {"exercise": 3}}}
    >>> X, y, groups = scm.sample(1000, environments, random_state=0)
    >>> X["exercise"].groupby(groups).mean().round(1).to_dict()
    {'athletes': 4.2, 'office': 1.2}
    """

    def __init__(
        self,
        mechanisms: Mapping[str, Any],
        *,
        target: str = "y",
        noise: Any = "gaussian",
        hidden: Iterable[str] = (),
    ) -> None:
        if "noise" in mechanisms:
            raise ValueError(
                "A variable cannot be named 'noise': that argument of a mechanism "
                "receives its random draws. Rename the variable."
            )
        self.target = target
        self.hidden = (hidden,) if isinstance(hidden, str) else tuple(hidden)
        self._equations = {
            name: parse_mechanism(name, mechanism)
            for name, mechanism in mechanisms.items()
        }
        self._check_variables([target], "The target")
        self._check_variables(self.hidden, "The hidden variable")
        if target in self.hidden:
            raise ValueError(f"The target {target!r} cannot be hidden.")
        if not isinstance(noise, Mapping):
            noisy = [name for name, eq in self._equations.items() if eq.takes_noise]
            noise = dict.fromkeys(noisy, noise)
        self._update(noise, Equation.with_noise)
        self._order = self._causal_order()

    @classmethod
    def random_linear(
        cls,
        n_features: int = 5,
        *,
        edge_probability: float = 0.4,
        noise: Any = "gaussian",
        random_state: RandomStateLike = None,
    ) -> "SCM":
        """Draw a linear model over ``x0, x1, ...`` and ``y``.

        The causal order is random, and ``y`` has at least one parent. Coefficients
        have a size between 0.5 and 1.5 and either sign; the edges of :attr:`graph`
        hold them as ``coefficient``.

        Parameters
        ----------
        n_features : int, default=5
            The number of variables besides ``y``.
        edge_probability : float, default=0.4
            The chance that a variable is a parent of a given later one.
        noise : str or dict, default="gaussian"
            As in the constructor, such as ``"t"`` or ``"lognormal"``.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the graph and the coefficients.

        Returns
        -------
        scm : SCM
            The model.
        """
        check_scalar(n_features, "n_features", Integral, min_val=1)
        check_scalar(edge_probability, "edge_probability", Real, min_val=0, max_val=1)
        rng = as_generator(random_state)
        features = [f"x{position}" for position in range(n_features)]
        order = [features[position] for position in rng.permutation(n_features)]
        order.insert(rng.integers(1, n_features + 1), "y")
        mechanisms = {}
        for rank, name in enumerate(order):
            chosen = np.flatnonzero(rng.random(rank) < edge_probability)
            if name == "y" and not chosen.size:
                chosen = rng.integers(rank, size=1)
            size = rng.uniform(0.5, 1.5, chosen.size)
            coefficients = size * rng.choice([-1, 1], chosen.size)
            parents = [order[position] for position in chosen]
            mechanisms[name] = (parents, Linear(tuple(coefficients.tolist())))
        return cls({name: mechanisms[name] for name in [*features, "y"]}, noise=noise)

    @property
    def features(self) -> list[str]:
        """The columns of ``X``: every variable but the target and the hidden ones."""
        left_out = {self.target, *self.hidden}
        return [name for name in self._equations if name not in left_out]

    @property
    def graph(self) -> nx.DiGraph:
        """A new causal graph, in which hidden variables have ``observed="no"``."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self._equations)
        graph.add_nodes_from(self.hidden, observed="no")
        for name, equation in self._equations.items():
            graph.add_edges_from((parent, name) for parent in equation.parents)
            if isinstance(equation.function, Linear):
                weights = equation.function.coefficients
                for parent, weight in zip(equation.parents, weights, strict=True):
                    graph.edges[parent, name]["coefficient"] = weight
        return graph

    def intervene(
        self,
        *,
        do: Mapping[str, Any] | None = None,
        shift: Mapping[str, float] | None = None,
        noise: Mapping[str, Any] | None = None,
        mechanism: Mapping[str, Any] | None = None,
    ) -> "SCM":
        """Return a new model with some equations changed; their effects follow.

        On one variable they apply in the order ``mechanism, noise, do, shift``.

        Parameters
        ----------
        do : dict, default=None
            Fix variables at a value, which cuts them from their parents.
        shift : dict, default=None
            Add a number to variables.
        noise : dict, default=None
            Multiply variables' noise by a number, or replace it by a distribution
            in any form that the constructor takes.
        mechanism : dict, default=None
            Replace variables' functions. The new ones may have other parents.

        Returns
        -------
        scm : SCM
            The changed model. This one stays as it is.
        """
        changed = copy.copy(self)
        changed._equations = dict(self._equations)
        changed._update(mechanism, Equation.with_mechanism)
        changed._update(noise, Equation.with_noise)
        changed._update(do, lambda eq, value: eq.with_mechanism(Constant(value)))
        changed._update(shift, Equation.shifted)
        if mechanism:
            changed._order = changed._causal_order()
        return changed

    def sample(
        self,
        n_samples: int | Sequence[int] = 1000,
        environments: Mapping[Any, Intervention] | Sequence[Intervention] | None = None,
        *,
        random_state: RandomStateLike = None,
    ) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
        """Draw rows from each environment.

        Each variable has its own random stream, so with the same ``random_state`` an
        intervention changes only its variable and that variable's descendants.

        Parameters
        ----------
        n_samples : int or list of int, default=1000
            The number of rows in each environment.
        environments : dict or list, default=None
            For each environment, a dict of arguments to :meth:`intervene`, empty for
            none. A dict's keys are the labels, and a list's are 0, 1, ... By default
            there is one environment, with no intervention.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the noise.

        Returns
        -------
        X : DataFrame of shape (n_rows, n_features)
            The observed variables but the target, one environment after another.
        y : Series of shape (n_rows,)
            The target.
        groups : Series of shape (n_rows,)
            The label of each row's environment.
        """
        models = self._environment_models(environments)
        sizes: Any = [n_samples] * len(models) if np.ndim(n_samples) == 0 else n_samples
        if len(sizes) != len(models):
            raise ValueError(
                f"n_samples has {len(sizes)} entries for {len(models)} environment(s). "
                "Give one number, or one for each."
            )
        for size in sizes:
            check_scalar(size, "n_samples", Integral, min_val=1)
        seeds = draw_seeds(random_state, len(models))
        draws = map(SCM._simulate, models.values(), sizes, seeds)
        frames = (pd.DataFrame(draw.values) for draw in draws)
        data = pd.concat(frames, ignore_index=True)
        labels = pd.Series(list(models), name="environment")
        groups = labels.repeat(sizes).reset_index(drop=True)
        return data[self.features], data[self.target], groups

    def predict(self, X: Any) -> Values:
        """Return the target's own mechanism at ``X``, with its noise set to zero.

        With additive noise of mean zero, this is the mean of the target given its
        parents: the prediction that no intervention on another variable can harm.

        Parameters
        ----------
        X : DataFrame
            It must have a column for each parent of the target.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The mechanism's values.
        """
        equation = self._equations[self.target]
        columns = column_names(X)
        if columns is None:
            raise TypeError("X must be a data frame, with the variables as columns.")
        check_known(equation.parents, columns, role="The target's parent", owner="X")
        return equation.evaluate(as_pandas(X), np.zeros(len(X)), len(X))

    def __repr__(self) -> str:
        return f"<SCM of {len(self._equations)} variables, target {self.target!r}>"

    def _simulate(self, n_samples: int, seed: int) -> Simulation:
        streams = np.random.default_rng(seed).spawn(len(self._equations))
        noises = {
            equation.name: equation.draw_noise(stream, n_samples)
            for equation, stream in zip(self._equations.values(), streams, strict=True)
            if equation.takes_noise
        }

        def draw(name: str, values: Mapping[str, Values]) -> Values:
            noise = copy.copy(noises.get(name))  # a mechanism may write to it
            return self._equations[name].evaluate(values, noise, n_samples)

        parents = {name: self._equations[name].parents for name in self._order}
        return Simulation(parents, draw)

    def _environment_models(self, environments: Any) -> dict[Hashable, "SCM"]:
        if environments is None:
            return {0: self}
        if not isinstance(environments, Iterable):
            raise TypeError(
                "environments must hold one intervention for each, as in "
                f"[{{}}, {{'shift': {{'x': 2}}}}]. Got {environments!r}."
            )
        if not isinstance(environments, Mapping):
            environments = dict(enumerate(environments))
        if not environments:
            raise ValueError("environments is empty. Give at least one, or None.")
        for label, change in environments.items():
            if not isinstance(change, Mapping) or not set(change) <= set(_KINDS):
                raise ValueError(
                    f"Environment {label!r} is {change!r}, but each must be a dict "
                    f"with keys among {_KINDS}, as in "
                    "environments={'usual': {}, 'shifted': {'shift': {'x': 2}}}."
                )
        return {label: self.intervene(**each) for label, each in environments.items()}

    def _update(
        self, settings: Any, change: Callable[[Equation, Any], Equation]
    ) -> None:
        if settings is None:
            return
        if not isinstance(settings, Mapping):
            raise TypeError(
                "An intervention maps variables to settings, as in shift={'x': 2}. "
                f"Got {settings!r}."
            )
        self._check_variables(settings, "The variable")
        for name, setting in settings.items():
            self._equations[name] = change(self._equations[name], setting)

    def _check_variables(self, names: Iterable[str], role: str) -> None:
        check_known(names, self._equations, role=role, owner="the model")

    def _causal_order(self) -> list[str]:
        for name, equation in self._equations.items():
            self._check_variables(equation.parents, f"In {name!r}, the parent")
        graph = self.graph
        check_acyclic(graph)
        return list(nx.topological_sort(graph))
