"""The analyst's zones, which are kept for the whole workspace, and the chart that comes with a sample."""

import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from trajad_core.errors import TrajadError
from trajad_core.samples import SAMPLES
from trajad_core.services.opened import kept, workspace
from trajad_core.store.pieces import read_pieces
from trajad_core.waters.zone_files import MOST_BYTES, MOST_ZONES, read_zones
from trajad_core.waters.zones import Zone, far_from, told_apart, updated, zones_to_geojson

LATEST_DAYS = 28  # show where a data set's waters are
_one_change_at_a_time = threading.Lock()


def current_zones() -> tuple[Zone, ...]:
    digest = workspace().recall("zones_digest")
    return _zones(digest) if digest else ()


def zones_of(dataset_id: str | None) -> tuple[Zone, ...]:
    """All that are watched in a data set. It is the same object until they change."""
    charts = _charts_of(dataset_id)
    return _with_charts(charts, workspace().recall("zones_digest")) if charts else current_zones()


def zones_digest(dataset_id: str | None) -> str | None:
    """Differs whenever `zones_of` does."""
    digest = workspace().recall("zones_digest")
    return f"{digest} and its chart" if _charts_of(dataset_id) else digest


def far_zones() -> tuple[str, ...]:
    """A warning, if some lie far from every data set. One of another data set's sea is where it belongs."""
    if not (digest := workspace().recall("zones_digest")):
        return ()
    return _far_zones(digest, tuple((entry.id, entry.revision) for entry in workspace().datasets()))


@kept()
def _far_zones(digest: str, revisions: tuple[tuple[str, int], ...]) -> tuple[str, ...]:
    places = [pl.DataFrame(schema={"lat": pl.Float64, "lon": pl.Float64})]
    for dataset_id, revision in revisions:
        with suppress(TrajadError):  # a damaged data set says so when it is opened
            places += _places_in(dataset_id, revision)
    return tuple(far_from(_zones(digest), *pl.concat(places).unique().to_numpy().T))


@kept(32)
def _places_in(dataset_id: str, revision: int) -> list[pl.DataFrame]:
    """Where its ships were on each of the latest days, to a tenth of a degree."""
    ends = {
        axis: pl.concat_list(f"start_{axis}", f"end_{axis}").explode().round(1) for axis in ("lat", "lon")
    }
    with workspace().using(dataset_id) as store:
        manifest = store.manifest
        hours = (manifest.days[day].pieces["hours"] for day in manifest.traffic_days[-LATEST_DAYS:])
        return [read_pieces(store.folder, its).select(**ends).cast(pl.Float64).unique() for its in hours]


def change_zones(zones: Sequence[Zone], change: Callable[[Zone], Zone]) -> None:
    """As they are now, after other tabs' changes. One of a sample's chart becomes the analyst's."""
    with _one_change_at_a_time:
        wanted, current = {zone.area: zone for zone in zones}, current_zones()
        names, held = {zone.name for zone in zones}, {zone.area for zone in current}
        from_chart = [zone for area, zone in wanted.items() if area not in held]
        use_zones([change(x) if x.area in wanted and x.name in names else x for x in (*current, *from_chart)])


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


@kept()
def _zones(digest: str) -> tuple[Zone, ...]:
    return read_zones(workspace().recall("zones"))


def _charts_of(dataset_id: str | None) -> tuple[Path, ...]:
    sample = SAMPLES.get(workspace().recall(f"chart/{dataset_id}"))
    return sample.charts if sample else ()


@kept()
def _with_charts(charts: tuple[Path, ...], digest: str | None) -> tuple[Zone, ...]:
    own = _zones(digest) if digest else ()
    shapes = {shape for zone in own for shape in (zone.area, zone.line)} - {None}
    return tuple(told_apart([*own, *(x for x in read_zones(charts) if not shapes & {x.area, x.line})]))
