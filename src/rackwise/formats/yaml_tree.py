"""YAML as plain maps and lists that know their lines, within limits on size and nesting.

The parser is libyaml, as in Slurm, so the two agree on what is well formed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from rackwise.model.errors import InputError

MAX_DEPTH = 64
MAX_VALUES = 1_000_000  # with aliases written out

_TOO_DEEP = f"nested over {MAX_DEPTH} deep; flatten it"
_WORDS = (
    dict.fromkeys(("", "~", "null", "Null", "NULL"))
    | dict.fromkeys(("true", "True", "TRUE"), True)
    | dict.fromkeys(("false", "False", "FALSE"), False)
    | {sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in (".inf", ".Inf")}
    | dict.fromkeys((".nan", ".NaN"), float("nan"))
)
_INTEGER = re.compile(r"[-+]?[0-9](?:_?[0-9]){0,99}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]++|[0-9]++\.?[0-9]*+)(?:[eE][-+]?[0-9]++)?")
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Map(dict[Any, Any]):
    line: int
    lines: dict[Any, int]  # of each key


class Items(list[Any]):
    line: int
    lines: dict[Any, int]  # of each index


class BadYaml(InputError):
    """Text that is no YAML, as opposed to too much of it."""

    def __init__(self, source: str, line: int, cause: str) -> None:
        super().__init__(f"{source}:{line}: {cause}")
        self.line, self.cause = line, cause


@dataclass
class Document:
    root: Any = None
    alias_lines: list[int] = field(default_factory=list)
    repeats: list[tuple[int, str]] = field(default_factory=list)  # line and cause; the last counts
    next_document_line: int | None = None  # where a second document starts; it is not read


def typed_scalar(text: str) -> Any:
    """What unquoted text means in YAML 1.2, where `no` and `1:30` are text."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if len(text) < 100 and _FLOAT.fullmatch(text) else text


def load_document(text: str, source: str, *, as_text: bool = False) -> Document:
    """The first document. With `as_text`, scalars other than null stay as typed: `01` is no 1."""
    if text.count("\n") + text.count(",") > MAX_VALUES:
        raise InputError(f"{source}: over the limit of {MAX_VALUES:,} values; use a smaller file")
    try:
        return _Builder(yaml.parse(text, Loader=_Loader), source, as_text).build()
    except yaml.MarkedYAMLError as error:
        lines = text.split("\n")
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
        if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and stops before we do
            raise InputError(f"{source}:{line}: {_TOO_DEEP}") from None
        raise BadYaml(source, line, f"bad YAML: {error.problem}; {_fix(lines[line - 1])}") from None
    except (yaml.YAMLError, UnicodeError):
        odd = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", text)
        line = text.count("\n", 0, odd.start() if odd else 0) + 1
        raise BadYaml(source, line, "bad YAML: a control character; save as UTF-8 text") from None


def _fix(line: str) -> str:
    if "\t" in line:
        return "indent with spaces, not tabs"
    if "{" in line and re.search(r"\w\[", line):
        return 'inside { }, put a host list in quotes: "n[01-18]"'
    return "check the indentation, colons and quotes on that line and the one before"


class _Builder:
    def __init__(self, events: Iterator[Any], source: str, as_text: bool) -> None:
        self.events, self.source, self.as_text = events, source, as_text
        self.document = Document()
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, size and height
        self.size = self.deepest = 0

    def build(self) -> Document:
        started = False
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and not started:
                self.document.root, started = self._value(event, 0), True
            elif isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                self.document.next_document_line = _line(event)
                break
        return self.document

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        size, deepest, self.deepest = self.size, self.deepest, depth
        if isinstance(event, yaml.ScalarEvent):
            self._grow(event, 1 + len(event.value) // 64, depth)
            value = self._scalar(event)
        else:
            self._grow(event, 1, depth)
            read = self._map if isinstance(event, yaml.MappingStartEvent) else self._items
            value = read(depth + 1)
            value.line = _line(event)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size, self.deepest - depth
        self.deepest = max(self.deepest, deepest)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self.size, self.deepest = self.size + size, max(self.deepest, depth)
        if depth > MAX_DEPTH:
            cause = _TOO_DEEP
        elif self.size > MAX_VALUES:
            cause = f"over the limit of {MAX_VALUES:,} values, aliases written out; use fewer"
        else:
            return
        raise InputError(f"{self.source}:{_line(event)}: {cause}")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            cause = f"bad YAML: nothing finished above is &{event.anchor}; quote the value"
            raise BadYaml(self.source, _line(event), cause)
        value, size, height = self.anchors[event.anchor]
        self._grow(event, size, depth + height)
        self.document.alias_lines.append(_line(event))
        return value

    def _scalar(self, event: Any) -> Any:
        if event.style or (event.tag or "").endswith(":str"):
            return event.value
        value = typed_scalar(event.value)
        return event.value if self.as_text and value is not None else value

    def _items(self, depth: int) -> Items:
        items = Items()
        items.lines = {}
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.lines[len(items)] = _line(event)
            items.append(self._value(event, depth))
        return items

    def _map(self, depth: int) -> Map:
        table = Map()
        table.lines = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, value = self._value(event, depth), self._value(next(self.events), depth)
            if isinstance(key, dict | list):
                raise BadYaml(self.source, _line(event), "bad YAML: a key is no word; quote it")
            if key in table.lines:
                cause = f"the key {key!r} is also on line {table.lines[key]}; keep one of them"
                if isinstance(table[key], dict | list):
                    raise BadYaml(self.source, _line(event), cause)
                self.document.repeats.append((_line(event), cause))
            merged = value if isinstance(value, list) else [value]
            if key == "<<" and not event.style and all(isinstance(m, dict) for m in merged):
                table |= {k: v for m in reversed(merged) for k, v in m.items() if k not in table}
            else:
                table[key], table.lines[key] = value, _line(event)
        return table


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True  # Slurm refuses them

    def text(self, text: str) -> Any:
        # PyYAML quotes what YAML 1.1 would mistake; this adds 1.2's numbers and Go's booleans.
        mistakable = not isinstance(typed_scalar(text), str) or text in ("y", "Y", "n", "N")
        style = "'" if mistakable or re.match(r"0[ob]", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", str.__str__(text), style)

    def items(self, items: Any) -> Any:
        one_line = all(isinstance(item, int | float) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, one_line)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_multi_representer(str, _Dumper.text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)
_Dumper.add_multi_representer(list, _Dumper.items)
_Dumper.add_representer(list, _Dumper.items)
_Dumper.add_representer(tuple, _Dumper.items)


def dump_yaml(document: Any) -> str:
    """Block style in the document's order, with each list of numbers on one line."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
