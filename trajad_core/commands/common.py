"""What the commands share: some options, and how they print progress and their summary."""

import json
import sys
from collections.abc import Mapping, Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

if TYPE_CHECKING:
    from trajad_core.waters.zones import Zone

Output = Annotated[Path, Option("--output", "-o", help="A .csv, .parquet, .geojson or .gpkg file.")]
AsJson = Annotated[bool, Option("--json", help="Print the summary as one JSON object.")]

# For archives that are too large to load at once
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on a Dask cluster that shares these files, such as tcp://HOST:8786."),
]
WorkFolder = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where a large job keeps its work, to resume. Default: beside the output."),
]
PartRows = Annotated[
    int | None,
    Option(metavar="N", help="Rows that a large job holds at once; fewer need less memory. Default 2000000."),
]

# For the commands that look for events
Preset = Annotated[
    str | None,
    Option(help="The thresholds to start from: coastal or open-sea. Open-sea if reports are sparse."),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change one threshold, such as gap_minutes=30."),
]
Zones = Annotated[
    list[Path] | None,
    Option(help="A GIS file of zones, such as cables or a chart. May be given several times."),
]
LineWidth = Annotated[float, Option(help="Metres, for zone lines without a width_m property.")]


def zones_in(paths: Sequence[Path] | None, line_width_m: float) -> Sequence["Zone"]:
    """What was left out of the file is said on standard error."""
    from trajad_core.waters.zone_files import read_zones

    zones = read_zones(paths or (), line_width_m)
    for note in zones.notes:
        print(note, file=sys.stderr)
    return zones


class StderrProgress:
    """One line on standard error each time the work moves on to something else, or by a tenth."""

    def __init__(self) -> None:
        self._last: tuple[int, str] | None = None

    def __call__(self, share: float, doing: str) -> None:
        if (now := (int(share * 10), doing)) != self._last:
            self._last = now
            print(f"{share:4.0%} {doing}", file=sys.stderr)


def print_summary(summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary, default=str))
    else:
        # Column and file names may have letters that a Windows pipe lacks.
        cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
        _print_lines(summary, indent="")


def _print_lines(summary: Mapping[str, Any], indent: str) -> None:
    for key, value in summary.items():
        label = f"{indent}{key.replace('_', ' ')}:"
        if value is None or (isinstance(value, Mapping | list) and not value):
            continue
        if isinstance(value, Mapping):
            print(label)
            _print_lines(value, indent + "  ")
        elif isinstance(value, list):
            print(label, *(f"{indent}  {item}" for item in value), sep="\n")
        else:
            print(label, f"{value:.6g}" if isinstance(value, float) else value)
