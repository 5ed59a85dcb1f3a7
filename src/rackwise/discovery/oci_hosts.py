"""What OCI's providers share."""

from collections import Counter
from dataclasses import replace

from rackwise.discovery.fabric import Fabric


def numbered_switches(fabric: Fabric) -> Fabric:
    """OCI's IDs are too long to read, so switches are shown as `switch.<tier>.<number>`."""
    names: dict[str, str] = {}
    seen: Counter[int] = Counter()
    for path in sorted({instance.tiers[::-1] for instance in fabric.instances}):
        for tier, switch in enumerate(reversed(path), start=1):
            if switch not in names:
                seen[tier] += 1
                names[switch] = f"switch.{tier}.{seen[tier]}"
    return replace(fabric, switch_names=names)
