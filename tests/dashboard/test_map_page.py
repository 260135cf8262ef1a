"""The Map page, without a browser."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from map_pages import cells_of, layers_of, sent_to
from seas import OFF_LANE, lane_traffic
from simulated import DAY_S, FIRST_DAY_S, HOME, ship, voyage
from trained import add_model

from trajad_core.ais.loading import load
from trajad_core.ais.trajectories import as_times
from trajad_core.calibration.random_tracks import random_trajectories
from trajad_core.dashboard.maps import time_bar
from trajad_core.dashboard.maps.basemap import checked_tile_url
from trajad_core.dashboard.maps.time_bar import time_bar_of
from trajad_core.dashboard.maps.track_layers import during
from trajad_core.dashboard.views.ranked_table import ranking_of
from trajad_core.errors import TrajadError
from trajad_core.features.choices import Encoding
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.samples import SAMPLES
from trajad_core.services.models import train_and_save
from trajad_core.services.opened import open_data, open_run, workspace
from trajad_core.store.period import Period


def add_data(*more, origin=(54.5, 19.0), count=30):
    odd = voyage(OFF_LANE, 999, origin=origin).with_columns(name=pl.lit("Żółć"))
    reports = pl.concat([lane_traffic(count, origin=origin), odd, *more], how="diagonal_relaxed")
    return open_data(workspace().add_dataset(load(reports), "Lanes"))


def flagged(app):
    return sum(bool(row["colour"]) for row in sent_to(app, "ranked_table")["rows"])


def test_the_share_sets_the_threshold_of_the_chosen_detector_and_is_saved(app):
    data = add_data(count=39)
    model_id = add_model(data)
    app.run().segmented_control(key="detector").set_value("dbscan").run()
    app.number_input(key="share").set_value(10.0).run()
    assert flagged(app) == 4
    assert "rank < 4" in layers_of(app, "score_map")["scores"]["getColor"]
    saved = workspace().open_model(model_id)
    assert (saved.chosen, saved.score(data.trajectories)["flagged"].sum()) == ("dbscan", 4)


def test_each_step_of_the_share_moves_the_count_on_small_data_and_zero_flags_nothing(app):
    add_model(add_data(count=39))
    app.run().number_input(key="share").set_value(0.0).run()
    counts = [flagged(app)]
    for step in ("increment", "increment", "decrement", "decrement"):
        getattr(app.number_input(key="share"), step)().run()
        counts.append(flagged(app))
    assert counts == [0, 1, 2, 1, 0]


def test_search_finds_every_ship_and_the_exact_one_first(app):
    add_model(add_data(moored_only(), voyage(OFF_LANE[::-1], 103)))
    app.run().text_input(key="search").set_value("żó").run()
    assert cells_of(app, "ranked_table", 1) == ["Żółć"]
    assert "selected" in layers_of(app, "score_map")

    app.text_input(key="search").set_value("10").run()
    table = sent_to(app, "ranked_table")
    assert cells_of(app, "ranked_table", 1)[:2] == ["10", "103"]
    assert table["chosen"] == table["rows"][0]["id"]
    assert "Never under way" in table["rows"][0]["detail"]
    west, south, east, north = sent_to(app, "score_map")["look_at"]
    assert west < 19 < east < 19.1 and south < 54.5 < north

    app.text_input(key="search").set_value("(").run()
    assert cells_of(app, "ranked_table", 1) == []


def test_a_period_narrows_the_table_and_cuts_the_tracks(app):
    data = add_data()
    add_model(data)
    start = datetime.fromtimestamp(FIRST_DAY_S + 2 * DAY_S, UTC) + timedelta(minutes=30)
    period = Period(start, start + timedelta(minutes=20))
    app.query_params["time"] = f"{period.start:%Y%m%dT%H%M}_{period.end:%Y%m%dT%H%M}"
    # Ship n sails on day n % 9, from midnight.
    assert sorted(cells_of(app.run(), "ranked_table", 1)) == [str(261_000_000 + n) for n in (2, 11, 20, 29)]
    assert set(sent_to(app, "score_map")["time"]["ships"]) == {4}
    cut = during(data.trajectories, period)
    assert np.diff(cut.offsets).tolist() == [21] * 4  # a report a minute


def test_a_period_cuts_an_odd_stretch_too(app):
    legs = [(40, 12, 0), (80, 3, 0), (40, 12, 0)]
    slow = ship(7, legs, every_s=60, origin=HOME, dawn=datetime.fromtimestamp(FIRST_DAY_S + 20 * DAY_S, UTC))
    add_model(
        add_data(slow.with_columns(pl.col("mmsi").cast(pl.String), trajectory_id=pl.lit("slow"))), "habits"
    )
    app.query_params["time"] = "20231205T0110_20231205T0130"  # 20 of its slow minutes: one mile
    assert not app.run().exception
    (stretch,) = json.loads(app.session_state["hosted_files"]["stretches"].content)
    assert np.ptp(stretch["path"][1::2]) * 60 == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("time", ["noon", "20231115T0100_20231115T0000", "00010101T0000+01_20231115T0000"])
def test_a_mistyped_period_in_a_link_shows_all_of_the_time(app, time):
    add_model(add_data(count=6))
    app.query_params["time"] = time
    assert not sent_to(app.run(), "score_map")["time"]["is_narrowed"]


def test_the_map_does_not_warn_of_a_setting_that_finds_manoeuvres_and_no_random_track():
    data = add_data(count=60)
    run = open_run(data, train_and_save(data, Settings(), silent))
    calibration = run.model.calibrations["habits"]
    run.model.calibrations["habits"] = replace(calibration, random=calibration.real)
    assert not ranking_of(data, run, "habits").is_weak


def test_a_map_across_the_date_line_opens_on_the_traffic(app, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    add_model(add_data(origin=(-17.5, 179.95)))
    west, south, east, north = sent_to(app.run(), "score_map")["frame"]
    assert (abs(west + east) / 2, (south + north) / 2) == pytest.approx((179.95, -17.5), abs=0.05)
    assert east - west < 0.5


def test_the_map_warns_only_of_a_detector_that_compare_would_call_chance(app):
    def warns():
        return any("Compare page" in caption.value for caption in app.run().caption)

    harbour = open_data(workspace().add_dataset(load(SAMPLES["new_york"].path), "New York"))
    train_and_save(harbour, Settings(), silent)
    assert not warns()
    scribbles = random_trajectories(add_data(count=100).trajectories, 60, seed=3)
    columns = {
        "mmsi": scribbles.owner,
        "time": as_times(scribbles.time_s + 1e9),
        "lat": scribbles.lat,
        "lon": scribbles.lon,
    }
    chaos = open_data(workspace().add_dataset(load(pl.DataFrame(columns)), "Scribbles"))
    app.session_state["open"] |= {"data": chaos.id, "model": add_model(chaos)}
    assert warns()


@pytest.mark.parametrize(
    "url", ["", "tiles/{z}/{x}/{y}.png", "http://127.0.0.1/tile.png", "http://[/{z}/{x}/{y}"]
)
def test_an_address_that_is_no_tile_template_is_refused(url):
    with pytest.raises(TrajadError, match="tile server's address"):
        checked_tile_url(url)


def without_times():
    return lane_traffic(12).drop("time", "sog", "cog", "trajectory_id")


def moored_only():
    return voyage([(0, 0), (0.01, 0)], 10, speed_kn=0.01)


@pytest.mark.parametrize("reports", [without_times, moored_only, lambda: moored_only().head(1)])
def test_the_pages_with_maps_cope_with_scant_data(app, reports):
    data = open_data(workspace().add_dataset(load(reports()), "Scant"))
    mmsi = data.traffic.reports["mmsi"][0]
    if len(data.trajectories):
        add_model(data)
        assert sent_to(app.run().text_input(key="search").set_value(mmsi).run(), "ranked_table")["chosen"]
    assert sent_to(app.run().switch_page("pages/events.py").run(), "waters_map")["layers"]
    app.switch_page("pages/ships.py").run().text_input(key="ship_search").set_value(mmsi).run()
    assert not app.exception and not app.error
    assert [heading.value for heading in app.subheader] == [mmsi] * data.traffic.timed


def test_a_period_without_traffic_shows_empty_pages(app):
    add_model(add_data())
    start = datetime(2030, 1, 1, tzinfo=UTC)
    app.query_params["time"] = "20300101T0000_20300101T0100"
    app.run()
    app.session_state["score_map_replay_at_s"] = start.timestamp()
    assert sent_to(app.toggle(key="show_events").set_value(True).run(), "ranked_table")["rows"] == []
    assert sent_to(app.switch_page("pages/events.py").run(), "zone_table")["rows"] == []


def test_a_long_replay_comes_in_parts_that_hold_every_report(monkeypatch):
    monkeypatch.setattr(time_bar, "REPORTS_PER_PART", 1000)
    data = add_data()
    bar, seen, parts = time_bar_of(data), set(), 0
    at_s = bar.whole.start.timestamp()
    while at_s < bar.whole.end.timestamp():
        part = json.loads(bar.replay_at(at_s, bar.whole).content)
        assert part["start_s"] <= at_s < part["end_s"]
        seen |= {(ship["mmsi"], time_s // 20) for ship in part["ships"] for time_s in ship["time_s"]}
        at_s, parts = part["end_s"], parts + 1
    assert seen == set(data.traffic.reports.select("mmsi", pl.col("time").dt.epoch("s") // 20).rows())
    assert parts > 3


def test_the_model_menu_tells_models_apart_and_switches(app):
    data = add_data()
    older, _ = (add_model(data, "dbscan", encoding=Encoding(k=k)) for k in (25, 36))
    assert "25" in app.run().button(key=f"use_{older}").label
    assert app.button(key=f"use_{older}").click().run().session_state["open"]["model"] == older
