"""A host's NVLink domain, from what nvidia-smi prints about its GPUs."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass

_GPU_XML = re.compile(r"<fabric>")
_ELEMENT = re.compile(r"<(\w{1,64})>([^<>]{0,200})</")
_GPU_TEXT = re.compile(r"^ *Fabric *$", re.MULTILINE)
_ENTRY = re.compile(r"^ *(\w[\w ]{0,80}): (.{0,200})$", re.MULTILINE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CSV_COLUMNS = ("clusteruuid", "cliqueid", "state", "status")
_SILENT = ("", "n/a", "[n/a]", "not supported", "[not supported]")

# What each field says on a GPU that can use its domain. Reduced bandwidth is only a warning.
_GOOD = {
    "state": ("completed",),
    "status": ("success",),
    "summary": ("healthy", "limited capacity"),
    "routeunhealthy": ("false",),
    "incorrectconfiguration": ("none", "false"),
}
_FULL_SPEED = {
    "summary": ("healthy",),
    "bandwidth": ("full",),
    "routerecoveryinprogress": ("false",),
    "accesstimeoutrecovery": ("false",),
}


@dataclass(frozen=True)
class HostDomain:
    domain: str = ""
    gpus: int | None = None
    trouble: str = ""  # completes "3 nodes ..."; with a domain, it is only a warning


def domain_name(uuid: str, clique: str) -> str:
    """`UUID.CLIQUE`, or nothing for a GPU outside any NVLink fabric."""
    return "" if is_no_domain(uuid) or clique.lower() in _SILENT else f"{uuid}.{clique}"


def is_no_domain(name: str) -> bool:
    """Hosts with no NVLink fabric all report the zero UUID, which must not make them one rack."""
    uuid = name.partition(".")[0]
    return uuid.lower() in _SILENT or (len(uuid) >= 32 and not uuid.strip("0-"))


def host_domain(output: str) -> HostDomain | None:
    """Read `nvidia-smi -q -x`, `-q`, or `--query-gpu` as CSV. None if it is none of them."""
    gpus = _from_xml(output) or _from_text(output) or _from_csv(output)
    if not gpus:
        return None
    domains = {domain_name(gpu.get("clusteruuid", ""), gpu.get("cliqueid", "")) for gpu in gpus}
    if fault := _first_fault(gpus, _GOOD):
        return HostDomain("", len(gpus), f"with unhealthy NVLink ({fault})")
    if len(domains) > 1:
        return HostDomain("", len(gpus), "whose GPUs disagree about their NVLink domain")
    if not (domain := domains.pop()):
        return HostDomain("", len(gpus))
    slow = _first_fault(gpus, _FULL_SPEED)
    return HostDomain(domain, len(gpus), slow and f"with degraded NVLink ({slow})")


def _first_fault(gpus: list[dict[str, str]], good: Mapping[str, tuple[str, ...]]) -> str:
    for key, values in good.items():
        for gpu in gpus:
            if gpu.get(key, "") not in (*values, *_SILENT):
                return f"{key}: {gpu[key]!r}"
    return ""


def _fields(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """The three forms spell a key as `clusterUuid`, `ClusterUUID` or `fabric.clusterUuid`."""
    return {
        re.sub(r"^fabric\.|[\W_]", "", key.strip().lower()): value.strip().lower()
        for key, value in reversed(pairs)
    }


def _from_xml(output: str) -> list[dict[str, str]]:
    """Only the `fabric` elements are read: hosts send no more, and entities cannot expand."""
    parts = (part.partition("</fabric>") for part in _GPU_XML.split(output)[1:])
    return [
        _fields([(key, html.unescape(value)) for key, value in _ELEMENT.findall(inside)])
        if closed
        else {"state": "cut short"}
        for inside, closed, _ in parts
    ]


def _from_text(output: str) -> list[dict[str, str]]:
    gpus = []
    for part in _GPU_TEXT.split(output.expandtabs(4))[1:]:
        lines = [line for line in part.split("\n", 60)[:60] if line.strip()]
        depths = [len(line) - len(line.lstrip()) for line in lines]
        end = next((at for at, depth in enumerate(depths) if depth < depths[0]), len(lines))
        gpus.append(_fields(_ENTRY.findall("\n".join(lines[:end]))))
    return gpus


def _from_csv(output: str) -> list[dict[str, str]]:
    columns: tuple[str, ...] = _CSV_COLUMNS
    gpus = []
    for line in output.lower().splitlines():
        cells = [cell.strip(' "') for cell in re.split(r"[,;\t]", line)]
        if "fabric.clusteruuid" in cells:
            columns = tuple(cells)
            continue
        gpu = _fields(list(zip(columns, cells, strict=False)))
        uuid, clique = gpu.get("clusteruuid", ""), gpu.get("cliqueid", "")
        readable = clique.isdecimal() or clique in _SILENT[1:]
        if readable and (_UUID.fullmatch(uuid) or uuid in _SILENT[1:]):
            gpus.append(gpu)
    return gpus
