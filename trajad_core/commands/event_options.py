"""The options of the commands that look for events."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from trajad_core.events.zones import Zone

Preset = Annotated[
    str | None,
    Option(help="The thresholds to start from: coastal or open-sea. Open-sea if reports are sparse."),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change one threshold, such as gap_minutes=30."),
]
Zones = Annotated[Path | None, Option(help="A GIS file of polygons, or of lines such as cables.")]
LineWidth = Annotated[float, Option(help="Metres, for zone lines without a width_m property.")]


def zones_in(path: Path | None, line_width_m: float) -> Sequence["Zone"]:
    """What was left out of the file is said on standard error."""
    from trajad_core.events.zones import read_zones

    if path is None:
        return ()
    zones = read_zones(path, line_width_m)
    for note in zones.notes:
        print(note, file=sys.stderr)
    return zones
