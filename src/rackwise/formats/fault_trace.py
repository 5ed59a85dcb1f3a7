"""Fault traces in the InfiniteHBD layout: a JSON list of events, with times in days."""

import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rackwise.formats.text import parse_json, read_text
from rackwise.model.errors import InputError
from rackwise.model.workload import Outages

MAX_DAYS = 36_600
_EVENTS = ("fault_start", "fault_end")


@dataclass(frozen=True)
class FaultTrace:
    servers: list[str]  # those that had a fault
    outages: Outages  # `node` indexes `servers`; times are seconds from the trace's day 0
    span: float


def load_faults(path: Path) -> FaultTrace:
    """Pair each start with the next end of the same server and kind of fault.

    A fault with no start began at day 0, and one with no end lasts to the last event.
    """
    events = sorted(_read_events(path))
    span = events[-1][0]
    if not span:
        raise InputError(f"{path}: every event is at day 0; give the faults a length")
    servers = sorted({server for _, _, server, _ in events})
    number = {server: at for at, server in enumerate(servers)}
    begun: dict[tuple[int, str], deque[float]] = defaultdict(deque)
    faults = []
    for time, ends, server, kind in events:
        starts = begun[number[server], kind]
        if ends:
            faults.append((number[server], starts.popleft() if starts else 0.0, time))
        else:
            starts.append(time)
    faults += [(node, start, span) for (node, _), starts in begun.items() for start in starts]
    node, start, end = np.array(faults, dtype=np.float64).T
    return FaultTrace(servers, Outages(node.astype(np.int64), start, end), span)


def _read_events(path: Path) -> list[tuple[float, bool, str, str]]:
    document = parse_json(read_text(path), path)
    if not isinstance(document, list) or not document:
        raise InputError(f"{path}: no fault events; give a JSON list of them (docs/traces.md)")
    return [_event(event, f"{path}: event {at}") for at, event in enumerate(document, 1)]


def _event(event: Any, where: str) -> tuple[float, bool, str, str]:
    if not isinstance(event, dict) or not {"node_id", "event_time", "event_type"} <= set(event):
        raise InputError(f"{where} lacks a key; give it node_id, event_time and event_type")
    days, kind = event["event_time"], str(event["event_type"]).lower()
    if isinstance(days, str) and re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,20})?", days):
        days = float(days)
    if not isinstance(days, int | float) or not 0 <= days <= MAX_DAYS:
        raise InputError(f"{where} has event_time {days!r:.40}; give days, from 0 to {MAX_DAYS:,}")
    if kind not in _EVENTS:
        raise InputError(f"{where} has event_type {kind!r:.40}; use {' or '.join(_EVENTS)}")
    fault = json.dumps(event.get("fault_type"), sort_keys=True)
    return float(round(days * 86_400)), kind == "fault_end", str(event["node_id"]), fault
