"""Neural networks trained to hold across environments. Importing this loads torch."""

from ._group_dro import GroupDROClassifier, GroupDRORegressor
from ._irm import IRMClassifier, IRMRegressor
from ._modules import MLP, ConvLSTM, ConvNet
from ._vrex import VRExClassifier, VRExRegressor

__all__ = [
    "MLP",
    "ConvLSTM",
    "ConvNet",
    "GroupDROClassifier",
    "GroupDRORegressor",
    "IRMClassifier",
    "IRMRegressor",
    "VRExClassifier",
    "VRExRegressor",
]
