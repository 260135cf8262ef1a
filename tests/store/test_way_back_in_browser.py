"""Taking files out, the questions about dates and waters, and undoing removals, with double clicks."""

import json
import random
from datetime import timedelta

import polars as pl
import pytest
from browsing import go, settle, shown
from crossings import daily, flip, sailing
from playwright.sync_api import expect

from trajad_core.ais.loading import load
from trajad_core.services import watched_ships
from trajad_core.services.opened import workspace
from trajad_core.services.zones import current_zones

DAYS = daily(sailing(261000001, hours=96).with_columns(sog=5.2, cog=90.0))


@pytest.fixture
def data_id(tmp_path, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    for number, day in enumerate(DAYS):
        day.write_csv(tmp_path / f"day *{number}*.csv")
    data_id = workspace().add_dataset(load(sorted(tmp_path.glob("*.csv"))), "Atlantic crossing, March")
    workspace().remember("visited", True)
    workspace().remember("data", data_id)
    return data_id


def press(page, name):
    shown(page.get_by_role("button", name=name)).click()


def test_wrong_dates_are_asked_about_and_their_file_is_taken_out(page, server, data_id, tmp_path):
    workspace().keep_days(data_id, 3)
    DAYS[3].with_columns(pl.col("time") + timedelta(days=61)).write_csv(wrong := tmp_path / "swapped.csv")
    sailing(219000001, hours=5, lat=55).write_csv(far := tmp_path / "far.csv")
    page.goto(f"{server.start().url}/data")
    shown(page.get_by_role("tab", name="Rows")).click()
    shown(page.get_by_text("The data set keeps only its latest days."))
    shown(page.get_by_text("Add to this data")).click()
    shown(page.get_by_text("lacks is added"))
    page.locator("input[type=file]").first.set_input_files(far)
    shown(page.get_by_text("far.csv is from other waters"))
    press(page, "Add it all the same")
    shown(page.get_by_text("Left out: 30 rows (older than the days kept)"))
    page.locator("input[type=file]").first.set_input_files(wrong)
    shown(page.get_by_text("Are those dates right?"))

    go(page, "Workspace")
    press(page, "No, take a file out")
    shown(page.get_by_text("day *1*.csv"))
    page.get_by_role("button", name="Take out").first.dblclick()
    shown(page.get_by_text("Take swapped.csv out?"))
    shown(page.get_by_role("button", name="Take it out")).dblclick()
    shown(page.get_by_text("Took out swapped.csv, with 144 reports"))
    store = workspace().store(data_id)
    flip(store.folder / store.manifest.pieces("hours")[0].path, random.Random(0))
    press(page, "Check and repair")
    # Work in the background may meet the file first, and mend it.
    dialog = page.get_by_role("dialog")
    shown(dialog.get_by_text("No report was lost").or_(dialog.get_by_text("Every file is sound")))
    assert "No report was lost" in workspace().store(data_id).manifest.damage[-1]
    page.keyboard.press("Escape")
    expect(page.get_by_text("Are those dates right?")).to_have_count(0)
    assert workspace().dataset(data_id).counts["reports"] == 3 * 144


def test_removing_all_watched_ships_and_replacing_a_zone_can_be_undone(page, server, data_id, tmp_path):
    watched_ships.watch("\n".join(f"{219_000_000 + number}, note {number}" for number in range(12)))
    before = workspace().watch_list.all()
    page.goto(f"{server.start().url}/ships")
    press(page, "Watch list")
    shown(page.get_by_role("button", name="Remove all 12 found")).dblclick()
    shown(page.get_by_text("Removed 12 ships."))
    press(page, "Undo")
    shown(page.get_by_text("Watching 12 ships."))
    assert workspace().watch_list.all() == before
    page.keyboard.press("Escape")

    def drop_cable(lat):
        line = {"type": "LineString", "coordinates": [[-58, lat], [-57, lat]]}
        feature = {"type": "Feature", "properties": {"name": "Cable"}, "geometry": line}
        (path := tmp_path / f"{lat}.geojson").write_text(json.dumps(feature))
        settle(page)
        page.locator("input[type=file]").set_input_files(path)

    go(page, "Events")
    press(page, "Zones")
    shown(page.get_by_text("Add a chart, or polygons"))
    drop_cable(29)
    shown(page.get_by_text("Watched in every data set: 1 zone."))
    first = current_zones()
    drop_cable(31)
    shown(page.get_by_text('has replaced the zone "Cable"'))
    press(page, "Undo")
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    assert current_zones() == first
    drop_cable(32)
    press(page, "Keep both")
    shown(page.get_by_text("Watched in every data set: 2 zones."))
    assert current_zones()[0] == first[0]
