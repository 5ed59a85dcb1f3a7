from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rackwise.formats.yaml_files import Schema, dump_yaml, line_of, parse_yaml, validate
from rackwise.model.errors import InputError


class Part(Schema):
    size: int


class Whole(Schema):
    parts: list[Part]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))
REFUSALS = {
    "an alias bomb": (BOMB, "aliases written out"),
    "a long text, often": (f"- &a {'x' * 10**5}\n" + "- *a\n" * 1000, "aliases written out"),
    "nesting": ("[" * 100_000, "f:1: nested over 64"),
    "nesting by aliases": (CHAIN, "nested over 64"),
    "a loop": ("&a [*a]", "f:1: bad YAML"),
    "many values": ("- 1\n" * 1_100_000, "limit of 1,000,000"),
    "a repeated key": ("a: 1\na: 2", "f:2: the key 'a' is also on line 1"),
    "a list as a key": ("? [a]\n: 1", "no word"),
    "two documents": ("a: 1\n---\nb: 2", "f:3: a second YAML document"),
    "a control character": ("a: 1\nb: \0", "f:2: bad YAML: a control character"),
    "an unknown key": ("parts:\n- size: 1\n- sise: 2", "f:3: unknown key 'sise'; .* 'size'"),
    "a wrong type": ("parts:\n- size: big", "f:2: size: .*integer"),
    "a missing key": ("", "f:1: the key 'parts' is missing"),
    "no map": ("- 1", "f:1: expected lines of the form"),
}


@pytest.mark.parametrize(("text", "words"), REFUSALS.values(), ids=list(REFUSALS))
def test_refusals(text, words):
    with pytest.raises(InputError, match=words):
        validate(parse_yaml(text, "f"), Whole, "f")


def test_scalars_follow_yaml_1_2():
    text = "[no, 1:30, 010, 1e3, '1', true, ~, 2026-01-02, 15_000, 0x10]"
    assert parse_yaml(text, "f") == [
        "no",
        "1:30",
        10,
        1e3,
        "1",
        True,
        None,
        "2026-01-02",
        15000,
        "0x10",
    ]
    assert parse_yaml("[010, ~]", "f", as_text=True) == ["010", None]


def test_merges_and_lines():
    document = parse_yaml("a: &a {x: 1, y: 2}\nb:\n  y: 3\n  <<: *a\n---\n", "f")
    assert document["b"] == {"x": 1, "y": 3}
    assert [line_of(document, keys) for keys in (["b", "y"], ["b", "gone"], [])] == [3, 2, 1]


WORDS = st.sampled_from(["no", "on", "01", "1e3", "1:30", "", "null", "<<", "=", "n[1-2]", "09"])
TEXTS = WORDS | st.text(st.characters(codec="utf-8"), max_size=8)
DOCUMENTS = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(DOCUMENTS, max_size=3))
def test_what_we_write_reads_back_under_both_versions_of_yaml(document):
    text = dump_yaml(document)
    assert parse_yaml(text, "f") == yaml.load(text, yaml.CSafeLoader) == document


@given(st.text("a1:-[]{},&*!?|>'\"#% \n\t<\\", max_size=20))
def test_any_text_parses_or_is_refused(text):
    with suppress(InputError):
        assert isinstance(validate(parse_yaml(text, "f"), Whole, "f"), Whole)
