"""Kernels are plain Python until `compiled` is asked for one, so one-shot commands skip Numba."""

import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

_unregistered: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
_lock = threading.Lock()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that compiled code may call."""
    _unregistered.append(function)
    return function


def popcount(mask: int) -> int:
    return int(mask).bit_count()


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """The machine-code twin of a kernel. It releases the GIL and is cached on disk."""
    from rackwise.engine import compiler

    with _lock:
        if not _compiled:
            compiler.add_popcount(popcount)
        while _unregistered:
            compiler.add_callee(_unregistered.pop())
        if function not in _compiled:
            _compiled[function] = compiler.entry_point(function)
        return cast("Callable[P, R]", _compiled[function])
