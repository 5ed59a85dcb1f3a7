"""Kernels are plain Python until `compiled` is asked for one, so one-shot commands skip Numba."""

import hashlib
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

# Without reference counts a kernel cannot allocate, and runs many times faster.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_unregistered: list[Callable[..., Any]] = []
_lock = threading.Lock()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that compiled code may call."""
    _unregistered.append(function)
    return function


def popcount(mask: int) -> int:
    return int(mask).bit_count()


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """The machine-code twin of a kernel. It releases the GIL and is cached on disk."""
    with _lock:
        return cast("Callable[P, R]", _dispatcher(function))


@cache
def _dispatcher(function: Callable[..., Any]) -> Any:
    import numba
    from numba.extending import register_jitable

    _teach_popcount()
    while _unregistered:
        register_jitable(**_OPTIONS)(_unregistered.pop())  # type: ignore[no-untyped-call]
    config: Any = numba.config
    usual_folder = config.CACHE_DIR
    try:
        folder = _cache_folder(checked=bool(config.BOUNDSCHECK))
        folder.mkdir(parents=True, exist_ok=True)
        config.CACHE_DIR = str(folder)
        return numba.njit(cache=os.access(folder, os.W_OK), nogil=True, **_OPTIONS)(function)
    except (OSError, RuntimeError):  # nowhere to write: compile on every run
        return numba.njit(nogil=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = usual_folder


def _cache_folder(*, checked: bool) -> Path:
    # Numba notices an edit only in the entry point's own file, so the name covers them all.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    name = hashlib.sha256(sources).hexdigest()[:16] + ("-checked" if checked else "")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rackwise", name)


@cache
def _teach_popcount() -> None:
    from numba import extending, types

    def count_bits(_typing: Any, mask: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            # Counting at 32 bits lets a loop over masks use vector instructions.
            bits = builder.ctpop(context.cast(builder, arguments[0], mask, types.uint32))
            return context.cast(builder, bits, types.uint32, types.int64)

        return types.int64(mask), emit

    numba_api: Any = extending
    instruction = numba_api.intrinsic(count_bits)
    numba_api.overload(popcount, jit_options=_OPTIONS, strict=False)(
        lambda mask: lambda mask: instruction(mask)
    )
