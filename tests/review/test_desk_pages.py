import json

import harbour
import polars as pl
import pytest
import shapely
from judging import give
from seas import lane_traffic
from simulated import voyage
from trained import add_model

from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.cases.review.verdicts import Subject
from trajad_core.dashboard.review_page import routes, screen
from trajad_core.dashboard.review_page.view import DeskView
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.services.models import choose, train_and_save
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.zones import use_zones
from trajad_core.waters.zones import Zone

JUMPING = voyage([(0, 0), (0, 20)], 1).with_columns(pl.col("lon") + (pl.int_range(pl.len()) > 50) * 0.5)


def open_page(app, name):
    app.run().switch_page(f"pages/{name}.py").run()
    assert not app.exception
    return app


def desk(app, **view):
    """The text of what the browser gets when it asks for the screen."""
    opened = json.loads(app.get("bidi_component")[0].proto.json)["opened"]
    return " ".join(screen.draw(DeskView(**opened, **view))["slots"].values())


def test_empty_pages_say_what_to_do(app):
    assert [info.value[:11] for info in open_page(app, "workspace").info] == [
        "No data set",
        "No model is",
        "No verdict ",
    ]
    assert "No data is open" in open_page(app, "review").info[0].value


@pytest.mark.parametrize("link", [{"case": "any"}, {}], ids=["an alert's link", "a plain link"])
def test_only_an_alerts_link_opens_with_the_watchs_model_while_another_is_on_trial(app, link):
    data = open_data(workspace().add_dataset(load(lane_traffic(8)), "Lanes"))
    choose(data.id, watchs_id := add_model(data, "dbscan"))
    on_trial_id = add_model(data, "som")
    app.query_params.update(link, data=data.id)
    assert app.run().session_state["open"]["model"] == (watchs_id if link else on_trial_id)


def test_scoring_other_waters_with_a_saved_model_advises_a_retrain(app):
    _, model_id = harbour.fill(workspace())
    options = ImportOptions(segmentation=Segmentation(stay_min=60))
    elsewhere = load(lane_traffic(8, origin=(54.5, 19.9)), options)
    workspace().add_dataset(elsewhere, "Tomorrow", options=options.to_dict())
    give(workspace(), Subject.of(harbour.scored()[0].trajectories, 77), "anomaly", "kept")

    open_page(app, "workspace").button(key=f"use_{model_id}").click().run()
    retrain, segmentation = (warning.value.replace("\\", "") for warning in app.warning)
    assert "A retrain is due: 8 of 8" in retrain
    assert "Stay (min) = 150" in segmentation
    assert app.dataframe[0].value[["note", "found"]].to_numpy().tolist() == [["kept", "No match"]]
    assert "A retrain is due: 8 of 8" in desk(open_page(app, "review"))


def test_a_damaged_model_is_explained_and_can_still_be_deleted(app, home):
    _, model_id = harbour.fill(workspace())
    (home / "models" / f"{model_id}.trajad").write_bytes(b"half")
    assert "cut off" in open_page(app, "workspace").error[0].value
    assert app.button(key=f"delete_{model_id}")


@pytest.mark.parametrize("min_fixes", [5, 1000], ids=["no model", "no trajectory"])
def test_events_are_reviewed_without_a_model_or_a_trajectory(app, min_fixes):
    traffic = load(JUMPING, ImportOptions(segmentation=Segmentation(min_fixes=min_fixes)))
    assert bool(len(traffic.trajectories)) == (min_fixes == 5)
    review = harbour.review((workspace().add_dataset(traffic, "A jump"), None))
    assert "jumped" in desk(open_page(app, "review"), case_ids=(review.events["event_id"][0],))


def test_data_without_times_has_a_brief_and_any_trajectory_can_be_reviewed(app):
    lines = open_data(workspace().add_dataset(load(lane_traffic(12).select("mmsi", "lat", "lon")), "Lines"))
    train_and_save(lines, Settings(("dbscan",)), silent)
    assert "Traffic without times" in desk(open_page(app, "review"))
    for trajectory_id in list(lines.rows)[::4]:
        assert "This data has no times" in desk(app, case_ids=(trajectory_id,))


@pytest.mark.parametrize(
    ("job", "body"),
    [
        ("act", b"{"),
        ("act", b"[]"),
        ("act", b'{"token": "t", "do": "judge", "verdict": "odd", "seen_id": 0, "cases": []}'),
        ("act", b'{"token": "t", "do": "mute", "what": "name", "value": "x", "muted": true}'),
        ("screen", b'{"data_id": "x"}'),
        ("other", b"{}"),
    ],
)
def test_a_request_that_cannot_be_read_is_refused_for_good_and_saves_nothing(job, body):
    assert routes.respond(job, body).status_code == routes.NEVER_VALID
    assert (len(workspace().verdicts.standing()), workspace().mutes.all()) == (0, [])


def test_a_zone_is_called_far_only_while_no_data_set_is_of_its_sea(app):
    def warnings():
        on_events = [each.value for each in open_page(app, "events").warning]
        return len(on_events), desk(open_page(app, "review")).count("lies about")

    off_new_york = Zone("Harbour", shapely.box(-74.1, 40.3, -73.9, 40.5))
    workspace().remember("data", workspace().add_dataset(load(lane_traffic(3)), "Baltic"))
    use_zones([off_new_york])
    assert warnings() == (1, 1)
    workspace().add_dataset(load(lane_traffic(3, origin=(40.3, -73.7))), "New York")
    assert warnings() == (0, 0)
    use_zones([off_new_york, Zone("Swapped", shapely.box(54.4, 18.9, 54.6, 19.1))])
    assert warnings() == (1, 1) and "seem to be swapped" in desk(app)
