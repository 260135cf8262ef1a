"""The Train and Map pages, without a browser."""

import json
import threading

import polars as pl
import pytest
from seas import OFF_LANE, lane_traffic, voyage

from trajad_core.ais.loading import load_frame
from trajad_core.ais.trajectories import as_times
from trajad_core.calibration.random_tracks import random_trajectories
from trajad_core.dashboard import jobs
from trajad_core.dashboard.train_page.training import train_and_save
from trajad_core.features.choices import PAPER_BEST, Encoding
from trajad_core.features.points import Scaling
from trajad_core.model.settings import Settings
from trajad_core.paths import APP_DIR
from trajad_core.progress import silent
from trajad_core.services.opened import open_data, workspace


def add_data(origin=(54.5, 19.0), count=30):
    odd = voyage(OFF_LANE, 999, origin=origin).with_columns(name=pl.lit("Żółć"))
    reports = pl.concat([lane_traffic(count, origin=origin), odd], how="diagonal")
    return open_data(workspace().add_dataset(load_frame(reports), "Lanes"))


def add_model(data):
    return train_and_save(data, Settings(("dbscan", "som"), Encoding(representation="dist", k=25)), silent)


def layers(app):
    return {each["id"]: each for each in json.loads(app.get("deck_gl_json_chart")[0].proto.json)["layers"]}


@pytest.mark.parametrize("script", sorted(path.name for path in (APP_DIR / "pages").glob("*.py")))
def test_every_page_opens_on_an_empty_workspace(app, script):
    app.run().switch_page(f"pages/{script}").run()
    assert not app.exception
    assert not app.error


def test_the_map_without_a_model_leads_to_the_train_page(app):
    add_data()
    assert "No model" in app.run().info[0].value
    assert app.get("page_link")[0].proto.label == "Train one"


def test_an_invalid_combination_is_explained_before_training(app):
    add_data()
    app.run().switch_page("pages/train.py").run()
    app.pills(key="train_detectors").set_value(["ae"])
    app.segmented_control(key="train_dims").set_value(4).run()
    assert "2D only" in app.warning[0].value
    assert app.button(key="train").disabled


def test_a_preset_fills_the_controls_and_trains_that_setting(app):
    data = add_data()
    app.run().switch_page("pages/train.py").run()
    app.selectbox(key="train_preset").set_value(PAPER_BEST[2]).run()
    assert app.pills(key="train_detectors").value == ["ae"]
    assert app.number_input(key="train_sigma").label.startswith("σ = 2.2")  # a tenth of 22 NM
    app.pills(key="train_detectors").set_value(["som"]).run()
    app.button(key="train").click().run()
    jobs.find(("training", data.id)).wait()
    assert workspace().open_model(workspace().models()[0].id).settings == Settings(("som",), PAPER_BEST[2])


def test_a_cancelled_job_stops_at_its_next_report():
    cancelled = threading.Event()

    def work(progress):
        cancelled.wait()
        progress(0.5, "Half way")
        return "finished"

    job = jobs.start("test", work)
    assert jobs.start("test", work) is job
    job.cancel()
    cancelled.set()
    job.wait()
    assert (job.cancelled, job.result, job.error) == (True, None, None)


def test_the_share_sets_the_threshold_of_the_chosen_detector_and_is_saved(app):
    data = add_data(count=39)
    model_id = add_model(data)
    app.run().segmented_control(key="detector").set_value("dbscan").run()
    app.number_input(key="share").set_value(10.0).run()
    assert app.dataframe[0].value["flagged"].sum() == 4
    assert "rank < 4" in layers(app)["scores"]["getColor"]
    saved = workspace().open_model(model_id)
    assert (saved.chosen, saved.score(data.trajectories)["flagged"].sum()) == ("dbscan", 4)


def test_search_finds_a_ship_by_name_or_says_that_none_matches(app):
    add_model(add_data())
    app.run().text_input(key="search").set_value("żó").run()
    assert app.dataframe[0].value["mmsi"].tolist() == ["999"]
    assert "selected" in layers(app)
    app.text_input(key="search").set_value("(").run()
    assert "No ship" in app.info[0].value


def test_a_map_across_the_date_line_opens_on_the_traffic(app, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    add_model(add_data(origin=(-17.5, 179.95)))
    view = json.loads(app.run().get("deck_gl_json_chart")[0].proto.json)["initialViewState"]
    assert (abs(view["longitude"]), view["latitude"]) == pytest.approx((179.95, -17.5), abs=0.05)
    assert view["zoom"] > 8


def test_the_map_says_when_a_detector_cannot_tell_random_tracks_from_the_traffic(app):
    def warns():
        return any("hardly tells" in caption.value for caption in app.run().caption)

    data = add_data(count=100)
    add_model(data)
    assert not warns()
    scribbles = random_trajectories(Scaling.fit(data.trajectories), 60, seed=3)
    columns = {
        "mmsi": scribbles.owner,
        "time": as_times(scribbles.time_s + 1e9),
        "lat": scribbles.lat,
        "lon": scribbles.lon,
    }
    chaos = open_data(workspace().add_dataset(load_frame(pl.DataFrame(columns)), "Scribbles"))
    app.session_state["open"] = {"data": chaos.id, "model": add_model(chaos), "trajectory": None}
    assert warns()


def test_a_refresh_during_which_training_ends_still_takes_up_the_model(app):
    data = add_data()
    old = add_model(data)
    job = jobs.start(("training", data.id), lambda progress: add_model(data))
    job.wait()
    app.query_params.update(data=data.id, model=old, training=data.id)
    assert app.run().session_state["open"]["model"] == job.result
    assert "training" not in app.query_params


def test_models_are_named_after_their_data_and_numbered():
    data = add_data()
    for _ in range(2):
        train_and_save(data, Settings(("dbscan",)), silent)
    first = "DBSCAN (2D, REGULAR, SIMP, K=400) on Lanes"
    assert [model.name for model in workspace().models()] == [f"{first} (2)", first]
    for model in workspace().models():
        workspace().rename_model(model.id, "Monday")
    assert [model.name for model in workspace().models()] == ["Monday", "Monday (2)"]


def test_tuning_a_model_that_another_tab_deleted_is_explained(app):
    model_id = add_model(add_data())
    app.run()
    workspace().delete_model(model_id)
    app.number_input(key="share").set_value(10.0).run()
    assert not app.exception
    assert "may have been deleted" in app.toast[0].value


def test_the_papers_first_preset_can_be_chosen_from_the_default(app):
    add_data()
    assert app.run().switch_page("pages/train.py").run().selectbox(key="train_preset").value is None
    app.selectbox(key="train_preset").set_value(PAPER_BEST[0]).run()
    assert app.pills(key="train_detectors").value == ["ae"]


def test_the_map_switches_between_the_models_of_its_data(app):
    data = add_data()
    older, newer = train_and_save(data, Settings(("som",)), silent), add_model(data)
    app.run().selectbox(key=f"model_{newer}").set_value(older).run()
    assert app.segmented_control(key="detector").options == ["SOM"]
    app.selectbox(key=f"model_{older}").set_value(newer).run()
    assert "DBSCAN" in app.segmented_control(key="detector").options


def test_the_map_stops_looking_at_a_ship_when_the_review_moves_on(app):
    def view():
        return json.loads(app.get("deck_gl_json_chart")[0].proto.json)["initialViewState"]

    add_model(data := add_data())
    app.run()
    whole = view()
    app.text_input(key="search").set_value("999").run()
    assert view() != whole
    app.switch_page("pages/review.py").query_params["case"] = next(iter(data.rows))
    app.run().switch_page("pages/map.py").run()
    assert view() == whole


def test_too_few_trajectories_are_explained_before_training(app):
    add_data(count=3)
    assert "this data has 4" in app.run().switch_page("pages/train.py").run().info[0].value
