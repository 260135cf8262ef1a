"""The shell and the Train, Compare and Workspace pages, without a browser."""

import sqlite3
import threading
from contextlib import closing
from datetime import date

import numpy as np
import polars as pl
import pytest
import streamlit as st
from seas import OFF_LANE, lane_traffic
from simulated import voyage
from streamlit.testing.v1 import AppTest
from trained import add_model

from trajad_core.ais.loading import load
from trajad_core.dashboard import state
from trajad_core.dashboard.views import comparing as compared
from trajad_core.dashboard.views import saved
from trajad_core.errors import Cancelled
from trajad_core.features.choices import PAPER_BEST, Encoding
from trajad_core.machine import APP_DIR
from trajad_core.model.settings import Settings
from trajad_core.services import jobs, models
from trajad_core.services.datasets import FileSource, ImportAttempt
from trajad_core.services.opened import open_data, workspace
from trajad_core.workspace import database


def add_data(origin=(54.5, 19.0), count=30):
    odd = voyage(OFF_LANE, 999, origin=origin).with_columns(name=pl.lit("Żółć"))
    reports = pl.concat([lane_traffic(count, origin=origin), odd], how="diagonal")
    return open_data(workspace().add_dataset(load(reports), "Lanes"))


def just_trained(app):
    """The model that this tab's training gives."""
    job = app.session_state["jobs"]["training"]
    return workspace().open_model(job.result() if job else app.session_state["open"]["model"])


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
    app.pills[0].set_value(["ae"])
    app.segmented_control(key="train_dims").set_value(4).run()
    assert "2D only" in app.warning[0].value
    assert app.button(key="train").disabled


def test_a_preset_fills_the_controls_and_trains_that_setting(app):
    add_data()
    app.run().switch_page("pages/train.py").run()
    app.selectbox(key="train_preset").set_value(PAPER_BEST[2]).run()
    assert app.pills[0].value == ["ae"]
    assert any(each.value.startswith("That is 2.2") for each in app.caption)  # a tenth of 22 NM
    app.pills[0].set_value(["som"]).run()
    app.button(key="train").click().run()
    just_trained(app)
    assert workspace().open_model(workspace().models()[0].id).settings == Settings(("som",), PAPER_BEST[2])


def test_a_cancelled_job_stops_at_its_next_report():
    cancelled = threading.Event()

    def work(progress):
        cancelled.wait()
        progress(0.5, "Half way")
        return "finished"

    job = jobs.start(work, "test")
    assert jobs.start(work, "test") is job
    job.cancel()
    cancelled.set()
    with pytest.raises(Cancelled):
        job.result()


def test_a_refresh_during_which_training_ends_still_takes_up_the_model(app):
    data = add_data()
    old = add_model(data)
    job = jobs.start(lambda progress: add_model(data))
    job.wait()
    app.query_params.update(data=data.id, model=old, training=job.id)
    assert app.run().session_state["open"]["model"] == job.result()
    assert "training" not in app.query_params


def test_models_are_named_after_their_data_and_numbered():
    data = add_data()
    for _ in range(2):
        add_model(data, "dbscan", encoding=Encoding())
    first = "DBSCAN (2D, REGULAR, SIMP, K=400) on Lanes"
    assert [model.name for model in workspace().models()] == [f"{first} (2)", first]
    for model in workspace().models():
        workspace().rename_model(model.id, "Monday")
    assert [model.name for model in workspace().models()] == ["Monday", "Monday (2)"]


def test_the_papers_first_preset_can_be_chosen_from_the_default(app):
    add_data()
    assert app.run().switch_page("pages/train.py").run().selectbox(key="train_preset").value is None
    app.selectbox(key="train_preset").set_value(PAPER_BEST[0]).run()
    assert app.pills[0].value == ["ae"]


def test_too_few_trajectories_are_explained_before_training(app):
    add_data(count=3)
    assert "this data has 4" in app.run().switch_page("pages/train.py").run().info[0].value


def test_a_fault_in_a_page_reaches_the_test(app, monkeypatch):
    monkeypatch.setattr(saved, "show_datasets", lambda: 1 / 0)
    assert app.run().switch_page("pages/workspace.py").run().exception


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        ("selectbox", "train_dpd", "kmeans"),
        ("selectbox", "train_representation", "gauss"),
        ("segmented_control", "train_dims", 4),
    ],
)
def test_touching_a_setting_of_the_paper_selects_a_detector_that_uses_it(app, kind, key, value):
    add_data(count=6)
    assert app.run().switch_page("pages/train.py").run().pills[0].value == ["habits"]
    getattr(app, kind)(key=key).set_value(value).run()
    assert app.pills[0].value == ["ae"]


def test_typing_k_adds_no_detector(app):
    add_data(count=6)
    app.run().switch_page("pages/train.py").run().number_input(key="train_k").set_value(144).run()
    assert app.pills[0].value == ["habits"]


def test_a_detector_that_uses_the_setting_stays_chosen(app):
    add_data(count=6)
    app.run().switch_page("pages/train.py").run().pills[0].set_value(["habits", "som"])
    app.run().number_input(key="train_k").set_value(144).run()
    assert app.pills[0].value == ["habits", "som"]


@pytest.mark.parametrize(("leaves_out", "learnt"), [(True, 12), (False, 13)])
def test_training_from_compare_obeys_the_switch_on_train(app, monkeypatch, leaves_out, learnt):
    data = add_data(count=12)
    monkeypatch.setattr(models, "confirmed_anomalies", lambda data: np.arange(13) == 12)
    monkeypatch.setattr(compared, "TO_COMPARE", Settings(("dbscan",)))
    app.run().switch_page("pages/train.py").run().checkbox(key="leave_out_confirmed").set_value(leaves_out)
    app.session_state["compare_view"] = "Your trained detectors"
    app.run().switch_page("pages/compare.py").run().button(key="train_several").click().run()
    assert (len(data.trajectories), len(just_trained(app).calibrations["dbscan"].real)) == (13, learnt)


def test_the_model_menu_leads_with_what_tells_models_apart():
    data = add_data(count=6)
    for detector, k in [("dbscan", 25), ("dbscan", 36), ("dbscan", 36), ("som", 25)]:
        add_model(data, detector, encoding=Encoding(k=k))
    workspace().rename_model(workspace().models()[-1].id, "Monday")
    st.session_state["open"] = {"model": None}
    assert list(state.model_labels(data).values()) == [
        "4. SOM, 2D, REGULAR, SIMP, K=25",
        "3. DBSCAN, K=36 (2)",
        "2. DBSCAN, K=36",
        "1. Monday",
    ]


def test_a_saved_field_writes_only_when_edited_and_follows_other_tabs():
    def page():
        import streamlit as st

        from trajad_core.dashboard import actions
        from trajad_core.services.opened import workspace

        for name in ("gap", "speed"):
            saved = workspace().recall(name, 1)
            st.number_input(
                name,
                value=saved,
                **actions.on_edit(name, saved, lambda new, name=name: workspace().remember(name, new)),
            )

    first, second = (AppTest.from_function(page, default_timeout=120).run() for _ in range(2))
    first.number_input[0].set_value(5).run()
    second.number_input[1].set_value(7).run()
    assert (workspace().recall("gap"), workspace().recall("speed")) == (5, 7)
    assert [field.value for tab in (first, second) for field in tab.run().number_input] == [5, 7, 5, 7]


def test_a_period_narrows_every_page_and_is_in_the_link(app):
    data = add_data(count=27)  # three ships on each of nine days, and one more on the first
    app.run().switch_page("pages/train.py").run()
    app.date_input[0].set_value(date(2023, 11, 22))
    assert app.button(key="open_period").click().run().button(key="train").label == "Train on 6 trajectories"
    assert app.query_params["period"] == "2023-11-22_2023-11-23"
    app.date_input[0].set_value(date(2024, 1, 1))
    assert "no report" in app.button(key="open_period").click().run().warning[0].value
    assert (
        app.button(key="reset_period").click().run().button(key="train").label == "Train on 28 trajectories"
    )
    assert len(data.trajectories) == 28


@pytest.mark.parametrize("script", sorted(path.name for path in (APP_DIR / "pages").glob("*.py")))
def test_every_page_opens_on_a_data_set_without_reports(app, script):
    workspace().create_dataset("A feed that has not spoken yet")
    app.run().switch_page(f"pages/{script}").run()
    assert not app.exception and not app.error


def test_an_emptied_database_is_offered_its_backup(app, home):
    data = add_data(count=6)
    with closing(sqlite3.connect(home / "workspace.sqlite")) as connection:
        database.make_backup(home, connection)
    (home / "workspace.sqlite").write_bytes(b"")
    assert "Restore the backup" in app.run().button(key="restore").label
    assert app.button(key="restore").click().run().session_state["open"]["data"] == data.id
    assert not app.error and workspace().datasets()[0].name == "Lanes"


def test_a_tab_follows_a_refresh_unless_it_chose_the_older_model(app):
    data = add_data(count=6)
    old = add_model(data)
    app.run().switch_page("pages/workspace.py").run()
    workspace().remember(f"successor/{data.id}/{old}", new := add_model(data))
    assert app.run().session_state["open"]["model"] == new
    assert app.button(key=f"use_{old}").click().run().run().session_state["open"]["model"] == old


def test_an_import_that_ends_does_not_change_the_data_under_review(app):
    other, reviewed = add_data(count=2), add_data(count=3)
    app.run().switch_page("pages/review.py").run()
    job = jobs.start(lambda progress: ImportAttempt(FileSource.of_path(APP_DIR), data_id=other.id))
    job.wait()
    app.session_state["jobs"]["import"] = job
    assert app.run().session_state["open"]["data"] == reviewed.id
    assert app.button(key="show_import").click().run().session_state["open"]["data"] == other.id
