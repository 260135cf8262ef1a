"""Time and peak memory for growing numbers of daily files, beside loading them all at once.

python -m benchmarks.archive [DAYS...]
python -m benchmarks.archive cases [DAYS...]

Then `events` on years of one harbour. Parts are a tenth of their usual size there, so that a year has as
many files and parts as a large archive, and any growth shows.

`cases` runs `trajad cases` on days of 12 million reports, 1 and 10 of them by default, with a collision and a
grounding planted on each. A day takes 1 GB of disk, and the work about as much again.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import traffic
from benchmarks.measuring import print_table, python, trajad
from trajad_core.ais.trajectories import as_times
from trajad_core.geo import course_deg, moved, offset_nm
from trajad_core.samples import SAMPLES

WEEKS = (26, 52, 104)
DAYS = (16, 32, 64)
FLEETS = 18  # of `traffic.PER_DAY` voyages a day each: half a million reports in a file
BUSY_DAY_REPORTS, SEAS, EVERY_S = 12_000_000, 8, 10  # about as many ships, as often, as round Denmark
AT_ONCE = (
    "import sys; from trajad_core.ais.loading import load; from trajad_core.tables import write_table; "
    "write_table(load([sys.argv[1]]).as_table(), sys.argv[2])"
)


def write_days(days: range, folder: Path) -> int:
    """Each fleet repeats one timetable, a day behind the next, so voyages run on across midnight."""
    timetable = traffic.reports(FLEETS * traffic.PER_DAY)
    its_day = (pl.col("time").dt.epoch("s") - traffic.START_S) // 86_400
    for day in days:
        reports = timetable.with_columns(
            pl.col("mmsi") + 1000 * ((its_day - day) % FLEETS),
            pl.col("time") + pl.duration(days=day - its_day),
        )
        reports.sort("time").write_csv(folder / f"{day:03}.csv", datetime_format="%Y-%m-%dT%H:%M:%S")
    return len(timetable)


def rows(counts: Sequence[int], scratch: Path) -> Iterator[list[object]]:
    folder, output, model = scratch / "days", scratch / "out.parquet", scratch / "m.trajad"
    folder.mkdir()
    a_day = write_days(range(1), folder)
    trajad("fit", folder, "--output", model)
    for count in counts:
        write_days(range(len(list(folder.iterdir())), count), folder)
        yield [
            count,
            f"{count * a_day / 1e6:.0f} million",
            python("-c", AT_ONCE, folder, output),
            trajad("import", folder, "--output", output),
            trajad("score", folder, "--model", model, "--output", output),
            trajad("events", folder, "--output", output),
        ]


def years(scratch: Path) -> Iterator[list[object]]:
    """The New York week again and again, with new ships each time, a file a day."""
    week = pl.read_parquet(SAMPLES["new_york"].path, columns=["mmsi", "time", "lat", "lon"])
    (folder := scratch / "years").mkdir()
    for number in range(max(WEEKS)):
        reports = week.with_columns(
            pl.col("mmsi").cast(int) + number * 1_000_003, pl.col("time") + timedelta(weeks=number)
        )
        for (day,), its in reports.group_by(pl.col("time").dt.date().alias("day")):
            its.write_parquet(folder / f"{day}.parquet")
        if (weeks := number + 1) in WEEKS:
            cost = trajad("events", folder, "--output", scratch / "out.parquet", "--part-rows", 300_000)
            yield [7 * weeks, f"{weeks * len(week) / 1e6:.1f} million", cost]


def busy_sea(day: int, sea: int) -> pl.DataFrame:
    """One sea's share of a busy day: the same routes every day, sailed by other ships at other times."""
    rng, between = np.random.default_rng([day, sea]), 6  # reports for each of `traffic.reports`
    count = BUSY_DAY_REPORTS // SEAS // (traffic.FIXES * between)
    routes = traffic.reports(4 * count, seed=sea).sort("mmsi", "time").select("lat", "lon").to_numpy()
    routes = routes.reshape(-1, traffic.FIXES, 2)[rng.integers(4 * count, size=count)]
    # Each ship sails at its own steady speed, and keeps to its own side of the route.
    along = np.linspace(0, 1, traffic.FIXES * between)[:, None] ** [0, 1, 2]
    curves = np.linalg.pinv(along[::between]) @ routes + rng.normal(0, 0.004, (count, 1, 2)) * [[1], [0], [0]]
    lat, lon = np.moveaxis(along @ curves, 2, 0)
    start_s = day * 86_400 + rng.integers(86_400, size=count)
    return _reports(
        200_000_000 + (day * SEAS + sea) * count + np.arange(count), start_s, lat - 2 * sea - 3, lon - 50
    )


def casualties(day: int) -> pl.DataFrame:
    """Among the traffic, at noon: two ships run into each other, and a third stops dead from 13 kn."""
    miles = np.minimum(np.arange(-360, 360) * EVERY_S * 13 / 3600, 0)
    east, north = np.array([miles, 0 * miles, miles]), np.array([0 * miles, miles - 0.01, 0 * miles + 4])
    lat, lon = moved(traffic.CENTRE[0] - 3, traffic.CENTRE[1] - 50, east + 2 * day, north)
    return _reports(299_000_000 + 10 * day + np.arange(3), np.full(3, day * 86_400 + 11 * 3600), lat, lon)


def _reports(mmsi: np.ndarray, start_s: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> pl.DataFrame:
    """From a row of positions for each ship."""
    east, north = offset_nm(lat[:, :-1], lon[:, :-1], lat[:, 1:], lon[:, 1:])
    east, north = (np.hstack([axis[:, :1], axis]) for axis in (east, north))
    columns = {
        "mmsi": np.repeat(mmsi, lat.shape[1]),
        "time": as_times((traffic.START_S + start_s[:, None] + EVERY_S * np.arange(lat.shape[1])).ravel()),
        "lat": lat.round(6).ravel(),
        "lon": lon.round(6).ravel(),
        "sog": (np.hypot(east, north) * 3600 / EVERY_S).round(1).ravel(),
        "cog": course_deg(east, north).round(1).ravel() % 360,
    }
    particulars: dict[str, pl.Expr | int] = {
        "name": pl.format("SHIP {}", "mmsi"),
        "ship_type": 70,
        "length": 160,
        "status": 0,
    }
    return pl.DataFrame(columns).with_columns(heading=pl.col("cog").cast(int), **particulars)


def write_busy_day(day: int, folder: Path) -> None:
    reports = pl.concat([*(busy_sea(day, sea) for sea in range(SEAS)), casualties(day)]).sort("time")
    reports.write_csv(folder / f"{day:03}.csv", datetime_format="%Y-%m-%dT%H:%M:%S")


def busy_days(counts: Sequence[int], scratch: Path) -> Iterator[list[object]]:
    (folder := scratch / "busy").mkdir()
    for count in counts:
        for day in range(len(list(folder.iterdir())), count):
            write_busy_day(day, folder)
        cost = trajad("cases", folder, "--output", output := scratch / "cases.parquet")
        planted = pl.read_parquet(output).filter(pl.col("mmsi") >= 299_000_000)
        is_third, kinds = pl.col("mmsi") % 10 == 2, pl.col("kinds").str
        collisions = planted.filter(~is_third, pl.col("sentence").str.starts_with("May have collided"))
        groundings = planted.filter(is_third, kinds.contains("sudden_stop"))
        listed = (f"{len(each)} of {count}" for each in (collisions, groundings))
        yield [count, cost, f"{cost.cpu_seconds / count:.0f}", *listed]


def cases(counts: Sequence[int]) -> None:
    heading = ["Days", "`trajad cases`", "CPU seconds a day", "Collisions listed", "Groundings listed"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(heading, busy_days(sorted(counts), Path(scratch)))


def main(counts: Sequence[int] = DAYS) -> None:
    heading = ["Files", "Rows", "Imported at once", "`trajad import`", "`trajad score`", "`trajad events`"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(heading, rows(sorted(counts), Path(scratch)))
        print_table(["Files", "Rows", "`trajad events`"], years(Path(scratch)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["cases"]:
        cases([int(days) for days in sys.argv[2:]] or (1, 10))
    else:
        main([int(days) for days in sys.argv[1:]] or DAYS)
