"""Finding systems and models by name, among a site's own files and those that ship."""

import os
import re
from pathlib import Path
from typing import Literal

from rackwise.model.errors import InputError, suggest

SHIPPED = Path(__file__).with_name("data")
SITE_FOLDER_VARIABLE = "RACKWISE_PERF_DATA"
_SUFFIXES = (".json", ".yaml", ".yml")


def find_file(kind: Literal["system", "model"], name: str, *, shipped_only: bool = False) -> Path:
    """The file for a name, whatever its letter case and punctuation, or else for a path."""
    site = "" if shipped_only else os.environ.get(SITE_FOLDER_VARIABLE, "")
    folders = [SHIPPED, Path(site)] if site else [SHIPPED]
    files = {
        _key(path.stem): path
        for folder in folders
        for path in sorted(folder.glob(f"{kind}s/*"))
        if path.suffix in _SUFFIXES
    }
    if _key(name) in files and os.sep not in name:
        return files[_key(name)]
    # Unlike Path.exists, this does not raise on a name that is too long to be a path.
    if not shipped_only and os.path.exists(name):  # noqa: PTH110
        return Path(name)
    known = [path.stem for path in files.values()]
    raise InputError(f"no {kind} or file is called {name[:200]!r}; {suggest(name[:200], known)}")


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
