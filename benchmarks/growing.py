"""What a data set costs as it grows: a week beside a year of one harbour, and beside 100 million reports.

python -m benchmarks.growing [DAYS]

With fewer than 365 DAYS it is a quick trial. Each figure comes from a new process, and is the first answer
that it gives, so nothing is in memory but what the operating system keeps of the files.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache

import polars as pl

from benchmarks import traffic
from benchmarks.measuring import print_table, python
from trajad_core.ais.loading import read_rows
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.samples import SAMPLES
from trajad_core.services import growing, history, models
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reviewing import review_of
from trajad_core.services.who import who
from trajad_core.store.period import Period

WEEK, YEAR = 7, 365
FLEETS = 10  # of `traffic.PER_DAY` voyages a day each: 280,000 reports a day, 102 million a year
DAYS_AT_ONCE = 28  # while the data set is built


@cache
def _new_york() -> pl.DataFrame:
    return pl.read_parquet(SAMPLES["new_york"].path)


@cache
def _timetable() -> pl.DataFrame:
    return traffic.reports(FLEETS * traffic.PER_DAY)


def harbour_day(day: int) -> pl.DataFrame:
    """The New York week again and again, with the same ships."""
    its_day = _new_york().filter(pl.col("time").dt.day() == 1 + day % WEEK)
    return its_day.with_columns(pl.col("time") + timedelta(weeks=day // WEEK))


def simulated_day(day: int) -> pl.DataFrame:
    """Each fleet repeats one timetable, a day behind the next, so voyages run on across midnight."""
    its_day = (pl.col("time").dt.epoch("s") - traffic.START_S) // 86_400
    return _timetable().with_columns(
        pl.col("mmsi") + 1000 * ((its_day - day) % FLEETS), pl.col("time") + pl.duration(days=day - its_day)
    )


TRAFFIC = {"New York": harbour_day, "Simulated": simulated_day}


def build(name: str, last_day: int, days: int) -> None:
    """A data set of so many days before `last_day`, so that a week and a year get the same day added."""
    data_id = workspace().create_dataset(name)
    for first in range(last_day - days, last_day, DAYS_AT_ONCE):
        some = map(TRAFFIC[name], range(first, min(first + DAYS_AT_ONCE, last_day)))
        workspace().append(data_id, read_rows(pl.concat(some)))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def add(name: str, last_day: int) -> dict[str, float]:
    rows, data_id = read_rows(TRAFFIC[name](last_day)), workspace().datasets()[0].id
    return {"add": timed(lambda: workspace().append(data_id, rows))}


def ask(name: str, last_day: int) -> dict[str, float]:
    """About the busiest ship, and a spot that it passed, on a day in the middle of the data."""
    entry, reports = (
        workspace().datasets()[0],
        TRAFFIC[name](last_day - len(workspace().datasets()[0].days) // 2),
    )
    own = reports.filter(mmsi=reports["mmsi"].mode().min())
    mmsi, time_passed, *point = own.select(pl.col("mmsi").cast(pl.String), "time", "lat", "lon").row(
        len(own) // 2
    )
    half_a_day = timedelta(hours=12)

    def ship_page() -> None:
        assert mmsi in history.search_ships(mmsi)["mmsi"] and history.ship_history(mmsi)
        assert len(
            history.ship_track(
                entry.id, mmsi, Period(time_passed - 7 * half_a_day, time_passed + 7 * half_a_day)
            ).reports
        )

    def who_was_here(*times: datetime | None) -> None:
        assert mmsi in who(entry.id, point, 0.5, None, *times)["mmsi"]

    return {
        "ship": timed(ship_page),
        "who": timed(lambda: who_was_here(time_passed - half_a_day, time_passed + half_a_day)),
        "who, ever": timed(lambda: who_was_here(None, None)),
    }


def serve(name: str, last_day: int) -> dict[str, float]:
    """What the server does for the pages, on the period that opens by default, and then for the next day."""
    import streamlit  # noqa: F401 - for its share of the memory

    data_id = workspace().datasets()[0].id
    opening = timed(lambda: open_data(data_id))
    model_id = models.train_and_save(open_data(data_id), Settings(), silent)

    def show() -> None:
        data = open_data(data_id)
        review_of(data, model_id).cases  # noqa: B018

    show()
    growing.begin_growing(data_id)
    adding = timed(lambda: growing.add(data_id, read_rows(TRAFFIC[name](last_day + 1))))
    show()
    ask(name, last_day)
    return {"open": opening, "add and search": adding}


def rows(year: int) -> Iterator[list[object]]:
    for name in TRAFFIC:
        week: dict[str, float] = {}
        for days in (WEEK, year):
            with tempfile.TemporaryDirectory() as home:
                os.environ["TRAJAD_HOME"] = home
                python("-m", "benchmarks.growing", "build", name, year, days)
                costs = [
                    python("-m", "benchmarks.growing", step, name, year) for step in ("add", "ask", "serve")
                ]
                seconds = {key: value for cost in costs for key, value in json.loads(cost.printed).items()}
                week = week or seconds
                yield [
                    f"{name}, {days} days",
                    f"{workspace().datasets()[0].counts['reports'] / 1e6:.1f} million",
                    *(
                        f"{seconds[key]:.2f} s (×{seconds[key] / week[key]:.1f})"
                        for key in ("add", "add and search")
                    ),
                    *(f"{seconds[key]:.2f} s" for key in ("open", "ship", "who", "who, ever")),
                    f"{max(cost.peak_gb for cost in costs):.1f} GB",
                ]


def main(year: int = YEAR) -> None:
    heading = ["Stored", "Reports", "Add a day", "Add and find its cases", "Open", "A ship's history"]
    print_table([*heading, "Who was here, a day", "Who was here, ever", "Peak memory"], rows(year))


if __name__ == "__main__":
    steps: dict[str, Callable[..., object]] = {step.__name__: step for step in (build, add, ask, serve)}
    if sys.argv[2:]:
        print(json.dumps(steps[sys.argv[1]](sys.argv[2], *map(int, sys.argv[3:]))))
    else:
        main(*map(int, sys.argv[1:]))
