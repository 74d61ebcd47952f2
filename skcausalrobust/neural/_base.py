"""The estimator that all objectives share: validate, train a net, keep its module."""

import copy
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from .._core.aliases import Floats, Indices, Values
from .._core.columns import explain_bad_columns
from .._core.data import read_weights
from .._core.environments import read_environments
from .._core.families import Family
from .._core.frames import as_pandas
from .._core.sklearn_private import Interval, StrOptions, fit_context
from .._core.targets import refuse_records
from ._auto import or_auto
from ._batches import Sample
from ._inference import run_module
from ._inputs import Inputs, Scaling
from ._net import EnvironmentNet
from ._objective import Objective
from ._plan import Plan, make_plan
from ._training import Training

_PARTS = ("module__", "optimizer__", "callbacks__")
_AUTO = StrOptions({"auto"})
_POSITIVE_INTEGER = Interval(Integral, 1, None, closed="left")


class BaseNeural(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Subclasses name an objective, and say how to encode the target."""

    __metadata_request__fit = {"groups": True}

    _net_class: type[EnvironmentNet]
    _objective: type[Objective]

    _parameter_constraints: dict[str, Any] = {
        "module": [callable, None],
        "penalty_weight": [Interval(Real, 0, None, closed="left"), _AUTO],
        "hidden_layer_sizes": ["array-like", _POSITIVE_INTEGER, _AUTO],
        "max_epochs": [_POSITIVE_INTEGER, _AUTO],
        "batch_size": [_POSITIVE_INTEGER, StrOptions({"auto", "full"})],
        "warmup_fraction": [Interval(Real, 0, 1, closed="left")],
        "optimizer": [callable, None],
        "lr": [Interval(Real, 0, None, closed="neither"), _AUTO],
        "lr_schedule": [StrOptions({"decay", "constant"})],
        "weight_decay": [Interval(Real, 0, None, closed="left"), _AUTO],
        "standardize": ["boolean"],
        "cv": [Interval(Integral, 2, None, closed="left"), None],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "callbacks": [list, tuple, None],
        "device": [str, torch.device],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": ["random_state", np.random.Generator],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        module: Any = None,
        *,
        penalty_weight: float | str = "auto",
        hidden_layer_sizes: Any = "auto",
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        warmup_fraction: float = 0.3,
        optimizer: Any = None,
        lr: float | str = "auto",
        lr_schedule: str = "decay",
        weight_decay: float | str = "auto",
        standardize: bool = True,
        cv: int | None = 3,
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        callbacks: Any = None,
        device: str | torch.device = "cpu",
        n_blocks: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        **kwargs: Any,
    ) -> None:
        self.module = module
        self.penalty_weight = penalty_weight
        self.hidden_layer_sizes = hidden_layer_sizes
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.warmup_fraction = warmup_fraction
        self.optimizer = optimizer
        self.lr = lr
        self.lr_schedule = lr_schedule
        self.weight_decay = weight_decay
        self.standardize = standardize
        self.cv = cv
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.callbacks = callbacks
        self.device = device
        self.n_blocks = n_blocks
        self.random_state = random_state
        self.verbose = verbose
        self._part_params = kwargs

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with any such as ``module__dropout``."""
        return super().get_params(deep=deep) | self._part_params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, which may be such as ``module__dropout``."""
        for name in [name for name in params if name.startswith(_PARTS)]:
            self._part_params = self._part_params | {name: params.pop(name)}
        return super().set_params(**params)

    def _params_for(self, prefix: str) -> dict[str, Any]:
        params = self._part_params.items()
        return {name: value for name, value in params if name.startswith(prefix)}

    def _check_part_params(self) -> None:
        unknown = [name for name in self._part_params if not name.startswith(_PARTS)]
        if unknown:
            raise ValueError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}. It takes "
                f"{self._get_param_names()}, and names that start with {_PARTS}."
            )

    @abstractmethod
    def _encode_target(self, y: Values, weights: Floats) -> tuple[Values, Floats, int]:
        """Return the targets, the rows' final weights and the number of outputs."""

    @abstractmethod
    def _check_output(self, output: Any, n_rows: int) -> None: ...

    @abstractmethod
    def _family_for(self, output: Tensor) -> Family: ...

    @fit_context(prefer_skip_nested_validation=True)
    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            A table, windows or images. A memory map is read a batch at a time.
        y : array-like of shape (n_samples,)
            The target. Regressors also take (n_samples, n_targets).
        groups : array-like of shape (n_samples,), default=None
            The environment of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, in the risks and in the penalty.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self.__dict__.pop("module_", None)  # a failed fit leaves nothing half done
        self._check_part_params()
        usual_weight = self._objective.usual_weight
        if self.cv is None and self.penalty_weight == "auto":
            raise ValueError(
                "penalty_weight='auto' is decided on held-out rows, and cv=None holds "
                "none out. Give a weight: 0 for pooled training, or "
                f"{usual_weight:g} for the usual penalty."
            )
        self.penalty_weight_ = float(or_auto(self.penalty_weight, usual_weight))
        values, target, weights = self._validate_training(X, y, sample_weight)
        targets, final_weights, n_outputs = self._encode_target(target, weights)
        codes = self._encode_environments(X, y, groups, final_weights)
        self._scaling = (
            Scaling.standardizing(values, weights) if self.standardize else Scaling()
        )
        inputs = Inputs(values, self._scaling, self._device())
        sample = Sample(inputs, targets, codes, final_weights)
        with torch.enable_grad():
            training = Training(self, sample, n_outputs)
            self._train(training, make_plan(training, self.penalty_weight_))
        return self

    def _validate_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Values, Values, Floats]:
        X, y = as_pandas(X), as_pandas(y)
        multi_output = self.__sklearn_tags__().target_tags.multi_output
        given = X, y  # with their indexes, against which the weights are checked
        refuse_records(np.asarray(y))
        with explain_bad_columns(X, type(self).__name__):
            X, y = validate_data(self, X, y, allow_nd=True, multi_output=multi_output)
        if X.size == 0:
            raise ValueError(f"X of shape {X.shape} holds no values.")
        self.input_shape_ = X.shape[1:]
        weights = read_weights(*given, sample_weight)
        if not weights.any():
            raise ValueError("sample_weight is zero for every row.")
        return X, y, weights

    def _encode_environments(
        self, X: Any, y: Any, groups: Any, weights: Floats
    ) -> Indices:
        """Number the environments that have rows of non-zero weight."""
        rows = np.flatnonzero(weights)
        environments = read_environments(
            X,
            y,
            groups,
            owner=type(self).__name__,
            n_blocks=self.n_blocks,
            min_environments=2 if self.penalty_weight_ else 1,
        ).take(rows)
        if self.penalty_weight_ and (environments.sizes > 1).sum() < 2:
            raise ValueError(
                f"{type(self).__name__} compares environments, so at least two of them "
                "need two or more rows of non-zero weight. Use coarser groups."
            )
        self.environments_ = environments.labels
        codes = np.zeros(len(weights), dtype=np.intp)
        codes[rows] = environments.codes
        return codes

    def _train(self, training: Training, plan: Plan) -> None:
        """Make the final run, and store its results. Its optimiser is not kept."""
        net, loaders = training.final_run(plan.choice)
        net.run(loaders, plan.choice.n_epochs, type(self).__name__)
        if plan.choice.line_share:
            training.add_line(net, plan.choice)
        outputs = net.outputs_of(training.batches(training.rows))
        offset = outputs.level(plan.scale, training.level_weights(plan.choice))
        self.output_scale_ = plan.scale
        self.output_offset_ = offset + plan.scale * net.base
        self.penalty_weight_ = plan.choice.penalty_weight
        self.weight_decay_ = net.optimizer_.defaults.get("weight_decay", 0.0)
        self.pvalue_ = net.objective.pvalue if self.cv is None else plan.pvalue
        self.batch_size_, self.lr_ = training.batch_size, training.lr
        self.history_ = net.label_risks(self.environments_)
        self.n_epochs_ = len(self.history_)
        self._family = training.family

        net.module_.zero_grad()
        self.module_ = net.module_.cpu().eval()
        row = training.sample.inputs.X[:1]
        with net.randomness.active(), torch.no_grad():
            # Tensors that a module keeps from training (attention maps, normalised
            # weights) cannot be copied, until a call without gradients replaces them.
            self.module_(self._scaling.apply(row))
            self._n_features_out = self._run(row, representation=True).shape[1]

    def _device(self) -> torch.device:
        device = torch.device(self.device)
        if not _is_available(device):
            raise ValueError(
                f"device={self.device!r} is not available to this build of torch on "
                "this machine. Use device='cpu'."
            )
        return device

    def transform(self, X: Any) -> NDArray[np.floating]:
        """Return the learned representation: the input of the last linear layer.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows shaped as in ``fit``.

        Returns
        -------
        representation : ndarray of shape (n_samples, n_units)
            For a module with no ``torch.nn.Linear`` layer, its output.
        """
        return self._run(self._validate_new(X), representation=True)

    def _validate_new(self, X: Any) -> Values:
        check_is_fitted(self)
        X = validate_data(self, as_pandas(X), allow_nd=True, reset=False)
        if X.shape[1:] != self.input_shape_:
            raise ValueError(
                f"Each row of X has shape {X.shape[1:]}, but {type(self).__name__} was "
                f"fitted on rows of shape {self.input_shape_}."
            )
        return X

    def _run(self, X: Values, representation: bool = False) -> Floats:
        device = torch.device(self.device)
        if not _is_available(device):
            device = torch.device("cpu")
        return run_module(self.module_, X, self._scaling, device, representation)

    def _calibrated_outputs(self, X: Any) -> Floats:
        outputs = self._run(self._validate_new(X))
        return self.output_scale_ * outputs + self.output_offset_

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        # Tensors that are pickled on a GPU cannot be loaded without one.
        if isinstance(self.module, nn.Module):
            state["module"] = copy.deepcopy(self.module).cpu()
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _is_available(device: torch.device) -> bool:
    return device.type == "cpu" or torch.get_device_module(device).is_available()
