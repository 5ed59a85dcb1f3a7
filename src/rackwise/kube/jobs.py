"""Pods that hold or want GPUs, gathered into jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from lightkube import Client, operators
from lightkube.resources.core_v1 import Pod

from rackwise.kube.client import KubeError, labels_of, list_all, name_of
from rackwise.kube.writes import custom_resource
from rackwise.model.cluster import Cluster
from rackwise.model.hostlist import name_order
from rackwise.model.request import Request
from rackwise.model.snapshot import Job, Share

GPU = "nvidia.com/gpu"
_GPU_DRIVER = "gpu.nvidia.com"
# Labels or annotations that name a pod's gang: KAI's, Volcano's, Kueue's, JobSet's and others'.
_GANG_KEYS = (
    "pod-group-name",
    "scheduling.k8s.io/group-name",
    "kueue.x-k8s.io/pod-group-name",
    "jobset.sigs.k8s.io/jobset-name",
    "training.kubeflow.org/job-name",
)
_SLICE_SIZE = "kueue.x-k8s.io/podset-slice-size"

GpuPod = tuple[Any, int]  # a pod and its GPUs


def whole_number(value: object) -> int:
    text = str(value)
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def gpu_pods(client: Client, notes: list[str]) -> list[GpuPod]:
    unfinished = {"status.phase": operators.not_in(["Succeeded", "Failed"])}
    pods = list_all(client, Pod, namespace="*", fields=unfinished)
    claimed = _claimed(client, notes) if any(p.spec.resourceClaims for p in pods) else Counter()
    counted = ((pod, _asked(pod) + claimed[pod.metadata.uid]) for pod in pods)
    return [(pod, gpus) for pod, gpus in counted if gpus]


def _asked(pod: Any) -> int:
    def gpus(container: Any) -> int:
        return whole_number(((container.resources and container.resources.limits) or {}).get(GPU))

    return max([sum(map(gpus, pod.spec.containers)), *map(gpus, pod.spec.initContainers or ())])


def _claimed(client: Client, notes: list[str]) -> Counter[str]:
    """GPUs held through dynamic resource allocation, by the UID of a claim's first pod."""
    kind = custom_resource("resource.k8s.io/v1", "ResourceClaim", "resourceclaims", namespaced=True)
    held: Counter[str] = Counter()
    try:
        claims = list_all(client, kind, namespace="*")
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        notes.append("ResourceClaims cannot be read, so GPUs held through them count as free.")
        return held
    for status in (claim.get("status") or {} for claim in claims):
        devices = status.get("allocation", {}).get("devices", {}).get("results", ())
        for user in status.get("reservedFor", [])[:1]:
            held[user["uid"]] += sum(device["driver"] == _GPU_DRIVER for device in devices)
    return held


def jobs_of(pods: Sequence[GpuPod], cluster: Cluster) -> tuple[Job, ...]:
    """A gang that is partly bound is two jobs; the waiting one's ID ends in `/pending`."""
    parts: dict[tuple[str, bool], list[GpuPod]] = defaultdict(list)
    for pod, gpus in pods:
        if not pod.spec.nodeName or pod.spec.nodeName in cluster.node_by_name:
            parts[_gang(pod), bool(pod.spec.nodeName)].append((pod, gpus))
    return tuple(
        _job(gang if bound or (gang, True) not in parts else f"{gang}/pending", members, cluster)
        for (gang, bound), members in parts.items()
    )


def _gang(pod: Any) -> str:
    marks = labels_of(pod) | (pod.metadata.annotations or {})
    owners = (owner.name for owner in pod.metadata.ownerReferences or () if owner.controller)
    name = next(filter(None, map(marks.get, _GANG_KEYS)), None) or next(owners, name_of(pod))
    return f"{pod.metadata.namespace}/{name}"


def _job(id_: str, members: Sequence[GpuPod], cluster: Cluster) -> Job:
    pods, first, full = [pod for pod, _ in members], members[0][0], cluster.gpus_per_node
    nodes = tuple(sorted({pod.spec.nodeName for pod in pods} - {None, ""}, key=name_order))
    gpus = sum(gpus for _, gpus in members)
    size = len(nodes) or math.ceil(gpus / full)
    per_node = math.ceil(gpus / size)
    segment = whole_number((first.metadata.annotations or {}).get(_SLICE_SIZE))
    starts = [pod.status.startTime for pod in pods if pod.status and pod.status.startTime]
    gates = [gate.name for pod in pods for gate in pod.spec.schedulingGates or ()]
    conditions = (first.status and first.status.conditions) or ()
    return Job(
        id_,
        "running" if nodes else "pending",
        Request(size, segment if segment and size == len(pods) and not size % segment else None),
        name=id_.split("/")[1],
        user=first.metadata.namespace,
        priority=first.spec.priority or 0,
        submit=int(min(pod.metadata.creationTimestamp for pod in pods).timestamp()),
        start=int(min(starts).timestamp()) if starts else None,
        nodes=nodes,
        gpus_per_node=per_node,
        share=Share(per_node) if per_node < full else None,
        reason=next((c.reason or "" for c in conditions if c.type == "PodScheduled"), ""),
        gate=f"the scheduling gate {gates[0]} holds it" if gates else "",
    )
