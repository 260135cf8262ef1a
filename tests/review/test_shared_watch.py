"""A server that a unit shares: signing in, and handing over a shift."""

import http.client
import json
import re
import time
from datetime import date

import harbour
import pytest
from browsing import NO_PREPARING, PATIENCE_S, Server, SlowLink, go, guard, save_download, settle, shown
from playwright.sync_api import expect

import trajad_core as trajad
from trajad_core.services import reviewing
from trajad_core.services.opened import open_data, workspace
from trajad_core.store.period import Period
from trajad_core.workspace import analysts
from trajad_core.workspace.verdicts import JudgedCase, ReviewActions

# The server notes the routes that Streamlit and trajad give it, so that a new one is walked too.
NOTE_ROUTES = """
import json, starlette.routing as routing
usual = routing.Router.__init__
def noting(router, routes=None, *others, **options):
    with open("routes.jsonl", "a") as file:
        for route in routes or ():
            print(json.dumps([route.path, sorted(getattr(route, "methods", None) or ["GET"])]), file=file)
    usual(router, routes, *others, **options)
routing.Router.__init__ = noting
"""
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("unit"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRAJAD_HOME", str(server.home))
        server.ids = harbour.fill(workspace())
    yield server.start(NO_PREPARING + NOTE_ROUTES, ["--host-name", "ais.example"], server.home)
    server.kill()


@pytest.fixture
def unit(running, monkeypatch):
    monkeypatch.setenv("TRAJAD_HOME", str(running.home))
    monkeypatch.setenv("TRAJAD_URL", running.url)
    return running


def ask(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


def cookie_from(server, link, **headers):
    return ask(server, link.removeprefix(server.url), **headers).getheader("Set-Cookie")


def test_no_route_or_socket_answers_without_a_link_that_stands(unit):
    replaced, removed = (cookie_from(unit, analysts.add(name)).partition(";")[0] for name in ("Day", "Gone"))
    cookie = cookie_from(unit, link := analysts.add("day"), **{"X-Forwarded-Proto": "https"})
    analysts.remove("gone")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
    assert link.partition("=")[2] not in (unit.home / analysts.FILE).read_text()

    routes = [json.loads(line) for line in (unit.home / "routes.jsonl").read_text().splitlines()]
    assert {"/_stcore/stream", "/files/{token}", "/review-desk/{job}"} <= {path for path, _ in routes}
    for stale in ("", replaced, removed, replaced.partition("=")[0] + "=guess"):
        for path, methods in [*routes, ("/review", ["GET"]), ("/sign-in?token=", ["GET"])]:
            for method in methods:
                assert ask(unit, re.sub("{.*?}", "any", path) or "/", method, Cookie=stale).status == 401
        assert ask(unit, "/_stcore/stream", Cookie=stale, **WEBSOCKET).status == 403
    assert ask(unit, "/", Cookie=cookie.partition(";")[0]).status == 200
    assert ask(unit, "/_stcore/stream", Cookie=cookie.partition(";")[0], **WEBSOCKET).status == 101


def test_the_first_analyst_administers_and_a_new_link_keeps_the_role():
    for name in ("Day desk", "Night desk", " day  DESK"):
        listed = trajad.analysts(add=name)["analysts"]
    assert listed == [
        {"name": "Day desk", "administrator": True},
        {"name": "Night desk", "administrator": False},
    ]
    assert trajad.analysts(remove="Day desk") == {"analysts": listed[1:]}
    with pytest.raises(trajad.TrajadError, match="no analyst"):
        trajad.analysts(remove="Day desk")


def test_two_analysts_hand_over_a_shift(unit, page, chromium):
    def review(tab):
        tab.goto(f"{unit.url}/review?data={unit.ids[0]}&model={unit.ids[1]}")
        expect(tab.locator(".line").first).to_be_visible()

    def open_case(tab, place):
        case_id = tab.locator(".line").nth(place).get_attribute("data-case")
        tab.locator(".line .sentence").nth(place).click()
        expect(tab.locator(".desk")).to_have_attribute("data-shows", case_id)

    def saved(tab, what):
        expect(tab.locator("#said")).to_contain_text(what)
        expect(tab.locator(".desk")).to_have_attribute("aria-busy", "false")

    day, other_desk = page, chromium.new_context(viewport={"width": 1366, "height": 768})
    problems, night = guard(other_desk), other_desk.new_page()
    day.goto(analysts.add("Day desk", True))
    night.goto(analysts.add("Night <desk>", False))
    workspace().remember(f"looked/{unit.ids[0]}/Night <desk>", (time.time() - 8 * 3600, None))

    review(day)
    total = day.locator(".line").count()
    for place, key in enumerate("au"):
        open_case(day, place)
        day.locator("#incident").fill("Off the lanes")
        day.keyboard.press("Enter")
        saved(day, "in Off the lanes")
        day.locator("#note").fill(f"Called on channel 1{place}")
        day.keyboard.press("Enter")
        day.keyboard.press(key)
        saved(day, "Saved: anomaly" if key == "a" else "Saved: unsure")
        day.keyboard.press("Escape")

    review(night)
    block = night.locator(".handover")
    expect(block.locator("option").first).to_contain_text("Since I last looked, ")
    expect(block.locator(".word")).to_contain_text(["Day desk", "Day desk"])
    expect(block.locator(".note")).to_have_text(["Called on channel 11", "Called on channel 10"])
    expect(block).to_contain_text(f"{total - 1} still open")
    open_case(night, 0)
    night.keyboard.press("n")
    saved(night, "Saved: normal")

    open_case(day, 0)
    said = day.locator(".said .word")
    expect(said).to_contain_text([re.compile(r"normal\s+in place of anomaly, Night <desk>"), "channel 10"])

    night.keyboard.press("Escape")
    night.locator("[data-incident]").click()
    expect(night.locator(".line")).to_have_count(2)
    night.get_by_text("Export", exact=True).click()
    night.get_by_label("The list as filtered").check()
    report = save_download(night.get_by_role("button", name="HTML report"))[1].decode()
    assert "<title>Off the lanes</title>" in report and "This report shows 2 of them" in report
    assert f"<b>{total - 2}</b>to review" in report

    for tab in (day, night):
        go(tab, "Workspace")
    expect(day.get_by_role("button", name="Delete")).to_have_count(3)
    expect(night.get_by_role("button", name="Delete")).to_have_count(0)

    rename = shown(night.get_by_role("button", name="Rename").first)
    analysts.remove("Night <desk>")
    rename.click()
    expect(night.get_by_test_id("stApp")).not_to_have_attribute("data-test-connection-state", "CONNECTED")
    night.reload()
    expect(night.get_by_text("Open your personal link")).to_be_visible()
    other_desk.close()
    assert problems == []


def test_a_tab_that_falls_behind_the_server_stays_connected(unit, page):
    def press(key):
        before = page.url
        page.keyboard.press(key)
        expect(page).not_to_have_url(before)

    link = SlowLink(page)
    page.goto(analysts.add("Day desk", True))
    page.goto(f"{unit.url}/review?data={unit.ids[0]}&model={unit.ids[1]}&detector=dbscan")
    shown(page.locator(".brief"))
    press("j")
    expect(page).to_have_url(re.compile("trajectory="))
    settle(page)
    link.is_holding = True
    for runs, key in enumerate(("j", "Escape"), 1):  # to the brief, which Streamlit's cache is about to drop
        press(key)
        link.await_runs(runs)
    link.release()
    go(page, "Workspace")


def test_the_log_tells_who_changed_what():
    review = harbour.review(harbour.fill(workspace()))
    case = review.cases.row(0, named=True)
    seen = JudgedCase(review.subjects([case])[0], None, "", 0, review.dataset_id, case["case_id"])
    steps = [("Day", "anomaly", "Dark"), ("Day", "anomaly", None), ("Night", "anomaly", None)]
    steps += [("Night", None, "Lit"), ("Day", "normal", "Lit since noon")]
    for token, (author, verdict, note) in enumerate(steps):
        ReviewActions(workspace().database, author).judge(str(token), [seen], verdict, note)
    log = workspace().verdicts.log(review.dataset_id)
    assert [(each["author"], each["verdict"], each["note"], each["replaces"]) for each in log] == [
        ("Day", "anomaly", "Dark", None),
        ("Night", "anomaly", None, None),
        ("Night", None, "Lit", None),
        ("Day", "normal", "since noon", "anomaly"),
    ]
    assert workspace().verdicts.log(review.dataset_id, log[-2]["given_s"]) == log[-1:]
    assert workspace().verdicts.log_behind(workspace().verdicts.standing()["id"].to_list()) == log


def test_a_look_ends_after_half_an_hour_away(monkeypatch):
    def last_looked_at(now_s):
        monkeypatch.setattr(reviewing, "time", type("Clock", (), {"time": lambda: now_s}))
        reviewing.note_look("data", "Day")
        return reviewing.last_looked_s("data", "Day")

    assert list(map(last_looked_at, [1000, 2000, 9000, 9500, 20_000])) == [None, None, 2000, 2000, 9500]


def test_four_analysts_on_four_periods_keep_their_data():
    data_id, _ = harbour.fill(workspace())
    days: list[date] = list(workspace().dataset(data_id).days)[:4]
    first, second = ([open_data(data_id, Period.of_days(day, day)) for day in days] for _ in range(2))
    assert len(first) == 4 and all(one is other for one, other in zip(first, second, strict=True))
