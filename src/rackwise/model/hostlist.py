"""Slurm host lists, such as `n[001-018,020]`. Order and zero padding are kept."""

import itertools
import math
import re
from collections.abc import Iterable

from rackwise.model.errors import InputError

MAX_RANGE = 65_536  # Slurm's own limit on one range
MAX_HOSTS = 1_000_000

_ITEM = re.compile(r"(?:\[[^\]]*\]?|[^,\s\[])+")
_BRACKET = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"( *\+?[0-9]{1,20})(?:-([0-9]{0,20}))?")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})", re.DOTALL)


def expand_hosts(hosts: str) -> list[str]:
    """The names in a host list, in its order."""
    names: list[str] = []
    for item in _ITEM.findall(hosts):
        names += _expand_item(item, MAX_HOSTS - len(names))
    return names


def _expand_item(item: str, room: int) -> list[str]:
    parts = _BRACKET.split(item)
    brackets = [[_parse_range(span, item) for span in part.split(",")] for part in parts[1::2]]
    if math.prod(sum(len(numbers) for numbers, _ in spans) for spans in brackets) > room:
        raise InputError(f"host list {item[:80]!r} has over {MAX_HOSTS:,} names; check its ranges")
    if not brackets:
        return [item]
    choices = [[f"{n:0{width}}" for numbers, width in spans for n in numbers] for spans in brackets]
    template = "{}".join(text.replace("{", "{{").replace("}", "}}") for text in parts[::2])
    return [template.format(*numbers) for numbers in itertools.product(*choices)]


def _parse_range(span: str, item: str) -> tuple[range, int]:
    match = _RANGE.fullmatch(span)
    if not match or not 0 <= int(match[2] or match[1]) - int(match[1]) < MAX_RANGE:
        raise InputError(
            f"bad range {span[:40]!r} in host list {item[:80]!r}; write ranges like n[001-018,020]"
        )
    return range(int(match[1]), int(match[2] or match[1]) + 1), len(match[1])


def fold_hosts(names: Iterable[str]) -> str:
    """A short host list that expands to `names`, in their order."""
    items = []
    for (prefix, numbered), run in itertools.groupby(map(_split, names), _kind):
        digits = [number for _, number in run]
        if not numbered or len(digits) == 1:
            items += [prefix + number for number in digits]
        else:
            items.append(f"{prefix}[{_fold_numbers(digits)}]")
    return ",".join(items)


def _split(name: str) -> tuple[str, str]:
    match = _NUMBERED.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")


def _kind(split_name: tuple[str, str]) -> tuple[str, bool]:
    return split_name[0], bool(split_name[1])


def _fold_numbers(digits: list[str]) -> str:
    spans = [[digits[0], digits[0]]]
    for number in digits[1:]:
        first, last = spans[-1]
        if number == f"{int(last) + 1:0{len(first)}}":
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)


def name_order(name: str) -> tuple[list[str | int], str]:
    """The sort key of Slurm's node order: `gpu9` comes before `gpu10`."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def fold_sorted(names: Iterable[str]) -> str:
    """A host list of a set of names."""
    return fold_hosts(sorted(names, key=name_order))
