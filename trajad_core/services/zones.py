"""The analyst's zones, which are kept for the whole workspace."""

import hashlib
import json
import threading
from collections.abc import Sequence
from functools import lru_cache

from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace
from trajad_core.waters.zone_files import MOST_BYTES, MOST_ZONES, read_zones
from trajad_core.waters.zones import Zone, updated, zones_to_geojson

_one_change_at_a_time = threading.Lock()


def current_zones() -> tuple[Zone, ...]:
    digest = workspace().recall("zones_digest")
    return _zones(digest) if digest else ()


def add_zones(added: Sequence[Zone]) -> list[Zone]:
    """A zone replaces an earlier one of its name. Returns the replaced ones whose shape is now gone."""
    with _one_change_at_a_time:
        earlier = current_zones()
        use_zones(updated(earlier, added))
        shapes = {zone.area for zone in current_zones()}
        return [zone for zone in earlier if zone.area not in shapes]


def put_back(zones: Sequence[Zone]) -> None:
    """Beside the others, under their own names. A later zone of such a name gets a number."""
    with _one_change_at_a_time:
        use_zones(updated([], [*zones, *current_zones()]))


def remove_zones(unwanted: Sequence[Zone]) -> None:
    with _one_change_at_a_time:
        leaving = set(unwanted)
        use_zones([zone for zone in current_zones() if zone not in leaving])


def use_zones(zones: Sequence[Zone]) -> None:
    text = json.dumps(zones_to_geojson(zones))
    if len(zones) > MOST_ZONES or len(text) > MOST_BYTES:  # they could not be read back
        raise TrajadError(
            f"All zones together may number {MOST_ZONES:,} and take {MOST_BYTES // 10**6} MB. "
            "Simplify the shapes, or remove the zones that are there."
        )
    workspace().remember("zones", text)
    # A rerun reads only the digest: the zones themselves may be megabytes.
    workspace().remember("zones_digest", hashlib.sha256(text.encode()).hexdigest() if zones else None)


@lru_cache(maxsize=1)
def _zones(digest: str) -> tuple[Zone, ...]:
    return read_zones(workspace().recall("zones"))
