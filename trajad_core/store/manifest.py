"""The list of a data set's pieces. Replacing this one file is what makes a change happen."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

from trajad_core.ais import plausible
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError
from trajad_core.saving import read_checked, write_checked
from trajad_core.store.period import ALL_TIME, Period
from trajad_core.store.pieces import Piece

FORMAT_VERSION = 3
UNKNOWN = "files that were not recorded"  # the source of rows that trajad 0.2 stored
MANIFEST, MANIFEST_COPY = "manifest", "manifest.copy"
# The tables of a day. The first two are as they were read; cleaning makes the others from them.
DayTable = Literal["rows", "particulars", "reports", "left_out", "hours"]
FOLDERS = (*get_args(DayTable), "ships")


@dataclass
class Day:
    pieces: dict[DayTable, list[Piece]] = field(default_factory=dict)
    first: str | None = None  # the times of its first and last report
    last: str | None = None
    left_out: dict[str, int] = field(default_factory=dict)  # rows that cleaning dropped, by reason
    read_columns: list[str] = field(default_factory=list)  # if `rows` lacks some ships: see `sources`
    sources: dict[str, int] = field(default_factory=dict)  # the rows that each gave: see `sources`
    source: str = UNKNOWN  # of the rows that name none

    def count(self, table: DayTable) -> int:
        return sum(piece.rows for piece in self.pieces.get(table, ()))

    @property
    def rows_read(self) -> int:
        return self.count("reports") + self.count("left_out") if self.read_columns else self.count("rows")


@dataclass
class Manifest:
    cleaning: dict[str, Any]  # the import options that cleaning depends on
    summary: Summary = field(default_factory=Summary)
    cleaning_notes: list[str] = field(default_factory=list)  # those of the summary that more data can undo
    days: dict[date, Day] = field(default_factory=dict)
    ships: list[Piece] = field(default_factory=list)
    revision: int = 0  # goes up whenever the reports change
    has_grown: bool = False  # since it was made
    keep_days: int | None = None
    counted_to: str | None = None  # the day from which those are counted back: see `retention`
    counted_s: float = 0.0  # when that last moved
    days_deleted: bool = False
    settled: list[str] = field(default_factory=list)  # inbox files that are taken in, and may still be there
    damage: list[str] = field(default_factory=list)  # a sentence for each time that it was mended
    to_add_again: list[str] = field(default_factory=list)  # sources that damage has taken rows from

    @property
    def options(self) -> ImportOptions:
        return ImportOptions.from_dict(self.cleaning)

    @property
    def reports_per_day(self) -> dict[date, int]:
        return {day: count for day in sorted(self.days) if (count := self.days[day].count("reports"))}

    @property
    def traffic_days(self) -> list[date]:
        """Without the days that hold only strays. See `plausible`."""
        return plausible.traffic_days(self.reports_per_day)

    @property
    def latest_day(self) -> date | None:
        return max(self.traffic_days, default=None)

    def span(self, days: Iterable[date]) -> tuple[datetime, datetime] | None:
        """The times of the first and the last report of these days."""
        ends = [end for day in days for end in (self.days[day].first, self.days[day].last) if end]
        return (datetime.fromisoformat(min(ends)), datetime.fromisoformat(max(ends))) if ends else None

    def sources(self) -> dict[str, dict[date, int]]:
        """The rows that each source gave on each of its days."""
        rows: dict[str, dict[date, int]] = {}
        for day, its in sorted(self.days.items()):
            for source, count in its.sources.items():
                rows.setdefault(source, {})[day] = count
        return rows

    def days_in(self, period: Period) -> list[date]:
        first, last = period.first_day, period.last_day
        return sorted(day for day in self.days if first <= day <= last)

    def pieces(self, table: DayTable, period: Period = ALL_TIME) -> list[Piece]:
        """In order of day."""
        return [piece for day in self.days_in(period) for piece in self.days[day].pieces.get(table, ())]

    def paths(self) -> set[str]:
        tables = [pieces for day in self.days.values() for pieces in day.pieces.values()]
        return {piece.path for pieces in (*tables, self.ships) for piece in pieces}

    def write(self, folder: Path) -> None:
        days = {day.isoformat(): vars(self.days[day]) for day in sorted(self.days)}
        stored = vars(self) | {"version": FORMAT_VERSION, "summary": asdict(self.summary), "days": days}
        write_checked(folder / MANIFEST, json.dumps(stored).encode())


def cleaning_of(options: ImportOptions) -> dict[str, Any]:
    return {
        name: value for name, value in options.to_dict().items() if name in ("segmentation", "ship_types")
    }


def read_manifest(folder: Path) -> Manifest:
    """Shared between readers, who must not change it."""
    return _shared(read_checked(folder / MANIFEST))


def read_manifest_to_change(folder: Path, name: str = MANIFEST) -> Manifest:
    return _parsed(read_checked(folder / name))


def _parsed(content: bytes) -> Manifest:
    stored = json.loads(content)
    if (version := stored.pop("version")) > FORMAT_VERSION:
        raise TrajadError("This data set was saved by a newer trajad and is left as it is. Upgrade trajad.")
    days = {date.fromisoformat(day): Day(**its) for day, its in stored["days"].items()}
    files = stored["summary"]["files"]
    for day in days.values():
        day.pieces = {table: list(map(Piece._make, pieces)) for table, pieces in day.pieces.items()}
        if version == 2:  # which recorded no sources
            day.source = f"{files[0]}#" if len(files) == 1 and not stored["has_grown"] else UNKNOWN
            day.sources = {day.source: day.rows_read}
    ships = list(map(Piece._make, stored["ships"]))
    return Manifest(
        **stored | {"summary": Summary.from_dict(stored["summary"]), "days": days, "ships": ships}
    )


_shared = lru_cache(maxsize=32)(_parsed)
