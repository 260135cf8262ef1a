"""What traffic has shown about places and ships, in small tables that add up across days and parts."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from zipfile import ZipFile, ZipInfo

import polars as pl

from trajad_core.errors import TrajadError
from trajad_core.events import identities
from trajad_core.events.places import fairways, halts, landings, paths, stays
from trajad_core.events.settings import EventSettings

VERSION = 1
HELD_AT_ONCE = 4  # records in memory while many are merged
# Each table, and how to merge rows of it that come from different days or different ships.
MERGES: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "spots": stays.merged_spots,  # who lay still where
    "fairway_uses": fairways.merged_uses,  # how often ships passed or halted, by the shore
    "halts": halts.few_at_each_spot,  # who stopped where, however briefly
    "landings": landings.few_at_each_spot,  # where ships stopped briskly
    "passing": paths.sampled,  # steps of ships under way
    "unheard": paths.sampled,  # the straight lines across their silences
    "clearances": paths.sampled,  # how close they passed each other
    "identities": identities.merged,  # the names and IMO numbers that each MMSI gave
}


@dataclass(frozen=True, eq=False)
class TrafficRecord:
    days: frozenset[date]  # in UTC. The record stands for all reports of these days.
    begins_s: float  # when its first report was sent
    tables: Mapping[str, pl.DataFrame]

    @staticmethod
    def merged(records: Iterable[TrafficRecord]) -> TrafficRecord | None:
        """Of records of different days or of different ships, in any order. None if there are none."""
        held: list[TrafficRecord] = []
        for record in records:
            held.append(record)
            if len(held) == HELD_AT_ONCE:
                held = [_merged(held)]
        return _merged(held) if len(held) > 1 else next(iter(held), None)

    def learnt_stays(self, settings: EventSettings) -> stays.Stays:
        """The berths and anchorages that it shows."""
        return stays.Stays.among(
            self.tables["spots"], settings, self.begins_s, lambda: paths.Paths(self.tables["passing"])
        )

    def to_bytes(self) -> bytes:
        """A zip archive of Parquet files."""
        about = {"version": VERSION, "days": sorted(map(str, self.days)), "begins_s": self.begins_s}
        with ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr(
                ZipInfo("record.json"), json.dumps(about)
            )  # a ZipInfo carries no time of writing
            for name, table in self.tables.items():
                table.write_parquet(parquet := io.BytesIO())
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
            tables = {name: pl.read_parquet(archive.read(f"{name}.parquet")) for name in MERGES}
        return cls(frozenset(map(date.fromisoformat, about["days"])), about["begins_s"], tables)


def _merged(records: list[TrafficRecord]) -> TrafficRecord:
    return TrafficRecord(
        frozenset().union(*(record.days for record in records)),
        min(record.begins_s for record in records),
        {name: merge(pl.concat(each.tables[name] for each in records)) for name, merge in MERGES.items()},
    )
