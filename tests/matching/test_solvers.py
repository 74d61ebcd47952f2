"""The solvers against networkx, an assignment solver and their own certificate."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from skcausalrobust._core import jit
from skcausalrobust.sampling._solver import pricing, solvers
from skcausalrobust.sampling._solver.problem import MatchingProblem
from skcausalrobust.sampling._solver.solvers import match
from skcausalrobust.sampling._solver.sparse import SparseMatching

KINDS = [
    "plain",
    "classes",
    "outputs",
    "integers",
    "binary",
    "duplicates",
    "no features",
    "one large environment",
    "200 environments",
    "100 features",
    "far apart",
    "exponential",
]


def make_problem(kind, n, seed=0, n_environments=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 100 if kind == "100 features" else 5))
    sites = rng.integers(200 if kind == "200 environments" else n_environments, size=n)
    Y, cap = X[:, :1] + rng.normal(size=(n, 1)), np.inf
    match kind:
        case "classes":
            Y, cap = rng.integers(4, size=(n, 1)) * 1.0, 1.0
        case "outputs":
            Y = rng.normal(size=(n, 3))
        case "integers":
            X, Y = X[:, :2].round(), Y.round()
        case "binary":
            X, Y, cap = (X[:, :3] > 0) * 1.0, (Y > 0) * 1.0, 1.0
        case "duplicates":
            X = X[rng.integers(n // 2, size=n)]
        case "no features":
            X = X[:, :0]
        case "one large environment":
            sites[: 2 * n // 3] = 0
        case "far apart":
            X += 10 * sites[:, None]
        case "exponential":
            Y = np.exp(15 * Y)
    return MatchingProblem(X, Y, sites, 1e-6, cap)


def all_weights(problem):
    contrast = np.minimum(cdist(problem.Y, problem.Y, "cityblock"), problem.cap)
    distance = cdist(problem.X, problem.X, "cityblock") + problem.delta
    return contrast / distance * (problem.environments[:, None] != problem.environments)


def networkx_total(weights):
    pairs = nx.max_weight_matching(nx.from_numpy_array(weights))
    return sum(weights[pair] for pair in pairs)


def checked_total(result, weights):
    assert len(np.unique(result.pairs)) == result.pairs.size
    np.testing.assert_allclose(result.weights, weights[tuple(result.pairs.T)])
    assert (result.weights > 0).all()
    return result.weights.sum()


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=20)
@given(n=st.integers(2, 36), seed=st.integers(0, 10**6), sites=st.integers(2, 6))
def test_exact_equals_networkx(kind, n, seed, sites):
    problem = make_problem(kind, n, seed, sites)
    weights, result = all_weights(problem), match(problem, exact=True)
    best = networkx_total(weights)
    assert checked_total(result, weights) == pytest.approx(best, rel=1e-12)
    assert best <= result.upper_bound <= best * (1 + 1e-11)


@pytest.mark.parametrize("largest", [1, 4, 1000])
def test_blossom_search_on_any_graph_that_gains_edges(largest):
    rng = np.random.default_rng(largest)
    for n in rng.integers(5, 50, size=60):
        matching = SparseMatching(rng.random(n) * largest)
        for _ in range(3):
            partners = (np.arange(n) + rng.integers(1, n, size=n)) % n
            new = rng.integers(1, largest + 1, size=(n, 1)) * 1.0
            matching.add(partners.astype(np.int32)[:, None], new)
            matching.solve()
        weights = matching.edges.toarray()
        total = weights[tuple(matching.pairs().T)].sum()
        assert total == networkx_total(weights)
        assert matching.duals.sum() + matching.shared.sum() == pytest.approx(total)


@pytest.mark.parametrize("kind", KINDS)
def test_two_environments_equal_the_assignment_optimum(kind):
    problem = make_problem(kind, 701)
    problem = MatchingProblem(
        problem.X, problem.Y, problem.environments % 2, 1e-6, problem.cap
    )
    weights = all_weights(problem)
    across = weights[problem.environments == 0][:, problem.environments == 1]
    best = across[linear_sum_assignment(across, maximize=True)].sum()
    total = checked_total(match(problem, exact=True), weights)
    assert total == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_exact_meets_its_bound_and_approximate_comes_close(kind):
    problem = make_problem(kind, 1501)
    weights, result = all_weights(problem), match(problem, exact=True)
    best = checked_total(result, weights)
    assert best <= result.upper_bound <= best * (1 + 1e-11)
    approximate = match(problem, exact=False)
    assert 0.97 * best <= checked_total(approximate, weights) <= result.upper_bound
    assert np.isnan(approximate.upper_bound)


@pytest.mark.parametrize("kind", ["plain", "classes", "far apart", "integers"])
def test_passing_over_tiles_loses_no_pair(kind, monkeypatch):
    problem = make_problem(kind, 901)
    problem = replace(problem, X=problem.X[:, :2])
    monkeypatch.setattr(solvers, "_BOX", 10**6)
    expected = match(problem, exact=True).weights.sum()
    monkeypatch.setattr(solvers, "_BOX", 4)  # small boxes rule out the most
    assert match(problem, exact=True).weights.sum() == pytest.approx(expected, 1e-12)


def test_blossom_duals_cover_all_pairs():
    problem = make_problem("classes", 301)
    weights = all_weights(problem)
    matching = SparseMatching(np.zeros(301))
    matching.add(np.tile(np.arange(301, dtype=np.int32), (301, 1)), weights)
    matching.solve()
    assert matching.shared.any()
    order, duals = matching.order, matching.duals[matching.order]
    for k, row in enumerate(order):
        common = np.minimum.accumulate(matching.shared[k:-1])
        cover = duals[k] + duals[k + 1 :] + 2 * common
        assert (cover >= weights[row, order[k + 1 :]] - 1e-12).all()
    assert match(problem, exact=True).weights.sum() == pytest.approx(
        duals.sum() + matching.shared.sum(), rel=1e-12
    )


def test_light_pairs_are_optimal_beside_huge_ones():
    light = make_problem("plain", 60)
    both = MatchingProblem(
        np.vstack([light.X, np.full((2, 5), 9.0)]),
        np.vstack([light.Y, [[0], [1]]]),
        np.append(light.environments, [0, 1]),
        delta=1e-30,
    )
    result = match(both, exact=True)
    assert result.pairs[-1].tolist() == [60, 61]
    np.testing.assert_array_equal(result.pairs[:-1], match(light, exact=True).pairs)


def test_approximate_is_within_five_percent_when_it_sees_few_of_the_pairs():
    problem = make_problem("plain", 10_000)
    best = match(problem, exact=True).weights.sum()
    assert match(problem, exact=False).weights.sum() >= 0.95 * best


@pytest.mark.parametrize("exact", [True, False])
def test_threads_do_not_change_the_result(exact, monkeypatch):
    problem = make_problem("binary", 600)
    alone = match(problem, exact=exact)
    monkeypatch.setattr(pricing, "_WORK_PER_CALL", 2**20)
    threaded = match(problem, exact=exact, n_jobs=3)
    np.testing.assert_array_equal(threaded.pairs, alone.pairs)


UNCOMPILED = """
import pickle, sys
from skcausalrobust.sampling._solver.solvers import match
jobs = pickle.load(sys.stdin.buffer)
pickle.dump([match(each, exact=exact) for each, exact in jobs], sys.stdout.buffer)
"""


def test_the_same_pairs_with_the_compiler_switched_off():
    jobs = [
        (make_problem(kind, 41), exact) for kind in KINDS for exact in (True, False)
    ]
    run = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", UNCOMPILED],
        input=pickle.dumps(jobs),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    for (problem, exact), result in zip(jobs, pickle.loads(run.stdout), strict=True):
        np.testing.assert_array_equal(result.pairs, match(problem, exact=exact).pairs)


def test_kernels_compile_where_no_cache_can_be_written():
    # A function without a source file has no place for a cache either.
    assert jit.kernel(eval("lambda x: x + 1"))(1) == 2
