from .._core.environments import with_environments as with_environments
from .._core.exports import finder

__getattr__ = finder(__name__, __file__)
