"""Loitering, rendezvous, and the berths and anchorages that excuse them."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import POSITIONS_ONLY, found, is_one, lane, log_of
from simulated import during, ship

from trajad_core.events.settings import PRESETS


def waits(mmsi, minutes, knots=0.0, **where):
    """Ten miles east, a wait, and on again."""
    return ship(mmsi, [(60, 10, 90), (minutes, knots, 0), (60, 10, 90)], **where)


def meeting(minutes, apart_m, knots=0.3, **where):
    other = [(60, 10, 270), (minutes, knots, 0), (60, 10, 270)]
    return waits(1, minutes, knots, **where), ship(2, other, east=20 + apart_m / 1852, every_s=47, **where)


@pytest.mark.parametrize("every_s", [10, 180, 1200])
@pytest.mark.parametrize("knots", [0, 1.5])
def test_loitering(every_s, knots):
    track = waits(1, 180, knots, every_s=every_s, noise_m=10)
    is_one(found(track, columns=POSITIONS_ONLY, kind="loitering"), "loitering", 1, 60, 240)


def test_short_bursts_of_engine_do_not_split_it():
    legs = [(60, 10, 90), *[(50, 0.8, 0), (8, 4, 180)] * 5, (60, 10, 90)]
    is_one(found(ship(1, legs), kind="loitering"), "loitering", 1, 60, 342)


def test_short_stop_slow_passage_and_shuttle_are_not_loitering():
    shuttle = ship(3, [(8, 0, 0), (5, 12, 0), (8, 0, 0), (5, 12, 180)] * 12, north=-10)
    assert found(waits(1, 80), ship(2, [(400, 3, 90)], north=10), shuttle, kind="loitering") == []


def test_ship_alongside_is_not_loitering():
    assert found(ship(1, [(300, 0, 0)], origin=(54.5402, 18.5215))) == []  # a quay in Gdynia
    assert found(ship(1, [(300, 0, 0)]).with_columns(status=5)) == []


def test_anchorage_is_learnt_and_excuses_only_its_own_ships():
    anchored = [waits(n, 400, east=0.25 * (n % 2), north=0.2 * n, start=40 * n) for n in range(2, 6)]
    log = log_of(*anchored, waits(1, 180, north=-5), columns=POSITIONS_ONLY)
    assert log.stays.select("kind", "ships").rows() == [("anchorage", 4)]
    assert log.table.filter(kind="loitering")["mmsi"].to_list() == ["219000001"]


def test_one_ship_does_not_make_an_anchorage_by_coming_back():
    log = log_of(*(waits(1, 180, start=1440 * day) for day in range(4)))
    assert log.stays.is_empty()
    assert log.counts()["loitering"] == 4


def test_queue_in_a_fairway_is_no_anchorage():
    queue = [waits(n, 180, east=-0.3 * n, start=30 + 5 * n) for n in range(1, 5)]
    log = log_of(*queue, *lane())
    assert log.stays.is_empty()
    assert log.counts()["loitering"] == 4


@pytest.mark.parametrize(("minutes", "apart_m"), [(40, 100), (150, 400)])
def test_rendezvous(minutes, apart_m):
    ships = meeting(minutes, apart_m)
    is_one(found(*ships, kind="rendezvous", columns=POSITIONS_ONLY), "rendezvous", 1, 60, 60 + minutes)
    assert log_of(*ships).table.filter(kind="rendezvous")["other_mmsi"].to_list() == ["219000002"]


@pytest.mark.parametrize(
    ("minutes", "apart_m", "knots"), [(15, 50, 0.3), (40, 400, 0.3), (200, 900, 0.3), (200, 100, 6)]
)
def test_brief_distant_or_under_way_is_no_rendezvous(minutes, apart_m, knots):
    assert found(*meeting(minutes, apart_m, knots), kind="rendezvous") == []


def test_same_spot_at_different_times_is_no_rendezvous():
    assert found(waits(1, 90), waits(2, 90, start=100), kind="rendezvous") == []


def test_side_by_side_where_ships_usually_stay():
    assert found(*(ship(n, [(600, 0, 0)], east=0.02 * n) for n in range(5))) == []


@given(lat=st.floats(-58, -45), lon=st.sampled_from([-150, 179.77, 179.9, -179.99]), seed=st.integers(0, 99))
def test_place_on_earth_and_order_of_rows_do_not_matter(lat, lon, seed):
    rows = pl.concat(meeting(150, 100, origin=(lat, lon))).sample(fraction=1, shuffle=True, seed=seed)
    assert [event[:2] for event in sorted(found(rows)) if event[0] in ("loitering", "rendezvous")] == [
        ("loitering", 1),
        ("loitering", 2),
        ("rendezvous", 1),
    ]


def test_ship_stopped_in_the_fairway_beside_an_anchorage():
    anchored = [ship(n, [(400, 0, 0)], east=9.6 + 0.2 * n, north=1.1) for n in range(2, 7)]
    is_one(found(*anchored, *lane(), waits(1, 180), kind="loitering"), "loitering", 1, 60, 240)


BY_THE_BEACH = (54.8335, 18.1)  # some 250 m off a straight coast that runs east


def channel():
    """Ships that pass along the shore, on lines 30 m apart."""
    return [
        ship(100 + n, [(12, 10, 90)], east=-1, north=(n % 7 - 3) / 60, start=20 * n, origin=BY_THE_BEACH)
        for n in range(70)
    ]


@pytest.mark.parametrize(("north_m", "passing", "events"), [(0, True, 3), (0, False, 0), (-150, True, 0)])
def test_by_the_shore_only_ships_in_the_way_of_others_are_reported(north_m, passing, events):
    lying = [ship(n, [(150, 0, 0)], east=n / 30, north=north_m / 1852, origin=BY_THE_BEACH) for n in (1, 2)]
    kinds = sorted(event[0] for event in found(*lying, *channel() * passing, columns=POSITIONS_ONLY))
    assert kinds == ["loitering", "loitering", "rendezvous"][:events]


def test_a_meeting_in_the_fairway_does_not_widen_the_anchorage_beside_it():
    anchored = [ship(n, [(400, 0, 0)], east=9.6 + 0.1 * n, north=0.55) for n in range(3, 7)]
    is_one(found(*anchored, *lane(), *meeting(60, 80, 0), kind="rendezvous"), "rendezvous", 1, 60, 120)


def test_a_group_makes_one_meeting_for_each_further_ship():
    group = [waits(n, 40, 1, east=0.02 * n) for n in range(1, 5)]
    later = [waits(n, 40, 1, east=0.02 * n, start=600) for n in (3, 4)]
    meetings = log_of(*group, *later).table.filter(kind="rendezvous")
    pairs = [(int(one[-1]), int(other[-1])) for one, other in meetings.select("mmsi", "other_mmsi").rows()]
    assert sorted(pairs) == [(1, 2), (1, 3), (1, 4), (3, 4)]


def test_a_busy_anchorage_counts_the_ships_that_it_does_not_remember():
    stays = log_of(*(ship(n, [(61, 0, 0)], start=200 * n, every_s=120) for n in range(40))).stays
    assert stays.select("ships", pl.col("hours").round()).rows() == [(40, 40)]


def test_a_crowd_is_no_rendezvous():
    assert found(*(waits(n, 40, 1, east=0.01 * n) for n in range(15)), kind="rendezvous") == []


def test_rounded_positions_neither_hide_loitering_nor_make_a_convoy_meet():
    waiting = ship(1, [(60, 5, 90), (180, 0.8, 45), (60, 5, 90)], north=8)
    convoy = ship(2, [(240, 12, 90)]), ship(3, [(240, 12, 90)], north=0.1)
    coarse = (track.with_columns(pl.col("lat", "lon").round(2)) for track in (waiting, *convoy))
    is_one(found(*coarse), "loitering", 1, 60, 240, within=10)


def test_hourly_reports_get_the_open_sea_thresholds_by_default():
    waiting = ship(1, [(600, 12, 90), (360, 0.8, 0), (600, 12, 90)], every_s=3600, origin=(40, -40))
    is_one(found(waiting), "loitering", 1, 600, 960)
    assert found(waiting, settings=PRESETS["coastal"]) == []


def test_a_meeting_ends_when_one_ship_runs_off():
    errand = [(60, 10, 270), (40, 0, 0), (6, 17, 0), (6, 17, 180), (40, 0, 0), (60, 10, 270)]
    meetings = found(waits(1, 92), ship(2, errand, east=20.02), kind="rendezvous")
    assert [event[2:] for event in meetings] == [
        pytest.approx(span, abs=3) for span in ((60, 100), (112, 152))
    ]


def test_a_silence_is_no_meeting():
    one, other = meeting(44, 80, 0)
    assert found(one, other.filter(~during(63, 101)), kind="rendezvous") == []
