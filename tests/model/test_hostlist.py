from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rackwise.model.errors import InputError
from rackwise.model.hostlist import (
    brief_hosts,
    count_hosts,
    expand_hosts,
    fold_hosts,
    fold_sorted,
    is_plain_name,
)

EXPANSIONS = {
    "": "",
    "n[08-10],m": "n08 n09 n10 m",
    "n[3,1-2] n1,,": "n3 n1 n2 n1",
    "n[1-003]": "n1 n2 n3",
    "n[1, 2]": "n1 n02",
    "r[1-2]n[1-2]-ib": "r1n1-ib r1n2-ib r2n1-ib r2n2-ib",
    "a[1-2]b[1-2]c[1-2]": "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2",
    "n99999999999999999999": "n18446744073709551615",
    "a\xa0b": "a\xa0b",
}
REFUSALS = {
    "n[5-3]": "backwards",
    "n[1,]": "bad range",
    "n[1\u20133]": "plain -",
    "n[1-3": "closing bracket",
    "n{1..3}": "braces",
    "n[1-999999999]": "limit of 65,536",
    "a[1-9999]b[1-9999]": "over 1,000,000",
    "n[1-60000]," * 20: "over 1,000,000",
    "n" * 300 + "[1-9]": "over 255 characters",
    "n" + "[1]" * 5000: "over 255 characters",
}


@pytest.mark.parametrize(("hosts", "names"), EXPANSIONS.items())
def test_expansion(hosts, names):
    assert " ".join(expand_hosts(hosts)) == names


@pytest.mark.parametrize(("hosts", "words"), REFUSALS.items(), ids=lambda text: text[:20])
def test_refusal(hosts, words):
    with pytest.raises(InputError, match=words):
        expand_hosts(hosts)


def test_folding_keeps_order_and_padding():
    assert fold_hosts(["n09", "n10", "n3", "n010", "m", "m1"]) == "n[09-10,3,010],m,m1"
    assert fold_sorted({"gpu10", "gpu9", "cpu1"}) == "cpu1,gpu[9-10]"


def test_a_fold_stays_within_slurms_limit_on_a_range():
    assert fold_hosts(f"n{n}" for n in range(70_000)) == "n[0-65535,65536-69999]"


def test_a_brief_list_says_how_much_it_leaves_out():
    assert brief_hosts([f"n{n}" for n in range(0, 4000, 2)]).endswith("... (2,000 in all)")


@given(st.lists(st.text("ab-0019", min_size=1, max_size=24).filter(is_plain_name)))
def test_any_names_survive_folding(names):
    assert expand_hosts(fold_hosts(names)) == names


@given(st.text("n019[],- +{\t\u0663\u00b2", max_size=16))
def test_any_text_expands_or_is_refused(hosts):
    with suppress(InputError):
        assert len(expand_hosts(hosts)) == count_hosts(hosts)
