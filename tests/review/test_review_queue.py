from datetime import date

import numpy as np
import polars as pl
import pytest
from simulated import FIRST_DAY_S

from trajad_core.ais.trajectories import as_times
from trajad_core.cases.review.queue import Filter, Queue

TIMES = as_times(FIRST_DAY_S + 86_400 * np.arange(8.0))  # from 15 November 2023
CASES = pl.DataFrame(
    [
        ("a1", "1", "Anna", "Pilot", True, None, None, 5.0),
        ("b1", "2", "Bo (", None, True, None, "anomaly", 7.0),
        ("a2", "1", "Anna", "Pilot", True, None, None, 6.0),
        ("meeting", "2", "Bo (", None, True, None, "normal", None),
        ("trawl", "5", None, "Fishing", True, "fishing", None, None),
        ("judged trawl", "5", None, "Fishing", True, "fishing", "unsure", None),
        ("judged voyage", "3", None, "Tug", False, None, "normal", 2.0),
        ("voyage", "4", None, "Tug", False, None, None, 1.0),
    ],
    ["case_id", "mmsi", "name", "ship_type", "is_case", "set_aside", "verdict", "score"],
    orient="row",
).with_columns(
    start=TIMES,
    end=TIMES,
    other_mmsi=pl.when(case_id="meeting").then(pl.lit("9")),
    other_name=pl.when(case_id="meeting").then(pl.lit("Cleo")),
    in_part=pl.col("case_id") == "meeting",
    is_new=pl.col("case_id") == "a2",
    watched=False,
    kinds=pl.when(mmsi="5").then(["loitering", "zone"]).otherwise(["gap"]),
    zone=pl.when(case_id="trawl").then(pl.lit("Link; Range")).when(case_id="a1").then(pl.lit("Range 2")),
    withdrawn=pl.lit(None, pl.String),
    on_trial=False,
    flagged=pl.col("score") > 5.5,
    row=pl.col("score").rank(),
    ships=pl.concat_list("mmsi"),
    trajectory_id="case_id",
    trajectory_ids=pl.concat_list(pl.when(pl.col("score").is_not_null()).then("case_id")).list.drop_nulls(),
)


def listed(wanted, cases=CASES):
    return ", ".join(Queue.of(cases, wanted).listed["case_id"])


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (Filter(), "a1, b1, a2, meeting, judged trawl, judged voyage"),
        (Filter(kind="zone"), "judged trawl"),
        (Filter("Full log", kind="zone"), "trawl, judged trawl"),
        (Filter("Full log", zone="Range"), "trawl"),
        (Filter("All trajectories"), "b1, a2, a1, judged voyage, voyage"),
        (Filter("Flagged trajectories"), "b1, a2"),
        (Filter("New cases"), "a2"),
        (Filter("Set aside"), "trawl"),
        (Filter("Set aside", "at anchor"), ""),
        (Filter(verdict="to review"), "a1, a2, meeting"),
        (Filter(verdict="anomaly"), "b1"),
        (Filter(ship=" bo ("), "b1, meeting"),
        (Filter(ship="cleo"), "meeting"),
        (Filter(ship="3"), "judged voyage"),
        (Filter(ship_types=("Tug", "Unknown")), "b1, meeting, judged voyage"),
        (Filter(first_day=date(2023, 11, 16), last_day=date(2023, 11, 17)), "b1, a2"),
    ],
)
def test_filters_keep_the_order_of_rank(wanted, expected):
    assert listed(wanted) == expected


def test_a_withdrawn_case_stays_in_view_until_it_is_seen_and_is_counted_apart_like_a_flag_on_trial():
    is_withdrawn = pl.col("case_id").is_in(["a1", "a2"])
    cases = CASES.with_columns(
        withdrawn=pl.when(is_withdrawn).then(pl.lit("No longer found.")),
        set_aside=pl.when(is_withdrawn).then(pl.lit("withdrawn")).otherwise("set_aside"),
        on_trial=pl.col("case_id") == "voyage",
    )
    assert listed(Filter(), cases) == "b1, a2, meeting, judged trawl, judged voyage, voyage"
    queue = Queue.of(cases, Filter())
    assert queue.set_aside == {"fishing": 1, "withdrawn": 1}
    assert queue.beside_the_cases == {"withdrawn": 1, "flagged on trial": 1, "judged outside the cases": 1}


def test_moving_on_skips_what_is_judged_and_goes_round():
    queue = Queue.of(CASES, Filter())
    onward = [queue.next_to_review(case) for case in (None, "a1", "a2", "meeting", "voyage")]
    assert onward == ["a1", "a2", "meeting", "a1", "a1"]
    moves = (("a1", 1), ("a2", -1), ("a1", -1), ("judged voyage", 1))
    assert [queue.step(*move) for move in moves] == ["b1", "b1", None, None]
    assert (queue.total, queue.reviewed, queue.confirmed, len(queue.unseen)) == (6, 3, 1, 1)
    assert Queue.of(CASES, Filter(verdict="to review")).step("b1", 1) == "a2"
    assert Queue.of(CASES, Filter(ship="nobody")).next_to_review(None) is None
