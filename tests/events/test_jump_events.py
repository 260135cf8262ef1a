from datetime import timedelta

import polars as pl
from scenes import found, is_one, lane, log_of
from simulated import during, moved, ship

EASTBOUND = [(240, 12, 90)]


def test_lasting_jump():
    log = log_of(moved(ship(1, EASTBOUND), during(100, 999), 15))
    assert log.table["kind"].to_list() == ["jump"]
    assert log.table["sentence"][0].startswith("Its position jumped 15.0 nm in 30 s")


def test_away_and_back_is_one_event():
    is_one(found(moved(ship(1, EASTBOUND), during(60, 150), 15)), "jump", 1, 60, 150)


def test_one_wild_fix_and_a_fast_ferry_are_no_jumps():
    assert (
        found(
            moved(ship(1, EASTBOUND), during(99.9, 100.1), 15), ship(2, [(60, 42, 0)], north=1, every_s=180)
        )
        == []
    )


def test_jumps_hours_apart_stay_apart():
    ships = [moved(ship(n, EASTBOUND, north=n), during(50 * n, 999), 15) for n in (1, 2, 3, 4)]
    assert [event[:2] for event in found(*ships)] == [("jump", n) for n in (1, 2, 3, 4)]


def test_two_ships_on_one_mmsi():
    twin = ship(1, [(120, 9, 0)], north=30, start=60.2)
    is_one(found(ship(1, EASTBOUND), twin), "shared_mmsi", 1, 60, 180)


def test_receiver_that_delivers_late_is_no_second_ship():
    track = ship(1, EASTBOUND)
    late = track.filter(during(60, 120)).with_columns(pl.col("time") + timedelta(minutes=20, seconds=7))
    assert found(track, late) == []


def test_old_reports_from_one_receiver_are_no_interference():
    stale = [
        track.head(1).with_columns(pl.col("time") + timedelta(minutes=150 - 20 * n, seconds=7))
        for n, track in enumerate(lane())
    ]
    assert found(*lane(), *stale) == []
