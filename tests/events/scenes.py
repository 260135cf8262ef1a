"""Tracks whose events can be read off their description."""

import polars as pl
from simulated import DAWN, ship

from trajad_core.ais.loading import load
from trajad_core.engine import find_events

# They go with most other events, so `found` gives them only when asked.
GRADED = ("interrupted", "stopped", "turned_back", "dragging")
POSITIONS_ONLY = ["mmsi", "time", "lat", "lon"]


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
