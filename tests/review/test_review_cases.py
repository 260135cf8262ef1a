"""Verdicts on cases, and the evidence and drawings of one case."""

import re
import shutil
from pathlib import Path

import harbour
import numpy as np
import polars as pl
import pytest
import shapely
from seas import lane_traffic
from simulated import FIRST_DAY_S, ship, voyage

from trajad_core.ais.loading import load
from trajad_core.cases.drawings.backdrop import Room, draw_backdrop
from trajad_core.cases.drawings.case_map import draw_map, sheet_of
from trajad_core.cases.drawings.sheet import TO_EXPLORE, WIDTH, Sheet
from trajad_core.cases.drawings.timeline import HEIGHT, draw_timeline, replay
from trajad_core.cases.listing import NormalRule
from trajad_core.cases.review.evidence import evidence_of
from trajad_core.cases.review.queue import ALL_TRAJECTORIES, FLAGGED, IS_LISTED, Filter, Queue
from trajad_core.cases.review.verdicts import Subject, verdict_table, verdicts_of
from trajad_core.dashboard.review_page import screen
from trajad_core.dashboard.review_page.view import DeskView
from trajad_core.services.datasets import prepare_first_visit
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reviewing import review_of
from trajad_core.services.zones import use_zones
from trajad_core.waters.zones import Zone
from trajad_core.workspace.verdicts import JudgedCase, ReviewActions

RELEASED = Path(__file__).parents[1] / "workspace" / "stored" / "workspace1-model1-data1"
RANGE = Zone("Range", shapely.box(18.98, 54.4, 19.02, 54.6))
RESERVE = Zone("Reserve", shapely.box(19.03, 54.45, 19.06, 54.55))


def added(reports):
    return workspace().add_dataset(load(reports), "Test"), None


def gap_of(review):
    return review.cases.filter(pl.col("kinds").list.contains("gap")).row(0, named=True)


def test_a_confirmed_event_marks_its_voyage_and_a_dismissed_one_does_not_clear_it():
    ids = harbour.fill(workspace())
    review = harbour.review(ids)
    gap, trajectories = gap_of(review), review.book.trajectories
    for verdict, on_voyages in (("normal", []), ("anomaly", [(harbour.SILENT_SHIP, "anomaly")])):
        harbour.judge(harbour.review(ids), gap, verdict)
        standing = workspace().verdicts.standing()
        voyages = trajectories.table.hstack(verdicts_of(trajectories, standing)).drop_nulls("verdict")
        assert voyages.select("mmsi", "verdict").rows() == on_voyages
        assert harbour.review(ids).cases.drop_nulls("verdict")["case_id"].to_list() == [gap["case_id"]]


def test_every_trajectory_has_one_line_also_if_a_case_of_two_ships_holds_it():
    prepare_first_visit()
    data, model_id = open_data(workspace().datasets()[0].id), workspace().models()[0].id
    review = review_of(data, model_id)
    meeting = review.cases.filter(pl.col("trajectory_ids").list.len() > 1).row(0, named=True)
    harbour.judge(review, meeting, "anomaly")
    review = review_of(data, model_id)
    for scope, voyages in {
        ALL_TRAJECTORIES: review.voyages,
        FLAGGED: review.voyages.filter("flagged"),
    }.items():
        listed = Queue.of(review.cases, Filter(scope)).listed
        assert sorted(listed["trajectory_id"]) == sorted(voyages["trajectory_id"])
        assert sorted(listed.filter(verdict="anomaly")["trajectory_id"]) == sorted(meeting["trajectory_ids"])
        assert {review.case(each)["verdict"] for each in listed.filter(verdict="anomaly")["case_id"]} == {
            "anomaly"
        }


def test_a_verdict_of_the_release_shows_on_the_case_that_holds_its_trajectory(home):
    shutil.copytree(RELEASED, home)
    review = harbour.review((workspace().datasets()[0].id, workspace().models()[0].id))
    judged = review.cases.filter(IS_LISTED).drop_nulls("verdict")
    last = review.book.trajectories.table["trajectory_id"][-1]
    assert judged.select("trajectory_ids", "verdict", "note").rows() == [([last], "anomaly", "Żółć")]


def test_a_dismissed_case_that_gains_an_event_is_to_be_reviewed_again_and_is_deleted_as_one():
    ids = added(voyage([(-5, 0), (5, 0)], 1))
    use_zones([RANGE])
    review = harbour.review(ids)
    harbour.judge(review, review.cases.row(0, named=True), "normal", "cleared")
    assert harbour.review(ids).cases.filter("is_case").select("verdict", "in_part").rows() == [
        ("normal", False)
    ]

    use_zones([RANGE, RESERVE])
    review = harbour.review(ids)
    (case,) = review.cases.filter("is_case").to_dicts()
    assert (len(case["event_ids"]), case["verdict"], case["in_part"], case["note"]) == (
        2,
        "normal",
        True,
        "cleared",
    )
    assert review.case(case["event_ids"][1]) == case
    harbour.judge(review, case, "anomaly", "both")
    given = verdict_table(workspace().verdicts.standing())
    assert given.select("verdict", "note", "reason").rows() == [("anomaly", "both", case["sentence"])]
    workspace().verdicts.delete(*given["id"])
    assert workspace().verdicts.standing().is_empty()


def test_a_case_shows_earlier_verdicts_on_its_ship_and_a_rule_sets_only_true_repeats_aside():
    use_zones([RANGE, Zone("Far", shapely.box(18.98, 54.65, 19.02, 54.7))])
    one, two = 261_000_001, 261_000_002
    monday = harbour.review(added(voyage([(-5, 0), (5, 0)], one)))
    case = monday.cases.row(0, named=True)
    rule = NormalRule(str(one), case["kinds"][0], case["lat"], case["lon"], evidence_of(monday, case).here_nm)
    harbour.judge(monday, case, "normal", "has a permit", rule)

    ways = [(one, 0, 6), (two, 0, 7), (one, 10, 8)]  # the same again, another ship, and elsewhere
    later = added(pl.concat(voyage([(-5, north), (5, north)], ship, day) for ship, north, day in ways))
    review = harbour.review(later)
    cases = review.cases.filter("is_case").sort("start")
    assert cases["set_aside"].is_not_null().to_list() == [True, False, False]
    earlier = [evidence_of(review, each).earlier for each in cases.to_dicts()]
    assert [[each["note"] for each in its] for its in earlier] == [["has a permit"], [], ["has a permit"]]

    ReviewActions(workspace().database).withdraw_rule(
        "withdrawal", workspace().normal_rules.all(later[0])[0].id
    )
    assert harbour.review(later).found["set_aside"].null_count() == 3


def test_an_action_is_saved_once_keeps_what_another_tab_wrote_and_is_undone_whole():
    actions, verdicts = ReviewActions(workspace().database), workspace().verdicts
    subjects = [Subject(kind, "1", 0, 60, 0, 54, 19) for kind in ("gap", "jump")]
    unjudged, rule = JudgedCase(subjects, None, "", seen_id=0), NormalRule("1", "gap", 54, 19, 1)

    def saved():
        return verdicts.standing().select("verdict", "note").unique().rows()

    assert actions.judge("first tab", [unjudged], "unsure", "first look")
    assert actions.judge("second tab", [unjudged], "normal", rule=rule)
    assert actions.judge("first tab", [unjudged], "unsure", "first look")  # its answer was lost
    assert saved() == [("normal", "first look")]
    assert not actions.judge("double click", [unjudged], "normal", rule=rule)
    assert (actions.is_overruled("first tab"), actions.is_overruled("second tab")) == (True, False)

    assert actions.undo("undo", "second tab")
    assert (saved(), workspace().normal_rules.all()) == ([("unsure", "first look")], ())
    verdicts.delete(verdicts.standing()["id"][0])
    assert not actions.undo("too late", "first tab")
    assert (
        b"first look"
        not in repr(
            [tuple(row) for row in workspace().database.rows("SELECT * FROM review_actions")]
        ).encode()
    )


def test_an_event_lies_on_its_voyages_timeline_and_nothing_is_usual_during_a_silence():
    review = harbour.review(harbour.fill(workspace()))
    gap = gap_of(review)
    evidence = evidence_of(review, review.case(gap["trajectory_id"]))
    timeline, minutes = draw_timeline(evidence), np.ptp(evidence.track.time_s) / 60
    ((_, (at, length)),) = timeline.events
    assert (at * minutes, length * minutes) == pytest.approx((39, 26))
    bars = np.array(re.findall(r"M(\d+) \d+H(\d+)", timeline.charts[0].usual), float).mean(axis=1) / 4000
    assert len(bars) and not ((bars > at + 0.03) & (bars < at + length - 0.03)).any()
    round_it = evidence_of(review, gap).track.time_s
    assert (round_it[0], round_it[-1]) == pytest.approx((FIRST_DAY_S + 9 * 60, FIRST_DAY_S + 95 * 60), abs=60)


def test_a_lane_has_a_usual_speed_and_similar_voyages_and_an_odd_track_has_none():
    review = harbour.review(harbour.fill(workspace()))
    in_lane = evidence_of(review, review.cases.filter(mmsi="261000002").row(0, named=True))
    low_kn, high_kn = np.nanmedian([in_lane.usual.speed_low_kn, in_lane.usual.speed_high_kn], axis=1)
    assert 9.5 < low_kn < high_kn < 14.5  # drawn from 10 to 14
    assert [(other["flagged"], int(other["mmsi"]) % 2) for other, _ in in_lane.similar] == [(False, 0)] * 3
    odd = evidence_of(review, review.cases.filter(name="<b>x</b>").row(0, named=True))
    assert ([opinion.flagged for opinion in odd.opinions], odd.similar) == ([True], [])


def test_the_course_chart_of_a_drift_shows_where_the_bow_points():
    adrift = voyage([(0, 0), (3, 0)], 1, speed_kn=2.0).with_columns(heading=180.0)
    review = harbour.review(added(adrift))
    case = review.cases.filter(pl.col("kinds").list.contains("drift")).row(0, named=True)
    course = draw_timeline(evidence_of(review, case)).charts[1]
    assert (course.line, course.heading) == (f"M0 {HEIGHT // 2}l4000 0", f"M0 {HEIGHT // 4}l4000 0")


def test_the_drawing_and_the_replay_put_ships_where_they_were_across_180_degrees():
    fiji = (-17.0, 179.99)
    ours, abeam = (voyage([(-3, north), (3, north)], ship, origin=fiji) for ship, north in ((1, 0), (2, 1)))
    data = open_data(added(pl.concat([ours, abeam]))[0])
    vars(data)["frame"] = open_data(added(lane_traffic(2))[0]).frame  # or Fiji's coast would be unpacked
    review = review_of(data)
    evidence = evidence_of(review, review.cases.filter(mmsi="1").row(0, named=True))

    sheet = sheet_of(evidence)
    drawn, mile = draw_map(review, evidence, sheet, TO_EXPLORE), sheet.units_per_nm
    assert (*drawn.start[0], *drawn.end[0]) == pytest.approx((-3 * mile, 0, 3 * mile, 0), abs=2)
    assert 6 * mile < WIDTH
    assert {course for _, _, course in drawn.arrows} == {90}
    assert {"179°58′E", "179°58′W"} <= {label for label, _ in drawn.backdrop.meridians}
    (ship,) = replay(data.traffic.reports, evidence, sheet)["ships"]
    assert (ship["mmsi"], ship["t"][15]) == ("2", 900)
    assert (ship["lat"][15], ship["lon"][15]) == pytest.approx((-17 + 1 / 60, 179.99), abs=1e-4)
    assert (np.diff(ship["lon"]) > 0).all()


def test_a_map_names_towns_and_zones_and_has_land_at_any_zoom():
    use_zones([RANGE])
    review = harbour.review(added(lane_traffic(6)))
    gulf = draw_backdrop(review, Sheet(54.5, 18.8, WIDTH / 1.0), TO_EXPLORE, Room(TO_EXPLORE))
    places = {name: at for name, at, _ in (*gulf.towns, *gulf.zone_names)}
    assert places["Gdynia"][0] == pytest.approx((18.53 - 18.8) * WIDTH, abs=300)
    assert places["Range"][0] == pytest.approx(0.2 * WIDTH, abs=300)
    assert (dict(gulf.parallels)["54°30′N"], dict(gulf.meridians)["019°00′E"]) == (0, 0.2 * WIDTH)
    world = Sheet(0, 0, WIDTH / 360)
    land = world.areas(review.book.land, 0.5)
    assert shapely.contains_xy(land, *world.place(-25, 134)).any()  # Australia
    assert not shapely.contains_xy(land, *world.place(30, -40)).any()  # the Atlantic


def test_land_clipped_past_180_degrees_is_found_from_either_side():
    island = shapely.box(180.1, 0, 180.2, 0.1)
    (drawn,) = Sheet(0, -179.9, 6000.0).areas([island], reach=1)
    assert drawn.bounds == pytest.approx((0, -600, 600, 0), abs=0.01)


def test_a_collision_after_a_ships_last_report_is_on_the_map_the_charts_and_the_replay():
    sunk = voyage([(-5, 0), (-0.1, 0)], 1, every_s=10)
    other = voyage([(0, -5), (0, 5)], 2, every_s=10)
    review = harbour.review(added(pl.concat([sunk, other]).with_columns(ship_type=pl.lit("Cargo"))))
    case = review.cases.filter(pl.col("kinds").list.contains("close_encounter")).row(0, named=True)
    evidence = evidence_of(review, case)
    assert case["start"].timestamp() > evidence.track.time_s[-1]
    sheet = sheet_of(evidence)
    assert len(draw_map(review, evidence, sheet, TO_EXPLORE).events) == 1
    ((_, (at, _)),) = draw_timeline(evidence).events
    played = replay(review.book.traffic.reports, evidence, sheet)
    assert (at, played["opens_at_s"], played["duration_s"]) == pytest.approx((0.5, 1500, 3000), rel=0.02)


def test_a_collision_is_called_one_in_the_brief_and_on_its_page():
    tracks = ship(1, [(30, 12, 90), (10, 0, 90)], east=-6), ship(2, [(30, 12, 0), (10, 0, 0)], north=-6.01)
    data_id, _ = ids = added(pl.concat(tracks))
    (case_id,) = harbour.review(ids).cases.drop_nulls("rank")["case_id"]
    for view in (DeskView(data_id), DeskView(data_id, case_ids=(case_id,))):
        assert "</i>Possible collision<" in "".join(screen.draw(view)["slots"].values())


def test_a_case_shows_the_draught_of_its_time_and_draws_a_silence_as_one():
    use_zones([RANGE])
    reports = voyage([(-5, 0), (15, 0)], 1).with_row_index("minute")
    reports = reports.with_columns(draught=pl.when(pl.col("minute") < 30).then(14.5).otherwise(8.5))
    review = harbour.review(added(reports.filter(~pl.col("minute").is_between(32, 45)).drop("minute")))
    evidence = evidence_of(review, review.cases.row(0, named=True))
    assert evidence.particulars["draught"] == 14.5
    assert draw_map(review, evidence, sheet_of(evidence), TO_EXPLORE).silences.count("M") == 1


def test_the_replay_holds_the_nearest_ship_also_off_the_map_and_in_a_crowd(monkeypatch):
    monkeypatch.setattr("trajad_core.cases.drawings.timeline.MOST_SHIPS", 1)
    passing = voyage([(-0.5, 0.2), (0.5, 0.2)], 2)  # for the first five minutes only
    review = harbour.review(
        added(pl.concat([voyage([(-0.5, 0), (3, 0)], 1), passing, voyage([(0, 9), (4, 9)], 3)]))
    )
    evidence = evidence_of(review, review.cases.filter(mmsi="1").row(0, named=True))
    played = replay(review.book.traffic.reports, evidence, sheet_of(evidence))
    assert [ship["mmsi"] for ship in played["ships"]] == ["2", "3"]
