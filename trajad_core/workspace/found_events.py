"""The events last found in a data set, kept in a file: finding them in a large one takes seconds."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import polars as pl

from trajad_core.events import finding
from trajad_core.events.finding import EventLog
from trajad_core.events.places.stays import OUTLINES
from trajad_core.events.settings import EventSettings
from trajad_core.events.zones import Zone


@cache
def _rules() -> bytes:
    return b"".join(file.read_bytes() for file in sorted(Path(finding.__file__).parent.rglob("*.py")))


def digest_of(settings: EventSettings, zones: Sequence[Zone]) -> str:
    """Of all that decides the events. That includes the rules' code, so an upgrade finds them anew."""
    given = [settings.to_dict(), [(zone.name, zone.report_entry, zone.area.wkb_hex) for zone in zones]]
    return hashlib.sha256(_rules() + json.dumps(given).encode()).hexdigest()


def write(log: EventLog, digest: str, path: Path) -> None:
    rest = {"digest": digest, "stays": json.dumps(log.stays.rows()), "off": json.dumps(log.off)}
    log.rated.write_parquet(path, metadata=rest)


def read(path: Path, digest: str) -> EventLog | None:
    """None unless the file is whole, and was written for this digest."""
    try:
        content = path.read_bytes()
        if (rest := pl.read_parquet_metadata(content)).get("digest") != digest:
            return None
        stays = pl.DataFrame(json.loads(rest["stays"]), schema=OUTLINES, orient="row")
        return EventLog(pl.read_parquet(content), stays, json.loads(rest["off"]))
    except (OSError, ValueError, pl.exceptions.PolarsError):
        return None
