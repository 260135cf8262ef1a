"""Alerts, `trajad cases --name` and Review all read one ledger, however the traffic came."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import shapely
from commanding import trajad_command
from review.harbour import judge
from strait import SOUTH, UP_LON, at, nmea, ordinary, passage, soon, stopping

import trajad_core as trajad
from trajad_core.ais.loading import load
from trajad_core.cases.review.evidence import evidence_of
from trajad_core.cases.review.queue import IS_LISTED
from trajad_core.dashboard.review_page import routes, screen
from trajad_core.dashboard.review_page.view import DeskView
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.services import growing, models, opened, watched_ships
from trajad_core.services.findings import ledger_of
from trajad_core.services.history import ship_history
from trajad_core.services.models import train_and_save
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reporting import make_report
from trajad_core.services.reviewing import ledger_cases, review_of, standing_cases
from trajad_core.services.watch.alerts import delivering
from trajad_core.services.watch.health import health_of
from trajad_core.services.watched_ships import sightings
from trajad_core.services.zones import use_zones
from trajad_core.store.period import Period
from trajad_core.waters.zones import Zone
from trajad_core.workspace.ledger import Ledger
from trajad_core.workspace.verdicts import ReviewActions

RELEASED = Path(__file__).parents[1] / "workspace" / "stored" / "watched-by-0.2.0"
DAY = 1440
STOPS, COLLIDES, IS_HIT, GOES_DARK = range(219_009_001, 219_009_005)


def week():
    """One ship stops in the lane twice. One stops, resumes and collides. One waits unheard at midnight."""
    mile_east, met_at = 1 / 60 / 0.5577, 4 * DAY + 700
    dark = passage([12.0] * 50 + [0.0] * 50 + [12.0] * 100, GOES_DARK, 6 * DAY - 75)
    return pl.concat(
        [
            ordinary(0, days=7, each_day=24),
            *(passage([13.0] * 140, 219_008_000 + n, 6 * DAY - 70, lon=UP_LON + n / 50) for n in (1, 2)),
            *(stopping(day * DAY + 400, mmsi=STOPS) for day in (1, 5)),
            passage([12.0] * 60 + [0.0] * 30 + [12.0] * 16 + [0.5] * 30, COLLIDES, met_at - 105),
            passage(
                [12.0] * 31 + [0.5] * 30, IS_HIT, met_at - 30, UP_LON - 6 * mile_east, SOUTH + 0.25, 90.0
            ),
            dark.filter(~pl.col("time").is_between(at(6 * DAY - 25), at(6 * DAY + 25))),
        ]
    )


def day_of(reports, day):
    return reports.filter(pl.col("time").is_between(at(day * DAY), at((day + 1) * DAY), "left"))


def alerts_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def standing_alerts(path):
    latest = {}
    for alert in alerts_in(path):
        was_standing = latest.get(alert["case_id"], "withdrawn") != "withdrawn"
        assert was_standing == (alert["change"] != "new"), alert
        latest[alert["case_id"]] = alert["change"]
    return {case_id for case_id, change in latest.items() if change != "withdrawn"}


def brief(dataset_id, **view):
    """The screen, and the ids of its lines that have a rank."""
    drawn = screen.draw(DeskView(dataset_id, models.model_id_of(dataset_id), **view))
    ranked = r'data-case="([^"]+)" tabindex="0">\s*<label>.*?</label>\s*<span class="rank figure">\d'
    return drawn, re.findall(ranked, drawn["slots"].get("list", ""))


class Killed(BaseException):
    pass


def as_one_file(reports, inbox, watch, monkeypatch):
    reports.write_csv(inbox / "week.csv")
    save = Ledger._save

    def dying(ledger, connection, made, *rest):  # in the middle of writing the cases
        save(ledger, connection, made, *rest)
        if made:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Ledger, "_save", dying)
        watch(inbox, "--once")
    watch(inbox, "--once")


def day_by_day(reports, inbox, watch, monkeypatch):
    set_note = Ledger.set_note

    def dying(ledger, key, value):  # the cases are in the ledger, and the day does not count as searched
        if key == "searched":
            raise Killed
        set_note(ledger, key, value)

    for day in range(7):
        day_of(reports, day).write_csv(inbox / f"{day}.csv")
        if day in (1, 4):
            with monkeypatch.context() as patch, pytest.raises(Killed):
                patch.setattr(Ledger, "set_note", dying)
                watch(inbox, "--once")
        watch(inbox, "--once")


def as_a_feed(reports, inbox, watch, monkeypatch):
    """Killed once the stop before the collision has been alerted, and again in the silence at midnight."""
    alerts, sent_until = inbox.parent / "alerts.jsonl", -1
    command = [sys.executable, "-m", "trajad_core.cli", "watch", "-", "--name", "strait", "--alerts", alerts]
    for until in (4 * DAY + 680, 6 * DAY, 8 * DAY):
        part = reports.filter(pl.col("time").is_between(at(sent_until), at(until), "right"))
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as feed:
            feed.stdin.write(nmea(part))
            feed.stdin.flush()
            if until < 7 * DAY:
                dataset_id, last_s = soon(workspace().datasets)[0].id, part["time"].max().timestamp()
                soon(lambda: (health := health_of(dataset_id)) and health.clock_s == last_s)  # noqa: B023
                soon(lambda: str(COLLIDES) in alerts.read_text())
                feed.kill()
        sent_until = until
    assert feed.returncode == 0
    assert [each["change"] for each in alerts_in(alerts) if str(COLLIDES) in each["ships"]][:2] == [
        "new",
        "raised",
    ]


@pytest.mark.parametrize("feeding", [as_one_file, day_by_day, as_a_feed])
def test_alerts_the_command_and_review_agree_on_a_week_with_kills(feeding, tmp_path, monkeypatch):
    (inbox := tmp_path / "inbox").mkdir()
    alerts = tmp_path / "alerts.jsonl"

    def watch(*source):
        trajad_command("watch", *source, "--name", "strait", "--alerts", alerts)

    feeding(week(), inbox, watch, monkeypatch)
    monkeypatch.setattr(opened, "REPORTS_OPENED", 1000)  # only the last day is open, as on a busy sea
    dataset_id = workspace().datasets()[0].id
    trajad_command("cases", "--name", "strait", "--output", tmp_path / "cases.csv")
    listed = pl.read_csv(tmp_path / "cases.csv", schema_overrides={"ships": pl.String})
    assert (
        listed["case_id"].to_list() == brief(dataset_id)[1] == list(trajad.find_cases(name="strait").case_id)
    )
    assert set(listed["case_id"]) == standing_alerts(alerts)

    incidents = listed.filter(pl.col("mmsi") > 219_009_000).sort("start")
    assert [
        (set(map(int, ships.split(","))), kinds.split(",")[0])
        for ships, kinds in incidents["ships", "kinds"].rows()
    ] == [
        ({STOPS}, "stopped"),
        ({COLLIDES, IS_HIT}, "close_encounter"),
        ({STOPS}, "stopped"),
        ({GOES_DARK}, "gap"),
    ]
    for alert in alerts_in(alerts):  # its link opens that very case, with its track
        case_id = re.search("case=(.*)", alert["link"])[1]
        drawn = screen.draw(DeskView(dataset_id, case_ids=(case_id,), move="open"))
        assert (drawn["case"]["id"], bool(drawn["replay"])) == (alert["case_id"], True)


class Pager:
    title = address = "pager"

    def __init__(self):
        self.alerts = []
        self.send = self.alerts.append


def alerted(dataset_id, work=lambda: None):
    with delivering(dataset_id, [pager := Pager()], print):
        work()
    return [(alert["change"], alert["mmsi"]) for alert in pager.alerts]


def add(dataset_id, *reports):
    return alerted(dataset_id, lambda: growing.add(dataset_id, load(pl.concat(reports))))


@pytest.fixture
def strait():
    """Two days, with one stop that has been alerted. They hold too few voyages for a model."""
    dataset_id = workspace().create_dataset("strait")
    assert add(dataset_id, ordinary(0, days=2, each_day=20), stopping(600)) == [("new", STOPS)]
    return dataset_id


def act(**action):
    assert (
        routes.respond("act", json.dumps({"token": json.dumps(action)} | action).encode()).status_code == 200
    )


def test_an_import_is_listed_as_the_command_lists_its_file(tmp_path):
    week().write_parquet(path := tmp_path / "week.parquet")
    data = open_data(workspace().add_dataset(load(path), "week"))
    train_and_save(data, Settings(), silent, is_default=True)
    from_file = trajad.find_cases(path, set_aside=True)
    assert trajad.find_cases(name="week", set_aside=True)[from_file.columns].equals(from_file)


def test_a_case_is_new_in_every_tab_until_it_is_marked_as_seen_and_so_is_its_withdrawal(strait):
    drawn, (case_id,) = brief(strait)
    assert drawn["unseen"]["ids"] == brief(strait)[0]["unseen"]["ids"] == [case_id]
    act(do="seen", data_id=strait, **drawn["unseen"])
    assert brief(strait)[0]["unseen"]["ids"] == []

    use_zones([Zone("Range", shapely.box(4.3, 56.0, 4.5, 56.5))])
    assert add(strait, passage([12.0] * 60, COLLIDES, 2 * DAY, lon=4.4)) == [("new", COLLIDES)]
    act(do="seen", data_id=strait, **brief(strait)[0]["unseen"])
    use_zones([])
    assert alerted(strait, lambda: brief(strait)) == [("withdrawn", COLLIDES)]
    drawn, ranked = brief(strait)
    assert ranked == [case_id] and "No longer found after the zones" in drawn["slots"]["list"]
    act(do="seen", data_id=strait, **drawn["unseen"])
    assert "No longer found" not in brief(strait)[0]["slots"]["list"]


def test_a_new_zone_lists_the_past_without_alerting_it(strait):
    use_zones([Zone("Range", shapely.box(3.9, 56.4, 4.1, 56.45))])
    assert alerted(strait, lambda: brief(strait)) == []
    assert len(standing_cases(strait).filter(zone="Range")) == 41


def test_the_chosen_period_filters_the_list_and_a_link_still_opens_its_case(strait):
    (case_id,), second_day = brief(strait)[1], Period(at(DAY), at(2 * DAY))
    assert brief(strait, period=second_day)[1] == []
    assert brief(strait, period=second_day, case_ids=(case_id,), move="open")[0]["case"]["id"] == case_id


def test_a_case_outlives_its_reports(strait):
    workspace().keep_days(strait, 1)
    assert add(strait, ordinary(2, each_day=5)) == []
    (case_id,) = brief(strait)[1]
    assert "no longer holds" in brief(strait, case_ids=(case_id,))[0]["slots"]["charts"]
    assert "Stopped in" in make_report(open_data(strait))


def test_a_muted_ship_is_not_alerted(strait):
    act(do="mute", what="mmsi", value=str(STOPS), muted=True, data_id=strait)
    again = stopping(2 * DAY + 600), passage([12.0] * 30 + [0.0] * 90 + [12.0] * 60, COLLIDES, 2 * DAY + 100)
    assert add(strait, *again) == [("new", COLLIDES)]


def test_trying_a_model_shows_its_flags_for_review_and_changes_neither_alerts_nor_cases(strait):
    add(strait, ordinary(2, days=2, each_day=20))
    own_id, before = models.model_id_of(strait), standing_cases(strait)

    def try_another():
        data = open_data(strait)
        tried_id = train_and_save(data, Settings(("dbscan",)), silent)
        workspace().set_threshold(tried_id, "dbscan", -1e9)
        workspace().set_threshold(own_id, "habits", -1e9)
        for model_id in (own_id, tried_id):
            lines = review_of(data, model_id).cases.filter(IS_LISTED)
            held = set(lines["trajectory_ids"].explode().drop_nulls())
            assert held == set(data.trajectories.table["trajectory_id"])
        return tried_id

    assert alerted(strait, try_another) == [] and standing_cases(strait).equals(before)
    assert len(add(strait, ordinary(4, each_day=20))) <= 2  # and not all 20
    assert workspace().model(models.model_id_of(strait)).title == Settings().title


def test_a_model_that_was_chosen_is_replaced_neither_by_the_default_training_nor_by_an_early_refresh(strait):
    data = open_data(strait)
    models.choose(strait, chosen_id := train_and_save(data, Settings(("dbscan",)), silent))
    train_and_save(data, Settings(), silent, is_default=True)
    add(strait, ordinary(2, days=4, each_day=30))
    assert models.model_id_of(strait) == workspace().recall(f"model/{strait}") == chosen_id


def test_a_verdict_stays_with_its_case_and_keeps_the_figures_that_were_judged():
    reports = pl.concat([ordinary(0, days=2, each_day=20), stopping(DAY - 120, stopped_min=200)])
    dataset_id = workspace().create_dataset("strait")
    add(dataset_id, day_of(reports, 0))
    review = review_of(open_data(dataset_id))
    judge(review, review.cases.row(0, named=True), "unsure", "called the ship")
    add(dataset_id, day_of(reports, 1))
    review = review_of(open_data(dataset_id))
    case = review.cases.row(0, named=True)
    assert (case["verdict"], case["note"], case["end"] > at(DAY + 120)) == ("unsure", "called the ship", True)
    then = json.loads(review.standing.filter(kind="stopped")["figures"].item())
    now = next(json.loads(each["figures"]) for each in case["findings"] if each["kind"] == "stopped")
    assert (then["duration_s"], now["duration_s"]) == pytest.approx((60 * 60, 200 * 60), abs=300)

    judge(review, case, "normal")
    assert set(workspace().verdicts.standing()["verdict"]) == {"normal"}
    assert standing_cases(dataset_id).select("verdict", pl.col("author").is_not_null()).row(0) == (
        "normal",
        True,
    )
    again = workspace().add_dataset(load(reports.gather_every(2)), "another import")
    assert standing_cases(again)["verdict"].to_list() == ["normal"]


def test_an_id_that_is_no_mmsi_belongs_to_its_data_set():
    def numbered(lon):
        reports = pl.concat([ordinary(0, each_day=30), stopping(600)])
        reports = reports.with_columns(mmsi=pl.col("mmsi").cast(pl.Int64) % 10_000, lon=pl.col("lon") + lon)
        return workspace().add_dataset(load(reports), f"numbered {lon}")

    first, other, same_again = numbered(0), numbered(-1), numbered(0)
    review = review_of(open_data(first))
    judge(review, review.cases.row(0, named=True), "normal", "our own boat")
    ReviewActions(workspace().database).set_muted("mute", "mmsi", "9001", True, first)
    assert review_of(open_data(first)).cases["set_aside"][0] == "muted"
    review = review_of(open_data(other))
    case = review.cases.row(0, named=True)
    assert (case["mmsi"], case["rank"], case["verdict"], evidence_of(review, case).earlier) == (
        "9001",
        1,
        None,
        [],
    )
    watched_ships.watch("9001", first)
    assert [ledger_cases(each)["watched"].any() for each in (first, other)] == [True, False]
    assert sightings()["dataset_id"].to_list() == [first]
    assert ship_history("9001", other).heard["dataset_id"].to_list() == [other]
    assert standing_cases(same_again)["note"].to_list() == ["our own boat"]


def test_a_damaged_ledger_is_begun_anew_with_its_verdicts_and_alerts_nothing_again(strait):
    review = review_of(open_data(strait))
    judge(review, review.cases.row(0, named=True), "anomaly")
    before, path = standing_cases(strait), ledger_of(strait).path
    path.write_bytes(b"\0" * 100 + path.read_bytes()[100:])
    assert add(strait, passage([12.0] * 30 + [0.0] * 90 + [12.0] * 60, COLLIDES, 2 * DAY + 100)) == [
        ("new", COLLIDES)
    ]
    assert (
        standing_cases(strait)
        .filter(mmsi=str(STOPS))["case_id", "verdict"]
        .equals(before["case_id", "verdict"])
    )
    assert "was damaged" in brief(strait)[0]["slots"]["list"]


def test_a_workspace_that_0_2_watched_keeps_all_and_sends_only_the_alert_that_it_still_owed(home):
    shutil.copytree(RELEASED, home)
    (entry,) = workspace().datasets()
    assert alerted(entry.id, lambda: growing.search_changed_days(entry.id)) == [("new", 219_009_003)]
    assert standing_cases(entry.id).sort("start").select("case_id", "verdict", "note").rows() == [
        ("219009001-20250314T110100", "anomaly", "engine failure"),
        ("219009002-20250315T103100", "normal", "drill"),
        ("219009003-20250316T114000", None, None),
    ]
    assert [rule.mmsi for rule in workspace().normal_rules.all(entry.id)] == ["219009002"]
    assert workspace().mutes.all(entry.id) == [("mmsi", "219009009")]
    assert [(ship.mmsi, ship.note) for ship in workspace().watch_list.all()] == [
        ("219009008", "from the list")
    ]
    assert all(ship < 219_009_000 for _, ship in add(entry.id, ordinary(3, each_day=20)))


def test_a_stop_is_judged_again_when_the_next_days_show_that_it_lay_in_a_lane():
    dataset_id = workspace().create_dataset("strait")

    def kinds_after(reports):
        growing.add(dataset_id, load(reports))
        return [kinds[0] for kinds in ledger_cases(dataset_id).drop_nulls("rank")["kinds"]]

    assert "stopped" not in kinds_after(stopping(300))
    assert kinds_after(pl.concat([ordinary(1), ordinary(2)])) == ["stopped"]
