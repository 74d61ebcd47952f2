"""A picture of a transfer matrix."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.plotting import FAINT, GREY, INK, axes, axis_title, literal
from ..._core.wording import Scale
from .._transfer import transfer_matrix
from .display import ScoresDisplay, display_docs

_MAX_WRITTEN = 10
_MAX_NAMED = 60


@display_docs
class TransferMatrixDisplay(ScoresDisplay):
    """A heat map of the result of :func:`transfer_matrix`. Darker is better.

    Parameters
    ----------
    matrix : DataFrame
        Scores, with the training environments as rows.

    {attributes}
    image_ : matplotlib AxesImage
        The heat map. ``image_.set_clim`` gives several displays one colour scale.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import TransferMatrixDisplay, transfer_matrix
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, site = make_shifted_child(100, random_state=0)
    >>> matrix = transfer_matrix(LinearRegression(), X, y, groups=site)
    >>> TransferMatrixDisplay(matrix).plot(Figure().add_subplot()).ax_.get_ylabel()
    'Trained on'
    """

    _compute = staticmethod(transfer_matrix)

    def __init__(self, matrix: pd.DataFrame) -> None:
        self.matrix = matrix

    def plot(self, ax: Any = None) -> Self:
        """Draw the matrix, with the scores written in it if there is room.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : TransferMatrixDisplay
            This display.
        """
        from matplotlib import colormaps

        matrix, scores = self.matrix, self.matrix.to_numpy(dtype=np.float64)
        scale = Scale(matrix.attrs.get("scoring", "score"), scores)
        side = float(np.clip(2.6 + 0.5 * len(matrix), 4.2, 8.5))
        ax = axes(ax, (side + 1.1, side))
        colours = colormaps["YlGnBu" if scale.sign > 0 else "YlGnBu_r"]
        image = ax.imshow(scale.sign * scores, cmap=colours.with_extremes(bad=FAINT))
        bar = ax.figure.colorbar(image, ax=ax, label=axis_title(scale), shrink=0.8)
        bar.outline.set_visible(False)

        if max(matrix.shape) <= _MAX_WRITTEN:
            for (row, column), score in np.ndenumerate(scores):
                is_dark = np.mean(image.to_rgba(scale.sign * score)[:3]) < 0.55
                colour = GREY if np.isnan(score) else "white" if is_dark else INK
                weight = "bold" if row == column else "normal"
                style = {"ha": "center", "va": "center", "fontweight": weight}
                ax.text(column, row, scale(score), color=colour, **style)

        step = -(-max(matrix.shape) // _MAX_NAMED)
        size = "medium" if len(matrix) <= 25 else "x-small"
        for axis, labels in ((ax.yaxis, matrix.index), (ax.xaxis, matrix.columns)):
            names = [literal(name, 20) for name in labels[::step]]
            axis.set_ticks(range(0, len(labels), step), names, fontsize=size)
        if max(map(len, names)) * len(names) > 6 * side:
            slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
            for text in ax.get_xticklabels():
                text.set(**slant if len(names) <= 25 else {"rotation": 90})
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        ax.set(xlabel="Tested on", ylabel="Trained on")
        self.ax_, self.figure_, self.image_ = ax, ax.figure, image
        return self
