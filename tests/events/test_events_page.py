import json
from dataclasses import replace

import geopandas
import polars as pl
import pytest
import shapely
from browsing import go, settle, shown, until
from map_pages import cells_of, chosen_row, exactly, hover, layers_of, places_of, sent_to, type_into
from playwright.sync_api import expect
from scenes import POSITIONS_ONLY, during, lane, moved, ship
from streamlit.testing.v1 import AppTest

from trajad_core import engine
from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError
from trajad_core.events.settings import PRESETS
from trajad_core.paths import APP_DIR
from trajad_core.services import findings, growing, zones
from trajad_core.services.opened import Data, open_data, workspace
from trajad_core.waters.zone_files import read_zones

COUNT_UPLOADERS = """() => new MutationObserver(() => {
  const seen = [...document.querySelectorAll("[data-testid=stFileUploader]")].filter((e) => e.offsetParent);
  window.mostUploaders = Math.max(window.mostUploaders ?? 0, seen.length);
}).observe(document.body, { subtree: true, childList: true })"""
CABLE = {"type": "LineString", "coordinates": [[4.05, 55.87], [4.05, 55.93]]}


@pytest.fixture(autouse=True)
def data(home):
    loiters = ship(1, [(60, 3, 90), (150, 1, 90), (60, 3, 90)], north=-6).with_columns(
        ship_type=pl.lit("Cargo")
    )
    jumps = moved(ship(2, [(120, 12, 90)], north=3), during(60, 999), 5)
    traffic = load(
        pl.concat([loiters, jumps, *lane(2, 120)], how="diagonal").select(*POSITIONS_ONLY, "ship_type")
    )
    workspace().remember("visited", True)
    return open_data(workspace().add_dataset(traffic, "North Sea", "Simulated for a test."))


def kinds(app):
    return sorted(cells_of(app, "event_table", 0))


def test_page_lists_filters_and_says_which_rules_are_off(app):
    app.run().switch_page("pages/events.py").run()
    assert kinds(app) == ["Jump", "Loitering"]
    assert "no heading" in next(box for box in app.checkbox if box.label == "Drift: off").help
    app.checkbox(key="show_jump").uncheck().run()
    assert kinds(app) == ["Loitering"]
    app.text_input(key="event_search").set_value("nobody").run()
    assert kinds(app) == []


def test_routine_events_are_counted_and_one_click_or_a_search_away(app, data, monkeypatch):
    log = growing.events_of(data)
    log = replace(log, rated=log.rated.filter(pl.col("kind").is_in(["jump", "loitering"])))
    fishing = pl.when(kind="loitering").then(pl.lit("fishing")).otherwise("routine")
    monkeypatch.setattr(
        growing, "events_of", lambda _: replace(log, rated=log.rated.with_columns(routine=fishing))
    )
    assert kinds(app.run().switch_page("pages/events.py").run()) == ["Jump"]
    assert "**1**" in app.checkbox(key="show_routine").label
    assert kinds(app.text_input(key="event_search").set_value("219000001").run()) == ["Loitering"]
    app.text_input(key="event_search").set_value("")
    assert kinds(app.checkbox(key="show_routine").check().run()) == ["Jump", "Loitering"]


def test_changed_threshold_applies_and_outlives_the_session(app, data):
    app.run().switch_page("pages/events.py").run()
    app.number_input(key="event_loitering_minutes").set_value(200).run()
    assert kinds(app) == ["Jump"]
    assert workspace().recall(f"event_settings/{data.id}")["loitering_minutes"] == 200


def test_either_name_finds_a_meeting_and_its_card_leads_to_both_ships(app):
    legs = [(30, 10, 90), (60, 0.3, 90), (30, 10, 90)]
    pair = [
        ship(n, legs, north=0.03 * n).with_columns(name=pl.lit(name)) for n, name in ((1, "ANNA"), (2, "BO"))
    ]
    workspace().remember("data", workspace().add_dataset(load(pl.concat(pair)), "A meeting"))
    app.run().switch_page("pages/events.py").run()
    for name in ("anna", "bo"):
        assert "Rendezvous" in kinds(app.text_input(key="event_search").set_value(name).run())
    meeting = next(row for row in sent_to(app, "event_table")["rows"] if row["cells"][0] == "Rendezvous")
    app.session_state["chosen_event"] = meeting["id"]
    card = next(row for row in sent_to(app.run(), "event_table")["rows"] if row["facts"])
    links = {link["label"]: link["query"] for link in (card["cells"][1], card["links"][1])}
    assert links == {"ANNA": {"ship": "219000001"}, "BO": {"ship": "219000002"}}
    assert "other-ship" in layers_of(app, "event_map")
    assert "The other ship" in dict(sent_to(app, "event_map")["legend"])


def zone_file(text):
    return {"name": "zones.geojson", "mimeType": "application/geo+json", "buffer": text.encode()}


def test_follow_an_event_change_thresholds_and_upload_a_zone(server, page, data):
    page.goto(server.start().url + "/events")
    dot = places_of(page, exactly((230, 159, 0))).mean(axis=0).tolist()
    hover(page, *dot, "Loitering: 219000001")
    page.mouse.click(*dot)
    expect(chosen_row(page)).to_contain_text("MMSI 219000001")
    places_of(page, exactly((22, 38, 46)), lambda track: len(track) > 150)

    # A closed popover sends its old values again with the next click.
    shown(page.get_by_role("button", name="Thresholds")).click()
    shown(page.get_by_role("spinbutton", name="Silent for at least"))
    page.keyboard.press("Escape")
    page.get_by_text("Open sea", exact=True).click()
    until(page, lambda: findings.event_settings(data.id), PRESETS["open_sea"].__eq__)
    shown(page.locator(".st-key-show_gap label")).click()
    expect(page.locator(".st-key-show_gap input")).not_to_be_checked()
    settle(page)
    assert findings.event_settings(data.id) == PRESETS["open_sea"]

    # Another tab's change survives this idle one's next clicks and edits.
    findings.use_event_settings(data.id, replace(PRESETS["coastal"], jump_nm=2.5))
    shown(page.get_by_role("button", name="Thresholds")).click()
    type_into(page.get_by_role("spinbutton", name="Silent for at least"), "40")
    saved = until(page, lambda: findings.event_settings(data.id), lambda saved: saved.gap_minutes == 40)
    assert saved == replace(PRESETS["coastal"], jump_nm=2.5, gap_minutes=40)
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Zones").click()
    uploader = page.locator("[class*=st-key-drop_box]")
    shown(uploader).evaluate(COUNT_UPLOADERS)
    cable = {"type": "Feature", "properties": {"report_entry": True}, "geometry": CABLE}
    for text, answer in (
        ("no zones", page.get_by_role("alert")),
        (json.dumps(cable), page.get_by_text("1 zone")),
    ):
        shown(uploader).locator("input").set_input_files(zone_file(text))
        shown(answer)
    assert page.evaluate("mostUploaders") == 1
    page.keyboard.press("Escape")
    expect(page.locator(".row").filter(has_text="Entered Zone 1")).to_have_count(1)
    go(page, "Ships")
    expect(page.locator(".map-keys")).to_contain_text("Your zones")


def upload(tab, *files):
    tab.file_uploader[0].set_value(
        [(name, content, "application/octet-stream") for name, content in files]
    ).run()
    assert not tab.exception and not tab.error


def zone_names():
    return [zone.name for zone in zones.current_zones()]


def test_zones_from_two_tabs_are_both_kept_and_go_one_by_one(app):
    other = AppTest.from_file(str(APP_DIR / "app.py"), default_timeout=120)
    for tab in (app, other):
        tab.run().switch_page("pages/events.py").run()
    for tab, lon in ((other, 4.05), (app, 4.2)):
        upload(tab, ("z.geojson", shapely.to_geojson(shapely.Point(lon, 55.9)).encode()))
    assert zone_names() == ["Zone 1", "Zone 2"]
    next(button for button in app.button if button.label == "Remove").click().run()
    assert zone_names() == ["Zone 2"]


def test_a_projected_shapefile_loads_from_its_parts_and_a_missing_shape_is_counted(app, tmp_path):
    shapes = geopandas.GeoDataFrame(
        {"name": ["Farm", "Lost"]}, geometry=[shapely.box(4, 56, 4.1, 56.1), None], crs=4326
    )
    shapes.to_crs(32631).to_file(tmp_path / "farm.shp")
    upload(
        app.run().switch_page("pages/events.py").run(),
        *((p.name, p.read_bytes()) for p in tmp_path.glob("farm.*")),
    )
    assert zone_names() == ["Farm"]
    assert zones.current_zones()[0].area.bounds == pytest.approx((4, 56, 4.1, 56.1), abs=1e-3)
    assert "Left out 1 zone" in app.warning[0].value


def test_zones_that_could_not_be_read_back_are_not_saved(monkeypatch):
    cable = read_zones(json.dumps(CABLE))
    zones.use_zones(cable)
    monkeypatch.setattr(zones, "MOST_ZONES", 1)
    with pytest.raises(TrajadError, match="All zones together"):
        zones.use_zones(cable * 2)
    assert len(zones.current_zones()) == 1


def test_found_events_serve_the_next_start_until_what_decides_them_changes(data, monkeypatch):
    searches, search = [], engine.search

    def counted(*given, **options):
        searches.append(1)
        return search(*given, **options)

    monkeypatch.setattr(engine, "search", counted)

    def after_a_restart():
        findings._ledger.cache_clear()
        return growing.events_of(Data(data.id, workspace().open_dataset(data.id), revision=data.revision))

    found, again = after_a_restart(), after_a_restart()
    assert len(searches) == 1
    assert again.rated.equals(found.rated) and again.stays.equals(found.stays) and again.off == found.off
    zones.use_zones(read_zones(shapely.box(4.04, 55.87, 4.06, 55.93)))
    assert after_a_restart().counts()["zone"] == 1
