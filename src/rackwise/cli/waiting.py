"""Long work in a terminal: a bar, a word on compiling, and Ctrl-C that acts at once."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from numba.core import event

from rackwise.cli.main import INTERRUPTED
from rackwise.views.counter import counter
from rackwise.views.terminal import warn

T = TypeVar("T")

COMPILING = "Compiling the engine. That takes tens of seconds, and only the first run needs it."


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _event: Any) -> None:
        if not self.said:
            self.said = True
            warn(COMPILING)

    def on_end(self, _event: Any) -> None:
        pass


def wait_for(work: Callable[[Callable[[float], None]], T], total: int, noun: str) -> T:
    """Run `work`, which reports its share done and must write no files: Ctrl-C ends the process."""
    # LLVM holds its thread for many seconds, and a normal exit would wait for it.
    worker = ThreadPoolExecutor(1)
    try:
        with counter(noun) as update, event.install_listener("numba:compile", _CompileNotice()):
            return worker.submit(work, lambda share: update(round(share * total), total)).result()
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)
    finally:
        worker.shutdown()
