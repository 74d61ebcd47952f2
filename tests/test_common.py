"""scikit-learn's and imbalanced-learn's conformance checks, on every estimator."""

import inspect
import warnings

import pytest
from imblearn.base import BaseSampler
from imblearn.utils import estimator_checks as sampler_checks
from numpydoc.docscrape import ClassDoc, FunctionDoc
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils import estimator_checks as checks
from sklearn.utils import get_tags

import skcausalrobust

PUBLIC = [getattr(skcausalrobust, name) for name in skcausalrobust.__all__] + [
    getattr(skcausalrobust.datasets, name) for name in skcausalrobust.datasets.__all__
]
CLASSES = [
    each for each in PUBLIC if inspect.isclass(each) and issubclass(each, BaseEstimator)
]

# Beside the defaults where those can run. The checks pass no groups, hence n_blocks.
SETTINGS = {
    "AdaptiveClassifier": [{"estimator": LogisticRegression(max_iter=1000)}],
    "AdaptiveRegressor": [{"estimator": LinearRegression()}],
    "GraphSelector": [{"graph": [(0, "y")], "target": "y"}],
    "ICPSelector": [{}, {"select": "stable"}],
    "InvariantMatchingRegressor": [{"estimator": LinearRegression()}],
    "RobustClassifier": [{}, {"estimator": LogisticRegression(max_iter=1000)}],
    "RobustRegressor": [{}, {"estimator": LinearRegression()}],
}
SHORT_TRAINING = {"max_epochs": 50, "lr": 0.01}


def instances(cls):
    parameters = inspect.signature(cls).parameters
    shared = {"n_blocks": 2} if "n_blocks" in parameters else {}
    if "max_epochs" in parameters:
        shared |= SHORT_TRAINING
    return [cls(**shared, **each) for each in SETTINGS.get(cls.__name__, [{}])]


ESTIMATORS = [estimator for cls in CLASSES for estimator in instances(cls)]
# No check makes three-axis windows or censored times. Their own folders cover those.
TABULAR = [
    each
    for each in ESTIMATORS
    if get_tags(each).input_tags.two_d_array and not hasattr(each, "predict_risk")
]
TRANSFORMERS = [each for each in TABULAR if hasattr(each, "transform")]
SAMPLERS = [each for each in TABULAR if isinstance(each, BaseSampler)]

SHUFFLED = (
    "It shuffles and repeats rows, which puts them in other n_blocks environments."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": SHUFFLED,
    "check_sample_weight_equivalence_on_sparse_data": SHUFFLED,
    "check_target_type": "It wants the sampler to refuse continuous targets.",
}

# Random data has no causes to select, and some checks fit on a few rows.
pytestmark = pytest.mark.filterwarnings(
    "ignore:ICPSelector selected nothing", "ignore:No features were selected"
)


def expected_failures(estimator):
    if type(estimator).__name__.startswith("Adaptive"):
        return {}  # until adapted, blocks do not change what it predicts
    if getattr(estimator, "estimator", None) is not None:
        return {}  # on the checks' data a wrapper stays pooled, so blocks do not matter
    return EXPECTED_FAILURES


def name_of(value):
    return getattr(value, "__name__", type(value).__name__)


@checks.parametrize_with_checks(TABULAR, expected_failed_checks=expected_failures)
def test_scikit_learn(estimator, check):
    check(estimator)


# imbalanced-learn parametrizes with a generator, which pytest warns about.
SAMPLER_CASES = sampler_checks.parametrize_with_checks(
    SAMPLERS, expected_failed_checks=expected_failures
)


@pytest.mark.parametrize(
    ("estimator", "check"), list(SAMPLER_CASES.args[1]), **SAMPLER_CASES.kwargs
)
def test_imbalanced_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", TABULAR, ids=name_of)
def test_column_names(estimator):
    module = sampler_checks if isinstance(estimator, BaseSampler) else checks
    module.check_dataframe_column_names_consistency(
        name_of(estimator), clone(estimator)
    )


@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=name_of)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
    ],
    ids=name_of,
)
def test_output_containers_and_names(estimator, check):
    with warnings.catch_warnings():
        # The checks mix frames and arrays on purpose.
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
        check(name_of(estimator), clone(estimator))


@pytest.mark.parametrize(
    "public",
    [each for each in PUBLIC if each in CLASSES or inspect.isfunction(each)],
    ids=name_of,
)
def test_the_docstring_lists_the_parameters_and_has_an_example(public):
    doc = ClassDoc(public) if inspect.isclass(public) else FunctionDoc(public)
    documented = [
        name.strip("* ") for row in doc["Parameters"] for name in row.name.split(",")
    ]
    assert sorted(documented) == sorted(inspect.signature(public).parameters)
    assert doc["Examples"]
