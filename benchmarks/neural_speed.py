"""The cost of an epoch, against hand-written torch loops and stock skorch.

    python benchmarks/neural_speed.py

All train the same MLP on one thread, at batch size 1,024. Both loops index tensors,
half of each batch from each environment. The plain loop has torch's default Adam and
takes the penalty by autograd; the tuned one has fused Adam and the closed form. skorch
has fused Adam and no penalty. Each figure is the quickest epoch of fits that take
turns, so the set-up of a fit is not counted.
"""

import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from skorch import NeuralNetBinaryClassifier
from torch.nn.functional import binary_cross_entropy_with_logits

from skcausalrobust import MLP, IRMClassifier

BATCH_SIZE = 1024
N_ROWS = 20 * BATCH_SIZE
N_EPOCHS, N_TURNS = 4, 8
SHAPES = [(10, 32), (100, 128), (392, 64)]


def ours(X: Any, y: Any, groups: Any, width: int) -> list[float]:
    model = IRMClassifier(
        penalty_weight=1e4,
        cv=None,
        hidden_layer_sizes=(width, width),
        batch_size=BATCH_SIZE,
        max_epochs=N_EPOCHS,
        warmup_fraction=0,
    )
    return model.fit(X, y, groups=groups).history_[:, "dur"]


def by_hand(X: Any, y: Any, groups: Any, width: int, tuned: bool) -> list[float]:
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    members = [torch.from_numpy(np.flatnonzero(groups == label)) for label in (0, 1)]
    module = MLP(X.shape[1], 1, (width, width))
    optimizer = torch.optim.Adam(module.parameters(), weight_decay=1e-5, fused=tuned)
    seconds = []
    for _ in range(N_EPOCHS):
        start = time.perf_counter()
        shuffled = [rows[torch.randperm(len(rows))] for rows in members]
        batches = torch.hstack([rows.view(-1, BATCH_SIZE // 2) for rows in shuffled])
        for rows in batches:
            logits = module(X.index_select(0, rows)).view(4, -1)
            targets = y.index_select(0, rows).view(4, -1)
            if tuned:
                risk = binary_cross_entropy_with_logits(logits, targets)
                halves = ((logits.sigmoid() - targets) * logits).mean(dim=1)
            else:
                scale = torch.ones(4, 1, requires_grad=True)
                risk = binary_cross_entropy_with_logits(scale * logits, targets)
                halves = 4 * torch.autograd.grad(risk, scale, create_graph=True)[0]
            loss = risk / 1e4 + (halves[::2] * halves[1::2]).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    return seconds


def stock_skorch(X: Any, y: Any, groups: Any, width: int) -> list[float]:
    net = NeuralNetBinaryClassifier(
        MLP(X.shape[1], 1, (width, width)),
        optimizer=torch.optim.Adam,
        optimizer__fused=True,
        batch_size=BATCH_SIZE,
        max_epochs=N_EPOCHS,
        iterator_train__shuffle=True,
        train_split=None,
        verbose=0,
    )
    return net.fit(X, y).history[:, "dur"]


def main() -> None:
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    fits = [
        ours,
        partial(by_hand, tuned=False),
        partial(by_hand, tuned=True),
        stock_skorch,
    ]
    rows = []
    for n_features, width in SHAPES:
        X = rng.normal(size=(N_ROWS, n_features)).astype(np.float32)
        y = (X[:, 0] + rng.normal(size=N_ROWS) > 0).astype(np.float32)
        data = X, y, np.arange(N_ROWS) % 2, width
        seconds = [[fit(*data) for fit in fits] for _ in range(N_TURNS)]
        epoch, plain, tuned, skorch = np.min(seconds, axis=(0, 2))
        rows.append(
            {
                "Layers": f"{n_features}-{width}-{width}-1",
                "Epoch, ms": 1000 * epoch,
                "Over plain loop": epoch / plain,
                "Over tuned loop": epoch / tuned,
                "Over skorch": epoch / skorch,
                "Tuned loop over skorch": tuned / skorch,
            }
        )
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    main()
