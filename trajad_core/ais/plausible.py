"""Which times are believed, and which is the latest. The whole product asks here.

A time that no working clock can have given is dropped when it is read, and counted. A few reports far from
all others in time are strays. They are kept, as they may be the first of more, but they never decide what
the latest day or moment is.
"""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from trajad_core.ais.options import ImportOptions

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)  # a computer without a clock says 1970, a GPS without a fix 1980
MOST_AHEAD = timedelta(hours=15)  # local time that is read as UTC is up to 14 hours ahead
# Strays are fewer than this number, and than this share of what is usual: sparse data has none.
MOST_STRAYS, STRAY_SHARE = 30, 0.05
APART = timedelta(minutes=10)  # less than the live map looks back, so that no stray can empty it
CLOCK_REPORTS = 300  # that a feed's clock remembers: 15 reports after a break, it has moved on
# GPS counts weeks from 6 January 1980 in ten bits, so an old receiver's dates are 1,024 weeks early.
GPS_BEGINS_S, GPS_ROLLOVER_S = 315_964_800, 1024 * 7 * 86_400


def latest_plausible() -> datetime:
    return datetime.now(UTC) + MOST_AHEAD


def is_implausible(time: pl.Expr, options: ImportOptions) -> pl.Expr:
    """A period that the analyst asks for is believed, as are times that count from 0 in a given unit."""
    start, end = options.period
    is_early = pl.lit(False) if "time" in options.units else time < min(EARLIEST, start or EARLIEST)
    return is_early | (time > max(latest_plausible(), end or EARLIEST))


def usual_count(counts: np.ndarray) -> int:
    """The size of the group that the median report is in, which no number of tiny groups changes."""
    rising = np.sort(counts)
    return int(rising[np.searchsorted(np.cumsum(rising), rising.sum() / 2)])


def traffic_days(reports_per_day: Mapping[date, int]) -> list[date]:
    """The days that hold more than strays, in order. The last of them is the latest day."""
    first, last = EARLIEST.date(), latest_plausible().date()
    days = sorted(day for day in reports_per_day if first <= day <= last) or sorted(reports_per_day)
    counts = np.array([reports_per_day[day] for day in days])
    return [days[at] for at in _more_than_strays(counts)] if days else []


def latest_moment(spans: pl.DataFrame) -> datetime:
    """The time of the latest report that is no stray. A row has so many `reports` from `start` to `end`."""
    believed = spans.filter(pl.col("start") <= latest_plausible())
    is_apart = pl.col("start") - pl.col("end").cum_max().shift() > APART
    groups = (
        (believed if believed.height else spans)
        .sort("start")
        .group_by(group=is_apart.fill_null(False).cum_sum(), maintain_order=True)
        .agg(pl.max("end"), pl.sum("reports"))
    )
    return groups["end"][int(_more_than_strays(groups["reports"].to_numpy())[-1])]


def spans_of(times: pl.Series) -> pl.DataFrame:
    """For `latest_moment`: a row for each minute."""
    time = pl.col("time")
    minutes = times.to_frame("time").group_by(minute=time.dt.truncate("1m"))
    return minutes.agg(start=time.min(), end=time.max(), reports=pl.len()).drop("minute")


class FeedClock:
    """What time it is in a feed, by its reports' own times: a recording has its own present."""

    def __init__(self) -> None:
        self.now: datetime | None = None
        self._recent: pl.Series | None = None

    def advance(self, times: pl.Series) -> datetime:
        """Takes the times of the reports that have just come, at least one, and gives the new `now`."""
        times = times if self._recent is None else pl.concat([self._recent, times])
        self._recent, self.now = times.tail(CLOCK_REPORTS), latest_moment(spans_of(times))
        return self.now


def _more_than_strays(counts: np.ndarray) -> np.ndarray:
    return np.flatnonzero(counts >= min(MOST_STRAYS, STRAY_SHARE * usual_count(counts)))


def time_in_a_feed(given: pl.Expr, arrival: pl.Expr) -> pl.Expr:
    """A report's own time, unless it has none, or its receiver's clock is unset or 1,024 weeks behind."""
    moved_on = given + timedelta(seconds=GPS_ROLLOVER_S)
    is_behind = (moved_on - arrival).abs() < timedelta(days=1)
    return pl.when(is_behind).then(moved_on).when(given >= EARLIEST).then(given).otherwise(arrival)
