"""The account of an import: every row read is either kept or dropped for a named reason."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

import polars as pl
import polars.selectors as cs

EXAMPLES = 5
WRONG_CLOCK = "A clock was wrong or reports came late"  # how the one note on that begins


class Reason(StrEnum):
    MALFORMED = "malformed row"
    CUT_OFF = "cut off at the end of the file"
    BAD_CHECKSUM = "bad checksum"
    INCOMPLETE = "message with a part missing"
    NOT_A_REPORT = "not a position report"
    NOT_A_SHIP = "not a ship"
    NO_SHIP = "no ship id"
    NO_POSITION = "no valid position"
    NO_TIME = "no valid time"
    IMPLAUSIBLE_TIME = "implausible time"
    OUTSIDE_AREA = "outside the area"
    OUTSIDE_PERIOD = "outside the period"
    OTHER_TYPE = "other ship type"
    REPEAT = "repeat of ship and time"
    LATE_COPY = "late copy of an earlier report"
    WILD = "wild fix"
    THINNED = "thinned out"
    TOO_OLD = "older than the days kept"
    DELETED = "deleted with old days"
    LOST = "lost with a damaged file"


BAD_FIXES = [Reason.WILD.value, Reason.NO_POSITION.value]  # the dropped rows that `Traffic` keeps

MEANINGS: dict[str, str] = {
    Reason.MALFORMED: "More cells than the header has, or a line, record or feature that cannot be decoded.",
    Reason.CUT_OFF: "The last row is incomplete, so its values cannot be trusted.",
    Reason.BAD_CHECKSUM: "The NMEA sentence was damaged on its way.",
    Reason.INCOMPLETE: "One sentence of a longer NMEA message never arrived.",
    Reason.NOT_A_REPORT: "Other messages and features. Names and types in them are given to their ships.",
    Reason.NOT_A_SHIP: "Base stations, buoys, aircraft, and distress beacons that are not active.",
    Reason.NO_SHIP: "The MMSI is empty.",
    Reason.NO_POSITION: "Empty, not a number, out of range (91 and 181 mean not available), or 0°N 0°E. "
    "They still count as signs of GNSS interference.",
    Reason.NO_TIME: "Empty, unreadable, or outside 1970 to 2100.",
    Reason.IMPLAUSIBLE_TIME: "Before 1990, or over 15 hours ahead of this machine's clock. To keep such "
    "rows, ask for their period.",
    Reason.OUTSIDE_AREA: "Removed by the area filter.",
    Reason.OUTSIDE_PERIOD: "Removed by the period filter.",
    Reason.OTHER_TYPE: "Removed by the ship type filter, as are ships that never give a type.",
    Reason.REPEAT: "Usually one message heard by several receivers. One copy is kept.",
    Reason.LATE_COPY: "A position that the ship had left, given again by a slow relay or a polled feed.",
    Reason.WILD: "A position that the ship could not have reached and left in the time.",
    Reason.THINNED: "The period holds too many reports to open at once, so each ship keeps one in every few "
    "seconds or minutes.",
    Reason.TOO_OLD: "The data set keeps only its latest days, and these rows came too late for them.",
    Reason.DELETED: "The data set keeps only its latest days.",
    Reason.LOST: "A file of the data set was damaged. Adding the original files again brings them back.",
}


@dataclass
class Summary:
    rows_read: int = 0
    rows_kept: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    ships: int = 0
    trajectories: int = 0
    first: str | None = None
    last: str | None = None
    timed: bool = True
    sparse: bool = False  # ships under way are often unheard for most of an hour, as from satellites
    derived: list[str] = field(default_factory=list)  # of sog and cog: mostly worked out from positions
    segmentation: dict[str, Any] = field(default_factory=dict)  # the settings that cut the trajectories
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # field -> the column it was read from
    examples: dict[str, list[dict[str, str | None]]] = field(default_factory=dict)  # by reason

    def drop(self, reason: str, rows: pl.DataFrame) -> None:
        """Count these rows as dropped, and keep the first few to look at."""
        if rows.height:
            shown = rows.head(EXAMPLES).with_columns(cs.datetime().dt.strftime("%Y-%m-%d %H:%M:%S%.f"))
            self._count(
                str(reason), rows.height, shown.select(pl.exclude(pl.Binary).cast(pl.String)).to_dicts()
            )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def add(self, other: Summary) -> None:
        """Take over the counts of another part of the same import."""
        self.rows_read += other.rows_read
        for reason, count in other.dropped.items():
            self._count(reason, count, other.examples[reason])
        self.segmentation = self.segmentation or other.segmentation
        for text in other.notes:
            self.note(text)

    def _count(self, reason: str, count: int, examples: list[dict[str, str | None]]) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + count
        self.examples[reason] = (self.examples.get(reason, []) + examples)[:EXAMPLES]

    def account(self, more_notes: Sequence[str] = ()) -> dict[str, Any]:
        """What every command says about the files it has read."""
        counts = {name: getattr(self, name) for name in ("rows_read", "rows_kept", "dropped")}
        is_told = any(note.startswith(WRONG_CLOCK) for note in self.notes)
        more = [note for note in more_notes if not (is_told and note.startswith(WRONG_CLOCK))]
        return counts | {"notes": [*self.notes, *more]}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Summary:
        return cls(**stored)
