"""Joining, ranking and setting aside, on events whose figures are given."""

import json
from dataclasses import replace
from types import SimpleNamespace

import polars as pl
import pytest
import shapely
from cases.waters import (
    DESERT,
    event,
    event_log,
    find_cases,
    findings,
    listed,
    minutes,
    mmsi,
    ranked,
    through_traffic,
    traffic_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import OPEN_SEA, ship

from trajad_core.cases.changes import case_label
from trajad_core.cases.finding import join_cases
from trajad_core.cases.listing import AnalystsWord
from trajad_core.engine import find_events
from trajad_core.events.settings import EventSettings
from trajad_core.model.training import train
from trajad_core.motion.tracks import Tracks
from trajad_core.waters.zones import Zone

CABLE = Zone("Cable", shapely.box(3.9, 55.99, 4.1, 56.01))
NORMAL = SimpleNamespace(mmsi=mmsi(1), kind="loitering", lat=OPEN_SEA[0], lon=OPEN_SEA[1], radius_nm=1.0)


def test_no_events_give_an_empty_list_with_every_column():
    cases = ranked()
    assert cases.is_empty() and cases.schema == ranked(event(1)).schema


def test_signs_of_one_episode_are_one_case_led_by_the_rarest():
    cases = ranked(event(1, "loitering", 0, 120, 2.2), event(1, "drift", 30, 90, 4))
    case = cases.row(0, named=True)
    assert len(cases) == 1 and case["kinds"] == ["drift", "loitering"]
    assert (minutes(case["start"]), minutes(case["end"])) == (30, 90)
    assert case["sentence"].startswith("Did drift. From 04:30, near 56°00.0′N 004°00.0′E, ")


def test_a_long_faint_sign_does_not_chain_two_episodes():
    cases = ranked(
        event(1, "drift", 0, 30), event(1, "loitering", 0, 600, 1.2), event(1, "jump", 500, 510, 2.8)
    )
    assert cases["kinds"].to_list() == [["drift", "loitering"], ["jump"]]


@pytest.mark.parametrize(
    ("kind", "minutes_between", "count"), [("odd_track", 10, 1), ("odd_track", 40, 2), ("jump", 10, 2)]
)
def test_an_odd_stretch_on_the_way_to_a_stop_is_of_its_case_wherever_it_began(kind, minutes_between, count):
    before = event(1, kind, 0, 60, north=-14)
    stop = event(1, "sudden_stop", 60 + minutes_between, 61 + minutes_between)
    assert len(join_cases(findings(before, stop))) == count


def test_only_a_collision_is_labelled_one():
    passes = [event(n, "close_encounter", other=n + 1, is_grave=n == 1) for n in (1, 3)]
    assert [case_label(case) for case in ranked(*passes).to_dicts()] == [
        "Possible collision",
        "Close encounter",
    ]


def test_both_ships_of_an_encounter_share_its_case():
    cases = ranked(
        event(1, "rendezvous", 0, 5, 5, other=2), event(2, "sudden_stop", 3, 4), event(3, "sudden_stop", 3, 4)
    )
    assert cases["kinds"].to_list() == [["rendezvous", "sudden_stop"], ["sudden_stop"]]


def test_a_sudden_stop_lasts_as_long_as_the_ship_then_lies():
    lying = event(1, "stopped", 1, 400, sentence="Stopped for 6.6 h. Others passed.")
    case = ranked(event(1, "sudden_stop", 0, 2, 3.4), lying).row(0, named=True)
    assert minutes(case["end"]) == 400
    assert case["sentence"].startswith("Did sudden_stop. From 04:00") and case["sentence"].endswith(
        ". Stopped for 6.6 h."
    )


def test_size_type_and_zone_order_equally_rare_cases():
    ships = {
        1: {"length": 20},
        2: {"length": 200, "ship_type": "Cargo"},
        3: {"length": 200, "ship_type": "Tanker"},
    }
    events = [event(number, "gap", rarity=3.4, north=5) for number in (1, 2, 3)]
    cases = ranked(*events, event(4, "gap", rarity=3.4), ships=ships, zones=[CABLE])
    assert cases["mmsi"].to_list() == [mmsi(number) for number in (4, 3, 2, 1)]
    assert cases["zone"].to_list() == ["Cable", None, None, None] and cases["rank"].to_list() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"ship_type": "Fishing"}, "fishing"),
        ({"status": "Fishing"}, "fishing"),
        ({"status": "At anchor"}, "waiting at anchor"),
        ({"ship_type": "Dredger"}, "survey and works"),
        ({"ship_type": "Tug"}, "harbour and patrol craft"),
    ],
)
def test_routine_is_named_and_comes_back_in_a_zone_or_for_a_watched_ship(columns, name):
    def set_aside(**options):
        return ranked(event(1), ships={1: columns}, **options).select("rank", "set_aside").row(0)

    assert set_aside() == (None, name)
    assert set_aside(zones=[CABLE]) == set_aside(word=AnalystsWord(watched=[mmsi(1)])) == (1, None)


def test_work_explains_neither_a_sudden_stop_nor_a_ship_not_under_command():
    ships = {1: {"ship_type": "Fishing"}, 2: {"ship_type": "Fishing", "status": "Not under command"}}
    cases = ranked(
        event(1, "loitering", rarity=7),
        event(1, "sudden_stop", rarity=4),
        event(2, rarity=3.4),
        ships=ships,
    )
    assert listed(cases)["kinds"].to_list() == [["sudden_stop", "loitering"], ["loitering"]]


def test_a_tug_beside_a_ship_is_at_work_and_a_fishing_boat_is_not():
    meetings = event(1, "rendezvous", other=2), event(3, "rendezvous", other=4)
    cases = ranked(*meetings, ships={2: {"ship_type": "Tug"}, 4: {"ship_type": "Fishing"}})
    assert cases.select("mmsi", "set_aside").rows() == [
        (mmsi(3), None),
        (mmsi(1), "harbour and patrol craft"),
    ]


def test_a_trawler_without_a_type_is_known_by_its_movement():
    trawler = ship(1, [(60, 8, 90), (120, 3, 0), (120, 3, 180), (60, 8, 270)], every_s=120)
    coaster = ship(2, [(180, 12, 90), (120, 3, 90), (60, 12, 90)], north=5, every_s=120)
    tow = ship(3, [(1200, 8, 90), (600, 3, 90)], north=10, every_s=600)
    traffic = traffic_of(trawler, coaster, tow)
    cases = find_cases(traffic, None, event_log(event(1), event(2), event(3)))
    assert cases.select("mmsi", "set_aside").rows() == [
        (mmsi(2), None),
        (mmsi(3), None),
        (mmsi(1), "fishing or slow work"),
    ]


def test_a_boat_without_a_type_is_known_by_its_shuttling_or_by_coming_home():
    shuttle = ship(1, [(20, 15, 90), (20, 15, 270)] * 2, every_s=120)
    day_trip = ship(2, [(20, 0, 90), (60, 15, 90), (60, 15, 270)], north=5, every_s=120)
    turning_back = ship(3, [(60, 15, 90), (60, 15, 270)], north=10, every_s=120)
    stranded = ship(4, [(20, 0, 90), (60, 15, 90), (60, 0, 90)], north=15, every_s=120)
    traffic = traffic_of(shuttle, day_trip, turning_back, stranded)
    cases = find_cases(traffic, None, event_log(*map(event, range(1, 5)))).sort("mmsi")
    assert [its[0]["stakes"] for its in cases["findings"]] == pytest.approx([0.3**0.5] * 2 + [1] * 2)
    assert cases["set_aside"].is_null().all()  # no ship excuses itself by going round and round


def test_each_repeat_at_one_spot_is_a_case_that_counts_the_earlier_ones_and_inshore_a_habit():
    days = [event(1, start=1440 * day, end=1440 * day + 60, north=0.1 * day) for day in range(3)]
    cases = ranked(*days, event(1, start=5000, end=5060, rarity=2.6, north=3))
    assert cases.select("count", "rank").rows() == [(1, 1), (2, 2), (3, 3), (1, 4)]
    assert "before" not in cases["sentence"][0]
    assert cases["sentence"][1].endswith("It did so here once before, at 04:00 on 15 Jun.")
    assert cases["sentence"][2].endswith("It did so here 2 times before, last at 04:00 on 16 Jun.")
    inshore = [each | {"lat": DESERT[0], "lon": DESERT[1]} for each in days]
    assert set(ranked(*inshore)["set_aside"]) == {"the ship's own habit"}


def test_a_ship_that_only_passed_by_is_not_part_of_the_case_and_lends_it_no_star():
    passing = event(2, "close_encounter", 10, 11, rarity=1.4, other=1)
    events = event(1, "drift"), passing, event(2, rarity=1.2)
    cases = ranked(*events, word=AnalystsWord(watched=[mmsi(2)]))
    assert cases.select("ships", "kinds", "watched").rows() == [
        ([mmsi(2)], ["loitering"], True),
        ([mmsi(1)], ["drift", "close_encounter"], False),
    ]


def test_a_lesser_finding_that_brings_in_another_ship_is_told():
    meeting = event(2, "close_encounter", 10, 11, rarity=2.8, other=1, sentence="Came within 20 m of ship 1.")
    (case,) = ranked(event(1, "drift"), meeting).to_dicts()
    assert case["ships"] == [mmsi(1), mmsi(2)]
    assert case["sentence"].endswith(f" {mmsi(2)}: Came within 20 m of ship 1.")


def test_a_mute_covers_a_ship_but_not_its_collision_with_another():
    events = event(1), event(1, "close_encounter", 500, 501, other=2)
    for word in (AnalystsWord(muted_ships=[mmsi(1)]), AnalystsWord(muted_types=["Tanker"])):
        cases = ranked(*events, ships={1: {"ship_type": "Tanker"}}, word=word)
        assert cases.select("kinds", "set_aside").rows() == [
            (["close_encounter"], None),
            (["loitering"], "muted"),
        ]


def test_a_grounding_comes_before_a_watched_ship():
    events = event(1, "sudden_stop", rarity=5, is_grave=True), event(2, rarity=7), event(3, rarity=1)
    cases = ranked(*events, word=AnalystsWord(watched=[mmsi(3)]))
    assert cases["mmsi"].to_list() == [mmsi(1), mmsi(3), mmsi(2)]


def test_a_watched_ship_comes_first_also_as_the_second_of_two():
    cases = ranked(
        event(1, rarity=7),
        event(2, "rendezvous", rarity=1.2, other=3),
        word=AnalystsWord(watched=[int(mmsi(3))]),
    )
    assert cases.select("mmsi", "watched", "rank").rows() == [(mmsi(2), True, 1), (mmsi(1), False, 2)]


def test_a_normal_rule_covers_only_that_ship_doing_that_there():
    def set_aside(*events):
        return ranked(*events, word=AnalystsWord(normal_rules=[NORMAL]), zones=[CABLE])["set_aside"].to_list()

    assert (
        set_aside(event(1, north=0.5))
        == set_aside(event(1), event(1, "drift", rarity=2.4))
        == ["marked normal"]
    )
    assert set_aside(event(1, north=1.5)) == set_aside(event(1, "drift")) == set_aside(event(2)) == [None]
    assert set_aside(event(1), event(1, "sudden_stop", rarity=2.4)) == [None]


def test_a_case_keeps_its_id_as_it_grows_and_another_sign_takes_the_lead():
    early = ranked(event(1, "stopped", 0, 10, 2.2))
    late = ranked(event(1, "stopped", 0, 300, 3), event(1, "drift", 20, 300, 5))
    assert early["case_id"].to_list() == late["case_id"].to_list()


EVENTS = st.lists(
    st.tuples(
        *(st.integers(1, 3), st.sampled_from(["gap", "drift", "loitering"]), st.integers(0, 900)),
        *(st.integers(0, 300), st.floats(0, 5), st.sampled_from([0, 0.2, 4, 30])),
    ),
    max_size=12,
    unique_by=lambda each: each[:3],
)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(EVENTS)
def test_every_event_is_in_exactly_one_case(drawn):
    events = [
        event(n, kind, start, start + lasts, rarity, north) for n, kind, start, lasts, rarity, north in drawn
    ]
    cases = ranked(*events)
    assert sorted(each["event_id"] for its in cases["findings"] for each in its) == sorted(
        each["event_id"] for each in events
    )
    assert cases["case_id"].is_unique().all()
    shown = listed(cases)
    assert cases["rank"].head(len(shown)).to_list() == list(range(1, len(shown) + 1))
    assert (shown["priority"] >= 2).all()
    # A ship's further cases of one kind may yield to other ships' first, and to nothing else.
    shown = shown.with_columns(kind=pl.col("kinds").list.first())
    firsts = shown.unique(["mmsi", "kind"], keep="first", maintain_order=True)
    for cases in (firsts, *shown.partition_by("mmsi", "kind")):
        assert cases["priority"].is_sorted(descending=True)


@pytest.fixture(scope="module")
def lane_and_stray():
    stray = ship(1, [(50, 12, 90), (30, 12, 40), (30, 12, 140), (70, 12, 90)], start=100, every_s=120)
    return [*through_traffic(20, every_s=120), stray]


def test_the_threshold_decides_which_odd_tracks_are_listed(lane_and_stray):
    traffic = traffic_of(*lane_and_stray)
    run, events = train(traffic.trajectories), find_events(traffic)
    scores = run.table().sort("score", descending=True)
    for threshold in (1e9, scores["score"][:2].mean(), -1e9):
        cases = find_cases(traffic, run, events, threshold=threshold)
        odd = [
            each["trajectory_id"] for its in listed(cases)["findings"] for each in its if not each["event_id"]
        ]
        assert sorted(odd) == sorted(scores.filter(pl.col("score") > threshold)["trajectory_id"])
    assert cases["mmsi"][0] == mmsi(1)


@pytest.mark.parametrize(("made_good_nm", "is_listed"), [(1.0, True), (4.5, False)])
def test_an_odd_track_is_listed_only_if_it_cost_the_ship_miles(lane_and_stray, made_good_nm, is_listed):
    traffic = traffic_of(*lane_and_stray)
    run = train(traffic.trajectories)
    figures = {"cruise_kn": 12, "duration_s": 1500, "made_good_nm": made_good_nm}  # 5 nm at its own speed
    scores = run.scores["habits"].with_columns(figures=pl.lit(json.dumps(figures)), rarity=2.0)
    cases = find_cases(traffic, replace(run, scores={"habits": scores}), event_log())
    assert cases["findings"][0][0]["size"] == (5 - made_good_nm) * is_listed  # a tenth is wind and tide
    assert (mmsi(1) in listed(cases)["mmsi"]) == is_listed


@pytest.mark.parametrize(("sailed_nm", "is_listed"), [(3.0, False), (5.0, True)])
def test_against_the_traffic_takes_as_many_miles_as_against_a_charted_lane(
    lane_and_stray, sailed_nm, is_listed
):
    traffic = traffic_of(*lane_and_stray)
    run = train(traffic.trajectories)
    figures = {"cruise_kn": 12, "duration_s": 300 * sailed_nm, "course_deg": 270, "flow_deg": 90}
    figures |= {"sailed_nm": sailed_nm, "made_good_nm": sailed_nm}
    scores = run.scores["habits"].with_columns(
        figures=pl.lit(json.dumps(figures)), rarity=2.0, sign=pl.lit("direction")
    )
    cases = find_cases(traffic, replace(run, scores={"habits": scores}), event_log())
    assert (mmsi(1) in listed(cases)["mmsi"]) == is_listed


def test_more_odd_ships_than_the_default_threshold_flags_are_all_listed():
    weaving = [(40, 12, 90), *[(8, 12, 30), (8, 12, 150)] * 4, (60, 12, 90)]
    strays = [ship(n, weaving, start=300 * n, east=-n, every_s=60) for n in (1, 2, 3)]
    traffic = traffic_of(*through_traffic(50, every_s=60), *strays)
    run = train(traffic.trajectories, scores_only=True)
    assert run.table()["flagged"].sum() == 1
    assert sorted(find_cases(traffic, run, event_log())["mmsi"]) == [mmsi(1), mmsi(2), mmsi(3)]
    # The analyst's own threshold is the last word.
    assert len(find_cases(traffic, run, event_log(), threshold=run.model.threshold())) == 1


def test_an_old_report_with_a_new_time_is_no_turn():
    steady = ship(1, [(180, 12, 90)], start=100, every_s=600)
    stale = pl.int_range(pl.len()).replace({10: 7, 11: 8})
    late = steady.with_columns(pl.col("lat", "lon").gather(stale))
    run = train(traffic_of(*through_traffic(20, every_s=600), late).trajectories, scores_only=True)
    assert run.table().filter(mmsi=mmsi(1))["reason"].item().startswith("Corrupt positions")


def test_a_harbour_ferry_that_gives_no_length_is_counted_with_the_boats():
    crossings = [(20, 12, 90), (5, 0, 90), (20, 12, 270), (5, 0, 270)] * 4
    ferry = ship(1, crossings, every_s=60).with_columns(ship_type=pl.lit("Passenger"))
    liner = ship(2, [(200, 12, 90)], north=3, every_s=60).with_columns(ship_type=pl.lit("Passenger"))
    assert Tracks(traffic_of(ferry, liner), EventSettings()).particulars["is_small"].to_list() == [
        True,
        False,
    ]


def test_without_a_threshold_of_the_analysts_only_rare_odd_tracks_are_listed(lane_and_stray):
    traffic = traffic_of(*lane_and_stray)
    run, events = train(traffic.trajectories), event_log()
    scores = run.scores[run.model.chosen]
    stray = scores["score"].arg_max()
    for rarity, set_aside in ((1.2, "flagged, but not rare"), (3.0, None)):
        run.scores[run.model.chosen] = scores.with_columns(
            rarity=rarity, score=scores["score"].clone().scatter(stray, 1e9)
        )
        assert find_cases(traffic, run, events).filter(mmsi=mmsi(1))["set_aside"].to_list() == [set_aside]


def test_without_times_a_case_gives_none(lane_and_stray):
    traffic = traffic_of(*lane_and_stray, columns=["mmsi", "lat", "lon"])
    cases = find_cases(traffic, train(traffic.trajectories), find_events(traffic), threshold=-1e9)
    assert len(cases) == 21 and cases["start"].is_null().all() and cases["case_id"].is_unique().all()
    assert not cases["sentence"].str.contains(r"\d\d:\d\d").any()
