"""A span of time, and the UTC days by which reports are stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl

from trajad_core.errors import TrajadError
from trajad_core.units import in_utc

DAY = timedelta(days=1)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


@dataclass(frozen=True)
class Period:
    """From `start` up to, and without, `end`."""

    start: datetime
    end: datetime

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", in_utc(self.start))
        object.__setattr__(self, "end", in_utc(self.end))
        if self.end <= self.start:
            raise TrajadError(
                f"The period must end ({self.end:%Y-%m-%d %H:%M}) after it starts "
                f"({self.start:%Y-%m-%d %H:%M})."
            )

    @classmethod
    def of_days(cls, first: date, last: date) -> "Period":
        """Both days included."""
        return cls(midnight(first), midnight(last) + DAY)

    @property
    def first_day(self) -> date:
        return self.start.date()

    @property
    def last_day(self) -> date:
        return (self.end - timedelta.resolution).date()

    def holds(self, column: str = "time") -> pl.Expr:
        return pl.col(column).is_between(self.start, self.end, closed="left")

    def widened(self, margin: timedelta) -> "Period":
        return Period(self.start - margin, self.end + margin)


ALL_TIME = Period.of_days(date(1900, 1, 1), date(2200, 1, 1))


def by_day(rows: pl.DataFrame, times: pl.Series) -> Iterator[tuple[date, pl.DataFrame]]:
    """The rows of each day, in the order given."""
    if rows.is_empty():
        return
    days = times.cast(pl.Date).to_physical().to_numpy()
    first, span = int(days.min()), int(days.max() - days.min())
    first_day = date(1970, 1, 1) + first * DAY
    if not span:
        yield first_day, rows
        return
    since_first = (days - first).astype(np.min_scalar_type(span))  # numpy sorts narrow numbers fastest
    order, counts = np.argsort(since_first, kind="stable").astype(np.uint32), np.bincount(since_first)
    ends = np.cumsum(counts)
    for number in map(int, np.flatnonzero(counts)):
        yield first_day + number * DAY, rows[order[ends[number] - counts[number] : ends[number]]]
