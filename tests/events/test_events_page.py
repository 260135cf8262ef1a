import json

import numpy as np
import polars as pl
import pytest
from browsing import hover, pixels, shown, until
from playwright.sync_api import expect
from scenes import POSITIONS_ONLY, during, lane, moved, ship
from streamlit.testing.v1 import AppTest

from trajad_core.ais.loading import load_frame
from trajad_core.dashboard.events_page import event_state
from trajad_core.errors import TrajadError
from trajad_core.events.finding import find_events
from trajad_core.events.zones import read_zones
from trajad_core.paths import APP_DIR
from trajad_core.services.opened import Data, workspace

COUNT_UPLOADERS = """() => new MutationObserver(() => {
  const seen = [...document.querySelectorAll("[data-testid=stFileUploader]")].filter((e) => e.offsetParent);
  window.mostUploaders = Math.max(window.mostUploaders ?? 0, seen.length);
}).observe(document.body, { subtree: true, childList: true })"""
CABLE = {"type": "LineString", "coordinates": [[4.05, 55.87], [4.05, 55.93]]}


@pytest.fixture(autouse=True)
def data(home):
    loiters = ship(1, [(60, 3, 90), (150, 1, 90), (60, 3, 90)], north=-6)
    jumps = moved(ship(2, [(120, 12, 90)], north=3), during(60, 999), 5)
    traffic = load_frame(pl.concat([loiters, jumps, *lane(2, 120)]).select(POSITIONS_ONLY))
    workspace().remember("visited", True)
    workspace().add_dataset(traffic, "North Sea", "Simulated for a test.")


def kinds(app):
    return app.dataframe[0].value["kind"].tolist()


def test_page_lists_filters_and_says_which_rules_are_off(app):
    app.run().switch_page("pages/events.py").run()
    assert sorted(kinds(app)) == ["Jump", "Loitering"]
    assert any("no heading" in caption.value for caption in app.caption)
    app.checkbox(key="show_jump").uncheck().run()
    assert kinds(app) == ["Loitering"]
    app.text_input(key="event_search").set_value("nobody").run()
    assert "No event matches" in app.info[0].value


def test_changed_threshold_applies_and_outlives_the_session(app):
    app.run().switch_page("pages/events.py").run()
    app.number_input(key="event_loitering_minutes").set_value(200).run()
    assert kinds(app) == ["Jump"]
    stored = workspace().recall(f"event_settings/{workspace().datasets()[0].id}")
    assert stored["loitering_minutes"] == 200


def zone_file(text):
    return {"name": "zones.geojson", "mimeType": "application/geo+json", "buffer": text.encode()}


def test_upload_a_zone_and_follow_an_event_from_map_and_table(server, page):
    page.goto(server.start().url + "/events")
    table, card = shown(page.locator(".st-key-event_table")), page.locator(".st-key-selected_card")

    def loitering_dot():
        rgb, corner = pixels(page.locator(".st-key-event_map"))
        return np.argwhere((rgb == (230, 159, 0)).all(axis=2))[:, ::-1] + corner

    dot = until(page, loitering_dot, len).mean(axis=0).tolist()
    hover(page, *dot, "Stayed under 2 kn for 2 h")
    page.mouse.click(*dot)
    expect(shown(card)).to_contain_text("Stayed under 2 kn for 2 h")

    page.get_by_role("button", name="Zones").click()
    uploader = page.locator("[class*=st-key-drop_box]")
    shown(uploader).evaluate(COUNT_UPLOADERS)
    for text, answer in (("no zones", "is not GeoJSON"), (json.dumps(CABLE), "Watched in every data set")):
        shown(uploader).locator("input").set_input_files(zone_file(text))
        shown(page.get_by_text(answer))
    assert page.evaluate("mostUploaders") == 1
    page.reload()
    expect(shown(page.locator(".st-key-event_kinds"))).to_contain_text("Zone: 1")
    # The grid writes its cells out for screen readers once it has painted them.
    expect(table.get_by_role("gridcell", include_hidden=True).filter(has_text="Entered Zone")).to_have_count(
        1
    )
    table.locator(".dvn-scroller").click(position={"x": 600, "y": 49})
    expect(shown(card)).to_contain_text("Entered Zone 1 at 3.0 kn")


def test_zones_from_two_tabs_are_both_kept(app):
    def add(tab, name):
        cable = {"type": "Feature", "properties": {"name": name}, "geometry": CABLE}
        tab.file_uploader[0].set_value(("z.geojson", json.dumps(cable).encode(), "application/json")).run()

    other = AppTest.from_file(str(APP_DIR / "app.py"), default_timeout=120)
    for tab in (app, other):
        tab.run().switch_page("pages/events.py").run()
    add(other, "North")
    add(app, "South")
    assert [zone.name for zone in event_state.current_zones()] == ["North", "South"]
    app.run().multiselect(key="zones_to_remove").select("North").run()
    next(button for button in app.button if button.label == "Remove").click().run()
    assert [zone.name for zone in event_state.current_zones()] == ["South"]


def test_zones_that_could_not_be_read_back_are_not_saved(monkeypatch):
    zones = read_zones(json.dumps(CABLE))
    event_state.use_zones(zones)
    monkeypatch.setattr(event_state, "MOST_ZONES", 1)
    with pytest.raises(TrajadError, match="All zones together"):
        event_state.use_zones(zones * 2)
    assert len(event_state.current_zones()) == 1


def test_found_events_serve_the_next_start_until_what_decides_them_changes(home, monkeypatch):
    data_id, searches = workspace().datasets()[0].id, []
    monkeypatch.setattr(event_state, "find_events", lambda *given: searches.append(1) or find_events(*given))

    def after_a_restart():
        return event_state.events_of(Data(data_id, workspace().open_dataset(data_id)))

    found, again = after_a_restart(), after_a_restart()
    assert len(searches) == 1
    assert again.table.equals(found.table) and again.stays.equals(found.stays) and again.off == found.off
    event_state.use_zones(read_zones(json.dumps(CABLE)))
    assert after_a_restart().counts()["zone"] == 1
    workspace().events_path(data_id).write_bytes(b"cut off")
    assert after_a_restart().counts()["zone"] == 1
    workspace().delete_dataset(data_id)
    assert not list((home / "events").iterdir())


def test_chosen_event_gets_its_card(app):
    app.run().switch_page("pages/events.py")
    app.session_state["chosen_event"] = "jump-219000002-20240615T050000"
    assert any("jumped 5" in text.value for text in app.run().markdown)
    next(button for button in app.button if button.label == "Close").click().run()
    assert not any("jumped 5" in text.value for text in app.markdown)
