from datetime import date

import harbour
import numpy as np
import polars as pl
import pytest
from seas import FIRST_DAY_S, lane_traffic, voyage
from shapely import Polygon, box

from trajad_core.ais.loading import load_frame
from trajad_core.ais.trajectories import as_times
from trajad_core.cases.drawings.case_charts import HEIGHT, draw_timeline
from trajad_core.cases.drawings.case_map import TO_EXPLORE, WIDTH, Sheet, draw_map
from trajad_core.cases.drawings.replay import replay
from trajad_core.cases.review.evidence import Casebook, Review, subject_of
from trajad_core.cases.review.queue import Filter, Queue
from trajad_core.cases.review.report import html_report
from trajad_core.events.finding import find_events
from trajad_core.events.zones import Zone
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.workspace.store import Workspace

TIMES = as_times(FIRST_DAY_S + 86_400 * np.arange(6.0))  # from 15 November 2023
CASES = pl.DataFrame(
    [
        ("a1", "trajectory", "1", "Anna", "Pilot", True, None),
        ("b1", "trajectory", "2", "Bo (", None, True, "anomaly"),
        ("a2", "trajectory", "1", "Anna", "Pilot", True, None),
        ("c1", "trajectory", "3", None, "Tug", False, "normal"),
        ("d1", "trajectory", "4", None, "Tug", False, None),
        ("b2", "gap", "2", "Bo (", None, True, None),
    ],
    ["case_id", "kind", "mmsi", "name", "ship_type", "flagged", "verdict"],
    orient="row",
).with_columns(start=TIMES, end=TIMES, other_mmsi=pl.lit(None, pl.String))


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (Filter(), "a1 a2 b1 b2 c1"),
        (Filter("All trajectories"), "a1 a2 b1 c1 d1"),
        (Filter("Events"), "b2"),
        (Filter(verdict="to review"), "a1 a2 b2"),
        (Filter(verdict="anomaly"), "b1"),
        (Filter(ship=" bo ("), "b1 b2"),
        (Filter(ship="3"), "c1"),
        (Filter(ship_types=("Tug", "Unknown")), "b1 b2 c1"),
        (Filter(period=(date(2023, 11, 16), date(2023, 11, 17))), "b1 a2"),
        (Filter(muted=[("ship_type", "Pilot"), ("mmsi", "3")]), "b1 b2"),
    ],
)
def test_filters_keep_rank_and_one_ships_repeats_together(wanted, expected):
    assert Queue.of(CASES, wanted).listed["case_id"].to_list() == expected.split()


def test_moving_on_skips_what_is_judged_and_goes_round():
    queue = Queue.of(CASES, Filter())
    assert [queue.next_to_review(case) for case in (None, "a1", "a2", "b2", "d1")] == [
        "a1",
        "a2",
        "b2",
        "a1",
        "a1",
    ]
    assert [queue.step(*move) for move in (("a2", 1), ("a2", -1), ("a1", -1), ("c1", 1))] == [
        "b1",
        "a1",
        None,
        None,
    ]
    assert queue.next_ship("a1") == "b2"
    assert (queue.total, queue.reviewed, queue.confirmed) == (5, 2, 1)
    assert Queue.of(CASES, Filter(verdict="to review")).step("b1", 1) == "b2"
    assert Queue.of(CASES, Filter(ship="nobody")).next_to_review(None) is None


def test_an_event_is_judged_apart_from_its_trajectory_and_lies_on_its_timeline():
    workspace = Workspace()
    review = harbour.review_of(workspace)
    (gap,) = review.cases.filter(kind="gap").to_dicts()
    workspace.verdicts.record(subject_of(gap, review.book.trajectories), "bad data")
    review = harbour.review_of(workspace)
    assert review.cases.drop_nulls("verdict")["case_id"].to_list() == [gap["case_id"]]

    evidence = review.evidence(review.case(gap["trajectory_id"]))
    ((event, (at, length)),) = draw_timeline(evidence).events
    minutes = np.ptp(evidence.track.time_s) / 60
    assert (event["verdict"], at * minutes, length * minutes) == (
        "bad data",
        pytest.approx(39),
        pytest.approx(26),
    )
    round_it = review.evidence(gap).track.time_s
    assert (round_it[0], round_it[-1]) == pytest.approx((FIRST_DAY_S + 9 * 60, FIRST_DAY_S + 95 * 60), abs=60)


def test_what_is_usual_is_known_without_a_habits_detector_and_similar_voyages_are_normal():
    review = harbour.review_of(Workspace())
    usual = review.evidence(review.cases.filter(mmsi="261000002").row(0, named=True)).usual
    assert (
        9.5 < np.nanmedian(usual.speed_low_kn) < np.nanmedian(usual.speed_high_kn) < 14.5
    )  # drawn from 10 to 14
    evidence = review.evidence(review.cases.row(0, named=True))
    assert [other["flagged"] for other, _ in evidence.similar] == [False] * 3
    assert [opinion.flagged for opinion in evidence.opinions] == [True]


def test_the_drawing_and_the_replay_put_ships_where_they_were_across_180_degrees():
    fiji = (-17.0, 179.99)
    ours, abeam = (voyage([(-3, north), (3, north)], ship, origin=fiji) for ship, north in ((1, 0), (2, 1)))
    traffic = load_frame(
        pl.concat(
            [
                ours,
                abeam,
                lane_traffic(10, origin=fiji).filter(pl.col("time") > ours["time"].dt.offset_by("20h")[0]),
            ]
        )
    )
    run = train(traffic.trajectories, Settings(("dbscan",)))
    review = Review(Casebook(traffic, run, Polygon()), Workspace().verdicts.standing())
    evidence = review.evidence(review.cases.filter(mmsi="1").row(0, named=True))

    drawn = draw_map(review, evidence, TO_EXPLORE)
    mile = drawn.backdrop.sheet.units_per_nm
    assert (*drawn.start, *drawn.end) == pytest.approx((-3 * mile, 0, 3 * mile, 0), abs=2)
    assert 6 * mile < WIDTH
    assert {course for _, _, course in drawn.arrows} == {90}
    assert draw_timeline(evidence).charts[1].line == f"M0 {HEIGHT // 2}l4000 0"
    (ship,) = replay(traffic.reports, evidence, drawn.backdrop.sheet)["ships"]
    assert (ship["mmsi"], ship["t"][15], ship["x"][15], ship["y"][15]) == (
        "2",
        900,
        0,
        pytest.approx(-mile, abs=2),
    )


def test_events_are_reviewed_without_a_model_with_their_zone_and_one_by_one():
    traffic, workspace = load_frame(voyage([(-5, 0), (5, 0)], 1)), Workspace()
    zones = [Zone("Range", box(18.98, 54.4, 19.02, 54.6)), Zone("Reserve", box(18.98, 54.45, 19.02, 54.55))]
    book, events = Casebook(traffic, None, Polygon()), find_events(traffic, zones=zones).table
    review = Review(book, workspace.verdicts.standing(), events, zones)
    first, _ = Queue.of(review.cases, Filter()).listed.to_dicts()
    assert draw_map(review, review.evidence(first), TO_EXPLORE).backdrop.zones.count("M") == 2

    workspace.verdicts.record(subject_of(first, traffic.trajectories), "anomaly")
    review = Review(book, workspace.verdicts.standing(), events, zones)
    assert review.cases.filter(kind="zone").select("zone", "verdict").rows() == [
        ("Range", "anomaly"),
        ("Reserve", None),
    ]
    report = html_report(review, review.cases, workspace.dataset(workspace.add_dataset(traffic, "One ship")))
    assert report.count("<article") == 3


def test_land_clipped_past_180_degrees_is_found_from_either_side():
    island = Polygon([(180.1, -17), (180.2, -17), (180.2, -16.9)])
    (drawn,) = Sheet(-17.0, -179.9, 100.0).areas([island], reach=1)
    assert drawn.bounds == pytest.approx((0, -600, 600 * np.cos(np.radians(17)), 0), abs=0.01)
