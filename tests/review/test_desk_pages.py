import harbour
import polars as pl
import shapely
from seas import lane_traffic, voyage

from trajad_core.ais.loading import load_frame
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.cases.review.verdicts import Subject
from trajad_core.dashboard.review_page.review_state import casebook_of
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.training import train_and_save


def open_page(app, name):
    app.run().switch_page(f"pages/{name}.py").run()
    assert not app.exception
    return app


def desk(app):
    return app.get("bidi_component")[0].proto.json


def test_empty_pages_say_what_to_do(app):
    assert [info.value[:11] for info in open_page(app, "workspace").info] == [
        "No data set",
        "No model is",
        "No verdict ",
    ]
    assert "No data is open" in open_page(app, "review").info[0].value


def test_scoring_other_waters_with_a_saved_model_advises_a_retrain(app):
    _, model_id = harbour.fill(workspace())
    options = ImportOptions(segmentation=Segmentation(stay_min=60))
    elsewhere = load_frame(lane_traffic(8, origin=(54.5, 19.9)), options)
    workspace().add_dataset(elsewhere, "Tomorrow", options=options.to_dict())
    workspace().verdicts.record(Subject.of(harbour.scored()[0].trajectories, 77), "anomaly", "kept")

    open_page(app, "workspace").button(key=f"use_{model_id}").click().run()
    retrain, segmentation = (warning.value.replace("\\", "") for warning in app.warning)
    assert "A retrain is due: 8 of 8" in retrain
    assert "Stay (min) = 150" in segmentation
    assert app.dataframe[0].value[["note", "found"]].to_numpy().tolist() == [["kept", "No match"]]
    assert "A retrain is due: 8 of 8" in desk(open_page(app, "review"))


def test_the_map_of_a_case_has_land_far_beyond_the_traffic():
    traffic = load_frame(lane_traffic(6))
    book = casebook_of(open_data(workspace().add_dataset(traffic, "Gulf")), None)
    assert shapely.contains_xy(book.land, 21.0, 52.2).any()  # Warsaw
    assert not shapely.contains_xy(book.land, 18.0, 56.0).any()  # the open Baltic


def test_a_damaged_model_is_explained_and_can_still_be_deleted(app, home):
    _, model_id = harbour.fill(workspace())
    (home / "models" / f"{model_id}.trajad").write_bytes(b"half")
    assert "cut off" in open_page(app, "workspace").error[0].value
    assert app.button(key=f"delete_{model_id}")


def test_the_review_page_opens_on_events_alone_and_on_data_without_times(app):
    one_ship = voyage([(0, 0), (0, 20)], 1).with_columns(pl.col("lon") + (pl.int_range(pl.len()) > 50) * 0.5)
    workspace().add_dataset(load_frame(one_ship), "A jump, and no model")
    assert not open_page(app, "review").error
    assert app.session_state["review_case"].startswith("jump-1-")

    lines = open_data(
        workspace().add_dataset(load_frame(lane_traffic(12).select("mmsi", "lat", "lon")), "Lines")
    )
    model_id = train_and_save(lines, Settings(("dbscan",)), silent)
    app.session_state["open"] = {"data": lines.id, "model": model_id, "trajectory": None}
    assert not open_page(app, "review").error
    assert app.session_state["review_case"] in lines.rows


def test_events_are_reviewed_in_data_without_a_trajectory(app):
    one_ship = voyage([(0, 0), (0, 20)], 1).with_columns(pl.col("lon") + (pl.int_range(pl.len()) > 50) * 0.5)
    traffic = load_frame(one_ship, ImportOptions(segmentation=Segmentation(min_fixes=1000)))
    workspace().add_dataset(traffic, "Too short")
    assert not len(traffic.trajectories)
    assert "jumped" in desk(open_page(app, "review"))


def test_another_model_of_the_data_takes_the_place_of_a_deleted_one(app):
    data_id, first = harbour.fill(workspace())
    second = train_and_save(open_data(data_id), Settings(("kmeans",)), silent)
    assert open_page(app, "map").session_state["open"]["model"] == second
    workspace().delete_model(second)
    assert app.run().session_state["open"]["model"] == first
