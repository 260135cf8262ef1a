"""The Map page in a real browser, which may not reach beyond loopback."""

import io
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from browsing import guard, settle, shown, until
from map_pages import chosen_row, exactly, hover, places_of, type_into
from PIL import Image
from playwright.sync_api import expect
from seas import lane_traffic
from simulated import HOME, voyage
from trained import add_model

from trajad_core.ais.loading import load
from trajad_core.services.opened import open_data, open_run, workspace

TILE_COLOUR = (200, 255, 200)


def is_flagged(rgb):
    return (rgb[..., 0] > rgb[..., 2] + 100) & (rgb[..., 1] < 170)


def spans(size_px):
    return lambda places: len(places) > 50 and np.allclose(np.ptp(places, axis=0), size_px, atol=3)


def train_on_lanes(count, detectors):
    """With one odd ship, which sails 7 nm north and then 7 nm east at 12 kn from midnight on 15 November."""
    odd = voyage([(-9, 2), (-9, 9), (-2, 9)], 999, origin=HOME).with_columns(name=pl.lit("@@=( <b>x</b>"))
    traffic = load(pl.concat([lane_traffic(count), odd], how="diagonal"))
    workspace().remember("visited", True)
    return add_model(open_data(workspace().add_dataset(traffic, "Lanes")), *detectors)


def px_per_nm(page):
    bar = page.locator(".map-scale")
    return bar.bounding_box()["width"] / float(bar.text_content().removesuffix(" nm"))


@pytest.fixture
def tile_server():
    """Plain green tiles. Its `asked` lists the paths fetched."""
    Image.new("RGB", (256, 256), TILE_COLOUR).save(tile := io.BytesIO(), "PNG")

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "image/png")
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(tile.getvalue())

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.painted
def test_first_visit_shows_the_scored_sample_and_says_where(server, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(server.start("pass").url)  # a process of its own, which prepares the sample as it starts
    counts = shown(page.locator(".tallies"))
    scores = open_run(open_data(workspace().datasets()[0].id), workspace().models()[0].id).table()
    assert 0.01 < scores["flagged"].mean() < 0.04  # the default share is 2%
    expect(counts).to_contain_text(f"{scores['flagged'].sum()} of {len(scores)}")
    expect(page.locator(".st-key-what_is_open")).to_contain_text("simulated")
    places_of(page, is_flagged, lambda places: len(places) > 500)
    places_of(page, exactly((222, 219, 208)), lambda land: len(land) > 40_000)
    for reason in scores.sort("score", descending=True)["reason"][:3]:
        expect(page.get_by_text(reason).first).to_be_in_viewport(ratio=1)

    expect(page.locator(".map-marks")).to_contain_text("54°30′N")
    gdynia = page.locator(".town").filter(has_text="Gdynia").locator("xpath=preceding-sibling::*[1]")
    gdynia.hover(force=True)
    expect(page.locator(".map-position")).to_have_text(re.compile(r"^54°31\.\d′N 018°3[12]\.\d′E$"))


@pytest.mark.painted
def test_tune_zoom_click_and_replay(server, page):
    model_id = train_on_lanes(40, ("dbscan",))
    page.goto(server.start().url)
    type_into(page.get_by_role("spinbutton", name="% to review"), "2")
    until(page, lambda: workspace().tuning(model_id)[1], bool)
    expect(count := page.locator("#real-flagged")).to_have_text("1")
    size_px = np.ptp(places_of(page, is_flagged, lambda at: len(at) > 100 and np.ptp(at[:, 1]) < 250), axis=0)
    assert size_px / px_per_nm(page) == pytest.approx(7, abs=0.25)

    page.get_by_role("button", name="Zoom out").click()
    odd_track = places_of(page, is_flagged, spans(size_px / 2))
    assert size_px / 2 / px_per_nm(page) == pytest.approx(7, abs=0.25)
    saved, slider = workspace().tuning(model_id), page.get_by_role("slider", name="Threshold")
    drag(page, slider, 0.5, 0.4, 0.3, 0.2, 0.1, 0)
    expect(count).to_have_text("41")  # before the button is let go
    places_of(page, is_flagged, lambda places: len(places) > 2 * len(odd_track))
    assert workspace().tuning(model_id) == saved
    page.mouse.up()
    until(page, lambda: workspace().tuning(model_id), lambda tuning: tuning != saved)
    settle(page)
    slider.press("End")
    shown(page.get_by_text("Nothing is flagged at this threshold"))
    places_of(page, is_flagged, lambda places: len(places) == 0)

    on_the_track = odd_track[len(odd_track) * 4 // 5].tolist()  # still zoomed out
    hover(page, *on_the_track, "@@=( <b>x</b> (999)")
    page.mouse.click(*on_the_track)
    expect(chosen_row(page)).to_contain_text("@@=( <b>x</b>")
    expect(page).to_have_url(re.compile("trajectory=999-"))

    type_into(page.get_by_label("From (UTC)"), "2023-11-15 00:00")
    type_into(page.get_by_label("To (UTC)"), "2023-11-15 1:10")
    shown(page.get_by_text("1 to 6 of 6"))  # ships 0, 9, 18, 27 and 36 sail that day too
    page.get_by_role("button", name="Replay").click()
    page.get_by_role("button", name="Pause").click()
    page.locator(".time-chart").click()  # half way, when the odd ship turns its corner
    expect(page.locator(".time-now")).to_have_text("2023-11-15 00:35")
    hover(page, *odd_track.min(axis=0).tolist(), "12.0 kn between its reports")


# Streamlit imports a component's module before each update. This stands in for a browser too busy to finish
# one update before the next arrives: an update then ends only when a later one has begun.
SLOW_MAP_UPDATES = """
const RealBlob = Blob;
window.Blob = class extends RealBlob {
  constructor(parts, options) {
    const slow = `export default async function (component) {
      const cleanUp = update(component);
      await new Promise((next) => { window.finishUpdate?.(); window.finishUpdate = next; });
      return cleanUp;
    }
    function update`;
    const isMap = String(parts?.[0]).includes("class SeaMap");
    super(isMap ? [parts[0].replace("export default function", slow)] : parts, options);
  }
};
"""


def drag(page, slider, *shares):
    """Press the slider at the first share of its width, and move through the others without letting go."""
    box = slider.bounding_box()
    for number, share in enumerate(shares):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        if number == 0:
            page.mouse.down()


def test_overlapping_updates_keep_the_zoom_and_the_replay(server, page):
    train_on_lanes(40, ("dbscan",))
    page.add_init_script(SLOW_MAP_UPDATES)
    page.goto(server.start().url)
    shown(page.locator(".map-scale:not(:empty)"))
    page.wait_for_function("window.finishUpdate !== undefined")
    page.get_by_role("button", name="Zoom out").click()
    zoomed_out = px_per_nm(page)
    page.get_by_role("button", name="Replay").click()
    shown(page.locator(".map-ships"))
    page.get_by_role("slider", name="Threshold").press("Home")
    shown(page.locator("#real-flagged").filter(has_text="41"))
    assert px_per_nm(page) == zoomed_out
    expect(page.get_by_role("button", name="Stop")).to_be_visible()


def test_a_long_drag_saves_nothing_until_it_ends(server, page):
    model_id = train_on_lanes(40, ("dbscan",))
    page.goto(server.start().url)
    slider, count = shown(page.get_by_role("slider", name="Threshold")), page.locator("#real-flagged")
    saved = workspace().tuning(model_id)
    drag(page, slider, *[0.9, 0.05, 0.5, 0.1] * 8, 0)  # each move changes "% to review" too
    shown(count.filter(has_text="41"))
    page.locator(".st-key-show_random input").dispatch_event("click")  # a run that no move has started
    shown(page.get_by_text("Random (simulated)"))
    expect(count).to_have_text("41")
    assert workspace().tuning(model_id) == saved
    page.mouse.up()
    until(page, lambda: workspace().tuning(model_id), lambda tuning: tuning != saved)


@pytest.mark.painted
def test_the_table_covers_all_rows_and_tabs_keep_their_own_detector(server, page, tile_server):
    model_id = train_on_lanes(70, ("dbscan", "som"))
    page.goto(server.start().url + "/?detector=som")
    shown(page.locator(".tallies"))
    first_ship = page.locator(".row a").first
    for first in ("261000000", "@@=( <b>x</b>"):
        shown(page.get_by_role("button", name="Ship")).click()
        expect(first_ship).to_have_text(first)
    expect(page.locator(".row a").nth(1)).to_have_text("261000069")

    ranked = (
        open_run(open_data(workspace().datasets()[0].id), model_id)
        .table("som")
        .sort("score", descending=True)
    )
    page.goto(f"{server.url}/?detector=som&model={model_id}&trajectory={ranked['trajectory_id'][65]}")
    expect(chosen_row(page)).to_contain_text(ranked["mmsi"][65])
    expect(chosen_row(page)).to_be_in_viewport(ratio=0.95)
    page.set_viewport_size({"width": 1440, "height": 820})  # as when a note above it is drawn late
    expect(chosen_row(page)).to_be_in_viewport(ratio=0.95)
    page.get_by_role("button", name="Close").click()
    expect(chosen_row(page)).to_have_count(0)
    shown(page.get_by_text("51 to 71 of 71"))

    workspace().set_threshold(model_id, "dbscan", 1.25)  # as another tab does
    page.get_by_role("slider", name="Threshold").press("End")
    tuned = until(page, lambda: workspace().tuning(model_id)[1], lambda tuned: "som" in tuned)
    assert tuned["dbscan"] == 1.25

    assert tile_server.asked == []
    shown(page.get_by_role("button", name="Tiles")).click()
    page.get_by_role("textbox", name="Online tiles").fill(
        f"http://127.0.0.1:{tile_server.server_port}/{{z}}/{{x}}/{{y}}.png"
    )
    page.get_by_role("textbox", name="Credit").fill("© Our own")
    page.get_by_role("button", name="Show tiles").click()
    places_of(page, exactly(TILE_COLOUR), lambda places: len(places) > 100_000)
    expect(page.locator(".map-sources")).to_contain_text("© Our own")
    zoom, column, _ = map(int, re.findall(r"\d+", tile_server.asked[0]))
    assert column / 2**zoom * 360 - 180 == pytest.approx(HOME[1], abs=1.5)


def test_clicks_work_again_after_a_restart_without_a_reload(server, page):
    train_on_lanes(70, ("dbscan", "som"))
    page.goto(server.start().url + "/?detector=som")
    shown(page.locator(".map-scale:not(:empty)"))
    first_ship = page.locator(".row a").first
    expect(first_ship).to_have_text("@@=( <b>x</b>")
    server.kill()
    expect(page.get_by_role("dialog")).to_be_visible()
    server.start()
    shown(page.get_by_role("button", name="Ship")).click(delay=100)
    expect(first_ship).to_have_text("261000000")


def test_the_guard_notices_a_request_that_would_leave_loopback(chromium, server):
    context, url = chromium.new_context(), f"http://localhost:{server.port}/tile"  # not 127.0.0.1 by name
    problems = guard(context)
    context.new_page().evaluate("url => fetch(url).catch(() => {})", url)
    context.close()
    assert problems == [url]
