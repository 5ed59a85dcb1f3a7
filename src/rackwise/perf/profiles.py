"""The typical job that stands in where only a profile and a need are known."""

from functools import cache

from rackwise.perf.layout import Layout
from rackwise.perf.models import Model, load_model
from rackwise.perf.step import Recipe
from rackwise.perf.systems import System


def typical_job(profile: str, need: int, system: System) -> tuple[Recipe, Layout]:
    """A job whose replica fills `need` nodes: one pipeline if dense, else one expert group."""
    gpus = need * system.gpus_per_node
    if profile == "dense":
        cp = 2 - need % 2  # TP in a node and CP over a pair, as in MLPerf's 405B runs
        layout = Layout(tp=system.gpus_per_node, cp=cp, pp=need // cp)
        return typical_recipe(experts=False, system=system), layout
    recipe = typical_recipe(experts=True, system=system, serving=profile == "inference")
    return recipe, Layout(ep=gpus)


def typical_recipe(*, experts: bool, system: System, serving: bool = False) -> Recipe:
    precision = "fp8" if "fp8" in system.pflops else "bf16"
    if not experts:
        return Recipe(_model("LLAMA3_70B"), precision, seq_len=8192)
    return Recipe(_model("Qwen3_235B_a22B"), precision, phase="decode" if serving else "train")


@cache
def _model(name: str) -> Model:
    return load_model(name)
