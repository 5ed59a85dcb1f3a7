"""Slurm host lists, such as `n[001-018,020]`. Order and zero padding are kept."""

import itertools
import math
import re
from collections.abc import Collection, Iterable

from rackwise.model.errors import InputError

MAX_RANGE = 65_536  # Slurm's own limit on one range
MAX_HOSTS = 1_000_000
MAX_NAME = 255

_LARGEST = 2**64 - 1  # Slurm's numbers stop here, and larger ones silently become this
_ITEM = re.compile(r"(?:\[[^\]]*+\]?|[^,\s\[]++)++", re.ASCII)
_BRACKET = re.compile(r"\[([^\[\]]*+)\]")
# Slurm takes anything between the first number and the dash for padding: n[1 -3] is n[01-03].
_RANGE = re.compile(r"(?P<low> *+\+?([0-9]{1,20}+)(?:[^-0-9][^-]*+(?=-))?)(?:-( *+[0-9]{1,20})?)?")
_DIGITS = "0123456789"
_PLAIN = re.compile(rf"[\w.:@+/-]{{1,{MAX_NAME}}}")
_NUMBER = re.compile(r"([0-9]{1,300})")

Spans = list[tuple[range, int]]  # the numbers of one bracket, each run with its width


def expand_hosts(hosts: str) -> list[str]:
    """The names in a host list, in the order that Slurm gives them."""
    if not isinstance(hosts, str):
        raise InputError(f"a host list is text such as 'n[01-18]', not {type(hosts).__name__}")
    return [name for texts, brackets in _parse(hosts) for name in _expand(texts, brackets)]


def count_hosts(hosts: str) -> int:
    """How many names a host list holds, without making them."""
    return sum(_size(brackets) for _, brackets in _parse(hosts))


def _parse(hosts: str) -> list[tuple[list[str], list[Spans]]]:
    items, total = [], hosts.count(",")
    if total < MAX_HOSTS:
        total = 0
        for match in _ITEM.finditer(hosts):
            items.append(_parse_item(match[0]))
            if (total := total + _size(items[-1][1])) > MAX_HOSTS:
                break
        else:
            return items
    raise InputError(f"host list {hosts[:80]!r} has over {MAX_HOSTS:,} names; check its ranges")


def _parse_item(item: str) -> tuple[list[str], list[Spans]]:
    """The fixed parts of a name, and the brackets between them."""
    parts = _BRACKET.split(item, MAX_NAME)
    texts, shown = parts[::2], repr(item[:80])
    if "[" in item and item.rfind("[") > item.rfind("]"):
        raise InputError(f"host list {shown} has no closing bracket; add the ]")
    if "{" in item:
        raise InputError(f"host list {shown} has braces; write ranges like n[001-018,020]")
    brackets = [[_parse_range(span, item) for span in part.split(",")] for part in parts[1::2]]
    widths = (max(width for _, width in spans) for spans in brackets)
    if sum(map(len, texts)) + sum(widths) > MAX_NAME:
        raise InputError(f"host list {shown} has a name of over {MAX_NAME} characters; shorten it")
    return texts, brackets


def _parse_range(span: str, item: str) -> tuple[range, int]:
    where = f"range {span[:40]!r} in host list {item[:80]!r}"
    match = _RANGE.fullmatch(span)
    if not match:
        fix = "write ranges like n[001-018,020]" if span.isascii() else "retype it with a plain -"
        raise InputError(f"bad {where}; {fix}")
    first, last = int(match[2]), int(match[3] or match[2])
    if last < first:
        raise InputError(f"the {where} runs backwards; put the smaller number first")
    if last - first >= MAX_RANGE:
        raise InputError(f"the {where} is over Slurm's limit of {MAX_RANGE:,} names; split it")
    return range(first, last + 1), len(match["low"])


def _size(brackets: list[Spans]) -> int:
    return math.prod(sum(len(numbers) for numbers, _ in spans) for spans in brackets)


def _expand(texts: list[str], brackets: list[Spans]) -> list[str]:
    if not brackets:
        prefix, digits = _split(texts[0])
        overflows = len(digits) >= 20 and int(digits) > _LARGEST
        return [f"{prefix}{_LARGEST:0{len(digits)}}" if overflows else texts[0]]
    *outer, inner = (
        [f"{number:0{width}}{text}" for numbers, width in spans for number in numbers]
        for spans, text in zip(brackets, texts[1:], strict=True)
    )
    # The last bracket turns fastest, but of the others it is the first that does.
    heads = ("".join((texts[0], *parts[::-1])) for parts in itertools.product(*outer[::-1]))
    return [head + tail for head in heads for tail in inner]


def fold_hosts(names: Iterable[str]) -> str:
    """A short host list that expands to `names`, in their order."""
    if isinstance(names, str):
        raise InputError(f"expected a list of names, not the text {names[:80]!r}")
    items = []
    for (prefix, numbered), run in itertools.groupby(map(_split, names), _kind):
        digits = [number for _, number in run]
        if not numbered or len(digits) == 1:
            items += [prefix + number for number in digits]
        else:
            items.append(f"{prefix}[{_fold_numbers(digits)}]")
    return ",".join(items)


def _split(name: str) -> tuple[str, str]:
    prefix = name.rstrip(_DIGITS)
    return prefix, name[len(prefix) :]


def _kind(split_name: tuple[str, str]) -> tuple[str, bool]:
    return split_name[0], 0 < len(split_name[1]) < 19


def _fold_numbers(digits: list[str]) -> str:
    spans = [[digits[0], digits[0]]]
    for number in digits[1:]:
        first, last = spans[-1]
        if number == f"{int(last) + 1:0{len(first)}}" and int(number) - int(first) < MAX_RANGE:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)


def name_order(name: str) -> tuple[list[str | int], str]:
    """The sort key of Slurm's node order: `gpu9` comes before `gpu10`."""
    parts: list[str | int] = list(_NUMBER.split(name))
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def fold_sorted(names: Iterable[str]) -> str:
    """A host list of a set of names."""
    return fold_hosts(sorted(names, key=name_order))


def is_plain_name(name: str) -> bool:
    """Whether a name survives a host list, and one of Slurm's files, as it is."""
    return bool(_PLAIN.fullmatch(name)) and int(_split(name)[1] or 0) <= _LARGEST


def bare_name(name: str) -> str:
    """A name without its letter case, zero padding and domain, to find the one that was meant."""
    return re.sub(r"(?<![0-9])0+(?=[0-9])|\.[a-z].*", "", name.lower())


def brief_hosts(names: Collection[str]) -> str:
    """A host list of a set of names, cut to fit in a message."""
    text = fold_sorted(names if len(names) <= 50_000 else itertools.islice(names, 50_000))
    whole = len(text) <= 200 and len(names) <= 50_000
    return text if whole else f"{text[:200]}... ({len(names):,} in all)"
