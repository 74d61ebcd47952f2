"""The classifier and the regressor that each objective is mixed into."""

from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from torch import Tensor

from .._core.aliases import Floats, Values
from .._core.families import Binomial, Family, Gaussian, Multinomial
from .._core.sklearn_private import StrOptions
from .._core.targets import read_target_for
from ._base import BaseNeural
from ._building import check_can_be_negative, check_gives_logits, check_output
from ._inputs import Scaling
from ._net import ClassifierNet, RegressorNet


class NeuralClassifier(ClassifierMixin, BaseNeural):
    """Cross-entropy on labels of any type."""

    _net_class = ClassifierNet

    _parameter_constraints = {
        **BaseNeural._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def __init__(
        self,
        module: Any = None,
        *,
        penalty_weight: float | str = "auto",
        hidden_layer_sizes: Any = "auto",
        class_weight: dict[Any, float] | str | None = None,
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
        super().__init__(
            module,
            penalty_weight=penalty_weight,
            hidden_layer_sizes=hidden_layer_sizes,
            max_epochs=max_epochs,
            batch_size=batch_size,
            warmup_fraction=warmup_fraction,
            optimizer=optimizer,
            lr=lr,
            lr_schedule=lr_schedule,
            weight_decay=weight_decay,
            standardize=standardize,
            cv=cv,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            callbacks=callbacks,
            device=device,
            n_blocks=n_blocks,
            random_state=random_state,
            verbose=verbose,
            **kwargs,
        )
        self.class_weight = class_weight

    def _encode_target(self, y: Values, weights: Floats) -> tuple[Values, Floats, int]:
        target = read_target_for([self], y)
        self.classes_, codes = np.asarray(target.family.classes), target.encoded
        present = np.unique(codes[weights > 0])
        if len(present) < 2:
            raise ValueError(
                f"{type(self).__name__} needs two or more classes, but the rows with "
                f"weight hold only one class: {self.classes_[present].tolist()}."
            )
        by_class = np.zeros(len(self.classes_))
        by_class[present] = compute_class_weight(
            self.class_weight,
            classes=self.classes_[present],
            y=target.values[weights > 0],
            sample_weight=weights[weights > 0],
        )
        if not (np.isfinite(by_class).all() and by_class.min() >= 0 and by_class.any()):
            raise ValueError(
                "class_weight must be finite, not negative and not all zero, but it is "
                f"{self.class_weight}."
            )
        n_outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        return codes, weights * by_class[codes], n_outputs

    def _check_output(self, output: Any, n_rows: int) -> None:
        n_classes = len(self.classes_)
        check_output(output, n_rows, {1, 2} if n_classes == 2 else {n_classes})
        check_gives_logits(output)

    def _family_for(self, output: Tensor) -> Family:
        return Binomial() if output[0].numel() == 1 else Multinomial(self.classes_)

    def decision_function(self, X: Any) -> Floats:
        """Return the logits.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows shaped as in ``fit``.

        Returns
        -------
        logits : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log odds of ``classes_[1]``.
        """
        logits = self._calibrated_outputs(X)
        if logits.shape[1] == 2:
            return logits[:, 1] - logits[:, 0]
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows shaped as in ``fit``.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        logits = self._calibrated_outputs(X)
        return self._family.prediction(logits)

    def predict(self, X: Any) -> Values:
        """Return the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows shaped as in ``fit``.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class NeuralRegressor(RegressorMixin, BaseNeural):
    """Squared error on standardised targets, so that their units do not matter."""

    _net_class = RegressorNet

    def _encode_target(self, y: Values, weights: Floats) -> tuple[Values, Floats, int]:
        self._target_shape = y.shape[1:]
        columns = read_target_for([self], y, multi_output=True).response
        self._target_scaling = Scaling.standardizing(columns, weights)
        return self._target_scaling.apply(columns).numpy(), weights, columns.shape[1]

    def _check_output(self, output: Any, n_rows: int) -> None:
        check_output(output, n_rows, set(self._target_shape or [1]))
        check_can_be_negative(output)

    def _family_for(self, output: Tensor) -> Family:
        # With this variance, the loss is the mean squared error over the targets.
        return Gaussian(output[0].numel() / 2)

    def predict(self, X: Any) -> Floats:
        """Return the predictions, in the units of ``y``.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows shaped as in ``fit``.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            Shaped like the target in ``fit``.
        """
        scaled = self._calibrated_outputs(X)
        return self._target_scaling.invert(scaled).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
