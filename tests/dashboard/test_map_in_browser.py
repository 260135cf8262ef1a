"""The main job in a real browser, which may not reach beyond loopback."""

import re

import numpy as np
import polars as pl
from browsing import go, guard, hover, pixels, settle, shown, until
from playwright.sync_api import expect
from seas import HOME, lane_traffic, voyage

from trajad_core.services.opened import open_data, open_run, workspace

# Training goes on for as long as a file exists, so that the test and not the clock decides when it ends.
HOLD_TRAINING = """
import os, time
from trajad_core.model import training

def held(*given, train=training.train):
    run = train(*given)
    while os.path.exists({!r}):
        time.sleep(0.05)
    return run

training.train = held
"""


def map_pixels(page):
    return pixels(page.locator(".st-key-score_map"), less_bottom_px=70)  # the legend has every colour


def flagged_pixels(page, accept):
    """Where the map shows the flagged colours, once `accept` takes those places."""

    def places():
        rgb, corner = map_pixels(page)
        return np.argwhere((rgb[..., 0] > rgb[..., 2] + 100) & (rgb[..., 1] < 170))[:, ::-1] + corner

    return until(page, places, accept)


def spans(size_px):
    return lambda places: len(places) > 50 and np.allclose(np.ptp(places, axis=0), size_px, atol=3)


def test_first_visit_shows_the_scored_sample_without_a_click(server, page):
    page.goto(server.start().url)
    counts = shown(page.locator(".counts"))
    run = open_run(open_data(workspace().datasets()[0].id), workspace().models()[0].id)
    flagged = run.table()["flagged"].sum()
    assert 11 <= flagged < 20  # the default share is 2%
    expect(counts).to_contain_text(f"{flagged} of 534")
    expect(page.locator(".st-key-what_is_open")).to_contain_text("simulated")
    flagged_pixels(page, lambda places: len(places) > 500)
    until(
        page,
        lambda: (np.abs(map_pixels(page)[0] - (222, 219, 208)).sum(axis=2) < 4).mean(),
        lambda land: land > 0.1,
    )
    assert page.locator(".st-key-ranked").bounding_box()["y"] + 35 + 5 * 28 <= 900  # five rows are in view


def test_upload_train_tune_and_click(server, page, tmp_path):
    odd = voyage([(-9, 2), (-9, 9), (-2, 9)], 999, origin=HOME).with_columns(name=pl.lit("@@=( <b>x</b>"))
    pl.concat([lane_traffic(40), odd], how="diagonal").write_csv(tmp_path / "lanes.csv")
    workspace().remember("visited", True)
    (hold := tmp_path / "hold").touch()

    # A link straight to a page, as the server's first request.
    page.goto(server.start(HOLD_TRAINING.format(str(hold))).url + "/data")
    shown(page.locator("[class*=st-key-drop_box]")).locator("input").set_input_files(tmp_path / "lanes.csv")
    shown(page.get_by_role("link", name="Train on this data"))
    expect(page.locator(".st-key-what_is_open")).to_contain_text("lanes")
    go(page, "Train")
    shown(page.get_by_role("button", name="Auto-encoder")).click()
    shown(page.get_by_text("learns to rebuild the vectors"))
    page.get_by_role("button", name="Train on 41 trajectories").click()
    expect(page.get_by_role("button", name="Cancel").first).to_be_visible()
    page.reload()  # training carries on, and the map opens when it ends
    expect(page.get_by_role("button", name="Cancel").first).to_be_visible()
    hold.unlink()
    count = shown(page.locator("#real-flagged"))
    expect(count).to_have_text("1")
    at_first = flagged_pixels(page, lambda places: len(places) > 100)

    page.get_by_role("button", name="Zoom out").click()
    odd_track = flagged_pixels(page, spans(half := np.ptp(at_first, axis=0) / 2))
    slider = page.get_by_role("slider", name="Threshold")
    box = slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"], box["y"] + box["height"] / 2, steps=5)
    expect(count).to_have_text("41")  # before the button is let go
    flagged_pixels(page, lambda places: len(places) > 2 * len(odd_track))
    page.mouse.up()
    until(page, lambda: workspace().tuning(workspace().models()[0].id)[1], bool)  # only now is it saved
    settle(page)
    slider.press("End")
    shown(page.get_by_text("Nothing is flagged at this threshold"))
    flagged_pixels(page, lambda places: len(places) == 0)
    page.get_by_role("button", name="Default").click()
    expect(count).to_have_text("1")
    odd_track = flagged_pixels(page, spans(half))  # still zoomed out

    on_the_track = odd_track[len(odd_track) * 4 // 5].tolist()
    hover(page, *on_the_track, "@@=( <b>x</b> (999)")
    page.mouse.click(*on_the_track)
    expect(shown(page.locator(".st-key-selected_card"))).to_contain_text("@\u2060@\u2060=( <b>x</b> (999)")
    expect(page).to_have_url(re.compile("trajectory=999-"))


def test_the_guard_notices_a_request_that_would_leave_loopback(chromium, server):
    context, url = chromium.new_context(), f"http://localhost:{server.port}/tile"  # not 127.0.0.1 by name
    problems = guard(context)
    context.new_page().evaluate("url => fetch(url).catch(() => {})", url)
    context.close()
    assert problems == [url]
