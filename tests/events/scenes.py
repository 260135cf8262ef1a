"""Tracks whose events can be read off their description."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from trajad_core.ais.loading import load
from trajad_core.engine import find_events

DAWN = datetime(2024, 6, 15, 4, tzinfo=UTC)
OPEN_SEA = (56.0, 4.0)  # the middle of the North Sea
# They go with most other events, so `found` gives them only when asked.
GRADED = ("interrupted", "stopped", "turned_back", "dragging")
POSITIONS_ONLY = ["mmsi", "time", "lat", "lon"]


def ship(mmsi, legs, east=0.0, north=0.0, start=0.0, every_s=30, noise_m=3, origin=OPEN_SEA, dawn=DAWN):
    """Legs are (minutes, knots, course[, heading]). `east` and `north` are miles, `start` is minutes."""
    seconds = [round(leg[0] * 60) for leg in legs]
    knots, course, heading = (np.repeat([float(leg[n]) for leg in legs], seconds) for n in (1, 2, -1))
    x = east + np.cumsum(knots * np.sin(np.radians(course))) / 3600
    y = north + np.cumsum(knots * np.cos(np.radians(course))) / 3600
    at = np.arange(0, len(x), every_s)
    noise = np.random.default_rng(mmsi).normal(0, noise_m / 1852, (2, len(at)))
    lon = origin[1] + (x[at] + noise[0]) / 60 / np.cos(np.radians(origin[0]))
    return pl.DataFrame(
        {
            "mmsi": 219_000_000 + mmsi,
            "time": [dawn + timedelta(minutes=start, seconds=int(s)) for s in at],
            "lat": origin[0] + (y[at] + noise[1]) / 60,
            "lon": (lon + 180) % 360 - 180,
            "sog": knots[at],
            "cog": course[at],
            "heading": heading[at],
        }
    )


def during(first, last, dawn=DAWN):
    return pl.col("time").is_between(dawn + timedelta(minutes=first), dawn + timedelta(minutes=last), "none")


def moved(track, when, north_nm):
    return track.with_columns(lat=pl.col("lat") + pl.when(when).then(north_nm / 60).otherwise(0))


def lane(count=6, minutes=240, **where):
    """Ships bound east at 12 kn along one line, 20 minutes apart."""
    return [
        ship(100 + n, [(minutes, 12, 90)], north=0.03 * (n % 3), start=20 * n, **where) for n in range(count)
    ]


def log_of(*tracks, columns=None, **options):
    reports = pl.concat(tracks, how="diagonal_relaxed")
    return find_events(load(reports.select(columns or reports.columns)), **options)


def found(*tracks, kind=None, **options):
    """Each event as (kind, ship, first minute, last minute)."""
    return [
        (
            e["kind"],
            int(e["mmsi"]) - 219_000_000,
            *((e[end] - DAWN).total_seconds() / 60 for end in ("start", "end")),
        )
        for e in log_of(*tracks, **options).table.iter_rows(named=True)
        if e["kind"] == kind or (kind is None and e["kind"] not in GRADED)
    ]


def is_one(events, kind, mmsi, first, last, within=4):
    assert [event[:2] for event in events] == [(kind, mmsi)]
    assert abs(events[0][2] - first) <= within and abs(events[0][3] - last) <= within
