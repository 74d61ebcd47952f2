import pickle
import random
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from skcausalrobust import SCM, GraphSelector, read_graph, stress_test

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
