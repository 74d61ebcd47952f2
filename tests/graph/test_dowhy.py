import pickle
import random
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from skcausalrobust import (
    SCM,
    GraphSelector,
    ICPSelector,
    graph_from_icp,
    read_graph,
    stress_test,
)

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    dowhy = pytest.importorskip("dowhy")
    gcm = pytest.importorskip("dowhy.gcm")

MODEL = SCM(
    {
        "dose": lambda age, noise: age + noise,
        "age": lambda noise: noise,
        "y": lambda dose, age, noise: 2 * dose - 3 * age + noise,
        "cost": lambda y, noise: y + noise,
    }
)
X, Y, _ = MODEL.sample(3000, random_state=0)


@pytest.fixture(scope="module")
def fitted_gcm():
    model = gcm.StructuralCausalModel(MODEL.graph)
    model.set_causal_mechanism("age", gcm.EmpiricalDistribution())
    for node in ["dose", "y", "cost"]:
        mechanism = gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
        model.set_causal_mechanism(node, mechanism)
    gcm.fit(model, X.join(Y))
    return model


@pytest.mark.filterwarnings("ignore:1 variables are assumed unobserved")
def test_dowhy_objects_are_read_with_their_hidden_nodes(fitted_gcm):
    graph = read_graph([*MODEL.graph.edges, ("age", "cost", {"dir": "both"})])
    model = dowhy.CausalModel(X.join(Y), "dose", "y", graph=graph)
    for source, expected in [
        (model, graph),
        (model._graph, graph),
        (fitted_gcm, MODEL.graph),
    ]:
        assert nx.utils.graphs_equal(read_graph(source), expected)
        selector = pickle.loads(pickle.dumps(clone(GraphSelector(source, "y")).fit(X)))
        assert selector.get_feature_names_out().tolist() == ["dose", "age"]


def test_a_fitted_gcm_gives_the_stress_test_of_the_true_model(fitted_gcm):
    model = LinearRegression().fit(X, Y)
    settings = {"strengths": [2], "n_repeats": 3, "random_state": 0}
    states = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    table = stress_test(model, fitted_gcm, "y", **settings).table
    assert states == pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    expected = stress_test(model, MODEL, **settings).table
    assert table.index[0] == "cost"
    np.testing.assert_allclose(table, expected.loc[table.index], rtol=0.1)
    again = stress_test(model, fitted_gcm, "y", **settings).table
    pd.testing.assert_frame_equal(again, table)


def test_what_a_gcm_stress_test_needs(fitted_gcm):
    model = LinearRegression().fit(X, Y)
    with pytest.raises(ValueError, match="has no target"):
        stress_test(model, fitted_gcm)
    with pytest.raises(ValueError, match=r"dowhy\.gcm\.fit"):
        stress_test(model, gcm.StructuralCausalModel(MODEL.graph), "y")
    with pytest.raises(ValueError, match="no feature names"):
        stress_test(LinearRegression().fit(X.to_numpy(), Y), fitted_gcm, "y")


def fit_icp(*shifted):
    environments = [{}, *({"shift": {name: 2}} for name in shifted)]
    X, y, groups = MODEL.sample(1000, environments, random_state=0)
    return ICPSelector(select="all").fit(X, y, groups=groups), X.join(y)


@pytest.mark.filterwarnings("ignore:The copy keyword")  # DoWhy's use of pandas
def test_from_icp_to_the_known_effect():
    selector, data = fit_icp("age", "dose", "cost")
    graph = graph_from_icp(selector, "dose", "y")
    assert set(graph.edges) == {("age", "dose"), ("age", "y"), ("dose", "y")}
    model = dowhy.CausalModel(data[list(graph)], "dose", "y", graph=graph)
    estimate = model.estimate_effect(
        model.identify_effect(), method_name="backdoor.linear_regression"
    )
    assert estimate.value == pytest.approx(2, abs=0.05)
    with pytest.raises(ValueError, match="did not identify 'cost'"):
        graph_from_icp(selector, "cost", "y")
    with pytest.raises(ValueError, match="Did you mean 'dose'"):
        graph_from_icp(selector, "dosis", "y")
    with pytest.raises(ValueError, match="is a feature"):
        graph_from_icp(selector, "dose", "age")


def test_icp_gives_no_graph_that_lacks_a_confounder():
    # A near copy of the confounder does as well, so ICP is sure of neither.
    environments = [{}, {"shift": {"age": 2}}, {"shift": {"dose": 2}}]
    X, y, groups = MODEL.sample(1000, environments, random_state=0)
    X = X[["dose", "age"]].assign(age_in_records=X.age.round(2))
    selector = ICPSelector().fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="not invariant by themselves"):
        graph_from_icp(selector, "dose", "y")
    selector.set_params(always_include=["age"]).fit(X, y, groups=groups)
    assert graph_from_icp(selector, "dose", "y").has_edge("age", "dose")
