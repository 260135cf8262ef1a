"""The Review page as a hurried analyst uses it. One server serves all of these tests."""

import csv
import re
from dataclasses import replace

import harbour
import numpy as np
import polars as pl
import pytest
from browsing import NO_PREPARING, Server, go, save_download, settle, shown, until
from harbour import AWKWARD
from judging import give
from playwright.sync_api import expect
from seas import LANES, lane_traffic
from simulated import voyage

from trajad_core.ais.loading import load
from trajad_core.services import watched_ships
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reporting import make_report
from trajad_core.workspace.verdicts import ReviewActions

SCREEN, ACT = "**/review-desk/screen", "**/review-desk/act"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("review"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRAJAD_HOME", str(server.home))
        server.ids = harbour.fill(workspace())
    yield server.start(NO_PREPARING)
    server.kill()


@pytest.fixture
def desk(running, page, monkeypatch):
    """A tab on the brief of the harbour, where nothing has been judged."""
    monkeypatch.setenv("TRAJAD_HOME", str(running.home))
    for table in ("verdicts", "mutes", "normal_rules", "watch_list"):
        workspace().database.change(f"DELETE FROM {table}")
    return Tab(page, running)


class Tab:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.said, self.note, self.lines = page.locator("#said"), page.locator("#note"), page.locator(".line")

    def open(self, ids=None):
        data_id, model_id = ids or self.server.ids
        self.page.goto(f"{self.server.url}/review?data={data_id}&model={model_id or ''}")
        self.rest()
        self.listed = harbour.review((data_id, model_id)).found.drop_nulls("rank")
        self.names = self.listed["name"].fill_null(self.listed["mmsi"]).to_list()
        return self

    def rest(self):
        expect(self.page.locator(".desk")).to_have_attribute("aria-busy", "false")

    def press(self, *keys):
        """One at a time, as someone who looks at each case."""
        for key in keys:
            self.page.keyboard.press(key)
            self.rest()

    def shows(self, place):
        expect(self.page.locator(".desk")).to_have_attribute("data-shows", self.listed["case_id"][place])

    def menu(self, name):
        self.page.locator("summary", has_text=name).click()

    def another(self):
        return Tab(self.page.context.new_page(), self.server)

    def saved(self, expected):
        until(self.page, saved, lambda rows: rows == expected)


def saved():
    given = workspace().verdicts.standing().unique("decision", maintain_order=True)
    return given.select("verdict", "note").rows()


def test_the_brief_lists_cases_by_rank_dismisses_them_in_bulk_and_counts_what_is_set_aside(desk):
    ReviewActions(workspace().database).set_muted("mute", "ship_type", "Cargo", True)
    page = desk.open().page
    expect(page.locator(".brief")).to_contain_text(re.compile("15 Nov 2023 00:00 to 23 Nov.*78 ships", re.S))
    names = [name for name in desk.names if name not in AWKWARD[:2]]
    expect(desk.lines.locator("a.ship")).to_have_text(names)
    assert page.locator(".desk img, .desk .line b").count() == 0

    page.get_by_label("Tick all").check()
    desk.lines.first.get_by_role("checkbox").uncheck()
    page.locator(".bulk").get_by_role("button", name="Normal").click()
    expect(page.locator("#reviewed")).to_have_text(f"{len(names) - 1} of {len(names)} reviewed")
    desk.press("z")
    expect(desk.said).to_have_text(f"Undone: normal on {len(names) - 1} cases.")
    assert saved() == []

    of_cargo_ships = harbour.review(desk.server.ids).found.filter(ship_type="Cargo").height
    page.get_by_role("button", name=f"muted {of_cargo_ships}").click()
    expect(desk.lines).to_have_count(of_cargo_ships)
    desk.lines.get_by_role("link", name=AWKWARD[0]).first.click()
    expect(page).to_have_url(re.compile(f"/ships\\?.*ship={harbour.FIRST_ODD_SHIP}"))


def test_verdicts_given_without_a_server_are_shown_as_unsaved_and_sent_after_the_restart(desk):
    page = desk.open().page
    desk.press("j", "n")
    desk.shows(1)
    settle(page)
    page.keyboard.type("tkept")
    page.evaluate(  # Streamlit's, which takes the focus
        """new MutationObserver(() => (window.hadDialog ||= document.querySelector("[role=dialog]")))
        .observe(document.body, { subtree: true, childList: true })"""
    )
    desk.server.kill()
    try:
        page.wait_for_function("window.hadDialog && !document.querySelector('[role=dialog]')")
        page.keyboard.type(" and\na")
        expect(page.locator("#unsaved")).to_have_text("1 not saved yet")
        desk.press("b")  # meant for a next case that cannot come
        desk.menu("Export")
        page.get_by_role("button", name="CSV").click()
        expect(desk.said).to_contain_text("No connection to trajad.")
        page.close()
    finally:
        desk.server.start(NO_PREPARING)
    assert saved() == [("normal", "")]
    again = desk.another().open()
    assert saved() == [("normal", ""), ("anomaly", "kept and")]
    expect(again.lines.locator(".chip.anomaly, .chip.normal")).to_have_text(["normal", "anomaly"])


def test_a_verdict_whose_answer_is_lost_is_sent_again_and_saved_once(desk):
    page = desk.open().page
    desk.press("j")
    page.route(ACT, lambda route: (route.fetch(), route.abort()))
    desk.press("a")
    expect(page.locator(".cases .unsaved")).to_have_count(1)
    page.unroute(ACT)
    expect(page.locator("#unsaved")).to_be_hidden()
    desk.press("z")
    desk.saved([])


def test_letters_typed_before_the_next_case_shows_become_its_note_and_never_a_verdict(desk):
    page = desk.open().page
    desk.press("j")
    held = []
    page.route(SCREEN, lambda route: held.append(route))
    page.keyboard.type("antok")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("nearby tug\nb")
    expect(page.locator("#ignored")).to_have_text("B did nothing: the next case was not on screen yet.")
    page.unroute(SCREEN)  # which lets the held requests through
    desk.shows(1)
    expect(desk.note).to_have_value("ok\nnearby tug")
    assert saved() == [("anomaly", "")]


def test_an_edited_note_is_saved_by_a_reload_and_by_leaving_the_page(desk):
    page = desk.open().page
    desk.press("j", "a", "k")
    page.keyboard.type("tsecond")
    expect(page.locator("#note-state")).to_contain_text("Not saved yet")
    page.reload()
    desk.saved([("anomaly", "second")])
    desk.shows(0)
    desk.rest()
    page.keyboard.type("t thoughts")
    go(page, "Workspace")
    desk.saved([("anomaly", "second thoughts")])
    page.go_back()
    desk.shows(0)


def test_a_voyage_judged_in_two_pieces_shows_both_notes(desk):
    review = harbour.review(desk.server.ids)
    (whole,) = (
        part for part in review.subjects([review.cases.row(0, named=True)])[0] if part.kind == "trajectory"
    )
    middle_s = (whole.odd_start_s + whole.odd_end_s) / 2
    whole = replace(whole, odd_start_s=None, odd_end_s=None)
    for piece, note in (
        (replace(whole, end_s=middle_s), "Monday"),
        (replace(whole, start_s=middle_s), "Tuesday"),
    ):
        give(workspace(), piece, "anomaly", note)
    desk.open().lines.first.locator(".sentence").click()
    expect(desk.note).to_have_value("Monday\nTuesday")


def test_nothing_is_usual_a_mile_and_a_half_from_the_lane(desk):
    beside = voyage(np.array(LANES[0]) + np.array([-1, 1.2]), 1)
    page = desk.open(
        (workspace().add_dataset(load(pl.concat([lane_traffic(40), beside])), "Lane"), None)
    ).page
    page.get_by_label("Cases", exact=True).select_option("All trajectories")
    for ship, bands in (("261000000", 2), ("1", 0)):
        desk.lines.filter(has=page.get_by_role("link", name=ship, exact=True)).locator(".rank").click()
        expect(page.locator(".heading h2")).to_have_text(ship)
        expect(page.locator("path.usual[d^=M]")).to_have_count(bands)
        desk.press("Escape")


def test_undo_takes_back_the_last_action_and_names_it(desk):
    page, names = desk.open().page, desk.names
    desk.press("j", "a", "m", "z")
    expect(desk.said).to_contain_text(re.compile(f"Undone: muting .?{re.escape(names[1])}"))
    assert (saved(), workspace().mutes.all()) == ([("anomaly", "")], [])
    desk.shows(1)

    page.get_by_role("button", name="Unsure").dblclick(delay=100)
    desk.shows(2)
    desk.press("z")
    expect(desk.said).to_contain_text(re.compile(f"Undone: unsure on .?{re.escape(names[1])}"))
    assert saved() == [("anomaly", "")]

    workspace().verdicts.delete(*workspace().verdicts.standing()["id"])
    desk.press("z")
    expect(desk.said).to_contain_text("Nothing to undo: anomaly on")


def test_keys_work_after_a_filter_but_not_behind_a_menu_and_a_search_with_no_hit_shows_no_case(desk):
    page = desk.open().page
    desk.press("j")
    page.get_by_label("Verdict", exact=True).focus()
    with page.expect_response(SCREEN):
        page.get_by_label("Verdict", exact=True).select_option("to review")
    desk.rest()
    desk.press("u")
    desk.shows(1)
    desk.menu("Export")
    desk.press("a", "Escape")
    page.get_by_label("Ship", exact=True).fill("żół")
    desk.press("Enter", "b")
    desk.saved([("unsure", ""), ("bad data", "")])
    assert workspace().verdicts.standing()["name"][-1] == "Żółć"

    page.get_by_label("Ship", exact=True).fill("nobody")
    desk.press("Enter", "n")
    expect(page.get_by_text("No case passes these filters.")).to_be_visible()
    expect(page.get_by_role("button", name="Anomaly")).to_be_hidden()
    assert len(saved()) == 2


def test_a_name_finds_the_meeting_in_which_it_is_the_other_ship_and_a_rule_can_be_withdrawn(desk):
    page = desk.open((workspace().add_dataset(harbour.collision(), "Collision"), None)).page
    page.get_by_label("Ship", exact=True).fill(desk.listed["other_name"][0].lower())
    desk.press("Enter")
    expect(desk.lines.locator("a.ship")).to_have_text([desk.names[0]])
    desk.press("j", "h")
    assert [rule.mmsi for rule in workspace().normal_rules.all()] == [desk.listed["mmsi"][0]]
    desk.menu("Rules and mutes")
    page.get_by_role("button", name="Withdraw").click()
    expect(desk.said).to_contain_text("Saved: withdrawing the rule")
    assert (workspace().normal_rules.all(), saved()) == ((), [("normal", "")])


def test_an_export_holds_what_is_chosen_and_saved_at_the_click(desk):
    page = desk.open().page
    desk.press("j", "a")
    page.route(SCREEN, lambda route: route.abort())  # so this tab never hears of the other's verdict
    review = harbour.review(desk.server.ids)
    harbour.judge(review, review.cases.row(1, named=True), "anomaly", "from the other tab")
    desk.menu("Export")
    page.get_by_label("Confirmed anomalies").check()
    _, content = save_download(page.get_by_role("button", name="CSV"))
    rows = list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
    assert [row["note"] for row in rows] == ["", "from the other tab"]
    page.get_by_label("Title of the report").fill("Night watch")
    _, report = save_download(page.get_by_role("button", name="HTML report"))
    assert (b"<title>Night watch</title>" in report, report.count(b"<article")) == (True, 2)


def test_a_note_being_typed_survives_the_deletion_of_the_model_and_of_the_data(desk):
    data_id, model_id = ids = harbour.fill(workspace(), "Doomed")
    page = desk.open(ids).page
    desk.press("j")
    settle(page)
    page.keyboard.type("thalf")
    workspace().delete_model(model_id)
    shown(page.get_by_text("was deleted outside this tab"))
    page.keyboard.type(" a note")
    workspace().delete_dataset(data_id)
    go(page, "Workspace")
    go(page, "Review")
    expect(page.locator(".drafts .note")).to_have_text("half a note")
    shown(page.get_by_role("button", name="Save as unsure")).click()
    desk.saved([("unsure", "half a note")])


def test_new_cases_come_by_themselves_and_leave_the_open_case_and_its_note_alone(desk):
    data_id, _ = ids = harbour.fill(workspace(), "Growing")
    workspace().set_threshold(ids[1], "dbscan", 15)  # far above the lanes, and far below any odd ship
    page = desk.open(ids).page
    desk.press("j")
    page.keyboard.type("tstill")
    newcomer = harbour.odd_voyage(1, day=12).with_columns(mmsi=261_999_999).drop("trajectory_id")
    watched_ships.watch("261999999")
    workspace().append(data_id, load(newcomer))
    expect(page.locator(".cases .chip.new")).to_have_count(1)
    page.keyboard.type(" typing")
    desk.shows(0)
    expect(desk.note).to_have_value("still typing")
    desk.press("Enter", "Escape")
    page.get_by_role("button", name="1 not yet seen").click()
    expect(desk.lines).to_have_count(1)
    expect(desk.lines).to_contain_text("watched")
    page.get_by_role("button", name="Mark as seen").click()
    expect(desk.lines).to_have_count(0)


def test_the_map_of_a_case_replays_and_zooms_out_to_the_world(desk):
    page = desk.open().page
    desk.lines.filter(has_text=AWKWARD[1]).locator(".sentence").click()
    page.get_by_role("button", name="Whole track").click()
    expect(page.get_by_role("button", name="Close-up")).to_be_visible()
    slider, hull = page.get_by_role("slider", name="Time"), page.locator(".hull.own")
    slider.fill("0")
    expect(page.locator("#moment")).to_contain_text("16 Nov 2023 00:00 UTC")
    before = hull.bounding_box()
    slider.fill("2400")
    after = hull.bounding_box()
    assert after["x"] > before["x"] + 50 and after["y"] > before["y"] + 50  # it sails south-east
    page.locator(".stage").hover()
    page.mouse.wheel(0, 5000)
    expect(page.locator(".scale")).to_have_text("2000 nm")
    expect(
        page.locator("text.degrees", has_text="060°00′W")
        .or_(page.locator("text.degrees", has_text="090°00′W"))
        .first
    ).to_be_attached()
    expect(page.locator("text.town").nth(3)).to_be_attached()


def test_a_case_opens_on_what_happened_with_its_charts(desk):
    def shown_nm_and_min():
        bar = page.locator(".scale")
        nm_per_px = float(bar.text_content().removesuffix(" nm")) / bar.bounding_box()["width"]
        seconds = float(page.get_by_role("slider", name="Time").get_attribute("max"))
        return nm_per_px * page.locator(".stage").bounding_box()["height"], seconds / 60

    page = desk.open((workspace().add_dataset(harbour.collision(), "Collision"), None)).page
    desk.press("j")
    close_nm, close_min = shown_nm_and_min()
    assert close_nm < 3 and close_min < 15
    expect(page.locator(".timeline .time").first).to_have_text("00:20")  # they meet at 00:25
    desk.press("o")
    expect(page.locator(".timeline .time").first).to_have_text("15 Nov")
    whole_nm, whole_min = shown_nm_and_min()
    assert whole_nm > 2 * close_nm and whole_min == 50


def test_on_a_small_screen_a_banner_hides_no_control_and_a_note_is_read_whole(desk):
    desk.page.set_viewport_size({"width": 1366, "height": 768})
    ships = [str(harbour.FIRST_ODD_SHIP + number) for number in range(4)]
    watched_ships.watch("\n".join(ships))
    page = desk.open().page
    shown(page.get_by_text("On your watch list"))
    desk.press("j")
    for control in (page.get_by_role("button", name="Next"), page.locator("#moment")):
        expect(control).to_be_in_viewport(ratio=1)
    desk.note.fill("Called the master on channel 16, who reports a steering failure. " * 4)
    assert desk.note.evaluate("note => note.scrollHeight <= note.clientHeight")
    expect(page.locator(".opinions")).to_contain_text(re.compile(r"\d% of ordinary traffic scores as high"))
    go(page, "Map")
    expect(page.locator(".time-ticks")).to_be_in_viewport(ratio=0.9)


def test_the_exports_selection_outlasts_a_visit_to_another_page(desk):
    page = desk.open().page
    desk.menu("Export")
    page.get_by_label("Confirmed anomalies").check()
    go(page, "Workspace")
    go(page, "Review")
    expect(desk.lines.first).to_be_visible()
    desk.menu("Export")
    assert page.get_by_label("Confirmed anomalies").is_checked()


def test_enter_opens_the_first_case_after_review_is_clicked_in_the_top_bar(desk):
    page = desk.open().page
    go(page, "Workspace")
    go(page, "Review")
    expect(desk.lines.first).to_be_visible()
    desk.rest()
    desk.press("Enter")
    desk.shows(0)
    expect(page.locator("#moment")).to_contain_text("UTC")


# Pairs of a map's labels, pins and end marks that cover each other, and names that its edge cuts.
COLLISIONS = """(map) => {
  const sheet = map.getBoundingClientRect();
  const boxes = [...map.querySelectorAll(":not(.pin) > text, .pin circle, .start, .end, .scale, .credit")]
    .map((each) => [each.textContent || each.parentNode.textContent, each.getBoundingClientRect(), each]);
  const shared = (a, b) => Math.min(
    Math.min(a.right, b.right) - Math.max(a.left, b.left),
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
  const shown = boxes.filter(([, box]) => shared(box, sheet) > 0), isEnd = (x) => x.matches(".start, .end");
  return shown.flatMap(([text, box, one], at) => [
    ...shown.slice(0, at).filter(([, other, two]) => shared(box, other) > 2 && !(isEnd(one) && isEnd(two)))
      .map(([other]) => `${text} on ${other}`),
    ...(one.matches(".town, .zone") && (box.left < sheet.left || box.right > sheet.right) ? [text] : []),
  ]);
}"""


def test_no_label_of_a_map_covers_another_on_screen_or_in_the_report(desk):
    data_id = workspace().add_dataset(load(harbour.crowded_roads()), "Roads")
    workspace().remember(f"chart/{data_id}", "gdansk")
    watched_ships.watch("261700000\n261700010\n261700020")  # three alike are common here, and else set aside
    page = desk.open((data_id, None)).page
    assert page.locator(".stage g.pin").count() >= 3 and page.locator("text.zone").count()
    for key in ("j", "o", "Escape"):
        assert page.locator(".stage .map").evaluate(COLLISIONS) == []
        desk.press(key)
    page.set_content(make_report(open_data(data_id)))
    assert [each for drawn in page.locator(".map").all() for each in drawn.evaluate(COLLISIONS)] == []
