"""Give torch's random operations a generator that belongs to one fit."""

import threading
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode

_GLOBAL_GENERATOR_LOCK = threading.Lock()


class PrivateRandomness(TorchDispatchMode):
    """Within this context, the calling thread draws from generators of its own.

    Initialisers and dropout take no generator, and seeding the global one under
    ``fork_rng`` fails as soon as two threads do it. A dispatch mode is local to its
    thread and sees every operation, in the user's own modules too.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.n_draws = 0
        self._generators: dict[torch.device, torch.Generator] = {}

    # The inherited pair also saves and restores flags of the whole process, which
    # threads that interleave would leave set.
    def __enter__(self) -> "PrivateRandomness":
        _push_mode(self)
        return self

    def __exit__(self, *exception: Any) -> None:
        _pop_mode()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not _draws(func) or _has_generator(args, kwargs):
            return func(*args, **kwargs)
        self.n_draws += 1
        generator = self._generator(_device_of(args, kwargs))
        overload = _overload_with_generator(func)
        if overload is not None:
            return overload(*args, **{**kwargs, "generator": generator})
        # A few fused kernels accept none: lend them our state for the one call.
        with _GLOBAL_GENERATOR_LOCK:
            saved = _swap_global_state(generator.device, generator.get_state())
            try:
                return func(*args, **kwargs)
            finally:
                generator.set_state(_swap_global_state(generator.device, saved))

    def _generator(self, device: torch.device) -> torch.Generator:
        if device not in self._generators:
            self._generators[device] = torch.Generator(device).manual_seed(self.seed)
        return self._generators[device]


@cache
def _draws(func: Any) -> bool:
    # Attention on the CPU carries the tag, but its fused kernel has no dropout.
    tagged = torch.Tag.nondeterministic_seeded in func.tags
    return tagged and "attention_for_cpu" not in func.name()


def _has_generator(args: Any, kwargs: Any) -> bool:
    return any(isinstance(arg, torch.Generator) for arg in (*args, *kwargs.values()))


def _device_of(args: Any, kwargs: Any) -> torch.device:
    if kwargs.get("device") is not None:
        return torch.device(kwargs["device"])
    devices = (arg.device for arg in args if isinstance(arg, torch.Tensor))
    return next(devices, torch.device("cpu"))


@cache
def _overload_with_generator(func: Any) -> Any:
    def signature(overload: Any) -> dict[str, str]:
        return {arg.name: str(arg.type) for arg in overload._schema.arguments}

    wanted = signature(func) | {"generator": "Optional[Generator]"}
    packet = func.overloadpacket
    overloads = (getattr(packet, name) for name in packet.overloads())
    return next((each for each in overloads if signature(each) == wanted), None)


def _swap_global_state(device: torch.device, state: torch.Tensor) -> torch.Tensor:
    if device.type == "cpu":
        previous = torch.get_rng_state()
        torch.set_rng_state(state)
    else:
        backend = torch.get_device_module(device)
        previous = backend.get_rng_state(device)
        backend.set_rng_state(state, device)
    return previous
