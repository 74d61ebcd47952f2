from .._core.exports import finder

__getattr__ = finder(__name__, __file__)
