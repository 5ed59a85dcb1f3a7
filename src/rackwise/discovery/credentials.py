"""A file of credentials for a provider."""

from pathlib import Path
from typing import Any

from rackwise.formats.text import read_text
from rackwise.formats.yaml_files import parse_yaml
from rackwise.model.errors import InputError

MAX_BYTES = 2**20


def read_credentials(path: Path) -> dict[str, Any]:
    text = read_text(path, limit=MAX_BYTES)
    try:
        found = parse_yaml(text, str(path), as_text=True)
    except InputError as error:  # its message may quote a secret
        where = f"{path}:{getattr(error, 'line', 1)}"
        raise InputError(f"{where}: bad YAML; write lines of `key: value`") from None
    if not isinstance(found, dict | None):
        raise InputError(f"{path}:1: these are no credentials; write lines of `key: value`")
    return dict(found or {})
