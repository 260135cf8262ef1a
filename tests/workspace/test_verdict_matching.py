from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judging import give
from seas import tracks
from simulated import voyage

from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.cases.review.verdicts import COLUMNS, Subject, event_matches, verdicts_of
from trajad_core.workspace.store import Workspace

VOYAGE = voyage([(0, 0), (0, 20)], ship=1)  # 100 minutes, one report a minute


def pieces(*spans):
    return tracks(*(VOYAGE[a : b + 1].with_columns(trajectory_id=pl.lit(f"{a}-{b}")) for a, b in spans))


def standing(*judged):
    """Verdicts given in this order, each on (first minute, last minute, verdict) of the voyage."""
    rows = [
        vars(Subject.of(pieces((first, last)), 0)) | {"id": i + 1, "verdict": verdict, "timed": 1}
        for i, (first, last, verdict) in enumerate(judged)
    ]
    return pl.DataFrame(rows, schema=COLUMNS)


@pytest.mark.parametrize(
    ("judged", "spans", "expected"),
    [
        ([(0, 100, "normal")], [(10, 80)], ["normal"]),
        ([(0, 100, "anomaly")], [(0, 30), (31, 100)], ["anomaly", "anomaly"]),
        ([(0, 50, "anomaly")], [(45, 100)], [None]),
        ([(0, 10, "anomaly")], [(0, 100)], ["anomaly"]),
        ([(0, 10, "normal")], [(0, 100)], [None]),
        ([(0, 30, "normal"), (31, 60, "normal")], [(0, 100)], ["normal"]),
        ([(0, 30, "anomaly"), (31, 100, "normal")], [(0, 100)], ["anomaly"]),
        ([(0, 30, "anomaly"), (0, 100, "normal")], [(0, 100)], ["normal"]),
        ([(0, 100, "normal"), (0, 30, "anomaly")], [(0, 100)], ["anomaly"]),
        ([(0, 100, "anomaly"), (0, 30, "normal")], [(0, 30), (31, 100)], ["normal", "anomaly"]),
    ],
    ids=[
        "trimmed", "split", "touching", "odd part", "one normal sliver", "normal parts", "gravest part",
        "whole overrules part", "later part", "one piece judged again",
    ],
)  # fmt: skip
def test_verdicts_follow_another_segmentation(judged, spans, expected):
    assert verdicts_of(pieces(*spans), standing(*judged))["verdict"].to_list() == expected


@given(st.sets(st.integers(2, 49), max_size=6), st.sampled_from(["anomaly", "normal", "bad data", "unsure"]))
def test_a_verdict_survives_any_cutting_and_joining(cuts, verdict):
    edges = [0, *sorted(2 * cut for cut in cuts), 101]
    spans = [(edges[i], edges[i + 1] - 1) for i in range(len(edges) - 1)]
    assert set(verdicts_of(pieces(*spans), standing((0, 100, verdict)))["verdict"]) == {verdict}
    joined = verdicts_of(pieces((0, 100)), standing(*((*span, verdict) for span in spans)))
    assert joined["verdict"].to_list() == [verdict]


def test_pieces_that_become_one_voyage_keep_all_their_notes():
    judged = standing((0, 30, "anomaly"), (31, 60, "unsure"), (61, 100, "anomaly"))
    judged = judged.with_columns(note=pl.Series(["Monday", "", "Tuesday"]))
    assert verdicts_of(pieces((0, 100)), judged).select("verdict", "note").rows() == [
        ("anomaly", "Monday\nTuesday")
    ]


def test_other_ships_days_and_namesakes_are_not_matched():
    namesake = voyage([(30, 0), (30, 20)], ship=1).with_columns(trajectory_id=pl.lit("namesake"))
    everyone = tracks(
        voyage([(0, 0), (0, 20)], ship=2), voyage([(0, 0), (0, 20)], 1, day=1), namesake, VOYAGE
    )
    assert verdicts_of(everyone, standing((0, 100, "anomaly")))["verdict"].to_list() == [None] * 3 + [
        "anomaly"
    ]


def test_a_verdict_survives_a_new_import_with_other_filters():
    reports = pl.concat([VOYAGE[:40], VOYAGE[60:]]).drop("trajectory_id")
    verdicts = Workspace().verdicts
    give(Workspace(), Subject.of(load(reports).trajectories, 0), "anomaly", "note")
    options = ImportOptions(start="2023-11-15T00:10", segmentation=Segmentation(max_gap_min=10))
    found = verdicts_of(load(reports, options).trajectories, verdicts.standing())
    assert found.select("verdict", "note").rows() == [("anomaly", "note")] * 2


def test_an_event_keeps_its_verdict_when_thresholds_move_its_ends():
    noon, minute = VOYAGE["time"][50], timedelta(minutes=1)
    verdicts = Workspace().verdicts
    for kind, minutes in (("loitering", 60), ("jump", 0)):
        start_s = noon.timestamp()
        give(Workspace(), Subject(kind, "1", start_s, start_s + 60 * minutes, start_s, 54.6, 19), "bad data")
    events = pl.DataFrame(
        [
            ("loitering", "1", noon + 10 * minute, noon + 75 * minute),
            ("jump", "1", noon, noon),
            ("jump", "1", noon + minute, noon + minute),
            ("drift", "1", noon, noon + 60 * minute),
        ],
        ["kind", "mmsi", "start", "end"],
        orient="row",
    ).with_columns(other_mmsi=None, zone=None)
    found = event_matches(events, verdicts.standing())
    assert sorted(found["row", "verdict"].rows()) == [(0, "bad data"), (1, "bad data")]
    assert verdicts_of(tracks(VOYAGE), verdicts.standing())["verdict"].to_list() == [None]
