"""What traffic has shown about places and ships, in small tables that add up across days and parts."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple
from zipfile import ZipFile, ZipInfo

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.steps import changes
from trajad_core.errors import TrajadError
from trajad_core.motion import stops
from trajad_core.motion.tracks import Tracks
from trajad_core.units import UNDER_WAY_KN
from trajad_core.waters import berths, coverage, paths, rarity, shore

VERSION = 3
HELD_AT_ONCE = 3  # records in memory while many are merged
LONGEST_PASSING_S = 25 * 60  # over a longer step, a straight line is not the ship's path
IDENTITIES = pl.Schema(
    dict.fromkeys(("mmsi", "field", "value"), pl.String) | dict.fromkeys(("first_s", "last_s"), pl.Float64)
)


def _under_way(tracks: Tracks) -> np.ndarray:
    thinned = tracks.fixes.thinned
    return (
        (thinned.step_kn > UNDER_WAY_KN) & (thinned.step_kn < MAX_SPEED_KN) & ~tracks.misplaced[thinned.row]
    )


def _passing(tracks: Tracks) -> pl.DataFrame:
    """The steps under way. All show where ships are heard, and those `on_path` also where they sail."""
    thinned = tracks.fixes.thinned
    on_path = tracks.heard & (thinned.step_s <= LONGEST_PASSING_S)
    at = np.flatnonzero(_under_way(tracks) & (on_path | ~tracks.silent))
    return paths.steps_of(thinned, at, on_path=on_path[at], **coverage.contacts_at(tracks, at))


def clearances_of(tracks: Tracks, passings: pl.DataFrame) -> pl.DataFrame:
    """How close ships came in these of the `tracks.passings`."""
    fixes = tracks.precise_fixes if len(passings) else tracks.fixes
    return paths.placed(fixes, passings["fix"].to_numpy(), apart_nm=passings["apart_nm"].to_numpy())


def _no_clearances(tracks: Tracks) -> pl.DataFrame:
    """Ships pass those of other parts too, so the engine adds these from its windows of time."""
    return clearances_of(tracks, pl.DataFrame(schema={"fix": pl.Int64, "apart_nm": pl.Float64}))


def merged_clearances(clearances: pl.DataFrame) -> pl.DataFrame:
    return paths.sampled(clearances.sort("mmsi", "time_s", "apart_nm"))


def identities_of(tracks: Tracks) -> pl.DataFrame:
    """For each `mmsi`, `field` (name or imo) and `value`, when it was first and last given."""
    reports = tracks.traffic.reports
    new_ship, tables = changes(reports["mmsi"].to_physical().to_numpy()), [IDENTITIES.to_frame()]
    for field in {"name", "imo"} & set(reports.columns):
        begins = new_ship | changes(reports[field].rle_id().to_numpy())
        ends = reports.select("mmsi", "time", field)[np.flatnonzero(begins | np.roll(begins, -1))]
        time_s = pl.col("time").dt.epoch("ms") / 1000
        given = ends.select("mmsi", field=pl.lit(field), value=field, first_s=time_s, last_s=time_s)
        tables.append(given.drop_nulls().cast(IDENTITIES))
    return pl.concat(tables)


def merged_identities(identities: pl.DataFrame) -> pl.DataFrame:
    spans = identities.group_by("mmsi", "field", "value").agg(pl.min("first_s"), pl.max("last_s"))
    return spans.sort("mmsi", "field", "first_s", "value")


class Table(NamedTuple):
    rows_of: Callable[[Tracks], pl.DataFrame]
    # Of rows from any ships and days. Merging in steps must give what merging at once gives.
    merged: Callable[[pl.DataFrame], pl.DataFrame]


TABLES = {
    "spots": Table(berths.spots_of, berths.merged_spots),  # who lay still where
    "stops": Table(lambda tracks: stops.table_of(tracks.fixes.thinned, tracks.stops), berths.few_stops),
    "landings": Table(lambda tracks: berths.landings_of(tracks.halts), berths.few_landings),
    "fairway_uses": Table(shore.uses_of, shore.merged_uses),  # how often ships passed or lay by the shore
    "passing": Table(_passing, paths.sampled),
    "clearances": Table(_no_clearances, merged_clearances),
    "extent": Table(lambda tracks: coverage.extent_of(tracks.fixes.thinned), coverage.merged_extent),
    "waits": Table(lambda tracks: coverage.waits_of(tracks.fixes.thinned), coverage.merged_waits),
    "identities": Table(identities_of, merged_identities),
    "ship_days": Table(rarity.ship_days_of, rarity.merged_ship_days),
    "precedents": Table(rarity.waits_and_silences_of, rarity.merged_precedents),  # what each ship did where
}


@dataclass(frozen=True, eq=False)
class TrafficRecord:
    days: frozenset[date]  # in UTC. The record stands for all reports of these days.
    begins_s: float  # when its first report was sent
    ends_s: float
    tables: Mapping[str, pl.DataFrame]

    @classmethod
    def of(cls, tracks: Tracks) -> TrafficRecord:
        """Of some ships. Merged with those of the other ships, it is yet to be `completed`."""
        days, time_s = frozenset(tracks.traffic.reports["time"].dt.date().unique()), tracks.fixes.time_s
        with ThreadPoolExecutor(2) as pool:  # more would mostly wait for what they share
            tables = pool.map(lambda table: table.merged(table.rows_of(tracks)), TABLES.values())
        return cls(days, float(time_s.min()), float(time_s.max()), dict(zip(TABLES, tables, strict=True)))

    def completed(self) -> TrafficRecord:
        """Now that all ships show when the recording began and ended."""
        return self.with_table(
            "passing", coverage.while_recording(self.tables["passing"], self.begins_s, self.ends_s)
        )

    def with_table(self, name: str, table: pl.DataFrame) -> TrafficRecord:
        return replace(self, tables={**self.tables, name: table})

    @staticmethod
    def merged(records: Iterable[TrafficRecord | None]) -> TrafficRecord | None:
        """Of records of different days or of different ships, in any order. None if there are none."""
        held: list[TrafficRecord] = []
        for record in filter(None, records):
            held.append(record)
            if len(held) == HELD_AT_ONCE:
                held = [_merged(held)]
        return _merged(held) if len(held) > 1 else next(iter(held), None)

    def to_bytes(self) -> bytes:
        """A zip archive of Parquet files."""
        days = sorted(map(str, self.days))
        about = {"version": VERSION, "days": days, "span_s": [self.begins_s, self.ends_s]}
        with ZipFile(content := io.BytesIO(), "w") as archive:
            # A ZipInfo carries no time of writing.
            archive.writestr(ZipInfo("record.json"), json.dumps(about))
            for name, table in self.tables.items():
                table.rechunk().write_parquet(parquet := io.BytesIO())
                archive.writestr(ZipInfo(f"{name}.parquet"), parquet.getvalue())
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> TrafficRecord:
        with ZipFile(io.BytesIO(content)) as archive:
            about = json.loads(archive.read("record.json"))
            if about.get("version") != VERSION:
                raise TrajadError(
                    "This record of traffic was saved by another version of trajad. Make it again."
                )
            tables = {name: pl.read_parquet(archive.read(f"{name}.parquet")) for name in TABLES}
        begins_s, ends_s = about["span_s"]
        return cls(frozenset(map(date.fromisoformat, about["days"])), begins_s, ends_s, tables)


def _merged(records: list[TrafficRecord]) -> TrafficRecord:
    return TrafficRecord(
        frozenset().union(*(record.days for record in records)),
        min(record.begins_s for record in records),
        max(record.ends_s for record in records),
        {name: each.merged(pl.concat(one.tables[name] for one in records)) for name, each in TABLES.items()},
    )
