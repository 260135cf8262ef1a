"""What the analyst can say about a file, and how it is cut into trajectories. All of it is plain JSON."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.errors import TrajadError
from trajad_core.units import MOVING_KN, in_utc

# What a column can hold, as the mapping names it and as the analyst reads it.
FIELDS = {
    "mmsi": "Ship (MMSI or other id)",
    "time": "Time",
    "date": "Date, if apart from the time",
    "lat": "Latitude",
    "lon": "Longitude",
    "sog": "Speed over ground",
    "cog": "Course over ground",
    "trajectory_id": "Trajectory or voyage id",
    "heading": "Heading",
    "status": "Navigational status",
    "name": "Ship name",
    "ship_type": "Ship type",
    "imo": "IMO number",
    "length": "Length",
    "width": "Width",
    "to_bow": "Distance from the aerial to the bow",
    "draught": "Draught",
    "destination": "Destination",
    "station": "Station or message type",
    "position": "Position as a WKT or WKB point",
}

# Each unit's size in the field's own unit, which comes first.
_POSITION = {"deg": 1.0, "min/10000": 1 / 600_000, "deg/1e6": 1e-6, "deg/1e7": 1e-7, "rad": 180 / math.pi}
_ANGLE = {"deg": 1.0, "deg/10": 0.1, "rad": 180 / math.pi}
_LENGTH = {"m": 1.0, "m/10": 0.1, "cm": 0.01, "ft": 0.3048}
UNITS: dict[str, dict[str, float]] = {
    "sog": {"kn": 1.0, "kn/10": 0.1, "km/h": 1 / 1.852, "m/s": 3600 / 1852, "mph": 1609.344 / 1852},
    "cog": _ANGLE,
    "heading": _ANGLE,
    "lat": _POSITION,
    "lon": _POSITION,
    "length": _LENGTH,
    "width": _LENGTH,
    "to_bow": _LENGTH,
    "draught": _LENGTH,
    "time": {"s": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0},  # counted from 1970
}
DATE_ORDERS = ("day-first", "month-first", "year-first")


class Question(TrajadError):
    """The file can be read in more than one way. `about` names the ImportOptions field that settles it."""

    def __init__(self, message: str, about: str) -> None:
        super().__init__(message)
        self.about = about
        self.preview: Any = None  # a layout.Preview of the table in question, where there is one

    def __reduce__(self) -> tuple[Any, ...]:
        return Question, (str(self), self.about)


@dataclass(frozen=True)
class Segmentation:
    min_speed_kn: float = MOVING_KN
    max_gap_min: float = 30.0  # a longer silence ends a trajectory...
    sparse_gap_min: float = 360.0  # ...unless the ship is heard only that seldom, as by satellite
    stay_min: float = 150.0  # a shorter stop is part of the voyage, and may be the odd part
    min_duration_min: float = 5.0  # less shows a position, not a behaviour
    min_fixes: int = 3

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value < math.inf:
                raise TrajadError(f"The setting {name} must be zero or more, not {value}.")
        if self.min_fixes < 2:
            raise TrajadError(f"A trajectory needs at least 2 fixes, not {self.min_fixes}.")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Segmentation:
        return cls(**stored)


# The label and the help of each field of Segmentation.
SEGMENTATION = {
    "max_gap_min": ("Gap (min)", "A longer silence ends a trajectory."),
    "sparse_gap_min": (
        "Gap if seldom heard (min)",
        "Where reports are always far apart, as by satellite, the gap may grow to this. 0 turns that off.",
    ),
    "min_speed_kn": ("Stopped below (kn)", "A slower ship is moored or anchored."),
    "stay_min": ("Stay (min)", "A stop this long ends a trajectory. A shorter one is part of the voyage."),
    "min_duration_min": ("Shortest (min)", "Shorter stretches stay in the data, outside any trajectory."),
    "min_fixes": ("Fewest fixes", "Stretches with fewer stay in the data, outside any trajectory."),
}


@dataclass(frozen=True)
class Area:
    """A box in degrees (west beyond east crosses 180°), optionally narrowed to a polygon."""

    west: float
    south: float
    east: float
    north: float
    polygon_wkt: str | None = None

    def __post_init__(self) -> None:
        if not (-90 <= self.south < self.north <= 90 and abs(self.west) <= 180 and abs(self.east) <= 180):
            raise TrajadError(
                "An area is west, south, east, north in degrees, with south below north, "
                "for instance 18.3,54.3,19.7,55.0."
            )


@dataclass(frozen=True)
class ImportOptions:
    mapping: Mapping[str, str] = field(default_factory=dict)  # field -> column; "" says there is none
    units: Mapping[str, str] = field(default_factory=dict)  # field -> one of UNITS
    date_order: str | None = None
    time_zone: str | None = None  # of times that name none; UTC unless given
    area: Area | None = None
    start: str | None = None  # ISO date or time, UTC unless it says otherwise
    end: str | None = None  # a bare date includes that day
    ship_types: tuple[str, ...] = ()
    segmentation: Segmentation = Segmentation()

    def __post_init__(self) -> None:
        for name in self.mapping:
            _must_be_among(name, FIELDS, "a field")
        for name, unit in self.units.items():
            _must_be_among(name, UNITS, "a field with units")
            _must_be_among(unit, UNITS[name], f"a unit of {name}")
        for ship_type in self.ship_types:
            _must_be_among(ship_type, SHIP_TYPES, "a ship type")
        if self.date_order:
            _must_be_among(self.date_order, DATE_ORDERS, "a date order")
        if self.time_zone:
            try:
                ZoneInfo(self.time_zone)
            except (KeyError, ValueError, OSError):
                raise TrajadError(
                    f'"{self.time_zone}" is not a time zone. Use a name such as Europe/Warsaw or UTC.'
                ) from None
        start, end = self.period
        if start and end and start > end:
            raise TrajadError(f"The period ends ({self.end}) before it starts ({self.start}).")

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        """The first and the last moment to keep."""
        start, end = _moment(self.start), _moment(self.end)
        if end and len(self.end or "") <= len("2025-03-14"):
            end += timedelta(days=1, milliseconds=-1)
        return start, end

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ship_types": list(self.ship_types)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> ImportOptions:
        rebuilt: dict[str, Any] = {
            "area": Area(**stored["area"]) if stored.get("area") else None,
            "ship_types": tuple(stored.get("ship_types", ())),
            "segmentation": Segmentation.from_dict(stored.get("segmentation", {})),
        }
        return cls(**{**stored, **rebuilt})


def _must_be_among(value: str, allowed: Collection[str], what: str) -> None:
    if value not in allowed:
        raise TrajadError(f'"{value}" is not {what}. Choose from: {", ".join(allowed)}.')


def _moment(text: str | None) -> datetime | None:
    if not text:
        return None
    try:
        return in_utc(datetime.fromisoformat(text))
    except ValueError:
        raise TrajadError(f'"{text}" is not a date. Write it as 2025-03-14 or 2025-03-14T06:00.') from None
