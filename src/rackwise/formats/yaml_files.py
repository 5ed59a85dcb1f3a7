"""The YAML files that we define, checked against pydantic models, with errors that name a line."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from rackwise.formats.text import read_text
from rackwise.formats.yaml_tree import dump_yaml, load_document
from rackwise.model.errors import InputError, suggest

__all__ = ["Schema", "dump_yaml", "line_of", "parse_yaml", "read_yaml", "validate"]

Model = TypeVar("Model", bound=BaseModel)

ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
VERSION = 1


def _readable(version: int) -> int:
    if version != VERSION:
        raise ValueError(f"this rackwise reads version {VERSION}, not {version}; upgrade rackwise")
    return version


Version = Annotated[int, AfterValidator(_readable)]


class Schema(BaseModel):
    """The base of the files that we define: an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse_yaml(text: str, source: str, *, as_text: bool = False) -> Any:
    """The one document, with maps and lists that know their lines."""
    document = load_document(text, source, as_text=as_text)
    for repeat_line, cause in document.repeats:
        raise InputError(f"{source}:{repeat_line}: {cause}")
    if line := document.next_document_line:
        raise InputError(f"{source}:{line}: a second YAML document; remove it or the --- above it")
    return document.root


def line_of(document: Any, keys: Sequence[str | int]) -> int:
    """The line of the deepest entry that exists along a path of keys."""
    line = 1
    for key in keys:
        with suppress(AttributeError, KeyError):
            line, document = document.lines[key], document[key]
    return line


def validate(document: Any, schema: type[Model], source: str) -> Model:
    """The document as `schema`, or else its likeliest mistake as an InputError."""
    try:
        return schema.model_validate({} if document is None else document)
    except ValidationError as error:
        problem = min(error.errors(include_url=False, include_input=False), key=_blame)
        line = line_of(document, problem["loc"])
        where = source if type(document) is dict else f"{source}:{line}"  # JSON has no lines
        raise InputError(f"{where}: {_cause(problem, document, schema)}") from None


def _blame(problem: Any) -> tuple[bool, bool]:
    """A newer version explains all else, and a misspelt key also shows up as a missing one."""
    bad_version = problem["loc"] == ("version",) and problem["type"] != "missing"
    return not bad_version, problem["type"] != "extra_forbidden"


def _cause(problem: Any, document: Any, schema: type[BaseModel]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        key = str(problem["loc"][-1])
        return f"unknown key {key!r}; {suggest(key, _keys_beside(schema, problem['loc']))}"
    if problem["type"] == "missing":
        return f"the key {problem['loc'][-1]!r} is missing; add it"
    if problem["type"] in ("model_type", "dict_type"):
        message = "expected lines of the form 'key: value'"
    last = _last_key(document, problem["loc"])
    return message if last is None else f"{last}: {message}"


def _last_key(document: Any, path: Sequence[str | int]) -> str | int | None:
    """Pydantic's paths also name the members of unions, which are not in the file."""
    last = None
    for key in path:
        if isinstance(document, dict) and key in document:
            last, document = key, document[key]
        elif isinstance(document, list) and isinstance(key, int) and key < len(document):
            document = document[key]
    return last


def _keys_beside(schema: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    """The keys that may stand where the last one of `path` does."""
    models = [schema]
    for key in path[:-1]:
        fields = (model.model_fields.get(str(key)) for model in models)
        models = [m for field in fields if field for m in _models_in(field.annotation)] or models
    return [field.alias or name for m in models for name, field in m.model_fields.items()]


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if parts := get_args(annotation):
        return [model for part in parts for model in _models_in(part)]
    return (
        [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []
    )


def read_yaml(path: Path, schema: type[Model]) -> Model:
    return validate(parse_yaml(read_text(path), str(path)), schema, str(path))
