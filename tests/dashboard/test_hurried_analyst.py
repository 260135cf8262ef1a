"""Typing and clicking at once, and in two tabs: the dashboard does what its screen shows.

The tests share one server, and each brings a data set of its own.
"""

import re

import polars as pl
import pytest
from browsing import NO_PREPARING, Server, SlowLink, go, save_download, settle, shown, until
from map_pages import type_into
from playwright.sync_api import expect
from seas import OFF_LANE, lane_traffic
from simulated import voyage
from trained import add_model

from trajad_core.ais.loading import load
from trajad_core.features.choices import PAPER_BEST, Encoding
from trajad_core.model import file as model_file
from trajad_core.services.opened import open_data, workspace
from trajad_core.workspace.store import Workspace

# Saving waits for as long as a file exists, so that the test and not the clock decides when work ends.
HOLD = """
import os, time
from trajad_core.workspace.store import Workspace

def held(save):
    def wait_then_save(*given, **named):
        while os.path.exists({!r}):
            time.sleep(0.05)
        return save(*given, **named)
    return wait_then_save

Workspace.add_model, Workspace.add_dataset = held(Workspace.add_model), held(Workspace.add_dataset)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hurried")
    Workspace(folder / "home").remember("visited", True)
    running = Server(folder / "home").start(NO_PREPARING + HOLD.format(str(folder / "hold")))
    yield running
    running.kill()


@pytest.fixture(autouse=True)
def home(server, monkeypatch):
    monkeypatch.setenv("TRAJAD_HOME", str(server.home))
    for entry in workspace().models():
        workspace().delete_model(entry.id)
    return server.home


@pytest.fixture
def hold(home):
    (path := home.with_name("hold")).touch()
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture
def data():
    reports = pl.concat([lane_traffic(20), voyage(OFF_LANE, 999)])
    return open_data(workspace().add_dataset(load(reports), "Lanes"))


@pytest.fixture
def visit(server, page, data):
    """Opens a page on this test's data, in a new tab each time."""
    unused = [page]

    def open_tab(path):
        tab = unused.pop() if unused else page.context.new_page()
        tab.goto(f"{server.url}/{path}?data={data.id}")
        shown(tab.locator(".st-key-what_is_open").get_by_text("Lanes").first)
        return tab

    return open_tab


def field(tab, key):
    return tab.locator(f".st-key-{key} input, [class*=st-key-{key}-] input")


def titles():
    return [model.title for model in workspace().models()]


def test_train_uses_what_was_typed_just_before_or_refuses(visit, data):
    add_model(data, "dbscan", encoding=Encoding(representation="gauss", k=25))
    tab = visit("train")
    train = tab.get_by_role("button", name="Train on")
    field(tab, "train_k").fill("5000")
    train.click()
    expect(tab.get_by_role("alert").filter(has_text="Nothing was done")).to_contain_text("from 4 to 2500")

    field(tab, "train_k").fill("144")
    field(tab, "train_sigma").fill("0.25")
    train.click()
    shown(tab.locator("#real-flagged"))
    newest, _ = workspace().models()
    assert workspace().open_model(newest.id).settings.encoding == Encoding("regular", "gauss", 144, 0.25)


@pytest.mark.parametrize("held_ms", [60, 100, 150])
def test_a_held_click_just_after_typing_undoes_nothing(visit, data, held_ms):
    add_model(data, "gmm", encoding=PAPER_BEST[0])
    tab = visit("train")
    field(tab, "train_k").fill("100")
    tab.locator(".st-key-train_detectors").get_by_text("K-means", exact=True).click(delay=held_ms)
    field(tab, "train_k").fill("81")
    tab.get_by_role("button", name="Train on").click(delay=held_ms)
    shown(tab.locator("#real-flagged"))
    trained = workspace().open_model(workspace().models()[0].id).settings
    assert (trained.detectors, trained.encoding.k) == (("gmm", "kmeans"), 81)


@pytest.mark.parametrize("held_ms", [60, 100, 150])
def test_quick_clicks_on_the_detector_switch_leave_the_thresholds_alone(visit, data, held_ms):
    model_id = add_model(data, "dbscan", "som")
    tab = visit("")
    for detector, key in {"SOM": "Home", "DBSCAN": "End"}.items():
        shown(tab.get_by_role("radio", name=detector)).click()
        expect(tab).to_have_url(re.compile(f"detector={detector.lower()}"))
        shown(tab.get_by_role("slider", name="Threshold")).press(key)
        tuned = until(tab, lambda: workspace().tuning(model_id)[1], lambda saved: detector.lower() in saved)  # noqa: B023
    places = [tab.get_by_role("radio", name=name).bounding_box() for name in ("SOM", "DBSCAN")]
    for place in [*places * 4, places[0]]:
        tab.mouse.click(place["x"] + 20, place["y"] + 10, delay=held_ms)
    expect(tab).to_have_url(re.compile("detector=som"))
    shown(tab.locator("#real-flagged").filter(has_text="21"))
    assert workspace().tuning(model_id)[1] == tuned


def test_a_tab_that_is_a_run_behind_undoes_nothing(visit, data, page):
    add_model(data, "dbscan")
    link, tab = SlowLink(page), visit("train")
    tab.get_by_role("combobox", name="The paper's best settings").click()
    link.is_holding = True
    tab.get_by_role("option", name=PAPER_BEST[2].title).click()
    link.await_runs(1)
    tab.get_by_role("button", name="Train on").click(delay=100)  # with the fields as they were before
    link.release()
    shown(tab.locator("#real-flagged"))
    assert workspace().open_model(workspace().models()[0].id).settings.encoding == PAPER_BEST[2]


def test_the_address_of_a_tab_that_is_a_run_behind_ends_as_its_page_does(visit, data, page):
    add_model(data, "dbscan", "som")
    link, tab = SlowLink(page), visit("")
    shown(tab.get_by_role("radio", name="SOM")).click()
    expect(tab).to_have_url(re.compile("detector=som"))
    settle(tab)
    link.is_holding = True
    for runs, detector in enumerate(("DBSCAN", "SOM"), 1):
        tab.get_by_role("radio", name=detector).click()
        link.await_runs(runs)
    link.release()
    shown(tab.get_by_role("button", name="Tiles")).click()  # its form comes after all that was held
    expect(tab.get_by_role("textbox", name="Online tiles")).to_be_visible()
    assert "detector=som" in tab.url


def test_a_reload_keeps_the_search_and_the_period(visit, data):
    add_model(data, "dbscan")
    tab = visit("")
    type_into(tab.get_by_role("textbox", name="Search"), "26100001")
    shown(tab.get_by_text("1 to 10 of 10"))
    type_into(tab.get_by_label("To (UTC)"), "2023-11-17 12:00")
    shown(tab.get_by_text("1 to 5 of 5"))
    tab.reload()
    expect(tab.get_by_role("textbox", name="Search")).to_have_value("26100001")
    expect(tab.get_by_label("To (UTC)")).to_have_value("2023-11-17 12:00")
    shown(tab.get_by_text("1 to 5 of 5"))


def test_add_to_this_data_outlasts_a_visit_to_another_page(visit):
    tab = visit("data")
    add = tab.get_by_role("radio", name="Add to this data")
    shown(add).click()
    expect(tab.get_by_role("button", name="New York harbour")).to_have_count(0)
    go(tab, "Workspace")
    go(tab, "Data")
    expect(shown(add)).to_be_checked()


def test_two_tabs_that_train_at_once_each_get_their_own_model(visit, data, hold):
    add_model(data, "dbscan")
    tabs = {36: visit("train"), 49: visit("train")}
    for k, tab in tabs.items():
        field(tab, "train_k").fill(str(k))
        tab.get_by_role("button", name="Train on").click()
        expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    hold.unlink()
    for k, tab in tabs.items():
        expect(tab.locator(".st-key-what_is_open")).to_contain_text(f"K={k}")


def test_import_again_uses_the_dates_and_zone_on_screen(visit, tmp_path):
    (path := tmp_path / "local.csv").write_text("mmsi,time,lat,lon\n261000001,03/04/2025 10:00,54.5,18.7\n")
    tab = visit("data")
    field(tab, "path").fill(str(path))
    tab.get_by_role("button", name="Read", exact=True).click()
    shown(tab.get_by_role("combobox", name="Date order")).click()
    tab.get_by_role("option", name="Day first").click()
    tab.get_by_role("combobox", name="Time zone").fill("Europe/Warsaw")
    tab.get_by_role("option", name="Europe/Warsaw").click()
    tab.get_by_role("button", name="Import local.csv again").click()
    expect(tab.locator(".st-key-what_is_open")).to_contain_text("local.csv")
    assert workspace().open_dataset(workspace().datasets()[0].id).summary.first == "2025-04-03T08:00:00Z"


def test_a_failed_import_brings_its_message_into_view(visit, tmp_path):
    (path := tmp_path / "bad.csv").write_text("a,b\n1,2\n")
    tab = visit("data")
    tab.set_viewport_size({"width": 1366, "height": 768})
    field(tab, "path").fill(str(path))
    tab.get_by_role("button", name="Read", exact=True).click()
    message = shown(tab.get_by_text("Cannot tell which columns"))
    for section in ("Splitting into trajectories", "Filters"):  # from below, so that neither moves the other
        tab.get_by_text(section, exact=True).click()
    again = tab.get_by_role("button", name="Import bad.csv again")
    expect(again).not_to_be_in_viewport()
    tab.get_by_test_id("stMain").evaluate("page => page.scrollTo(0, 500)")
    expect(message).not_to_be_in_viewport()
    again.click()
    expect(message).to_be_in_viewport(ratio=1)


def begin_import(visit, path):
    lane_traffic(9).write_csv(path)
    tab = visit("data")
    field(tab, "path").fill(str(path))
    tab.get_by_role("button", name="Read", exact=True).click()
    expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    return tab


def test_an_import_is_followed_on_another_page_until_its_scores_show(visit, hold, tmp_path):
    tab = begin_import(visit, tmp_path / "monday.csv")
    tab.get_by_test_id("stHeader").get_by_role("link", name="Map").click()
    expect(tab.get_by_text("No model has scored this data")).to_be_visible()
    expect(tab.get_by_test_id("stProgress")).to_contain_text("Saving")
    hold.unlink()
    expect(tab.locator(".tallies")).to_contain_text("of 9")


def test_an_import_that_ends_leaves_a_dialog_open_and_shows_once_that_is_closed(visit, hold, tmp_path):
    tab = begin_import(visit, tmp_path / "tuesday.csv")
    go(tab, "Workspace")
    tab.get_by_role("button", name="Rename").first.click()
    (name := tab.get_by_role("dialog").get_by_role("textbox")).fill("Half a na")
    hold.unlink()
    until(tab, workspace().models, len)  # which are trained after the import
    tab.wait_for_timeout(1200)  # for the progress bar to ask twice more
    expect(name).to_have_value("Half a na")
    tab.keyboard.press("Escape")
    expect(tab.locator(".st-key-what_is_open")).to_contain_text("tuesday.csv")


def test_a_tab_keeps_its_detector_and_looking_saves_nothing(visit, data):
    model_id = add_model(data, "dbscan", "som")
    workspace().set_threshold(model_id, "dbscan", None)
    first, second = visit(""), visit("")
    shown(second.locator(".st-key-detector").get_by_text("SOM")).click()
    expect(second).to_have_url(re.compile("detector=som"))
    assert workspace().tuning(model_id) == ("dbscan", {})

    workspace().set_threshold(model_id, "som", 0.5)  # as a drag in the second tab does
    for key in ("Home", "End"):
        before = workspace().tuning(model_id)[1]
        first.get_by_role("slider", name="Threshold").press(key)
        tuned = until(first, lambda: workspace().tuning(model_id)[1], before.__ne__)
        settle(first)
    assert (set(tuned), tuned["som"]) == ({"dbscan", "som"}, 0.5)


def test_a_lone_flag_shows_with_its_reason_and_changes_no_model(visit, data):
    model_id = add_model(data, "dbscan", "som")
    for detector, threshold in {"som": -1e9, "dbscan": 1e9}.items():
        workspace().set_threshold(model_id, detector, threshold)
    saved, tab = workspace().tuning(model_id), visit("compare")
    tab.get_by_role("tab", name="Your trained detectors").click()
    shown(tab.get_by_text("At its threshold on the map")).click()
    shown(tab.get_by_text("Flagged by only one: 21"))
    expect(tab.locator(".grids thead th:not(:empty)")).to_have_text(["DBSCAN", "SOM"] * 2)
    tab.get_by_role("button", name="Open on the Map page").click()
    shown(tab.get_by_text(re.compile("^Flagged.*of ordinary traffic")))
    assert workspace().tuning(model_id) == saved
    tab.go_back()
    shown(tab.get_by_text("Flagged by only one: 21"))


def test_a_download_is_of_the_model_as_it_is_now_or_is_refused(visit, data):
    older = add_model(data, "dbscan")
    add_model(data, "som")
    tab = visit("workspace")
    button = shown(tab.locator(f".st-key-download_{older} button:visible"))
    workspace().set_threshold(older, "dbscan", 0.75)
    name, content = save_download(button)
    assert name.endswith(".trajad") and model_file.from_bytes(content, name).tuned == {"dbscan": 0.75}
    workspace().delete_model(older)
    button.click()
    expect(tab.get_by_test_id("stToast")).to_contain_text("deleted")


def test_a_tab_says_what_another_has_deleted_and_keeps_what_is_typed(visit, data):
    add_model(data, "som")
    model_id = add_model(data, "dbscan")
    tab = visit("train")
    field(tab, "train_k").fill("144")
    workspace().delete_model(model_id)
    field(tab, "train_k").press("Enter")
    shown(tab.get_by_text(re.compile("The model DBSCAN.* was deleted outside this tab")))
    expect(field(tab, "train_k")).to_have_value("144")

    go(tab, "Data")
    field(tab, "path").fill("half a thought")
    workspace().delete_dataset(data.id)
    tab.get_by_test_id("stHeader").get_by_role("link", name="Map").click()
    shown(tab.get_by_text(re.compile("The data set Lanes.* was deleted outside this tab")))
    expect(tab.locator(".last-typed")).to_have_text("You last typed: half a thought")


def test_old_reports_are_deleted_only_after_their_number_was_on_screen(visit, data):
    tab = visit("workspace")
    tab.locator(f".st-key-keep_{data.id} button").click()
    shown(field(tab, f"days_kept_{data.id}")).fill("2")
    tab.get_by_role("button", name="Save").click()
    shown(tab.get_by_text("15 – 21 Nov 2023 will be deleted for good"))
    assert (len(workspace().dataset(data.id).days), workspace().dataset(data.id).keep_days) == (9, None)
    tab.get_by_role("button", name="Delete them").click()
    shown(tab.get_by_text(re.compile("22 – 23 Nov 2023: .* Keeps its latest 2 days")))
