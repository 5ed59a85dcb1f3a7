"""What `rackwise calibrate` prints."""

from dataclasses import asdict
from typing import Any

from rich.console import RenderableType

from rackwise.model.wording import count, percent
from rackwise.perf.calibration import NETWORK_CONSTANTS, Calibration, Measurement
from rackwise.views.terminal import printable, table


def calibration_json(result: Calibration) -> dict[str, Any]:
    return {
        "system": result.after.name,
        "constants": asdict(result.after.constants),
        "median_error_before": result.median_error(result.before),
        "median_error": result.median_error(result.after),
        "rows": [
            {
                "collective": row.collective,
                "gpus_per_rack": row.span.gpus_per_rack,
                "size_bytes": row.size,
                "seconds": row.seconds,
                "modelled_seconds": row.modelled(result.after),
            }
            for row in result.rows
        ],
        "notes": result.notes,
    }


def calibration_report(result: Calibration) -> list[RenderableType]:
    before, after = asdict(result.before.constants), asdict(result.after.constants)
    constants = [(name, f"{before[name]:g}", f"{after[name]:g}") for name in NETWORK_CONSTANTS]
    runs: dict[tuple[str, int, int], list[Measurement]] = {}
    for row in result.rows:
        runs.setdefault((row.collective, row.span.gpus, row.span.racks), []).append(row)
    worst = [
        (*run, len(rows), f"{row.error(result.after):+.1%} at {row.size:,} bytes")
        for run, rows in runs.items()
        for row in [max(rows, key=lambda row: abs(row.error(result.after)))]
    ]
    summary = (
        f"Fitted {result.after.name} to {count(len(result.rows), 'measurement')}. Their median "
        f"error goes from {percent(result.median_error(result.before))} "
        f"to {percent(result.median_error(result.after))}."
    )
    return [
        printable(summary),
        "",
        table(["Constant", "Before", "After"], constants),
        "",
        table(["Collective", "GPUs", "Racks", "Sizes", "Worst error"], worst),
        *(printable(f"Note: {note}") for note in result.notes),
    ]
