"""What traffic has shown about places and ships, in small tables that add up across days and parts."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl

from trajad_core.errors import TrajadError
from trajad_core.events import identities
from trajad_core.events.places import fairways, landings, paths, stays

VERSION = 1
# Each table, and how to merge rows of it that come from different days or different ships.
MERGES: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "spots": stays.merged_spots,  # who lay still where
    "fairway_uses": fairways.merged_uses,  # how often ships passed or halted, by the shore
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

    @classmethod
    def merged(cls, records: Iterable[TrafficRecord]) -> TrafficRecord | None:
        """Of records of different days or of different ships, in any order. None if there are none."""
        if not (records := list(records)):
            return None
        return cls(
            frozenset().union(*(record.days for record in records)),
            min(record.begins_s for record in records),
            {name: merge(pl.concat(each.tables[name] for each in records)) for name, merge in MERGES.items()},
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            table.write_parquet(folder / f"{name}.parquet")
        about = {"version": VERSION, "days": sorted(map(str, self.days)), "begins_s": self.begins_s}
        (folder / "record.json").write_text(json.dumps(about), encoding="utf-8")

    @classmethod
    def open(cls, folder: Path) -> TrafficRecord:
        about = json.loads((folder / "record.json").read_text(encoding="utf-8"))
        if about.get("version") != VERSION:
            raise TrajadError(
                f'The record "{folder.name}" was saved by another version of trajad. Make it again.'
            )
        tables = {name: pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in MERGES}
        return cls(frozenset(map(date.fromisoformat, about["days"])), about["begins_s"], tables)
