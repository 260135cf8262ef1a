import json
import re
from dataclasses import replace
from datetime import date

import geopandas
import polars as pl
import pytest
import shapely
from browsing import go, save_download, shown, until
from map_pages import cells_of, layers_of, sent_to, type_into
from playwright.sync_api import expect
from scenes import POSITIONS_ONLY, lane
from simulated import during, moved, ship
from streamlit.testing.v1 import AppTest

from trajad_core import engine
from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError
from trajad_core.events.settings import PRESETS
from trajad_core.machine import APP_DIR
from trajad_core.services import findings, growing, zones
from trajad_core.services.opened import Data, open_data, workspace
from trajad_core.services.waters import logs_of
from trajad_core.store.period import Period
from trajad_core.waters.zone_files import read_zones
from trajad_core.waters.zones import Zone
from trajad_core.workspace.ledger import Ledger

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


def trends(app):
    (html,) = (each.proto.body for each in app.get("html") if 'class="trends"' in each.proto.body)
    return re.findall(r'class="trend( stands-out)?"[^>]*><p><b>(.*?)</b> <span>(.*?)<', html)


def test_changed_threshold_applies_and_outlives_the_session(app, data):
    app.run().switch_page("pages/events.py").run()
    assert growing.events_of(data).counts()["loitering"] == 1
    app.number_input(key="event_loitering_minutes").set_value(200).run()
    assert findings.event_log(data.id).counts()["loitering"] == 0
    assert workspace().recall(f"event_settings/{data.id}")["loitering_minutes"] == 200


def test_a_day_is_set_against_the_same_hours_of_the_days_before(app):
    """A ship crosses each morning and each evening. On the last morning nine do, and a day is missing."""
    starts = [1440 * day + minute for day in (0, 1, 2, 4, 5) for minute in (0, 900)]
    starts += [1440 * 6 + 20 * n for n in range(9)]
    tracks = [ship(n, [(30, 12, 90)], start=start, every_s=120) for n, start in enumerate(starts)]
    workspace().remember("data", workspace().add_dataset(load(pl.concat(tracks)), "A week"))
    link, far = shapely.LineString([(4.1, 55.9), (4.1, 56.1)]), shapely.box(14, 56, 14.1, 56.1)
    zones.use_zones([Zone("Far", far), replace(read_zones(link)[0], name="Link")])
    app.run().switch_page("pages/events.py").run()
    busy = [(" stands-out", "9 ships", "usually 1"), (" stands-out", "9 crossings", "usually 1")]
    assert trends(app) == [*busy, ("", "0 cases", "usually 0")]
    assert cells_of(app, "zone_table", 0) == ["Link", "Far"] and "about 310 nm" in app.warning[0].value

    last_day = open_data(workspace().recall("data"), Period.of_days(date(2024, 6, 21), date(2024, 6, 21)))
    assert len(last_day.trajectories) == 9 and len(logs_of(last_day).visits) == 19

    next(box for box in app.selectbox if box.label == "Zone").set_value("Link").run()
    assert trends(app)[:2] == busy and not app.warning
    assert cells_of(app, "log_table", 0) == [str(219_000_018 - n) for n in range(19)]
    app.session_state["chosen_visit"] = sent_to(app, "log_table")["rows"][0]["id"]
    assert "visit" in layers_of(app.run(), "waters_map")

    next(box for box in app.selectbox if box.label == "Role").set_value("restricted").run()
    assert [zone.role for zone in zones.current_zones()] == ["restricted", "restricted"]
    assert trends(app)[-1][1] == "9 cases"


def zone_file(text):
    return {"name": "zones.geojson", "mimeType": "application/geo+json", "buffer": text.encode()}


def test_change_thresholds_upload_a_zone_and_review_its_cases(server, page, data):
    page.goto(server.start().url + "/events")

    # A closed popover sends its old values again with the next click.
    shown(page.get_by_role("button", name="Thresholds")).click()
    shown(page.get_by_role("spinbutton", name="Silent for at least"))
    page.keyboard.press("Escape")
    page.get_by_text("Open sea", exact=True).click()
    until(page, lambda: findings.event_settings(data.id), PRESETS["open_sea"].__eq__)
    shown(page.get_by_role("button", name="Review its cases")).click()
    shown(page.locator("#listed"))
    go(page, "Events")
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
    shown(page.locator(".row").filter(has_text="Zone 1")).click()
    shown(page.locator(".row").filter(has_text="219000001"))
    page.get_by_role("button", name="Review its cases").click()
    expect(page.locator(".tally")).to_contain_text("1 case in Zone 1")
    page.get_by_text("Back to all cases").click()
    page.get_by_label("Kind").select_option("jump")
    page.get_by_label("Cases", exact=True).select_option("Full log")
    expect(page.locator(".line .name")).to_have_text(["219000002"])
    page.get_by_text("Export", exact=True).click()
    expect(page.locator("label", has_text="Its events, a row each")).to_contain_text("1 event")
    page.get_by_text("Its events, a row each").click()
    _, content = save_download(page.get_by_role("button", name="CSV"))
    assert pl.read_csv(content)["kind", "mmsi"].rows() == [("jump", 219_000_002)]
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
        monkeypatch.setattr(findings, "_ledger", Ledger)
        return growing.events_of(Data(data.id, workspace().open_dataset(data.id), revision=data.revision))

    found, again = after_a_restart(), after_a_restart()
    assert len(searches) == 1
    assert again.rated.equals(found.rated) and again.stays.equals(found.stays) and again.off == found.off
    zones.use_zones(read_zones(shapely.box(4.04, 55.87, 4.06, 55.93)))
    assert after_a_restart().counts()["zone"] == 1
