"""scikit-learn estimators for models that keep working in a new environment."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

# imblearn adds fit_resample to metadata routing, which must precede any request.
import imblearn  # noqa: F401

from . import datasets
from .evaluation import (
    AdaptationCurveDisplay,
    DiversityCurveDisplay,
    RobustnessDisplay,
    RobustnessReport,
    ShiftReport,
    ShortcutDisplay,
    ShortcutReport,
    TransferMatrixDisplay,
    adaptation_curve,
    compare,
    describe_shifts,
    diversity_curve,
    find_shortcuts,
    transfer_matrix,
)
from .feature_selection import GraphSelector, ICPSelector
from .graph import adjustment_set, graph_from_icp, read_graph
from .linear_model import AnchorRegressor
from .meta import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    AdaptiveSurvival,
    InvariantMatchingRegressor,
    RobustClassifier,
    RobustRegressor,
)
from .metrics import (
    InvarianceResult,
    environment_scores,
    invariance_scorer,
    invariance_test,
    worst_environment_scorer,
)
from .model_selection import (
    LeaveDatasetsOut,
    refit_invariant,
    refit_worst_split,
    with_environments,
)
from .preprocessing import EnvironmentScaler, InvariantSubspace
from .sampling import InvariantExactMatchingSampler
from .scm import SCM, StressTestResult, stress_test
from .signal import DFTFeatures, GaitClassifier, GaitFeatures, make_windows

if TYPE_CHECKING:
    from .neural import (
        MLP,
        ConvLSTM,
        ConvNet,
        GroupDROClassifier,
        GroupDRORegressor,
        IRMClassifier,
        IRMRegressor,
        VRExClassifier,
        VRExRegressor,
    )

__version__ = version("skcausalrobust")

__all__ = [
    "MLP",
    "SCM",
    "AdaptationCurveDisplay",
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "AdaptiveSurvival",
    "AnchorRegressor",
    "ConvLSTM",
    "ConvNet",
    "DFTFeatures",
    "DiversityCurveDisplay",
    "EnvironmentScaler",
    "GaitClassifier",
    "GaitFeatures",
    "GraphSelector",
    "GroupDROClassifier",
    "GroupDRORegressor",
    "ICPSelector",
    "IRMClassifier",
    "IRMRegressor",
    "InvarianceResult",
    "InvariantExactMatchingSampler",
    "InvariantMatchingRegressor",
    "InvariantSubspace",
    "LeaveDatasetsOut",
    "RobustClassifier",
    "RobustRegressor",
    "RobustnessDisplay",
    "RobustnessReport",
    "ShiftReport",
    "ShortcutDisplay",
    "ShortcutReport",
    "StressTestResult",
    "TransferMatrixDisplay",
    "VRExClassifier",
    "VRExRegressor",
    "adaptation_curve",
    "adjustment_set",
    "compare",
    "datasets",
    "describe_shifts",
    "diversity_curve",
    "environment_scores",
    "find_shortcuts",
    "graph_from_icp",
    "invariance_scorer",
    "invariance_test",
    "make_windows",
    "read_graph",
    "refit_invariant",
    "refit_worst_split",
    "stress_test",
    "transfer_matrix",
    "with_environments",
    "worst_environment_scorer",
]


def __getattr__(name: str) -> Any:
    # Whatever is public and not imported above is neural, and torch is slow to load.
    if name == "neural":
        return import_module(".neural", __name__)
    if name in __all__:
        return getattr(import_module(".neural", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
