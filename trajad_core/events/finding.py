"""Run every rule over some traffic."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajad_core.ais.loading import Traffic
from trajad_core.ais.trajectories import as_times
from trajad_core.events.kinds import KINDS, Event, RuleOff
from trajad_core.events.places.stays import OUTLINES
from trajad_core.events.record import TrafficRecord
from trajad_core.events.rules import (
    close_encounter,
    drift,
    gap,
    identity,
    interrupted,
    jump,
    loitering,
    rendezvous,
    shared_mmsi,
    status,
    stopped,
    sudden_stop,
    zone,
)
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.events.zones import Zone
from trajad_core.progress import Progress, silent

RULES_AT_ONCE = 2  # more would mostly wait for the parts that they share, and take more memory
RULES: dict[str, Callable[[Scene], list[Event]]] = {
    "gap": gap.find,
    "jump": jump.find,
    "shared_mmsi": shared_mmsi.find,
    "loitering": loitering.find,
    "drift": drift.find,
    "sudden_stop": sudden_stop.find,
    "rendezvous": rendezvous.find,
    "interrupted": interrupted.find,
    "stopped": stopped.find,
    "close_encounter": close_encounter.find,
    "status": status.find,
    "identity": identity.find,
    "zone": zone.find,
}
RATINGS = ("rarity", "routine")  # the columns that only the ranking of cases reads


@dataclass(frozen=True, eq=False)
class EventLog:
    # In order of start: event_id, kind, mmsi, other_mmsi, name, ship_type, start, end, lat, lon,
    # trajectory_id, ships, zone, sentence, and the RATINGS.
    rated: pl.DataFrame
    stays: pl.DataFrame  # the learnt berths and anchorages: kind, ships, hours, lat, lon, outline
    off: dict[str, str]  # for each kind whose rule could not run, why

    @property
    def table(self) -> pl.DataFrame:
        """The events as they are exported."""
        return self.rated.drop(RATINGS, strict=False)

    def counts(self) -> dict[str, int]:
        """The number of events of each kind whose rule ran."""
        return {kind: int((self.table["kind"] == kind).sum()) for kind in KINDS if kind not in self.off}


def find_events(
    traffic: Traffic,
    settings: EventSettings | None = None,
    zones: Sequence[Zone] = (),
    progress: Progress = silent,
    *,
    record: TrafficRecord | None = None,
) -> EventLog:
    """`record` is what other traffic has shown about these waters. It may hold days of this traffic too."""
    if not traffic.timed:
        off = dict.fromkeys(KINDS, "The data has no times.")
        return EventLog(in_order(table_of(traffic.reports, [], [])), pl.DataFrame(schema=OUTLINES), off)
    return events_in(
        Scene(traffic, settings or default_settings(traffic.summary.sparse), zones, record), progress
    )


def record_of(traffic: Traffic, settings: EventSettings | None = None) -> TrafficRecord:
    """What timed traffic shows about places and ships, to be kept for judging other days."""
    return Scene(traffic, settings or default_settings(traffic.summary.sparse)).recorded()


def events_in(scene: Scene, progress: Progress = silent) -> EventLog:
    """As `find_events`, for a caller that goes on to use what the scene has worked out."""
    table, off = apply(RULES, scene, progress)
    return EventLog(in_order(table), scene.stays.outlines(), off)


def apply(
    rules: Mapping[str, Callable[[Scene], list[Event]]], scene: Scene, progress: Progress = silent
) -> tuple[pl.DataFrame, dict[str, str]]:
    """The events, as yet unsorted and without ids, and why some rules could not run."""

    def search(kind: str) -> list[Event] | str:
        try:
            return rules[kind](scene)
        except RuleOff as why:
            return str(why)  # kept in its future, the exception would hold the scene in memory

    kinds, events, off = [], [], {}
    with ThreadPoolExecutor(RULES_AT_ONCE) as pool:
        searches = pool.map(search, rules)
        for done, kind in enumerate(rules):
            progress(done / len(rules), f"Looking for events: {KINDS[kind].label}")
            if isinstance(found := next(searches), str):
                off[kind] = found
            else:
                kinds += [kind] * len(found)
                events += found
    return table_of(scene.fixes.reports, kinds, events), off


def table_of(reports: pl.DataFrame, kinds: list[str], events: list[Event]) -> pl.DataFrame:
    rows = pl.Series([int(event.row) for event in events], dtype=pl.UInt32)
    other_rows = pl.Series(
        [None if e.other_row is None else int(e.other_row) for e in events], dtype=pl.UInt32
    )

    def text(column: str, at: pl.Series = rows) -> pl.Series:
        if column not in reports.columns:
            return pl.Series([None] * len(at), dtype=pl.String)
        return reports[column].gather(at).cast(pl.String)

    reported = reports.select("lat", "lon")[rows].rows()
    places = np.array([event.at or place for event, place in zip(events, reported, strict=True)]).reshape(
        -1, 2
    )
    return pl.DataFrame(
        {
            "kind": pl.Series(kinds, dtype=pl.String),
            "mmsi": text("mmsi"),
            "other_mmsi": text("mmsi", other_rows),
            "name": text("name"),
            "ship_type": text("ship_type"),
            "start": as_times(np.array([event.start_s for event in events], float)),
            "end": as_times(np.array([event.end_s for event in events], float)),
            "lat": places[:, 0],
            "lon": places[:, 1],
            "trajectory_id": text("trajectory_id"),
            "ships": pl.Series([event.ships for event in events], dtype=pl.UInt32),
            "zone": pl.Series([event.zone for event in events], dtype=pl.String),
            "sentence": pl.Series([event.sentence for event in events], dtype=pl.String),
            "rarity": pl.Series([float(event.rarity) for event in events], dtype=pl.Float64),
            "routine": pl.Series([event.routine for event in events], dtype=pl.String),
        }
    )


def in_order(table: pl.DataFrame) -> pl.DataFrame:
    """All the events, sorted and with ids."""
    table = rendezvous.without_implied(table).sort("start", "kind", "mmsi", "other_mmsi", "zone", "lat")
    # One ship can meet two others, or enter two zones, in the same second.
    repeat = pl.int_range(1, pl.len() + 1).over("kind", "mmsi", pl.col("start").dt.truncate("1s"))
    start = pl.col("start").dt.strftime("%Y%m%dT%H%M%S")
    event_id = pl.concat_str(
        "kind", "mmsi", start, pl.when(repeat > 1).then(repeat), separator="-", ignore_nulls=True
    )
    return table.select(event_id.alias("event_id"), pl.all())
