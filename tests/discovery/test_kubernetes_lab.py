"""Node labels and annotations from a real kube-apiserver."""

import pytest

from rackwise.discovery.errors import UpstreamFailure
from rackwise.discovery.identity import broker_annotations
from rackwise.discovery.providers import discover
from tests.discovery import smi
from tests.lab.kube import kube_lab, node

CLIQUE = "nvidia.com/gpu.clique"


@pytest.mark.lab
def test_labels_give_racks_and_tiers_and_combine_with_a_fabric(cli, monkeypatch):
    def labelled(name, clique, leaf):
        return node(name, {CLIQUE: clique, "example.org/leaf": leaf, "example.org/pool": "gpu"})

    on_lambda = node("cpu1", {"topology.kubernetes.io/region": "north"}, gpus=0)
    with kube_lab() as lab:
        lab.create(
            *(labelled(f"r01n0{n}", f"{smi.uuid(1)}.{n // 3}", "a") for n in (1, 2, 3)),
            labelled("r02n01", f"{smi.ZERO}.0", "b"),
            on_lambda | {"spec": {"providerID": "lambda://abc"}},
        )
        monkeypatch.setenv("KUBECONFIG", str(lab.kubeconfig))

        def run(*options):
            return cli("topology", "discover", "--json", *options).json

        plain = run("--provider", "dra")
        chosen = run(
            "--provider=dra",
            "--param=accelerator.kubernetesLabel.key=example.org/pool",
            "--param=fabricLabels=example.org/leaf",
            "--param=nodeSelector.example.org/pool=gpu",
        )
        both = run(
            "--provider=test", "--param=modelFileName=four-racks.yaml", "--racks-provider=dra"
        )
        own = broker_annotations("lambdai", None, "cpu1")
        with pytest.raises(UpstreamFailure, match="none of the 5 nodes"):
            discover("dra", {"accelerator": {"kubernetesLabel": {"key": "absent"}}})

    assert list(plain["racks"].values()) == ["r01n[01-02]", "r01n03"]
    assert (plain["unplaced"], plain["gpus"]) == ("cpu1,r02n01", 16)
    assert chosen["racks"] == {"gpu": "r01n[01-03],r02n01"}
    assert {name: s["nodes"] for name, s in chosen["switches"].items()} == {
        "a": "r01n[01-03]",
        "b": "r02n01",
    }
    assert (both["racks"], both["nodes"]) == (plain["racks"], 72)
    assert own == {"instance": "abc", "region": "north"}
