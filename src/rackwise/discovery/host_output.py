"""One text that holds the output of many hosts, as pdsh, clush, Ansible and others print it."""

import re
from collections import defaultdict
from itertools import accumulate

from rackwise.model.errors import InputError
from rackwise.model.hostlist import MAX_HOSTS, count_hosts, expand_hosts

_PREFIXED = re.compile(r"^(\w[\w.-]*+): ?(.*)$", re.MULTILINE | re.ASCII)
_HEADINGS = (
    r"-{8,}+\n(\w\S*+)(?: \(\d++\))?\n-{8,}+",  # dshbak, clush -b
    r"(\w[\w.-]*+) \| (?:CHANGED|SUCCESS|FAILED|UNREACHABLE)\b.*",  # ansible
    r"\[\d++\] [\d:]++ \[(?:SUCCESS|FAILURE)\] (\w[\w.-]*+).*",  # pssh -i
    r"(?:={2,}+>?|#++|-{3,}+) ++(?:\S*/)?(\w[\w.-]*+)(?: ++(?:<?={2,}+|#++|-{3,}+))?",  # tail, echo
    r"([A-Za-z][\w.-]*+):?",  # the name alone
)
_HEADED = tuple(re.compile(rf"^{heading} *+$", re.MULTILINE | re.ASCII) for heading in _HEADINGS)


def split_by_prefix(text: str) -> dict[str, str]:
    """Each host's part of output whose lines start with `HOST: `."""
    lines = defaultdict(list)
    for host, line in _PREFIXED.findall(text):
        lines[host].append(line)
    return {host: "\n".join(own) for host, own in lines.items()}


def split_by_heading(text: str) -> dict[str, str]:
    """Each host's part of output in which a heading names a host, or a list of them."""
    for heading in _HEADED:
        if len(parts := heading.split(text)) > 1:
            if any(total > MAX_HOSTS for total in accumulate(map(count_hosts, parts[1::2]))):
                raise InputError(f"the headings name over {MAX_HOSTS:,} hosts; check their ranges")
            sections = zip(parts[1::2], parts[2::2], strict=True)
            return {host: body for hosts, body in sections for host in expand_hosts(hosts)}
    return {}
