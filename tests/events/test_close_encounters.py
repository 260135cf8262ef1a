import json

import polars as pl
import pytest
from scenes import POSITIONS_ONLY, found, is_one, log_of
from simulated import during, ship

from benchmarks.archive import casualties
from trajad_core import find_cases

BY_THE_BEACH = (54.8335, 18.1)


def crossing(apart_m=0, every_s=30, numbers=(1, 2), start=0, after=((30, 12),), **where):
    """One bound east and one bound north at 12 kn. They are closest, `apart_m`, after 30 minutes."""
    abeam = apart_m / 1852 / 2**0.5
    eastbound, northbound = ([(30, 12, course), *((*leg, course) for leg in after)] for course in (90, 0))
    return (
        ship(numbers[0], eastbound, east=-6, every_s=every_s, start=start, noise_m=1, **where),
        ship(
            numbers[1],
            northbound,
            east=abeam,
            north=abeam - 6,
            every_s=every_s - 3,
            start=start,
            noise_m=1,
            **where,
        ),
    )


def encounters(*tracks, **options):
    return found(*tracks, kind="close_encounter", **options)


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
@pytest.mark.parametrize("every_s", [10, 170])
def test_the_closest_point_lies_between_reports(every_s, columns):
    log = log_of(*crossing(60, every_s), columns=columns)
    event = log.table.row(by_predicate=pl.col("kind") == "close_encounter", named=True)
    assert event["sentence"].startswith(
        "Came within about 60 m of 219000002, at 12.0 and 12.0 kn on courses 9"
    )
    assert (event["start"].minute * 60 + event["start"].second) == pytest.approx(1800, abs=3)
    assert (event["lat"], event["lon"]) == pytest.approx((56, 4), abs=0.001)


def test_across_180():
    is_one(encounters(*crossing(40, origin=(-50, 180))), "close_encounter", 1, 30, 30, within=0.1)


@pytest.mark.parametrize(("length_m", "events"), [(300, 1), (80, 0)])
def test_what_is_close_depends_on_size(length_m, events):
    assert len(encounters(*(each.with_columns(length=length_m) for each in crossing(200)))) == events


def test_tugs_and_pilots_are_at_work():
    one, other = crossing(30)
    assert encounters(one.with_columns(ship_type=70), other.with_columns(ship_type=50)) == []


@pytest.mark.parametrize("work", [{"ship_type": 52}, {"ship_type": 50}, {"status": 11}], ids=str)
def test_a_tug_or_a_pilot_that_is_run_down_has_collided(work):
    one, other = crossing(after=((10, 1),))
    (sentence,) = log_of(one, other.with_columns(**work)).table.filter(kind="close_encounter")["sentence"]
    assert sentence.startswith("May have collided")


def test_a_tug_that_comes_alongside_and_slows_with_its_ship_has_not():
    own = ship(1, [(30, 8, 90), (10, 3, 90)], east=-4).with_columns(ship_type=70)
    tug = ship(2, [(30, 10, 80), (10, 3, 90)], east=-4.92, north=-0.88).with_columns(ship_type=52)
    assert encounters(own, tug) == [] != encounters(own, tug.with_columns(ship_type=70))


@pytest.mark.parametrize(("course_after", "events"), [(90, 0), (0, 1)])
def test_without_types_a_boat_that_goes_on_with_the_ship_has_brought_its_pilot(course_after, events):
    eastbound = ship(1, [(60, 8, 90)], east=-4, every_s=10)
    boat = ship(2, [(30, 8, 0), (15, 8, course_after)], east=0.02, north=-4.02, every_s=10)
    assert len(encounters(eastbound, boat, columns=POSITIONS_ONLY)) == events


def test_a_boat_that_goes_close_to_many_is_at_work():
    visits = [each for n in range(3) for each in crossing(30, numbers=(1, 10 + n), start=300 * n)]
    assert encounters(*visits) == []


@pytest.mark.parametrize(("others_m", "events"), [(600, 1), (130, 0)])
def test_it_is_judged_against_how_close_ships_pass_there(others_m, events):
    others = [
        each for n in range(1, 13) for each in crossing(others_m, numbers=(10 + n, 50 + n), start=90 * n)
    ]
    assert len(encounters(*crossing(60), *others)) == events


@pytest.mark.parametrize(("origin", "events"), [((56, 4), 1), (BY_THE_BEACH, 0)])
def test_overtaking_is_routine_in_a_channel(origin, events):
    slow = ship(1, [(20, 6, 90)], east=-1, origin=origin)
    fast = ship(2, [(20, 12, 90)], east=-2, north=0.03, origin=origin)
    assert len(encounters(slow, fast)) == events


def test_a_collision_counts_where_ships_always_pass_close():
    others = [each for n in range(1, 13) for each in crossing(30, numbers=(10 + n, 50 + n), start=90 * n)]
    log = log_of(*crossing(20, after=[(4, 1)]), *others)
    event = log.rated.row(by_predicate=pl.col("kind") == "close_encounter", named=True)
    assert "This ship then slowed to 1.0 kn. 219000002 then slowed to 1.0 kn." in event["sentence"]
    assert event["rarity"] > 2


def test_a_ship_that_sinks_sends_no_more():
    one, other = crossing(0, 60, after=[(3, 4)])
    events = log_of(one, other.filter(~during(29.5, 99))).table.filter(kind="close_encounter")
    assert "219000002 was last heard 3" in events["sentence"].item()


@pytest.mark.parametrize("length_m", [None, 100])
@pytest.mark.parametrize("start", [0, 1])  # ships are paired every two minutes
@pytest.mark.parametrize("unheard_min", [0.5, 1.5, 2.9])
def test_a_ship_may_sink_at_any_time_before_its_next_report_is_due(unheard_min, start, length_m):
    striking = ship(1, [(31, 12, 90), (12, 1, 90)], east=-6.2, every_s=180, start=start)
    heard_until_nm = unheard_min * 8 / 60
    sunk = ship(2, [(24.01, 8, 0)], north=-3.2 - heard_until_nm, every_s=180, start=start + 7 - unheard_min)
    tracks = [each.with_columns(length=pl.lit(length_m, int)) for each in (striking, sunk)]
    event = log_of(*tracks).table.row(by_predicate=pl.col("kind") == "close_encounter", named=True)
    assert event["sentence"].startswith("May have collided")
    assert event["start"].minute + event["start"].second / 60 == pytest.approx(start + 31, abs=0.5)


@pytest.mark.parametrize("onward_kn", [12, 3])
def test_a_ship_that_is_heard_again_under_way_has_not_sunk(onward_kn):
    one, other = crossing(0, 60, after=[(30, onward_kn)])[0], crossing(0, 60, after=[(30, 4)])[1]
    for silent_until, collided in ((99, True), (36, False)):
        events = log_of(one.filter(~during(29.5, silent_until)), other).table.filter(kind="close_encounter")
        assert events["sentence"].item().startswith("May have collided") == collided


@pytest.mark.parametrize(
    "last_legs", [[(28, 12), (2, 6)], [(28, 4), (2, 12)]], ids=["braking", "gathering way"]
)
def test_two_ships_that_stop_dead_together_have_collided_though_one_was_changing_its_speed(last_legs):
    came_nm = sum(minutes * knots for minutes, knots in last_legs) / 60
    one = ship(1, [(*leg, 90) for leg in (*last_legs, (10, 0))], east=-came_nm, every_s=30)
    other = ship(2, [(30, 12, 0), (10, 0, 0)], north=-6.01, every_s=30)
    events = log_of(one, other).table.filter(kind="close_encounter")
    assert events["sentence"].item().startswith("May have collided")


def test_a_ship_that_sinks_another_and_at_once_gathers_way_again_has_collided():
    one = crossing(0, 60, after=[(1.5, 4), (10, 11)])[0]
    sunk = crossing(0, 60)[1].filter(~during(29.5, 99))
    events = log_of(one, sunk).table.filter(kind="close_encounter")
    assert events["sentence"].item().startswith("May have collided")


@pytest.mark.parametrize(
    ("after", "where", "collided"),
    [
        ([(3, 9), (3, 6), (4, 3), (10, 0.5)], {}, True),
        ([(3, 9), (20, 6)], {}, False),
        ([(20, 9), (10, 0.5)], {}, False),
        ([(3, 9), (3, 6), (4, 3), (10, 0.5)], {"origin": BY_THE_BEACH}, False),
        ([(8, 12), (3, 6), (10, 0.5)], {}, True),
        ([(8, 12), (3, 6), (10, 0.5)], {"origin": (54.845, 17.9)}, False),
    ],
    ids=[
        "both stop",
        "both go on",
        "both stop much later",
        "by the shore",
        "far on",
        "one reaches the shore",
    ],
)
def test_ships_that_carry_their_way_after_the_blow(after, where, collided):
    sentences = log_of(*crossing(0, after=after, **where)).table.filter(kind="close_encounter")["sentence"]
    assert sentences.str.contains(r"^May have collided.*Both then slowed to under 2 kn\.").any() == collided


@pytest.mark.parametrize("every_s", [2, 10, 30])
def test_a_boat_that_is_heard_until_it_sinks_under_a_ship_that_sails_on_has_collided(every_s):
    one, boat = crossing(0, every_s + 3)
    boat = boat.filter(~during(30.02, 99)).with_columns(length=25, ship_type=30)
    events = log_of(one.with_columns(length=180, ship_type=70), boat).table.filter(kind="close_encounter")
    assert events["sentence"].item().startswith("May have collided")


def test_a_silence_is_no_evidence():
    one, other = crossing(0)
    assert encounters(one, other.filter(~during(25, 35))) == []


def test_rounded_positions_are_no_evidence():
    assert encounters(*(each.with_columns(pl.col("lat", "lon").round(2)) for each in crossing(0))) == []


@pytest.mark.parametrize("every_s", [10, 47, 110])
def test_ships_that_lie_together_afterwards_met_at_speed(every_s):
    tracks = crossing(0, every_s, after=[(5, 0)])
    is_one(encounters(*tracks, columns=POSITIONS_ONLY), "close_encounter", 1, 30, 30, within=2)


@pytest.mark.parametrize(("ship_type", "events"), [(None, 0), (70, 1)])
def test_without_types_a_circling_boat_is_at_work(ship_type, events):
    circling = ship(2, [(25, 8, 180), (5, 8, 0)], north=8 / 3)
    tracks = [each.with_columns(ship_type=pl.lit(ship_type, int)) for each in (crossing()[0], circling)]
    assert len(encounters(*tracks)) == events


@pytest.mark.parametrize("every_s", [3, 10, 30])
@pytest.mark.parametrize("astern_m", [30, 40, 50])
def test_gps_scatter_does_not_hide_when_a_ship_ran_into_the_one_ahead(astern_m, every_s):
    """Neither gives its length, and afterwards they lie together."""
    after = [(1, 5, 90), (20, 1, 90)]
    ahead = ship(1, [(30, 7, 90), *after], east=-3.5, every_s=every_s)
    astern = ship(2, [(30, 19, 90), *after], east=-9.5 - astern_m / 1852, every_s=every_s)
    event = log_of(ahead, astern).table.row(by_predicate=pl.col("kind") == "close_encounter", named=True)
    assert event["sentence"].startswith("May have collided")
    assert event["start"].minute * 60 + event["start"].second == pytest.approx(1800, abs=15)


def long_range(track, when, decimals=6):
    """As message 27 gives them: to a tenth of a minute."""
    rounded = ((pl.col("lat", "lon") * 600).round() / 600).round(decimals)
    return pl.concat([track.filter(~when), track.filter(when).with_columns(rounded)])


@pytest.mark.parametrize("decimals", [6, 4])
@pytest.mark.parametrize("when", [during(29.6, 30.4), during(20, 40)], ids=["one report", "a spell"])
def test_long_range_positions_among_precise_ones_bring_no_ships_together(when, decimals):
    # 150 m apart, each 75 m from the parallel that both are rounded to.
    eastbound = ship(1, [(60, 12, 90)], east=-6, north=0.04, noise_m=1)
    westbound = ship(2, [(60, 12, 270)], east=6, north=-0.04, noise_m=1)
    assert encounters(*(long_range(each, when, decimals) for each in (eastbound, westbound))) == []


def test_a_long_range_position_hides_no_close_encounter():
    one, other = crossing(60, every_s=10, origin=(56.0008, 4.0008))
    event = log_of(long_range(one, during(29.9, 30.1)), other).table.row(0, named=True)
    assert event["sentence"].startswith("Came within about 60 m")


def sized(track, length_m, to_bow_m=None, ship_type=70):
    return track.with_columns(
        length=length_m, width=length_m / 6, to_bow=pl.lit(to_bow_m, float), ship_type=ship_type
    )


def bow_into_side(every_s, clear_m=0, after=((5, 1),)):
    """Two ships of 180 m with aerials 150 m from the bow. A bow stops `clear_m` off the other's side."""
    eastbound = ship(
        1,
        [(30, 12, 90), *((*leg, 45, 90) for leg in after)],
        east=-6 - (165 + clear_m) / 1852,
        every_s=every_s,
    )
    northbound = ship(
        2, [(30, 12, 0), *((*leg, 45, 0) for leg in after)], north=-6 - 60 / 1852, every_s=every_s
    )
    return eastbound, northbound


def told(*tracks):
    events = log_of(*tracks).table.filter(kind="close_encounter")
    return [(sentence, json.loads(figures)) for sentence, figures in events["sentence", "figures"].rows()]


@pytest.mark.parametrize("to_bow_m", [150, None], ids=["aerials given", "only lengths"])
@pytest.mark.parametrize("every_s", [10, 60])
def test_a_bow_into_a_side_is_a_collision_though_the_aerials_stay_a_length_apart(every_s, to_bow_m):
    ((sentence, figures),) = told(*(sized(each, 180, to_bow_m) for each in bow_into_side(every_s)))
    assert figures["apart_nm"] * 1852 > 150 and figures["is_collision"]
    assert sentence.startswith("May have collided") and "at 12.0 and 12.0 kn" in sentence
    assert figures["hull_gap_m"] == pytest.approx(0 if to_bow_m else 60, abs=15 if every_s == 10 else 45)


def test_ships_that_both_stop_clear_of_each_other_have_not_collided():
    tracks = (sized(each, 180, 150) for each in bow_into_side(10, clear_m=100))
    assert not any(figures["is_collision"] for _, figures in told(*tracks))


def test_hulls_that_pass_side_by_side_are_nearer_than_their_aerials_by_their_widths():
    eastbound = sized(ship(1, [(60, 12, 90)], east=-6, noise_m=0), 240, 200)
    westbound = sized(ship(2, [(60, 12, 270)], east=6, north=100 / 1852, noise_m=0), 120, 20)
    ((sentence, figures),) = told(eastbound, westbound)
    assert figures["hull_gap_m"] == pytest.approx(100 - 20 - 10, abs=1)
    assert sentence.startswith("Came within about 70 m of 219000002, hull to hull")


def test_a_large_ship_that_runs_a_boat_down_and_sails_on():
    large = sized(ship(1, [(60, 14, 90)], east=-7 - 160 / 1852, every_s=10), 200, 165)
    boat = sized(ship(2, [(30, 7, 0)], north=-3.5, every_s=10), 20, 10, ship_type=30)
    assert [figures["is_collision"] for _, figures in told(large, boat)] == [1]


@pytest.mark.parametrize(("clear_m", "collisions"), [(0, 1), (150, 0)])
def test_a_ship_at_anchor_can_be_run_into(clear_m, collisions):
    anchored = sized(ship(2, [(90, 0, 0)], north=-60 / 1852, every_s=180, start=-31), 180, 150)
    arriving = ship(1, [(30, 16, 90), (20, 0.5, 90)], east=-8 - (135 + clear_m) / 1852, every_s=10)
    found = told(sized(arriving, 140, 120), anchored)
    assert ["at 16.0 kn while that ship lay still" in sentence for sentence, _ in found] == [
        True
    ] * collisions


@pytest.mark.parametrize("to_bow_m", [170, None], ids=["aerials given", "only lengths"])
@pytest.mark.parametrize(("every_s", "first_s"), [(10, 0), (60, 20), (180, 30), (180, 150)])
@pytest.mark.parametrize(("knots", "without"), [(5.5, []), (14, []), (14, ["sog"])], ids=str)
def test_a_ship_at_anchor_is_run_into_however_the_two_report(without, knots, every_s, first_s, to_bow_m):
    anchored = ship(2, [(90, 0, 0)], north=-60 / 1852, every_s=180, start=-31)
    arriving = ship(1, [(30, knots, 90), (30, 0.6, 90)], east=-knots / 2 - 185 / 1852, every_s=10, noise_m=0)
    arriving = arriving.gather_every(every_s // 10, first_s // 10)
    ((sentence, _),) = told(*(sized(each, 200, to_bow_m).drop(without) for each in (arriving, anchored)))
    assert (
        sentence.startswith("May have collided")
        and f"at {knots:.1f} kn while that ship lay still" in sentence
    )


@pytest.mark.parametrize("every_s", [10, 60, 180])
@pytest.mark.parametrize("beyond_m", [150, 300, 450])
def test_a_ship_that_passes_astern_of_one_at_anchor_as_it_slows_has_not_run_into_it(beyond_m, every_s):
    """From 10 kn to rest in ten minutes, 100 m clear of the stern. Neither says where its aerial is."""
    anchored = ship(2, [(90, 0, 0, 0)], north=150 / 1852, every_s=180, start=-31)
    legs = [(30, 10, 90), *((1, 9.5 - minute, 90) for minute in range(10)), (30, 0, 90)]
    arriving = ship(1, legs, east=-5 - 50 / 60 + beyond_m / 1852, every_s=every_s, noise_m=0)
    assert told(sized(arriving, 140), sized(anchored, 250)) == []


def test_a_straight_line_across_a_turn_brings_no_ships_together():
    """The line between two reports cuts the corner by 500 m, and runs through the other ship."""
    turning = ship(1, [(31.5, 20, 0), (30, 20, 90)], north=-10.5, every_s=180, noise_m=0)
    other = ship(
        2, [(60, 8, 135)], east=0.25 - 4.2 / 2**0.5, north=-0.25 + 4.2 / 2**0.5, every_s=180, noise_m=0
    )
    assert encounters(turning, other) == []


def test_the_speeds_are_those_at_the_passing():
    one, other = crossing(40, every_s=170)
    minute = (pl.col("time") - pl.col("time").min()).dt.total_seconds() / 60
    ((_, figures),) = told(one.with_columns(sog=12 + (minute - 30).clip(-4, 4) / 2), other)
    assert figures["speed_kn"] == pytest.approx(12, abs=0.05)


def test_two_ships_that_stop_dead_on_round_degrees_have_collided():
    found = find_cases(casualties(0)).iloc[0]
    assert found["sentence"].startswith("May have collided") and found["ships"] == "299000000,299000001"


def test_one_that_is_heard_once_after_the_blow_and_sinks_has_collided():
    reports = casualties(0)
    sinks = (pl.col("mmsi") == 299_000_000) & (pl.col("sog") == 0)
    sentence = find_cases(reports.filter(~sinks).with_columns(pl.col("lat") + 0.00123)).iloc[0]["sentence"]
    assert sentence.startswith("May have collided") and "This ship then fell silent." in sentence


def test_ferries_that_pass_and_then_call_at_their_landings_have_not_collided():
    def both(start):
        legs, where = [(10, 12), (1.5, 12), (10, 0), (10, 12)], {"origin": (25.0, 10.0), "start": start}
        return (
            ship(1 + start, [(*leg, 90) for leg in legs], east=-2, every_s=10, **where),
            ship(2 + start, [(*leg, 270) for leg in legs], east=2, north=0.01, every_s=10, **where),
        )

    def collisions(*tracks):
        return sum("collided" in each for each in log_of(*tracks).table["sentence"])

    assert collisions(*both(0)) == 1
    assert collisions(*(track for start in (0, 120, 240, 360) for track in both(start))) == 0
