"""Ready-made networks. The estimators fill in their sizes from the data."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from .._core.aliases import Floats
from .._core.docstrings import fill_docstring

# Windows that are shorter, and have more channels than steps, are taken for transposed.
_MIN_TIMES = 64


class MLP(nn.Module):
    """Fully connected network with ReLU units; it flattens inputs of any shape.

    Parameters
    ----------
    n_features : int
        Number of values in one sample.
    n_outputs : int
        Number of logits or targets.
    hidden_layer_sizes : sequence of int, default=(64, 64)
        Width of each hidden layer. With none, the model is linear.
    dropout : float, default=0.0
        Share of hidden units dropped in training.

    Attributes
    ----------
    line : torch.nn.Linear or None
        A linear model whose output is added, which an estimator may give its default
        network. The hidden layers then see no values far past those of training.

    Examples
    --------
    The class depends on a product of two columns, which no linear model can learn.

    >>> import numpy as np
    >>> from skcausalrobust import MLP, IRMClassifier
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = X[:, 0] * X[:, 1] > 0
    >>> model = IRMClassifier(MLP, penalty_weight=0, max_epochs=100, random_state=0)
    >>> model = model.fit(X[:300], y[:300], groups=np.arange(300) % 2)
    >>> model.score(X[300:], y[300:]) > 0.85
    True
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        hidden_layer_sizes: Sequence[int] = (64, 64),
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        widths = [n_features, *hidden_layer_sizes]
        self.body = nn.Sequential(nn.Flatten())
        for n_in, n_out in pairwise(widths):
            self.body.extend([nn.Linear(n_in, n_out), nn.ReLU(inplace=True)])
            if dropout:
                self.body.append(nn.Dropout(dropout))
        self.head = nn.Linear(widths[-1], n_outputs)
        self.line: nn.Linear | None = None

    def forward(self, X: Tensor) -> Tensor:
        """Return the outputs, of shape (n_samples, n_outputs)."""
        if self.line is None:
            return self.head(self.body(X))
        inside = X.clamp(self.limits[0], self.limits[1])
        return self.line(X) + self.head(self.body(inside))

    def _mix_with_line(
        self, weight: Floats, bias: Floats, share: float, limits: Tensor
    ) -> None:
        """Give a line this share of the output, and all of it past the limits."""
        self.limits: Tensor
        self.register_buffer("limits", limits.to(self.head.weight))
        self.line = nn.Linear(*weight.shape[::-1]).to(self.head.weight)
        with torch.no_grad():
            for name, values in ("weight", weight), ("bias", bias):
                getattr(self.head, name).mul_(1 - share)
                getattr(self.line, name).copy_(torch.from_numpy(share * values))


_CONV_PARAMETERS = """
    The input has shape (n_windows, n_channels, n_times), of any length. Input of
    shape (n_windows, n_times) is one channel.

    Parameters
    ----------
    n_channels : int
        Number of channels of the signal.
    n_outputs : int
        Number of logits or targets.
    n_filters : sequence of int, default=(16, 32, 32)
        Filters in each convolution. Each one halves the length.
    kernel_size : int, default=7
        Length of the filters.
"""

_CONV_EXAMPLE = """
    The network learns to tell slow waves from fast ones, whatever their phase.

    >>> import numpy as np
    >>> from skcausalrobust import {name}, IRMClassifier
    >>> y = np.arange(60) % 2
    >>> phase = np.random.default_rng(0).uniform(0, 2 * np.pi, size=(60, 1, 1))
    >>> X = np.sin(phase + (0.2 + y[:, None, None]) * np.arange(64))
    >>> model = IRMClassifier({name}, penalty_weight=0, max_epochs=30, random_state=0)
    >>> model = model.fit(X[:40], y[:40], groups=np.arange(40) // 20)
    >>> model.score(X[40:], y[40:]) > 0.9
    True
"""


@fill_docstring(shared=_CONV_PARAMETERS, example=_CONV_EXAMPLE, name="ConvNet")
class ConvNet(nn.Module):
    """1-D convolutions over windows of a signal, averaged over time.

    {shared}
    dropout : float, default=0.0
        Share of the averaged features dropped in training.

    Examples
    --------
    {example}
    """

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        n_filters: Sequence[int] = (16, 32, 32),
        kernel_size: int = 7,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.body = _convolutions(n_channels, n_filters, kernel_size)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(n_filters[-1], n_outputs)

    def forward(self, X: Tensor) -> Tensor:
        """Return the outputs, of shape (n_windows, n_outputs)."""
        return self.head(self.dropout(self.body(_as_windows(X)).mean(dim=2)))


@fill_docstring(shared=_CONV_PARAMETERS, example=_CONV_EXAMPLE, name="ConvLSTM")
class ConvLSTM(nn.Module):
    """1-D convolutions over windows of a signal, then an LSTM over their output.

    {shared}
    hidden_size : int, default=32
        Size of the LSTM's state.
    n_layers : int, default=1
        Number of stacked LSTMs.
    dropout : float, default=0.0
        Share of the final state dropped in training.

    Examples
    --------
    {example}
    """

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        n_filters: Sequence[int] = (16, 32, 32),
        kernel_size: int = 7,
        hidden_size: int = 32,
        n_layers: int = 1,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.body = _convolutions(n_channels, n_filters, kernel_size)
        self.lstm = nn.LSTM(n_filters[-1], hidden_size, n_layers, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(hidden_size, n_outputs)

    def forward(self, X: Tensor) -> Tensor:
        """Return the outputs, of shape (n_windows, n_outputs)."""
        states, _ = self.lstm(self.body(_as_windows(X)).transpose(1, 2))
        return self.head(self.dropout(states[:, -1]))


def _convolutions(
    n_channels: int, n_filters: Sequence[int], kernel_size: int
) -> nn.Sequential:
    layers = nn.Sequential()
    for n_in, n_out in pairwise([n_channels, *n_filters]):
        layer = nn.Conv1d(n_in, n_out, kernel_size, stride=2, padding=kernel_size // 2)
        # torch's default shrinks the signal in each layer, which stalls a short fit.
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        layers.extend([layer, nn.ReLU(inplace=True)])
    return layers


def _as_windows(X: Tensor) -> Tensor:
    if X.ndim > 3:
        raise ValueError(
            "ConvNet and ConvLSTM take (n_windows, n_channels, n_times), but X has "
            f"{X.ndim} dimensions. For images, pass a module of your own."
        )
    if X.ndim == 3 and X.shape[2] < min(X.shape[1], _MIN_TIMES):
        raise ValueError(
            "ConvNet and ConvLSTM take (n_windows, n_channels, n_times), but X has "
            f"{X.shape[1]} channels of only {X.shape[2]} time steps. If its channels "
            "come last, pass X.transpose(0, 2, 1)."
        )
    return X if X.ndim == 3 else X.unsqueeze(1)
