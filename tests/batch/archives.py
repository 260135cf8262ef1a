"""Small folders of daily files, in which things happen across midnight."""

import json
from datetime import UTC, datetime
from functools import partial

import polars as pl
import simulated
from simulated import moved
from typer.testing import CliRunner

from trajad_core.cli import app
from trajad_core.samples import SAMPLES

MIDNIGHT = datetime(2024, 6, 15, tzinfo=UTC)
CABLE = '{"type": "LineString", "coordinates": [[4.3, 55.9], [4.3, 56.1]]}'


during = partial(simulated.during, dawn=MIDNIGHT)


def ship(number, legs, start=0.0, every_s=60, **where):
    """`start` is minutes after MIDNIGHT. Positions are as fine as AIS gives them."""
    track = simulated.ship(number, legs, start=start, every_s=every_s, noise_m=3.704, dawn=MIDNIGHT, **where)
    return track.with_columns(pl.col("lat", "lon").round(6))


def lane(count=40, every_min=90, first_min=-1500):
    return [
        ship(100 + n, [(240, 12 + n % 3, 90)], first_min + every_min * n, north=0.03 * (n % 3))
        for n in range(count)
    ]


def eventful():
    """One event of each kind at MIDNIGHT, and two that are not events, as only other ships can show."""
    stop = [(20, 12, 90), (0.25, 6, 90), (20, 0, 90)]
    return pl.concat(
        [
            *lane(),
            ship(1, [(240, 12, 90)], -120).filter(~during(-20, 25)),
            *(
                moved(ship(n, [(120, 10, 0)], -60, east=-30 - n / 50), during(-5, 40), 20)
                for n in (2, 50, 150)
            ),
            ship(3, [(120, 10, 0)], -60, east=-80),
            ship(3, [(120, 10, 0)], -59.5, east=-120),
            ship(4, [(60, 5, 0), (3000, 0.7, 0), (60, 5, 0)], -1560, north=30),  # over three midnights
            ship(5, [(30, 8, 0), (40, 2.5, 0, 90), (30, 8, 0)], -50, north=-30),
            ship(6, stop, -20, north=-50, every_s=10),
            *(ship(n, [(90, 1, 90)], -45, north=-70 + n / 2000) for n in (7, 160)),
            *(ship(n, [(300, 0, 0)], 10 * n - 1400, north=-90 + n / 1000) for n in (8, 90, 170)),  # anchorage
            *(ship(n, stop, 10 * n - 1400, north=-110, every_s=10) for n in (9, 95, 180)),  # a landing
        ]
    )


def new_york(days):
    return pl.read_parquet(SAMPLES["new_york"].path).filter(pl.col("time").dt.day() <= days)


def daily(reports, folder, time_format="%Y-%m-%dT%H:%M:%S"):
    folder.mkdir(exist_ok=True)
    for (day,), rows in reports.sort("time").group_by(pl.col("time").dt.date().alias("day")):
        rows.write_csv(folder / f"{day}.csv", datetime_format=time_format)
    return folder


def trajad(*arguments):
    """Run a command in this process; returns its summary and what it said meanwhile."""
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    summary = json.loads(result.stdout)
    summary.pop("examples", None)  # which five dropped rows are shown may differ
    return summary, result.stderr


def both_ways(command, folder, *options, part_rows=300, ending="csv"):
    """Check that memory and parts give the same file and summary, and return them."""
    whole, parts = (folder.parent / way / f"out.{ending}" for way in ("whole", "parts"))
    for output in (whole, parts):
        output.parent.mkdir(exist_ok=True)
    summary, said = trajad(command, folder, "--output", whole, *options)
    assert "Working in" not in said
    assert trajad(command, folder, "--output", parts, *options, "--part-rows", part_rows)[0] == summary
    assert list(parts.parent.iterdir()) == [parts]
    if ending == "parquet":
        assert pl.read_parquet(parts).schema == pl.read_parquet(whole).schema
        assert pl.read_parquet(parts).rows() == pl.read_parquet(whole).rows()
    elif ending != "gpkg":
        assert parts.read_text().splitlines() == whole.read_text().splitlines()
    return summary, parts
