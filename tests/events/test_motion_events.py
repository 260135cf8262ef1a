"""Drift and sudden stop."""

import polars as pl
import pytest
from scenes import POSITIONS_ONLY, found, is_one, log_of
from simulated import OPEN_SEA, during, ship


def test_drift_beam_on():
    track = ship(1, [(30, 10, 0), (40, 2, 350, 80), (30, 10, 0)])
    is_one(found(track), "drift", 1, 30, 70)
    assert "2.0 kn, with its heading 90° off" in log_of(track).table["sentence"][0]


@pytest.mark.parametrize(
    "legs",
    [
        pytest.param([(60, 3, 355, 10)], id="through north"),
        pytest.param([(60, 3, 90, 115)], id="leeway"),
        pytest.param([(20, 6, 0), (5, 3, 0, 90), (20, 6, 90)], id="a turn"),
        pytest.param([(5, 1.2, 0, 90), (5, 1.2, 180, 90)] * 6, id="sheering at anchor"),
        pytest.param([(60, 12, 90, 0), (30, 3, 90, 0)], id="stuck compass"),
        pytest.param([(60, 3, 90, 511)], id="no heading"),
    ],
)
def test_not_drift(legs):
    assert found(ship(1, legs), kind="drift") == []


def test_rules_say_what_they_lack():
    off = log_of(ship(1, [(120, 10, 0)], every_s=600), columns=POSITIONS_ONLY).off
    assert "heading" in off["drift"]
    assert "7 min apart" in off["sudden_stop"]


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
@pytest.mark.parametrize("every_s", [3, 10, 60])
@pytest.mark.parametrize("minute", [30.05, 30.3, 30.7])
def test_sudden_stop(columns, every_s, minute):
    track = ship(1, [(minute, 13, 0), (0.2, 6, 0), (10, 0, 0)], every_s=every_s, noise_m=1.5)
    is_one(found(track, columns=columns), "sudden_stop", 1, 30.5, 32, within=1.5)


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
@pytest.mark.parametrize("every_s", [10, 60])
def test_ordinary_stop(columns, every_s):
    slowing = [(0.5, knots, 0) for knots in range(12, 0, -1)]
    assert found(ship(1, [(30, 13, 0), *slowing, (20, 0.2, 0)], every_s=every_s), columns=columns) == []


@pytest.mark.parametrize(("true_kn", "said_kn", "minutes"), [(0, 25.0, 0.4), (0, 102.2, 0.4), (12, 0.0, 5)])
def test_faulty_speed_field(true_kn, said_kn, minutes):
    track = ship(1, [(60, true_kn, 0)], every_s=10)
    assert (
        found(track.with_columns(sog=pl.when(during(30, 30 + minutes)).then(said_kn).otherwise("sog"))) == []
    )


def test_pilot_boats_stop_as_they_like():
    assert found(ship(1, [(30, 20, 0), (10, 0, 0)], every_s=10).with_columns(ship_type=50)) == []


def test_boat_that_halts_and_drifts_between_sparse_positions():
    halts = ship(1, [(30, 13, 0), (10, 0.3, 0)], every_s=60, noise_m=1)
    assert found(halts, columns=POSITIONS_ONLY) == []


def test_dead_stop_just_after_a_missed_report():
    track = ship(1, [(30, 13, 0), (10, 0, 0)], every_s=60, noise_m=1).filter(~during(28, 30))
    is_one(found(track, columns=POSITIONS_ONLY), "sudden_stop", 1, 30, 31, within=0.5)


def test_sudden_stop_in_an_anchorage():
    anchored = [ship(n, [(400, 0, 0)], east=0.1 * n - 0.3, north=6.4) for n in range(2, 6)]
    track = ship(1, [(30, 13, 0), (10, 0, 0)], every_s=10)
    is_one(found(track, *anchored), "sudden_stop", 1, 30, 31, within=1)


RIVER = (37.0, -89.2)


@pytest.mark.parametrize(
    ("legs", "origin"),
    [
        pytest.param([(25, 2.5, 270, 90)], OPEN_SEA, id="going astern"),
        pytest.param([(1, 2, 0, heading) for heading in range(20, 340, 12)], OPEN_SEA, id="being swung"),
        pytest.param([(15, 2, 0, 70)], RIVER, id="crabbing in a river"),
    ],
)
def test_manoeuvres_are_no_drift(legs, origin):
    assert found(ship(1, [(10, 6, 90), *legs, (10, 6, 90)], origin=origin), kind="drift") == []


def test_stern_first_at_anchor_is_dragging_and_a_long_drift_counts_inland():
    is_one(found(ship(1, [(25, 1.5, 270, 90)]).with_columns(status=1)), "drift", 1, 0, 25)
    is_one(found(ship(1, [(60, 2, 0, 90)], origin=(47.6, -87.5)), kind="drift"), "drift", 1, 0, 60)


def test_a_few_quick_reports_do_not_turn_a_rule_on():
    sparse = [ship(n, [(600, 10, 0)], east=n, every_s=720) for n in (1, 2)]
    quick = ship(1, [(1, 10, 0)], east=1).slice(1)
    assert {"sudden_stop", "close_encounter"} <= log_of(*sparse, quick).off.keys()


@pytest.mark.parametrize("other_mmsi", [1, 2], ids=["the same ship", "another ship"])
@pytest.mark.parametrize("stopper_gives_speeds", [True, False])
def test_whether_other_reports_give_speeds_changes_no_event(stopper_gives_speeds, other_mmsi):
    stopper = ship(1, [(30, 13, 0), (10, 0, 0)], every_s=10, noise_m=1.5)
    next_day = ship(other_mmsi, [(300, 12, 90)], every_s=10, north=30, start=24 * 60)
    if stopper_gives_speeds:
        next_day = next_day.select(POSITIONS_ONLY)
    else:
        stopper = stopper.select(POSITIONS_ONLY)
    alone, together = (
        log_of(*tracks).table.filter(kind="sudden_stop")["sentence"].item()
        for tracks in ([stopper], [stopper, next_day])
    )
    assert together == alone
    assert ("worked out from positions" in together) != stopper_gives_speeds


def test_one_missing_speed_leaves_the_others_trusted():
    track = ship(1, [(30, 13, 0), (10, 0, 0)], every_s=10)
    track = track.with_columns(sog=pl.when(~during(29.7, 29.9)).then("sog"))
    assert "worked out" not in log_of(track).table.filter(kind="sudden_stop")["sentence"].item()
