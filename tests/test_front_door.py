import json
import re
import subprocess
import sys
import warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
from commanding import trajad_command
from seas import OFF_LANE, lane_traffic
from simulated import sail, voyage

import trajad_core as trajad
from trajad_core.machine import APP_DIR

LANES = pl.concat([lane_traffic(49), voyage(OFF_LANE, 999)]).drop("trajectory_id")
LANES = LANES.with_columns(pl.col("lat", "lon").round(6))  # as AIS gives them


def projected(frame):
    table = frame.to_pandas()
    points = gpd.points_from_xy(table.pop("lon"), table.pop("lat"), crs=4326)
    return gpd.GeoDataFrame(table, geometry=points).to_crs(2180)


def moving(frame):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its optional packages, and about dropping the time zone
        import movingpandas

        return movingpandas.TrajectoryCollection(projected(frame), "mmsi", t="time")


@pytest.fixture(scope="module")
def by_command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("command")
    LANES.write_csv(source := folder / "lanes.csv")
    trajad_command("fit", source, "-o", model := folder / "m.trajad")
    trajad_command("score", source, "--model", model, "-o", folder / "scores.parquet")
    trajad_command("cases", source, "--model", model, "-o", folder / "cases.parquet")
    return pd.read_parquet(folder / "scores.parquet"), pd.read_parquet(folder / "cases.parquet")


@pytest.mark.parametrize("kind", [pl.DataFrame.to_pandas, pl.DataFrame.clone, projected, moving])
def test_any_frame_gives_what_the_command_line_gives(kind, by_command, tmp_path):
    frame, (expected_scores, expected_cases) = kind(LANES), by_command
    trajad.fit(trajad.read(frame)).save(tmp_path / "harbour.trajad")
    model = trajad.load_model(tmp_path / "harbour.trajad")

    scores = trajad.score(frame, model)
    assert (scores.crs.to_epsg(), set(scores.geom_type)) == (4326, {"LineString"})
    assert list(scores.columns) == [*expected_scores.columns, "geometry"]
    assert list(scores.trajectory_id) == list(expected_scores.trajectory_id)
    np.testing.assert_allclose(scores.score, expected_scores.score, rtol=1e-6)
    assert list(scores.mmsi[scores.flagged]) == [999]

    cases = trajad.find_cases(frame, model)
    assert list(cases.columns) == [*expected_cases.columns, "geometry"]
    assert list(cases.case_id) == list(expected_cases.case_id)
    assert 999 in set(cases.mmsi)
    assert (cases.geometry.x[0], cases.geometry.y[0]) == (cases.lon[0], cases.lat[0])


def test_options_have_the_command_lines_names():
    renamed = sail([12] * 30).rename({"lat": "a", "lon": "b"})
    traffic = trajad.read(
        renamed, column={"lat": "a", "lon": "b"}, end="2025-03-14T10:09", area=(18, 54, 19, 55)
    )
    assert len(traffic.reports) == 10
    model = trajad.fit(LANES, detector="som", dpd="regular", representation="gauss", k=25, sigma=0.2, stay=60)
    assert model.settings.title == "SOM (2D, REGULAR, GAUSS σ=0.2, K=25)"
    with pytest.raises(trajad.TrajadError, match=r"Give stay to trajad\.read"):
        trajad.fit(traffic, stay=5)


def test_new_traffic_is_split_as_the_models_was():
    model = trajad.fit(LANES, stay=20)
    with_a_stop = sail([12] * 30 + [0] * 40 + [12] * 30, lon=19.0, lat=54.4)
    assert len(trajad.read(with_a_stop).trajectories) == 1
    assert len(trajad.score(with_a_stop, model)) == 2
    assert len(trajad.score(trajad.read(with_a_stop), model)) == 2


def test_zones_may_be_a_projected_frame():
    anchorage = gpd.GeoDataFrame(
        {"name": ["Range"]}, geometry=[shapely.box(18.6, 54.52, 18.8, 54.54)], crs=4326
    )
    events = trajad.find_events(sail([12] * 30), zones=anchorage.to_crs(2180))
    assert events[["kind", "zone"]].to_numpy().tolist() == [["zone", "Range"]]


def test_reprs_are_short():
    traffic = trajad.read(LANES)
    assert all(len(repr(each)) < 160 and "\n" not in repr(each) for each in (traffic, trajad.fit(traffic)))


def test_the_front_door_loads_neither_torch_nor_streamlit():
    script = "import json, sys; from trajad_core import *; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert "trajad_core.front_door" in loaded
    assert not {"torch", "streamlit"} & set(loaded)


def test_the_manuals_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (APP_DIR / "docs" / "python.md").read_text(encoding="utf-8"), {}
    for cell in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(cell, names)
    assert names["vectors"].shape == (len(names["traffic"].trajectories), 100)
    assert 0 < names["scores"].flagged.sum() < len(names["scores"]) / 4
    assert (tmp_path / "cases.gpkg").exists()
