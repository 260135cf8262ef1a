import polars as pl
import pytest
import shapely

from trajad_core import coast
from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.engine import find_events
from trajad_core.samples import SAMPLES
from trajad_core.waters.zone_files import read_zones


@pytest.fixture(scope="module")
def gdansk():
    return load([SAMPLES["gdansk"].path])


def test_gdansk_has_522_tanker_voyages_and_says_it_is_simulated(gdansk):
    table = gdansk.trajectories.table
    assert len(table) == 522
    assert set(table["ship_type"]) == {"Tanker"}
    assert table["name"].str.starts_with("SIM ").all()
    assert "simulated" in SAMPLES["gdansk"].title
    assert list(gdansk.summary.dropped) == ["no valid position"]


def test_gdansk_has_one_episode_of_interference_which_spoils_no_voyage(gdansk):
    jammed = find_events(gdansk).table.filter(kind="interference")
    assert jammed["mmsi"].n_unique() >= 8
    assert f"{jammed['start'].min():%d %b %H} to {jammed['end'].max():%d %b %H}" == "12 May 09 to 12 May 11"
    assert not gdansk.trajectories.teach_nothing().any()


def test_twelve_more_only_jitter_at_anchor_and_make_no_trajectory(gdansk):
    def jittering(traffic):
        each = traffic.reports.drop_nulls("trajectory_id").group_by("trajectory_id")
        north_m = (pl.col("lat").max() - pl.col("lat").min()) * 111_000
        spans = each.agg(pl.col("sog").median(), north_m=north_m)
        return len(spans.filter(pl.col("north_m") < 600, pl.col("sog") > 0.5))

    every_fix = ImportOptions(segmentation=Segmentation(min_speed_kn=0))
    assert (jittering(gdansk), jittering(load([SAMPLES["gdansk"].path], every_fix))) == (0, 12)


def test_no_simulated_track_touches_land(gdansk):
    tracks, land = gdansk.trajectories, coast.land_in(18.2, 54.3, 19.6, 55.0)
    shapely.prepare(land)
    assert shapely.contains_xy(land, 18.6, 54.35)
    assert not shapely.intersects(
        land, shapely.linestrings(tracks.lon, tracks.lat, indices=tracks.owner)
    ).any()


def test_new_york_is_the_whole_week():
    reports = pl.read_parquet(SAMPLES["new_york"].path)
    assert reports.select("mmsi", pl.col("time").dt.date()).n_unique() == 493


def test_the_simulated_ships_keep_to_the_chart_but_for_two(gdansk):
    events = find_events(gdansk, zones=read_zones(SAMPLES["gdansk"].charts)).rated
    breaches = events.filter(pl.col("kind").is_in(["zone", "wrong_way"]), pl.col("routine").is_null())
    assert breaches["kind", "name"].rows() == [("wrong_way", "SIM DUNE WAVE"), ("zone", "SIM CORAL WAVE")]
