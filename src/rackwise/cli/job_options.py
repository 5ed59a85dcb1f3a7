"""The options that describe a job, which `advise` and `audit` share."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from rackwise.advisor.hardware import system_for
from rackwise.model.cluster import Cluster
from rackwise.model.errors import InputError
from rackwise.perf.layout import DEFAULT_ORDER, Layout, RankOrder, check_count
from rackwise.perf.models import load_model
from rackwise.perf.step import Phase, Recipe
from rackwise.perf.systems import System
from rackwise.views.terminal import printable, warn

_LARGEST_BATCH = 100_000_000


@Parameter(name="*", group="Parallel sizes")
@dataclass(frozen=True)
class Parallel:
    tp: Annotated[int, Parameter(help="Tensor parallel size.")] = 1
    cp: Annotated[int, Parameter(help="Context parallel size.")] = 1
    ep: Annotated[int, Parameter(help="Expert parallel size.")] = 1
    etp: Annotated[int, Parameter(help="Tensor parallel size of the experts.")] = 1
    pp: Annotated[int, Parameter(help="Pipeline parallel size.")] = 1
    vp: Annotated[int, Parameter(help="Virtual stages on each pipeline rank.")] = 1
    rank_order: Annotated[RankOrder, Parameter(help="Megatron's, fastest first.")] = DEFAULT_ORDER

    def layout(self) -> Layout:
        return Layout(self.tp, self.cp, self.ep, self.pp, self.vp, self.etp, self.rank_order)


@Parameter(name="*", group="Step time")
@dataclass(frozen=True)
class Timing:
    model: Annotated[
        str | None, Parameter(help="A name such as DeepSeekV3, or a Hugging Face config.json.")
    ] = None
    system: Annotated[
        str | None, Parameter(help="A name such as GB300, or a file. Else the cluster's, or GB200.")
    ] = None
    precision: Annotated[str, Parameter(help="BF16, FP8, MXFP8 or NVFP4.")] = "BF16"
    global_batch: Annotated[
        int | None, Parameter(help="Sequences in a step. Else 32 micro-batches a replica.")
    ] = None
    micro_batch: Annotated[
        int | None, Parameter(help="Sequences a replica runs at once. Else 1, or 64 in decoding.")
    ] = None
    seq_len: Annotated[int, Parameter(help="Tokens in a sequence.")] = 4096

    def hardware(self, cluster: Cluster | None) -> System:
        system = system_for(cluster, self.system)
        named = system_for(None, self.system) if self.system and cluster else system
        if (named.rack_size, named.gpus_per_node) != (system.rack_size, system.gpus_per_node):
            warn(
                f"Using the cluster's NVLink domains of {system.rack_size} x "
                f"{system.gpus_per_node} GPUs, where {printable(named.name)} has "
                f"{named.rack_size} x {named.gpus_per_node}."
            )
        return system

    def recipe(self, system: System, layout: Layout, phase: Phase = "train") -> Recipe | None:
        for name in ("global_batch", "micro_batch", "seq_len"):
            check_count(f"--{name.replace('_', '-')}", getattr(self, name), _LARGEST_BATCH)
        precision = self.precision.lower()
        system.peak_flops(precision)  # refuses a precision that the system lacks
        if self.model is None:
            return None
        model = load_model(self.model)
        if layout.ep > 1 and not model.experts:
            raise InputError(f"{model.name} has no experts; drop --ep, or check --model")
        return Recipe(model, precision, self.seq_len, self.micro_batch, self.global_batch, phase)
