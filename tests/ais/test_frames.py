"""Tables in memory give what the same reports give as a file."""

import warnings
from datetime import timedelta

import geopandas as gpd
import pandas as pd
import polars as pl
import pytest
from simulated import sail
from voyages import plain

from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError

REPORTS = pl.concat([sail([12] * 20), sail([8] * 20, mmsi=261000002, lon=18.9, course=70)]).with_columns(
    pl.col("lat", "lon").round(6)
)


def as_points(crs):
    table = REPORTS.to_pandas()
    points = gpd.points_from_xy(table.pop("lon"), table.pop("lat"), crs=4326)
    return gpd.GeoDataFrame(table, geometry=points).to_crs(crs)


def in_local_time():
    table = REPORTS.to_pandas()
    return table.assign(time=table["time"].dt.tz_convert("Asia/Kolkata"))


def moving():
    with warnings.catch_warnings(action="ignore"):
        mpd = pytest.importorskip("movingpandas")
        points = as_points(32634).assign(time=in_local_time()["time"])
        return mpd, mpd.TrajectoryCollection(points, "mmsi", t="time")


@pytest.fixture
def expected(tmp_path):
    REPORTS.write_csv(tmp_path / "reports.csv")
    return plain(load(str(tmp_path / "reports.csv")))


@pytest.mark.parametrize(
    "make",
    [
        REPORTS.lazy,
        REPORTS.to_pandas,
        in_local_time,
        lambda: REPORTS.partition_by("mmsi"),
        lambda: REPORTS.to_pandas().set_index(["mmsi", "time"]),
        lambda: REPORTS.to_pandas().set_index("time").rename_axis(None),
        lambda: REPORTS.to_pandas().astype({"mmsi": "category"}).assign(remark=[1, "two"] * 20),
        lambda: REPORTS.select("mmsi", "time", fix=pl.struct("lat", "lon", "sog", "cog")),
        lambda: as_points(32634).set_index("time"),
        lambda: as_points(3857).rename_geometry("where"),
        lambda: pd.DataFrame(as_points(4326)),
        lambda: moving()[1],
    ],
)
def test_a_table_gives_what_its_file_gives(make, expected):
    assert plain(load(make())) == expected


def test_the_pieces_of_a_split_collection_keep_their_ships():
    mpd, collection = moving()
    with warnings.catch_warnings(action="ignore"):
        pieces = mpd.ObservationGapSplitter(collection).split(gap=timedelta(minutes=5))
    assert load(pieces).ships()["mmsi"].to_list() == REPORTS["mmsi"].unique().sort().cast(str).to_list()


def test_what_is_no_table_is_named():
    with pytest.raises(TrajadError, match="type int"):
        load(7)
