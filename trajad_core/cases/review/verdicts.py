"""What the analyst decided about a case.

A verdict belongs to one case of one data set. It is stored once for each finding of the ships that the case
names, with the ship, time span, position and figures that were judged. Those let it outlive the data set, and
let `matching` find the same episode in another import, where every id may differ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import polars as pl

from trajad_core.ais.senders import is_mmsi
from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.events.rules import RULES

ANOMALY, NORMAL, BAD_DATA, UNSURE = "anomaly", "normal", "bad data", "unsure"
VERDICTS = (ANOMALY, NORMAL, BAD_DATA, UNSURE)
DISMISSED = (NORMAL, BAD_DATA)
TRAJECTORY = "trajectory"  # the kind of a subject that is no named event
LONGEST_NOTE, LONGEST_INCIDENT = 10_000, 80  # characters
ODD_STRETCH = ("odd_start_s", "odd_end_s", "odd_lat", "odd_lon")
COLUMNS: dict[str, type[pl.DataType]] = {
    "id": pl.Int64,
    "kind": pl.String,
    "mmsi": pl.String,
    "start_s": pl.Float64,
    "end_s": pl.Float64,
    "seen_s": pl.Float64,
    "lat": pl.Float64,
    "lon": pl.Float64,
    "timed": pl.Int64,
    "counterpart": pl.String,
    "name": pl.String,
    "reason": pl.String,
    "verdict": pl.String,
    "note": pl.String,
    "given_on": pl.String,
    "given_s": pl.Float64,
    "decision": pl.String,  # shared by the rows of one verdict on a case; null for a verdict on one subject
    **dict.fromkeys(ODD_STRETCH, pl.Float64),  # null for an event, and for a verdict on a whole trajectory
    # These are null in a verdict that trajad 0.2 or earlier saved.
    **dict.fromkeys(("dataset_id", "case_id", "author", "figures"), pl.String),
    "priority": pl.Float64,
}
# When and where the thing that was judged happened.
AS_JUDGED = {name.removeprefix("odd_"): pl.coalesce(name, name.removeprefix("odd_")) for name in ODD_STRETCH}
DECISION = pl.coalesce("decision", pl.col("id").cast(pl.String))
Muted = Literal["mmsi", "ship_type"]


@dataclass(frozen=True)
class Subject:
    """A trajectory or an event that a verdict is about."""

    kind: str  # TRAJECTORY, or the kind of an event
    mmsi: str
    start_s: float
    end_s: float
    seen_s: float  # when the ship was at lat, lon: this tells apart two ships that share an MMSI
    lat: float
    lon: float
    timed: bool = True
    counterpart: str = ""  # the other ship or the zone: a ship can meet two, or be in two, at once
    # These two only describe it, for when it no longer matches anything.
    name: str | None = None
    reason: str | None = None
    # The odd stretch, if a trajectory was judged as part of a case.
    odd_start_s: float | None = None
    odd_end_s: float | None = None
    odd_lat: float | None = None
    odd_lon: float | None = None
    figures: str | None = None  # of the finding, as they were when it was judged
    priority: float | None = None

    @classmethod
    def of(cls, trajectories: Trajectories, row: int, reason: str | None = None) -> Self:
        span, table = trajectories.span(row), trajectories.table
        middle = (span.start + span.stop) // 2
        start_s, end_s, seen_s = trajectories.time_s[[span.start, span.stop - 1, middle]].tolist()
        lat, lon = float(trajectories.lat[middle]), float(trajectories.lon[middle])
        mmsi, name = table["mmsi"][int(row)], table["name"][int(row)]
        return cls(TRAJECTORY, mmsi, start_s, end_s, seen_s, lat, lon, trajectories.timed, "", name, reason)

    @classmethod
    def of_event(cls, event: Mapping[str, Any]) -> Self:
        """From a finding, or a row of `EventLog.table`."""
        start_s, end_s = event["start"].timestamp(), event["end"].timestamp()
        as_it_is = {
            name: event.get(name) for name in ("kind", "mmsi", "lat", "lon", "name", "figures", "priority")
        }
        counterpart = event["other_mmsi"] or event["zone"] or ""
        return cls(start_s=start_s, end_s=end_s, seen_s=start_s, counterpart=counterpart, **as_it_is)  # type: ignore[arg-type]


def on_ship(ship: str, dataset_id: str | None) -> pl.Expr:
    """Whether a row of a verdict names this ship of this data set."""
    is_named = (pl.col("mmsi") == ship) | (pl.col("counterpart") == ship)
    return (
        is_named if is_mmsi(ship) else is_named & (pl.col("dataset_id") == pl.lit(dataset_id)).fill_null(True)
    )


def kind_label(kind: str) -> str:
    if kind == ODD_TRACK:
        return "Odd track"
    return RULES[kind].label if kind in RULES else kind.replace("_", " ").capitalize()
