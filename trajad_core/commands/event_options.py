"""The options of the commands that look for events."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
LINE_WIDTH_M = 500
