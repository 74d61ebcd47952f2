"""Give torch's random operations a generator that belongs to one fit."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch
from torch import Generator, Tensor
from torch.overrides import TorchFunctionMode

_GLOBAL_GENERATOR_LOCK = threading.RLock()
# Functions that draw, and have no operator of their name to carry torch's tag.
_UNTAGGED = re.compile("dropout|kaiming|attention|gumbel|fractional|rrelu|transformer")


class PrivateRandomness(TorchFunctionMode):
    """Within ``active``, the calling thread draws from generators of its own.

    Layers take no generator, and seeding the global one under ``fork_rng`` fails as
    soon as two threads do it. A function mode is local to its thread and sees every
    call of torch, in the user's own modules too.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.has_drawn = False
        self._active = False
        self._generators: dict[torch.device, Generator] = {}

    @contextmanager
    def active(self, script_device: torch.device | None = None) -> Iterator[None]:
        """Redirect draws. Name the device of a TorchScript, whose calls are hidden."""
        if self._active:
            yield
            return
        self._active = True
        try:
            with self._lend(script_device) if script_device else self:
                yield
        finally:
            self._active = False

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        given = (*args, *kwargs.values())
        if not _may_draw(func.__name__) or any(isinstance(a, Generator) for a in given):
            return func(*args, **kwargs)
        devices = (each.device for each in given if isinstance(each, Tensor))
        device = torch.device(kwargs.get("device") or next(devices, "cpu"))
        with suppress(TypeError):  # it takes no generator
            result = _WITH_GENERATOR.get(func, func)(
                *args, **kwargs | {"generator": self._generator(device)}
            )
            self.has_drawn = True
            return result
        with self._lend(device):
            return func(*args, **kwargs)

    @contextmanager
    def _lend(self, device: torch.device) -> Iterator[None]:
        """Put our state into the global generator, while no other fit may use it."""
        generator = self._generator(device)
        with _GLOBAL_GENERATOR_LOCK:
            before = generator.get_state()
            saved = _swap_global_state(device, before)
            try:
                yield
            finally:
                generator.set_state(_swap_global_state(device, saved))
                self.has_drawn |= not generator.get_state().equal(before)

    def _generator(self, device: torch.device) -> Generator:
        if device not in self._generators:
            self._generators[device] = Generator(device).manual_seed(self.seed)
        return self._generators[device]


def _dropout(
    X: Tensor, p: float, training: bool, inplace: bool, generator: Generator
) -> Tensor:
    if not (training and 0 < p < 1):
        return torch.nn.functional.dropout(X, p, training, inplace)
    mask = torch.empty_like(X).bernoulli_(1 - p, generator=generator).div_(1 - p)
    return X.mul_(mask) if inplace else X * mask


# The commonest draw need not borrow the global generator, which others may be using.
_WITH_GENERATOR: dict[Any, Any] = {torch.nn.functional.dropout: _dropout}


@cache
def _may_draw(name: str) -> bool:
    name = name.partition(".")[0]  # an operator's overload, such as "rand.default"
    if _UNTAGGED.search(name):
        return True
    if name.startswith("__"):
        return False
    operator: Any = getattr(torch.ops.aten, name, None)
    return any(
        torch.Tag.nondeterministic_seeded in getattr(operator, overload).tags
        for overload in getattr(operator, "overloads", list)()
    )


def _swap_global_state(device: torch.device, state: Tensor) -> Tensor:
    backend: Any = torch if device.type == "cpu" else torch.get_device_module(device)
    where = () if device.type == "cpu" else (device,)
    previous = backend.get_rng_state(*where)
    backend.set_rng_state(state, *where)
    return previous
