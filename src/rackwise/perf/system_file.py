"""A site's own system file: hardware figures and constants, over those of a shipped system."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from rackwise.formats.text import read_text
from rackwise.formats.yaml_files import (
    VERSION,
    Schema,
    Version,
    dump_yaml,
    line_of,
    parse_yaml,
    validate,
)
from rackwise.model.errors import InputError, suggest
from rackwise.perf.systems import SHARES, Constants, System, shipped_constants, shipped_system

MAX_FILE_BYTES = 2**20

Figure = Annotated[float, Field(ge=1e-4, le=1e7)]
Count = Annotated[int, Field(ge=1, le=4096)]
Ratio = Annotated[float, Field(ge=1, le=1000)]


class SystemFile(Schema):
    version: Version
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    base: str | None = None
    gpus_per_node: Count | None = None
    rack_size: Count | None = None
    nvlink_gb_per_s: Figure | None = None
    nic_gb_per_s: Figure | None = None
    hbm_gib: Figure | None = None
    hbm_tb_per_s: Figure | None = None
    pflops: dict[Literal["bf16", "fp8", "fp4"], Figure] | None = None
    power_factor: Figure | None = None
    oversubscription: Annotated[list[Ratio], Field(min_length=1, max_length=16)] | None = None
    constants: dict[str, Figure] = Field(default_factory=dict)


def read_system_file(path: Path) -> System:
    document = parse_yaml(read_text(path, limit=MAX_FILE_BYTES), str(path))
    stated = validate(document, SystemFile, str(path))

    def error(message: str, *keys: str) -> InputError:
        return InputError(f"{path}:{line_of(document, keys)}: {message}")

    values: dict[str, Any] = {"power_factor": 1.0, "oversubscription": [1.0]}
    if stated.base:
        try:
            values = asdict(shipped_system(stated.base))
        except InputError as unknown:
            raise error(f"base: {unknown}", "base") from None
    values |= {"name": path.stem}
    values |= stated.model_dump(exclude={"version", "base"}, exclude_none=True)
    if missing := [key for key in System.__dataclass_fields__ if key not in values]:
        raise error(f"the key {missing[0]!r} is missing; add it, or a line such as 'base: gb200'")
    if "bf16" not in values["pflops"]:
        raise error("pflops has no bf16 rate; add it", "pflops")
    constants = asdict(shipped_constants())
    for name, value in stated.constants.items():
        if name not in constants:
            raise error(f"unknown constant {name!r}; {suggest(name, constants)}", "constants", name)
        if name in SHARES and value > 1:
            raise error(f"{name} is a share; write a number up to 1", "constants", name)
    values["constants"] = Constants(**constants | stated.constants)
    return System(**values)


def dump_system(system: System) -> str:
    """A file that stands alone, so that a later release's constants do not mix with these."""
    values = asdict(system)
    constants = values.pop("constants")
    return dump_yaml({"version": VERSION, **values, "constants": constants})
