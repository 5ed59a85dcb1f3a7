"""The administrator's side of a test. It calls the API directly, as kubectl is slow to start."""

import itertools
import ssl

import httpx
import yaml

from tests.lab.kube import node

CLIQUE = "nvidia.com/gpu.clique"
DOMAIN = "accelerator.topograph.run/domain"
NFD = "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/{}/"
TOPOLOGIES = {
    "kai": "/apis/kai.scheduler/v1alpha1/topologies",
    "kueue": "/apis/kueue.x-k8s.io/v1beta2/topologies",
}
_numbers = itertools.count()


class Cluster:
    def __init__(self, lab):
        self.lab = lab
        config = yaml.safe_load(lab.kubeconfig.read_text())
        server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.api = httpx.Client(
            base_url=server["server"],
            verify=ssl.create_default_context(cafile=server["certificate-authority"]),
            headers={"Authorization": f"Bearer {user['token']}"},
            timeout=60,
            trust_env=False,
        )
        self.namespace = f"test{next(_numbers)}"
        self.core = f"/api/v1/namespaces/{self.namespace}"
        self.nfd = NFD.format(self.namespace)

    def __enter__(self):
        self.create("/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        return self

    def __exit__(self, *_):
        for path in (
            f"{self.core}/pods?gracePeriodSeconds=0",
            "/api/v1/nodes",
            *TOPOLOGIES.values(),
        ):
            self.api.delete(path)
        self.api.close()

    def call(self, method, path, **options):
        response = self.api.request(method, path, **options)
        assert response.is_success, response.text
        return response.json()

    def create(self, path, body):
        return self.call("POST", path, json=body)

    def patch(self, path, body):
        kind = {"Content-Type": "application/merge-patch+json"}
        return self.call("PATCH", path, json=body, headers=kind)

    def items(self, path):
        return {item["metadata"]["name"]: item for item in self.call("GET", path)["items"]}

    def add_node(self, name, labels=None, instance=None, **options):
        marks = {"topograph.run/instance": instance, "topograph.run/region": "here"}
        self.create("/api/v1/nodes", node(name, labels, marks if instance else None, **options))

    def add_racks(self, racks, size):
        """Nodes `a1`, `a2`... in the clique `a`, and so on."""
        for rack, number in itertools.product(racks, range(1, size + 1)):
            self.add_node(f"{rack}{number}", {CLIQUE: rack})

    def relabel(self, name, labels):
        self.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": labels}})

    def marks(self, part="labels"):
        """The labels or annotations of each node."""
        return {n: i["metadata"].get(part, {}) for n, i in self.items("/api/v1/nodes").items()}

    def domains(self):
        return {name: labels.get(DOMAIN) for name, labels in self.marks().items()}

    def add_pod(self, name, labels=None, *, gpus=0, ready=False, annotations=None, **spec):
        container = {
            "name": "main",
            "image": "none",
            "resources": {"limits": {"nvidia.com/gpu": gpus}},
        }
        metadata = {"name": name, "labels": labels, "annotations": annotations}
        pod = self.create(
            f"{self.core}/pods", {"metadata": metadata, "spec": {"containers": [container], **spec}}
        )
        if ready:
            self.set_ready(name, True)
        return pod

    def set_ready(self, pod, ready):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
        self.patch(f"{self.core}/pods/{pod}/status", {"status": status})

    def add_worker(self, on, name=None, **labels):
        labels |= {"app.kubernetes.io/component": "worker"}
        self.add_pod(f"slurmd-{on}", labels, ready=True, nodeName=on, hostname=name or on)

    def slurm_text(self, name="topology", key="topology.conf"):
        found = self.items(f"{self.core}/configmaps").get(name, {})
        return found.get("data", {}).get(key, "")

    def writes(self):
        """How many writes to the kinds that we publish the API server has received."""
        kinds = ("nodes", "configmaps", "nodefeatures", "nodefeaturegroups", "topologies")
        return sum(
            int(line.split()[-1])
            for line in self.api.get("/metrics").text.splitlines()
            if line.startswith("apiserver_request_total{")
            and any(f'resource="{kind}"' in line for kind in kinds)
            and not any(f'verb="{verb}"' in line for verb in ("GET", "LIST", "WATCH"))
        )

    def slinky_params(self, **more):
        return {
            "namespace": self.namespace,
            "podSelector": {"matchLabels": {"app.kubernetes.io/component": "worker"}},
            "topologyConfigmapName": "topology",
            "topologyConfigPath": "topology.conf",
        } | more
