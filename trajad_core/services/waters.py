"""A data set's waters: each zone's log, and its counts by day."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

import polars as pl

from trajad_core.cases.review.queue import IS_STANDING, ZONES_TOUCHED
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.services.reviewing import cases_of
from trajad_core.services.who import with_flags
from trajad_core.services.zones import zones_digest, zones_of
from trajad_core.store.parts import parts_in
from trajad_core.store.period import DAY, Period, midnight
from trajad_core.waters import trends
from trajad_core.waters.visits import VISITS, visits

SHIPS, CALLS, CROSSINGS, ENTRIES, CASES = "ships", "calls", "crossings", "visits", "cases"
LOGGED_AS = {"port": CALLS, "cable": CROSSINGS}  # and ENTRIES for the other roles
YOUNG_HOURS = 6
MOST_REPORTS = 20_000_000  # that are read for the weeks before the open days: some seconds' work


@dataclass(frozen=True)
class Logs:
    visits: pl.DataFrame  # VISITS and `flag`
    heard: pl.DataFrame  # mmsi, time: each ship's first report of each day
    days: list[date]  # with reports. A day without any was not listened to, and is not a quiet one
    until: datetime  # the last report

    @property
    def last_to_judge(self) -> datetime:
        """The first hours of a day say little, so until they are over it is the end of the day before."""
        is_young = self.until.hour < YOUNG_HOURS and len(self.days) > 1
        return midnight(self.days[-2]) + DAY - timedelta(seconds=1) if is_young else self.until


def logs_of(data: Data) -> Logs:
    """Of the open days and the weeks before them. The data must have times."""
    return _logs(data, zones_digest(data.id))


@kept()
def _logs(data: Data, _: object) -> Logs:
    zones, found, heard = zones_of(data.id), [VISITS.to_frame()], []
    with workspace().using(data.id) as store:
        is_all_open = len(data.traffic.reports) == store.manifest.summary.rows_kept
        parts = [] if is_all_open else parts_in(store, _period(data, store.manifest.reports_per_day))
        for reports in [data.traffic.reports] if is_all_open else (part.traffic().reports for part in parts):
            found.append(visits(reports, zones))
            by_day = reports.group_by("mmsi", day=pl.col("time").dt.date())
            heard.append(by_day.agg(pl.min("time"), last=pl.max("time")).cast({"mmsi": pl.String}))
    ships = pl.concat(heard)
    until = ships.select(pl.max("last")).item()
    return Logs(with_flags(pl.concat(found)), ships["mmsi", "time"], sorted(ships["day"].unique()), until)


def _period(data: Data, reports_per_day: dict[date, int]) -> Period:
    first, last = data.traffic.reports.select(
        pl.col("time").dt.date().min(), last=pl.col("time").dt.date().max()
    ).row(0)
    reports, earliest = 0, first - timedelta(days=trends.DAYS_BEFORE)
    for day in sorted((day for day in reports_per_day if earliest <= day < first), reverse=True):
        if (reports := reports + reports_per_day[day]) <= MOST_REPORTS:
            first = day
    return Period.of_days(first, last)


def counts_by_day(data: Data, until: datetime) -> pl.DataFrame:
    """`trends.by_day` of SHIPS, CASES and what the logs hold, for each zone and the whole water."""
    logs = logs_of(data)
    logged_as = {zone.name: LOGGED_AS.get(zone.role, ENTRIES) for zone in zones_of(data.id)}
    cases = cases_of(data).filter(IS_STANDING)
    cases = cases.select(zone=ZONES_TOUCHED, what=pl.lit(CASES), id="case_id", time="start", until="start")
    logged = logs.visits.with_columns(
        what=pl.col("zone").replace_strict(logged_as, default=None, return_dtype=pl.String),
        id=pl.int_range(pl.len()).cast(pl.String),
        until="time",
    )
    whole = pl.lit(None, pl.String)
    things = (
        logs.heard.select(zone=whole, what=pl.lit(SHIPS), id="mmsi", time="time", until="time"),
        logs.visits.with_columns(what=pl.lit(SHIPS), id="mmsi"),
        logged,
        logged.filter(pl.col("what") != ENTRIES).with_columns(zone=whole),
        cases.with_columns(zone=whole),
        cases.explode("zone", empty_as_null=False).drop_nulls("zone"),
    )
    columns = (*trends.COUNTS, "id", "time", "until")
    return trends.by_day(
        pl.concat([each.select(columns) for each in things], how="vertical_relaxed"), logs.days, until
    )
