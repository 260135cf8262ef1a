"""Simulated ships that sail for days, and the comparison of a grown data set with one load."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from trajad_core.ais.options import ImportOptions
from trajad_core.store.store import Store

START = datetime(2025, 3, 1, tzinfo=UTC)


def sailing(mmsi, hours, after_h=0, lat=30.0, every_min=10):
    """Due east across the Atlantic, a tenth of a degree an hour."""
    minutes = np.arange(0, hours * 60, every_min)
    time_ms = (START.timestamp() + after_h * 3600 + minutes * 60) * 1000
    time = pl.Series(time_ms).cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    return pl.DataFrame(
        {"mmsi": mmsi, "time": time, "lat": lat + 0.000123, "lon": -60.000321 + minutes / 600}
    )


def daily(rows):
    by_day = rows.with_columns(day=pl.col("time").dt.date()).sort("day", maintain_order=True)
    return by_day.partition_by("day", include_key=False)


def new_store(folder):
    folder.mkdir(exist_ok=True)
    store = Store(folder)
    store.create(ImportOptions())
    return store


def assert_same(grown, whole, counts=True):
    assert_frame_equal(grown.reports, whole.reports, check_exact=True)
    assert_frame_equal(grown.trajectories.table, whole.trajectories.table)
    assert_frame_equal(grown.bad_fixes, whole.bad_fixes, check_row_order=False)
    names = ["rows_kept", "ships", "trajectories", "first", "last", "derived", "sparse"]
    for name in names + ["rows_read", "dropped"] * counts:
        assert getattr(grown.summary, name) == getattr(whole.summary, name), name


def flip(path, rng):
    """One bit of the file."""
    changed = bytearray(path.read_bytes())
    changed[rng.randrange(len(changed))] ^= 1 << rng.randrange(8)
    path.write_bytes(changed)
