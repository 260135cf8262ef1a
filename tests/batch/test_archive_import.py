import tempfile
import zipfile
from datetime import timedelta
from pathlib import Path

import geopandas
import numpy as np
import polars as pl
import pytest
from archives import MIDNIGHT, both_ways, daily, during, lane, ship, trajad
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import moved

from trajad_core.errors import TrajadError
from trajad_core.store import archive, work


def messy(rng):
    """Stays, gaps, wild fixes, shared MMSIs, repeats and rows without a position, round midnight."""
    ships = []
    for _ in range(rng.integers(2, 7)):
        legs = [(rng.integers(5, 200), rng.choice([0, 0.7, 12]), rng.integers(360)) for _ in range(3)]
        one = ship(int(rng.integers(1, 5)), legs, float(rng.integers(-300, 0)), 180, east=rng.choice([0, 40]))
        one = moved(one, pl.Series(rng.random(len(one)) < 0.02), 80)
        one = one.with_columns(
            lat=pl.when(pl.Series(rng.random(len(one)) > 0.05)).then("lat"),
            name=pl.Series(rng.choice(["ORZEL", "=MEWA", ""], len(one))),
        )
        ships += [one.filter(~during(*sorted(rng.integers(-100, 100, 2).tolist()))), one.head(3)]
    return pl.concat(ships)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from([1, 150, 10**6]), st.sampled_from(["csv", "parquet"]))
def test_parts_give_the_rows_and_the_account_of_one_load(seed, part_rows, ending):
    rng = np.random.default_rng(seed)
    reports = messy(rng)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "days")).mkdir()
        for number, rows in enumerate(reports.sort("time").iter_slices(len(reports) // 3 + 1)):
            rows = rows.drop(rng.choice(["sog", "heading", "name"], rng.integers(3), replace=False).tolist())
            (rows.write_csv if number % 2 else rows.write_parquet)(folder / f"{number}.data")
        summary, _ = both_ways("import", folder, part_rows=part_rows, ending=ending)
    assert summary["rows_read"] == len(reports) == summary["rows_kept"] + sum(summary["dropped"].values())


def test_a_voyage_across_two_midnights_is_one_trajectory(tmp_path):
    folder = daily(pl.concat([ship(1, [(1600, 10, 90)], -60), *lane(3)]), tmp_path / "days")
    for path in list(folder.iterdir()):
        with zipfile.ZipFile(path.with_suffix(".zip"), "w") as packed:
            packed.write(path, path.name)
        path.unlink()
    _, output = both_ways("import", folder)
    ids = pl.read_csv(output).filter(mmsi=219_000_001)["trajectory_id"]
    assert ids.to_list() == ["219000001-20240614T230000"] * 1600


@pytest.mark.parametrize("time_format", ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"])
def test_a_later_file_settles_the_order_of_day_and_month(tmp_path, time_format):
    days = [ship(n, [(30, 10, 90)], -1440 * before) for n, before in ((1, 12), (2, 11), (3, 0))]
    _, output = both_ways("import", daily(pl.concat(days), tmp_path / "days", time_format))
    assert pl.read_csv(output, try_parse_dates=True)["time"].min() == MIDNIGHT - timedelta(days=12)

    (tmp_path / "days" / "2024-06-15.csv").unlink()
    with pytest.raises(TrajadError, match=r"none settles which.*--date-order"):
        trajad("import", tmp_path / "days", "--output", output, "--part-rows", 10)


def test_particulars_from_another_file_reach_their_ships(tmp_path):
    folder = daily(pl.concat(lane(4)), tmp_path / "days")
    (folder / "ships.csv").write_text("mmsi,name,ship_type\n219000101,ORZEL,Tanker\n219000103,MEWA,Cargo\n")
    summary, output = both_ways("import", folder, "--ship-type", "Tanker", part_rows=100)
    assert pl.read_csv(output).select("mmsi", "name").unique().rows() == [(219_000_101, "ORZEL")]
    assert summary["dropped"]["other ship type"] == 3 * 240


def test_a_part_opens_few_files_however_many_there_are(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "MOST_RUNS", 3)
    opened = []
    monkeypatch.setattr(archive, "holding", lambda *given: opened.append(work.holding(*given)) or opened[-1])
    (folder := tmp_path / "days").mkdir()
    # Without times only the order of rows makes the tracks, so merging must keep it.
    for number, rows in enumerate(pl.concat(lane(6, every_min=1)).sort("time").drop("time").iter_slices(120)):
        rows.with_columns(**({"name": pl.lit("MEWA")} if number == 7 else {})).write_csv(
            folder / f"{number:02}.csv"
        )
    assert both_ways("import", folder, part_rows=300)[0]["trajectories"] == 6
    assert 0 < max(map(len, opened)) <= 6


def test_one_ship_id_in_words_keeps_all_ids_text(tmp_path):
    reports = pl.concat(lane(3)).with_columns(pl.col("mmsi").cast(str).replace("219000102", "Orzel"))
    _, output = both_ways("import", daily(reports, tmp_path / "days"), part_rows=100, ending="parquet")
    assert set(pl.read_parquet(output)["mmsi"]) == {"219000100", "219000101", "Orzel"}


def test_files_without_times_keep_their_order(tmp_path):
    (folder := tmp_path / "days").mkdir()
    for number, rows in enumerate(pl.concat(lane(3)).drop("time", "sog").iter_slices(300)):
        rows.write_csv(folder / f"{number}.csv")
    assert both_ways("import", folder, part_rows=100)[0]["trajectories"] == 3

    lane(1)[0].write_csv(folder / "timed.csv")
    with pytest.raises(TrajadError, match=r"timed\.csv has times and 0\.csv has none"):
        trajad("import", folder, "--output", tmp_path / "out.csv", "--part-rows", 100)


@pytest.mark.parametrize("ending", ["geojson", "gpkg"])
def test_map_formats(tmp_path, ending):
    _, output = both_ways(
        "import", daily(pl.concat(lane(3)), tmp_path / "days"), part_rows=100, ending=ending
    )
    points = geopandas.read_file(output)
    assert len(points) == 720 and np.allclose(points.geometry.y, points["lat"])


def test_a_filter_that_leaves_nothing_says_so(tmp_path):
    folder = daily(pl.concat(lane(3)), tmp_path / "days")
    with pytest.raises(TrajadError, match=r"None of the 720 rows read is left \(outside the period: 720\)"):
        trajad(
            "import", folder, "--output", tmp_path / "out.csv", "--part-rows", 100, "--start", "2030-01-01"
        )


def test_a_large_folder_goes_in_parts_unasked_and_its_one_file_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "ARCHIVE_ROWS", 500)
    folder, output = daily(pl.concat(lane(20)), tmp_path / "days"), tmp_path / "out.csv"
    assert "Working in" in trajad("import", folder, "--output", output)[1]
    assert "Working in" not in trajad("import", folder / "2024-06-14.csv", "--output", output)[1]


def test_a_file_in_an_input_folder_is_never_overwritten(tmp_path):
    day = daily(pl.concat(lane(3)), tmp_path / "days") / "2024-06-14.csv"
    before = day.read_bytes()
    for command in ("import", "fit"):
        with pytest.raises(TrajadError, match="lies in an input folder"):
            trajad(command, day.parent, "--output", day)
    assert day.read_bytes() == before
