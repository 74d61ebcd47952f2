"""Linear models that guard against shifts."""

from ._anchor import AnchorRegressor

__all__ = ["AnchorRegressor"]
