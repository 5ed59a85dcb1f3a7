"""Changes to Kubernetes objects: planned first, so that they can be shown, then sent together."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from lightkube import Client
from lightkube.generic_resource import create_global_resource, create_namespaced_resource
from lightkube.resources.core_v1 import Node
from lightkube.types import PatchType

from rackwise.kube.client import KubeError, api_errors, name_of

AT_ONCE = 16
Manifest = dict[str, Any]


@dataclass(frozen=True)
class Write:
    """A patch is a JSON merge patch. Unlike server-side apply, it cannot revive a deleted Node."""

    verb: Literal["create", "patch", "delete"]
    resource: Any
    name: str
    body: Manifest = field(default_factory=dict)
    namespace: str | None = None
    detail: str = ""

    @property
    def title(self) -> str:
        place = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.verb} {self.resource.__name__} {place}"

    def __str__(self) -> str:
        return f"{self.title}: {self.detail}" if self.detail else self.title


def custom_resource(api_version: str, kind: str, plural: str, *, namespaced: bool) -> Any:
    create = create_namespaced_resource if namespaced else create_global_resource
    return create(*api_version.split("/"), kind, plural)  # type: ignore[call-arg]


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> Manifest:
    """The least patch that makes `new` of `old`. None removes a key."""
    patch: Manifest = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if nested else value
    return patch


def node_writes(
    node: Node, part: Literal["labels", "annotations"], wanted: Mapping[str, str | None]
) -> list[Write]:
    """The write that sets these keys and removes those that are None; none if nothing differs."""
    old = getattr(node.metadata, part) or {}
    changed = {key: value for key, value in wanted.items() if old.get(key) != value}
    detail = ", ".join(
        f"{key} {old.get(key, '(none)')} -> {'(none)' if value is None else value}"
        for key, value in changed.items()
    )
    body = {"metadata": {part: changed}}
    return [Write("patch", Node, name_of(node), body, detail=detail)] if changed else []


def send_all(client: Client, writes: Sequence[Write]) -> None:
    """One that fails does not stop the rest, unless the API itself is gone."""
    failures: list[KubeError] = []
    outages: list[KubeError] = []

    def attempt(write: Write) -> None:
        try:
            if len(outages) >= AT_ONCE:
                raise outages[0]
            _send(client, write)
        except KubeError as error:
            if error.status != 404 or write.verb == "create":  # else it was deleted meanwhile
                failures.append(error)
            if error.status in (None, 401):
                outages.append(error)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(attempt, writes))
    if failures:
        first = failures[0]
        raise KubeError(
            f"{len(failures):,} of {len(writes):,} writes failed: {first}", first.status
        )


def _send(client: Client, write: Write) -> None:
    resource, name, namespace = write.resource, write.name, write.namespace
    with api_errors(write.title):
        if write.verb == "create":
            client.create(resource.from_dict(write.body), namespace=namespace)
        elif write.verb == "delete":
            client.delete(resource, name, namespace=namespace)
        else:
            client.patch(
                resource, name, write.body, namespace=namespace, patch_type=PatchType.MERGE
            )
