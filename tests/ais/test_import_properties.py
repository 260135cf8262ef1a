import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from simulated import moved, sail
from voyages import plain

from trajad_core.ais.loading import load
from trajad_core.tables import write_table

seeds = st.integers(0, 10**6)


def messy_traffic(seed):
    """Stops, stays, gaps, wild fixes, shared MMSIs, clashing reports and missing values, at random."""
    rng, ships = np.random.default_rng(seed), []
    for _ in range(rng.integers(1, 6)):
        speeds = np.repeat(rng.choice([0, 0.7, 8, 20], 4), rng.integers(1, 40, 4))
        ship = sail(
            speeds,
            mmsi=int(rng.integers(1, 4)),
            step_s=int(rng.choice([10, 60, 600, 3600])),
            lon=float(rng.choice([18.7, 19.4, 179.99])),
            start_min=int(rng.integers(0, 60)),
            course=float(rng.integers(360)),
        )
        ship = moved(ship, rng.choice(ship.height, rng.integers(0, 3)).tolist(), rng.choice([2, 80]))
        ships.append(
            ship.with_columns(
                sog=pl.when(pl.Series(rng.random(ship.height) > 0.2)).then("sog"),
                name=pl.Series(rng.choice(["ORZEL", "MEWA", ""], ship.height)),
            ).filter(rng.random(ship.height) > 0.2 * (np.arange(ship.height) > 0))
        )
    return pl.concat(ships).with_columns(pl.col("lat").round(6))


@given(seeds, seeds, st.integers(1, 4))
def test_row_order_repeats_and_files_never_change_the_result(seed, shuffle, files):
    reports = messy_traffic(seed)
    repeated = pl.concat([reports, reports.sample(fraction=0.5, seed=shuffle)])
    repeated = repeated.sample(fraction=1, shuffle=True, seed=shuffle)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(files):
            part = repeated.gather_every(files, number)
            (part.write_csv if number % 2 else part.write_parquet)(Path(folder, f"{number}.data"))
        traffic = load([folder])
    assert plain(traffic) == plain(load(reports))
    summary = traffic.summary
    assert summary.rows_read == repeated.height == summary.rows_kept + sum(summary.dropped.values())


@given(seeds)
def test_a_ship_does_not_depend_on_other_ships(seed):
    reports = messy_traffic(seed)
    last = reports["mmsi"].max()
    alone = plain(load(reports.filter(mmsi=last)))
    assert alone == [row for row in plain(load(reports)) if row["mmsi"] == str(last)]


@given(seeds)
def test_trajectories_keep_their_promises(seed):
    trajectories = load(messy_traffic(seed)).trajectories
    assert trajectories.table["trajectory_id"].is_unique().all()
    for row in range(len(trajectories)):
        span = trajectories.span(row)
        assert span.stop - span.start >= 2 and (np.diff(trajectories.time_s[span]) > 0).all()
    assert np.isfinite([trajectories.lat, trajectories.lon, trajectories.sog_kn, trajectories.cog_deg]).all()


@given(seeds, st.sampled_from(["csv", "parquet"]))
def test_importing_our_own_output_gives_the_same_trajectories(seed, format):
    traffic = load(messy_traffic(seed))
    with tempfile.TemporaryDirectory() as folder:
        write_table(traffic.as_table(), path := Path(folder, f"out.{format}"))
        again = load([path])
    columns = ("mmsi", "time", "lat", "lon", "sog", "cog", "trajectory_id")
    assert plain(again, *columns) == plain(traffic, *columns)
