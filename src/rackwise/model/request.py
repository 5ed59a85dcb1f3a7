"""What a job asks for, and what it gets."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Literal

from rackwise.model.errors import InputError

Status = Literal["placed", "pending", "rejected"]


@dataclass(frozen=True)
class Request:
    """The `sbatch` options of the same names. `nodelist` and `exclude` are host lists."""

    nodes: int
    segment: int | None = None
    _: KW_ONLY
    spread_segments: bool = False
    consolidate_segments: bool = False
    exclusive_topo: bool = False
    nodelist: str | None = None
    exclude: str | None = None
    switches: int | None = None

    def __post_init__(self) -> None:
        _check_count("nodes", self.nodes, 1)
        for name in ("segment", "switches"):
            if getattr(self, name) is not None:
                _check_count(name, getattr(self, name), 0)
        for name in ("nodelist", "exclude"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{name} must be a host list such as 'n[01-18]'")


def _check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) < 2**31:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")


@dataclass(frozen=True)
class Placement:
    """`nodes` is in name order, and empty unless placed. `reason` is empty if placed."""

    status: Status
    nodes: list[str]
    reason: str = ""
