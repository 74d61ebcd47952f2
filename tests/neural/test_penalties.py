"""The closed-form penalties against autograd, and their estimates from batches."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.functional import one_hot

from skcausalrobust import MLP
from skcausalrobust._core.families import Binomial, Gaussian, Multinomial
from skcausalrobust.neural._batches import Batches, Sample
from skcausalrobust.neural._group_dro import GroupDRO
from skcausalrobust.neural._inputs import Inputs, Scaling
from skcausalrobust.neural._irm import IRM
from skcausalrobust.neural._outputs import Outputs
from skcausalrobust.neural._passes import DensePasses
from skcausalrobust.neural._vrex import VREx


def one_logit(output, y):
    return functional.binary_cross_entropy_with_logits(
        output[:, 0], y.double(), reduction="none"
    )


def softmax(output, y):
    return functional.cross_entropy(output, y, reduction="none")


def squared_error(output, y):
    return (output - y).square().mean(dim=1)


# The family, the same loss in torch, and the number of outputs.
TASKS = {
    "one logit": (Binomial(), one_logit, 1),
    "softmax": (Multinomial(range(4)), softmax, 4),
    "one target": (Gaussian(0.5), squared_error, 1),
    "three targets": (Gaussian(1.5), squared_error, 3),
}


def draw(task, n_rows):
    family, criterion, width = TASKS[task]
    rng = np.random.default_rng(0)
    output = torch.tensor(rng.normal(0.5, 2, (n_rows, width)))
    if criterion is squared_error:
        y = torch.tensor(rng.normal(size=(n_rows, width)))
    else:
        y = torch.tensor(rng.integers(max(width, 2), size=n_rows))
    return family, criterion, output.requires_grad_(), y


def make_batches(sizes, batch_size=None, weights=None, balanced=True):
    """Batches whose inputs and targets are the row numbers."""
    rows = np.arange(sum(sizes))
    sample = Sample(
        Inputs(rows[:, None], Scaling(), torch.device("cpu")),
        rows,
        np.repeat(np.arange(len(sizes)), sizes),
        np.ones(len(rows)) if weights is None else weights,
    )
    return Batches(
        sample,
        rows,
        batch_size=batch_size or len(rows),
        balanced=balanced,
        rng=np.random.default_rng(0),
    )


def outputs_of(family, output, y, batches, rows):
    scores, response = output.detach().numpy(), family.response(y.numpy())
    return Outputs(scores[rows], response[rows], family, batches.layout(rows))


def started(cls, everything):
    zeros = everything.with_scores(0 * everything.scores)
    objective = cls(1.0, 1, zeros)
    objective.start(everything, test=False)
    return objective


def penalty(cls, family, output, y, batches, rows):
    """Return the value and the gradient."""
    objective = started(cls, outputs_of(family, output, y, batches, batches.rows))
    batch = outputs_of(family, output, y, batches, rows)
    return objective.penalty(batch, batch.shifted(objective.offsets))


def least_risk(criterion, output, y, weights):
    """The risk at the best offset, by Newton steps that autograd can see through."""

    def risk(offset):
        return weights @ criterion(output + offset, y) / weights.sum()

    offset = torch.zeros(output.shape[1], dtype=output.dtype)
    for _ in range(8):
        slope = torch.autograd.functional.jacobian(risk, offset, create_graph=True)
        curvature = torch.autograd.functional.hessian(risk, offset)
        offset = offset - torch.linalg.pinv(curvature, rtol=1e-5) @ slope
    return risk(offset)


def gap(output, y, weights):
    """The weighted slope of the outputs on the class indicators."""
    width, shares = output.shape[1], weights / weights.sum()
    indicators = one_hot(y)[:, -width:].double()
    indicators = indicators - shares @ indicators
    return (shares @ (indicators * output)).sum() / (shares @ indicators**2).sum()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("objective", [IRM, VREx])
def test_penalty_and_gradient_equal_the_definition(objective, task):
    family, criterion, output, y = draw(task, 5000)
    if criterion is not squared_error:  # informative in one environment only
        with torch.no_grad():
            output[:2000] += one_hot(y[:2000])[:, -output.shape[1] :]
    weights = np.random.default_rng(1).uniform(0.1, 3, 5000)
    batches = make_batches([2000, 3000], weights=weights)
    ours, found = penalty(objective, family, output, y, batches, batches.rows)

    scale = torch.ones((), requires_grad=True, dtype=torch.float64)
    weights = torch.tensor(weights)
    parts = [(output[at], y[at], weights[at]) for at in np.s_[:2000, 2000:]]
    risks = torch.stack([least_risk(criterion, scale * f, *rest) for f, *rest in parts])
    if objective is IRM:
        slopes = [torch.autograd.grad(r, scale, create_graph=True)[0] for r in risks]
        expected = torch.stack(slopes).square().mean()
        if criterion is not squared_error:
            expected += torch.stack([gap(*part) / 4 for part in parts]).var(
                correction=0
            )
    else:
        if criterion is not squared_error:
            entropies = torch.stack(
                [least_risk(criterion, 0 * f.detach(), *rest) for f, *rest in parts]
            ).detach()
            risks = risks * (torch.tensor(batches.shares) @ entropies) / entropies
        expected = risks.var(correction=0)

    assert ours == pytest.approx(expected.item(), rel=2e-3)
    true = torch.autograd.grad(expected, output)[0].numpy()
    assert np.linalg.norm(found - true) < 0.02 * np.linalg.norm(true)


@pytest.mark.parametrize("task", TASKS)
def test_group_dro_steps_on_the_exponentially_weighted_risks(task):
    family, criterion, output, y = draw(task, 50)
    batches = make_batches([20, 30])
    outputs = outputs_of(family, output, y, batches, batches.rows)
    objective = started(GroupDRO, outputs)
    objective.advance(1.0)
    loss = objective.loss(outputs, outputs, training=True)

    risks = torch.stack([part.mean() for part in criterion(output, y).split([20, 30])])
    weights = (torch.tensor([0.4, 0.6]).log() + risks.detach()).softmax(0)
    assert loss.value == pytest.approx((weights @ risks).item())
    true = torch.autograd.grad(weights @ risks, output)[0]
    np.testing.assert_allclose(loss.gradient, true, atol=1e-8)


@pytest.mark.parametrize("widths", [(), (5,), (5, 3)])
def test_the_dense_passes_equal_autograd(widths):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module, X, pull = MLP(6, 2, widths), torch.randn(9, 2, 3), torch.randn(9, 2)
    expected = module(X)
    gradients = torch.autograd.grad(expected, module.parameters(), pull)
    output, backward = DensePasses(module)(X)
    backward(pull)
    backward(pull)  # the penalty's rows add to the batch's gradient
    torch.testing.assert_close(output, expected)
    for part, gradient in zip(module.parameters(), gradients, strict=True):
        torch.testing.assert_close(part.grad, 2 * gradient)


@pytest.mark.parametrize("objective", [IRM, VREx])
@pytest.mark.parametrize("sizes", [(5, 4), (3, 4, 3)])
def test_mean_over_all_possible_batches_is_the_full_penalty(objective, sizes):
    family, _, output, y = draw("three targets", sum(sizes))
    batches = make_batches(sizes)
    members = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    choices = itertools.product(*(itertools.combinations(each, 2) for each in members))
    estimates = [
        penalty(objective, family, output, y, batches, np.ravel(rows))[0]
        for rows in choices
    ]
    full = penalty(objective, family, output, y, batches, batches.rows)[0]
    assert np.mean(estimates) == pytest.approx(full, abs=1e-4)


def test_chance_is_discounted_in_many_small_environments():
    rng = np.random.default_rng(0)
    output = torch.tensor(rng.normal(size=(10_000, 1)), dtype=torch.float32)
    y = output + torch.tensor(rng.normal(size=(10_000, 1)), dtype=torch.float32)
    batches = make_batches([10] * 1000)
    ours = penalty(IRM, Gaussian(0.5), output, y, batches, batches.rows)[0]
    naive = (2 * (output - y) * output).reshape(1000, 10).mean(dim=1).square().mean()
    assert abs(ours) < 0.15 * naive


@pytest.mark.parametrize(
    ("sizes", "batch_size", "expected"),
    [
        ([1000, 100, 300], 90, [30, 30, 30]),
        ([1000, 5, 1], 100, [94, 5, 1]),
        ([10] * 200, 32, [4] * 200),
    ],
)
def test_batches_are_balanced_and_repeat_no_row(sizes, batch_size, expected):
    batches = make_batches(sizes, batch_size)
    n_rows = 0
    for batch in batches:
        X, rows = batch
        assert X[:, 0].tolist() == rows.tolist()
        assert len(rows.unique()) == len(rows)
        assert np.bincount(batches.sample.codes[rows]).tolist() == expected
        # Small environments weigh no more in the pooled risk than they have rows.
        pooled = batch.layout.sums(batch.layout.pooling)
        np.testing.assert_allclose(pooled, np.divide(sizes, sum(sizes)), rtol=1e-4)
        n_rows += len(rows)
    assert sum(sizes) <= n_rows < sum(sizes) + sum(expected)


def test_a_pooled_epoch_visits_each_row_once():
    batches = make_batches([70, 7], batch_size=16, balanced=False)
    assert sorted(torch.cat([rows for _, rows in batches]).tolist()) == list(range(77))
