import json
import tempfile
import time
from datetime import date

import polars as pl
import pytest
import streamlit as st
from seas import lane_traffic
from simulated import moved, sail

from trajad_core.dashboard.views import import_form, imported
from trajad_core.errors import TrajadError
from trajad_core.services import datasets, jobs
from trajad_core.services.opened import workspace

CSV = moved(sail([12] * 40), [7], 30).with_columns(name=pl.lit("MEWA")).write_csv().encode()


@pytest.fixture
def data_page(app, monkeypatch):
    monkeypatch.setattr(imported, "_AT_ONCE_S", 60)
    monkeypatch.setattr(imported, "show_map", lambda *args, **kwargs: None)  # a coastline takes seconds
    listen_on(monkeypatch, "127.0.0.1")
    return app.run().switch_page("pages/data.py").run()


def listen_on(monkeypatch, address, *names):
    options, usual = {"server.address": address, "server.allowedHosts": ["localhost", *names]}, st.get_option
    monkeypatch.setattr(st, "get_option", lambda key: options[key] if key in options else usual(key))


def upload(page, **files):
    return (
        page.file_uploader[0]
        .set_value([(f"{name}.csv", data, "text/csv") for name, data in files.items()])
        .run()
    )


def counts(page):
    assert not page.exception
    return [metric.value for metric in page.metric]


def widget(widgets, label):
    return next(each for each in widgets if each.label == label)


def test_several_uploads_are_joined_and_accounted_for(data_page):
    assert "No data is open" in data_page.info[0].value
    header, *rows = CSV.splitlines(keepends=True)
    page = upload(data_page, a=b"".join([header, *rows[:20]]), b=b"".join([header, *rows[20:]]))
    assert counts(page) == ["39", "1", "1", "1"]
    assert any("**40** rows read = **39** kept + **1** dropped" in text.value for text in page.markdown)
    page.session_state["data_view"] = "Ships"
    wild, *_, ships = (table.value for table in page.run().dataframe)
    assert wild["time"].tolist() == ["2025-03-14 10:07:00"]
    assert ships[["name", "flag"]].to_numpy().tolist() == [["MEWA", "Poland"]]


def test_an_upload_leaves_no_file_behind_yet_can_be_imported_again(data_page, home, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    page = upload(data_page, day=CSV)
    assert not [*temporary.iterdir(), *home.rglob("*.csv")]
    assert counts(page.button(key="again").click().run())[0] == "39"
    assert [entry.name for entry in workspace().datasets()] == ["day.csv (2)", "day.csv"]


def test_a_bad_file_leaves_the_open_data(data_page):
    page = upload(upload(data_page, good=CSV), bad=b"")
    assert "is empty" in page.error[0].value
    assert counts(page)[0] == "39" and len(workspace().datasets()) == 1


def test_questions_are_asked_with_the_first_rows_and_answers_are_not_kept_for_other_files(data_page):
    content = b"mmsi,time,a,b\n1,03/04/2025 10:00,54.5,18.7\n"
    page = upload(data_page, odd=content)
    assert "latitude and longitude" in page.warning[0].value
    assert page.dataframe[0].value["a"].tolist() == ["54.5"]
    widget(page.selectbox, "Latitude").select("a")
    widget(page.selectbox, "Longitude").select("b")
    assert "day first or month first" in page.button(key="answer").click().run().warning[0].value
    widget(page.selectbox, "Date order").select("day-first")
    assert counts(page.button(key="answer").click().run())[0] == "1"
    assert workspace().open_dataset(workspace().datasets()[0].id).summary.first == "2025-04-03T10:00:00Z"
    assert (
        "day first or month first" in upload(page, next=content.replace(b"a,b", b"lat,lon")).warning[0].value
    )


def test_filters_and_splitting_apply_when_importing_again(data_page):
    page = upload(data_page, day=CSV)
    page.selectbox(key="import_area").select("A box").run()
    page.number_input(key="import_north").set_value(54.6)
    page.number_input(key="import_min_fixes").set_value(35)
    assert counts(page.button(key="again").click().run()) == ["29", "1", "0", "11"]
    assert workspace().datasets()[0].options["segmentation"]["min_fixes"] == 35

    page.selectbox(key="import_area").select("A polygon from a file").run()
    assert page.button(key="again").disabled
    ring = [[18, 54], [19, 54], [19, 54.55], [18, 54.55], [18, 54]]
    polygon = json.dumps({"type": "Polygon", "coordinates": [ring]}).encode()
    page.file_uploader(key="polygon_file").set_value(("area.geojson", polygon, "application/json")).run()
    assert counts(page.button(key="again").click().run())[0] == "14"


def test_a_folder_is_read_by_path_unless_others_can_reach_the_server(data_page, tmp_path, monkeypatch):
    (tmp_path / "days").mkdir()
    (tmp_path / "days" / "day.csv").write_bytes(CSV)
    data_page.text_input(key="path").set_value(f'"{tmp_path / "days"}"')
    assert counts(data_page.button(key="read_path").click().run())[0] == "39"
    listen_on(monkeypatch, "192.0.2.7")
    assert not data_page.run().text_input


def test_beyond_loopback_paths_are_confined_to_the_operators_folder(tmp_path, monkeypatch):
    inside, outside = tmp_path / "data", tmp_path / "data-private"
    for folder in (inside / "linked", outside):
        folder.mkdir(parents=True)
    (outside / "day.csv").touch()
    (inside / "linked" / "day.csv").symlink_to(outside / "day.csv")
    for reached_by in (["192.0.2.7"], ["127.0.0.1", "ais.example"]):
        listen_on(monkeypatch, *reached_by)
        with pytest.raises(TrajadError, match="path is off"):
            import_form.allowed_path(str(inside))

    monkeypatch.setenv(import_form.FOLDER_VARIABLE, str(inside))
    assert import_form.allowed_path("day.csv") == inside.resolve() / "day.csv"
    for typed in ("../data-private/day.csv", str(outside), "linked/day.csv", "linked"):
        with pytest.raises(TrajadError, match="outside the data folder"):
            import_form.allowed_path(typed)


def test_an_import_is_scored_without_a_further_click(data_page):
    page = upload(data_page, lanes=lane_traffic(8).write_csv().encode())
    while jobs.any_running():
        time.sleep(0.02)
    (model,) = workspace().models()
    assert model.name == "Local habits on lanes.csv"
    assert page.run().session_state["open"]["model"] == model.id


def test_a_sample_obeys_the_filters_on_screen(data_page, monkeypatch):
    monkeypatch.setattr(datasets, "ensure_a_model", lambda data: None)
    data_page.date_input(key="import_end").set_value(date(2020, 12, 1))
    data_page.button(key="sample_new_york").click().run()
    reports = workspace().open_dataset(data_page.session_state["open"]["data"]).reports
    assert reports["time"].dt.date().unique().to_list() == [date(2020, 12, 1)]


def test_a_file_is_added_to_the_open_data_once_and_read_as_the_first_was(data_page):
    day = "mmsi,time,lat,lon\n" + "".join(f"261000001,DAY/04/2025 10:0{n},54.50{n},18.7\n" for n in range(6))
    page = upload(data_page, monday=day.replace("DAY", "03").encode())
    widget(page.selectbox, "Date order").select("day-first")
    _, destination = page.button(key="answer").click().run().segmented_control
    destination.set_value("Add to this data").run()
    for said in ("Added 6 reports", "already had these"):
        assert said in upload(page, tuesday=day.replace("DAY", "04").encode()).success[0].value
        assert counts(page)[0] == "12"
    (entry,) = workspace().datasets()
    assert entry.days == {date(2025, 4, 3): 6, date(2025, 4, 4): 6}
