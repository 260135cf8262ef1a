"""A verdict stays with the episode that was judged, whatever is found later."""

import json
from dataclasses import replace
from datetime import timedelta

import harbour
import polars as pl
import pytest
import shapely
from seas import voyage

from trajad_core.ais.loading import load
from trajad_core.cases.finding import find_cases
from trajad_core.cases.review.evidence import evidence_of
from trajad_core.cases.review.exports import export_cases, verdict_table
from trajad_core.cases.review.matching import verdicts_of
from trajad_core.cases.review.queue import IS_LISTED
from trajad_core.cases.review.report import Cover, html_report
from trajad_core.cases.review.verdicts import Subject
from trajad_core.dashboard.review_page import routes, screen
from trajad_core.dashboard.review_page.view import DeskView
from trajad_core.events.zones import Zone
from trajad_core.services.findings import events_of
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.zones import use_zones

SHIP = str(harbour.FIRST_ODD_SHIP + 3)  # an odd track, and no event
AS_JUDGED = ("start", "end", "lat", "lon", "sentence")


def odd_at(ids, minute):
    """The harbour under a model that finds each trajectory odd for ten minutes from this one."""
    review = harbour.review(ids)
    run = review.book.run
    start = run.trajectories.table["start"] + timedelta(minutes=minute)
    scores = run.scores["dbscan"].with_columns(
        odd_start=start, odd_end=start + timedelta(minutes=10), odd_lat=54.5 + minute / 1000
    )
    run = replace(run, scores={"dbscan": scores})
    found = find_cases(
        review.book.traffic, run, events_of(open_data(ids[0])), threshold=review.model.threshold()
    )
    return replace(review, book=replace(review.book, run=run), found=found.with_columns(provisional=False))


def lines(review):
    return review.cases.filter(IS_LISTED, mmsi=SHIP)


def test_a_verdict_stays_with_its_stretch_when_the_odd_stretch_moves():
    ids = harbour.fill(workspace())
    first = odd_at(ids, 5)
    harbour.judge(first, lines(first).row(0, named=True), "anomaly", "seen")
    assert lines(odd_at(ids, 12)).select("is_case", "verdict").rows() == [(True, "anomaly")]

    moved = odd_at(ids, 30)
    new, judged = lines(moved).to_dicts()
    assert (new["verdict"], new["note"], judged["verdict"], judged["note"]) == (None, None, "anomaly", "seen")
    assert lines(moved).select(AS_JUDGED).row(1) == lines(first).select(AS_JUDGED).row(0)
    earlier = evidence_of(moved, new).earlier
    assert [(each["note"], each["start"]) for each in earlier] == [("seen", judged["start"])]
    assert evidence_of(moved, judged).odd_spans == [(judged["start"], judged["end"])]
    exported = pl.read_csv(export_cases(moved, lines(moved), "csv", "Harbour"), try_parse_dates=True)
    assert exported.select("verdict", "reason", "odd_start").row(1) == (
        "anomaly",
        judged["sentence"],
        judged["start"],
    )
    assert "no longer found" in html_report(moved, lines(moved), Cover("Harbour"), {})

    # The new stretch has a verdict of its own, which neither hides the first nor takes it along when deleted.
    harbour.judge(moved, new, "normal")
    both = odd_at(ids, 30)
    assert lines(both)["verdict"].to_list() == ["normal", "anomaly"]
    assert verdicts_of(both.book.trajectories, both.standing)["verdict"].drop_nulls().to_list() == ["anomaly"]
    workspace().verdicts.delete(lines(both)["verdict_id"][0])
    assert lines(odd_at(ids, 5)).select("is_case", "verdict").rows() == [(True, "anomaly")]


def test_a_verdict_that_was_changed_after_a_small_shift_is_listed_once():
    ids = harbour.fill(workspace())
    for minute, verdict in ((5, "anomaly"), (7, "unsure")):
        review = odd_at(ids, minute)
        harbour.judge(review, lines(review).row(0, named=True), verdict)
    assert lines(odd_at(ids, 30))["verdict"].to_list() == [None, "unsure"]


def test_a_verdict_on_a_whole_trajectory_holds_wherever_it_is_odd():
    ids = harbour.fill(workspace())
    workspace().verdicts.record(Subject.of(harbour.scored()[0].trajectories, 75), "anomaly")
    assert [lines(odd_at(ids, minute))["verdict"].to_list() for minute in (5, 30)] == [["anomaly"]] * 2


def test_a_judged_track_that_is_no_longer_flagged_reads_as_it_did_and_is_listed_once():
    ids = harbour.fill(workspace())
    review = harbour.review(ids)
    harbour.judge(review, lines(review).row(0, named=True), "unsure")
    workspace().set_threshold(ids[1], "dbscan", 1e9)
    after = harbour.review(ids).cases.filter(mmsi=SHIP)
    assert after.select(*AS_JUDGED, "trajectory_ids").equals(
        lines(review).select(*AS_JUDGED, "trajectory_ids")
    )


@pytest.fixture
def judged_entry():
    """Ship 1 entered a zone and was judged, and the zone has been removed since."""
    use_zones([Zone("Range", shapely.box(18.98, 54.4, 19.02, 54.6))])
    ids = workspace().add_dataset(load(voyage([(-5, 0), (5, 0)], 1)), "Test"), None
    review = harbour.review(ids)
    harbour.judge(review, review.cases.row(0, named=True), "normal", "has a permit")
    use_zones([])
    return ids, review.cases.head(1)


def test_a_judged_event_that_is_no_longer_found_stays_listed_and_can_be_judged_again(judged_entry):
    ids, before = judged_entry
    listed = harbour.review(ids).cases.filter(IS_LISTED)
    assert listed.select(*AS_JUDGED, "kinds", "zone").equals(before.select(*AS_JUDGED, "kinds", "zone"))
    assert "no longer found" in " ".join(screen.draw(DeskView(ids[0]))["slots"].values())

    shown = screen.draw(DeskView(ids[0], case_ids=(listed["case_id"][0],)))
    action = {"token": "t", "do": "judge", "verdict": "unsure", "given_on": "Test", "cases": [shown["case"]]}
    routes.respond("act", json.dumps(action | {"seen_id": shown["seen_id"]}).encode())
    after = harbour.review(ids).cases.filter(IS_LISTED).select("case_id", "verdict", "note")
    assert after.rows() == [(listed["case_id"][0], "unsure", "has a permit")]
    assert len(verdict_table(workspace().verdicts.standing())) == 1


@pytest.mark.parametrize(("ship", "day"), [(2, 0), (1, 3)], ids=["another ship", "another day"])
def test_a_verdict_outside_the_open_data_is_not_listed(judged_entry, ship, day):
    other = workspace().add_dataset(load(voyage([(-5, 0), (5, 0)], ship, day)), "Other")
    assert harbour.review((other, None)).cases.filter(IS_LISTED).is_empty()


def test_unsure_on_one_occasion_leaves_a_case_of_repeats_to_be_reviewed():
    use_zones([Zone("Range", shapely.box(18.98, 54.4, 19.02, 54.6))])
    days = [voyage([(-5, 0), (5, 0)], 1, day) for day in range(3)]
    first, later = ((workspace().add_dataset(load(pl.concat(days[:n])), str(n)), None) for n in (1, 3))
    harbour.judge(harbour.review(first), harbour.review(first).cases.row(0, named=True), "unsure")
    listed = harbour.review(later).cases.filter(IS_LISTED)
    assert listed.select("count", "verdict", "in_part").rows() == [(3, "unsure", True)]
