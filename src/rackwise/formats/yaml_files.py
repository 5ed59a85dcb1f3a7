"""YAML with line numbers, checked against pydantic models."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rackwise.formats.text import read_text
from rackwise.model.errors import InputError, suggest

Model = TypeVar("Model", bound=BaseModel)


class Schema(BaseModel):
    """The base of the files that we define: an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse_yaml(text: str, source: str) -> Any:
    """The document, with maps and lists that know their lines."""
    try:
        return YAML().load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}:{line}: bad YAML: {error.problem}; mend that line") from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{source}: bad YAML: {error}") from None


def line_of(document: Any, keys: Sequence[str | int]) -> int:
    """The line of the deepest entry that exists along a path of keys."""
    line = 0
    for key in keys:
        try:
            line = (document.lc.key(key) if isinstance(document, dict) else document.lc.item(key))[
                0
            ]
            document = document[key]
        except (AttributeError, KeyError, IndexError, TypeError):
            continue
    return line + 1


def validate(document: Any, schema: type[Model], source: str) -> Model:
    try:
        return schema.model_validate({} if document is None else document)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = next((str(key) for key in reversed(problem["loc"]) if isinstance(key, str)), "file")
        if problem["type"] == "extra_forbidden":
            cause = f"unknown key {key!r}; {suggest(key, _keys_of(schema))}"
        elif problem["type"] == "missing":
            cause = f"the key {key!r} is missing; add it"
        else:
            cause = f"{key}: {problem['msg'].removeprefix('Value error, ')}"
        raise InputError(f"{source}:{line_of(document, problem['loc'])}: {cause}") from None


def _keys_of(schema: type[BaseModel]) -> list[str]:
    top = schema.model_json_schema()
    return [
        key for part in (top, *top.get("$defs", {}).values()) for key in part.get("properties", ())
    ]


def read_yaml(path: Path, schema: type[Model]) -> Model:
    return validate(parse_yaml(read_text(path), str(path)), schema, str(path))


def dump_yaml(document: Any) -> str:
    yaml, out = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.dump(document, out)
    return out.getvalue()
