"""A ship stopped where traffic passes through."""

import polars as pl
import pytest
from cases.waters import DESERT, cases_in, listed, minutes, mmsi, through_traffic, traffic_of
from events.scenes import POSITIONS_ONLY
from simulated import during, ship

from trajad_core.engine import record_of

CANAL = {"origin": DESERT, "every_s": 600}


def stops(*tracks, **options):
    return listed(cases_in(*tracks, **options)).filter(pl.col("kinds").list.contains("stopped"))


def convoy():
    return through_traffic(30, knots=8, width_nm=0.04, **CANAL)


def test_a_blocked_canal_is_one_case_led_by_the_ship_that_blocks_it():
    queue = [
        ship(1 + n, [(90 - 10 * n, 8, 90), (1800, 0, 90)], start=700 + 30 * n, **CANAL).with_columns(
            length=100 + 80 * n
        )
        for n in range(4)
    ]
    cases = listed(cases_in(*convoy(), *queue, columns=[*POSITIONS_ONLY, "length"]))
    assert cases["mmsi"].to_list() == [mmsi(1)]
    assert cases["sentence"][0].startswith("Stopped in the channel at 17:10, 25°00.0′N 010°13.2′E, ")
    assert (
        "for 29 h 50 min. At least 30 ships passed within 370 m, and none stopped there at other times. "
        "3 more ships then stopped nearby."
    ) in cases["sentence"][0]


def test_a_ship_that_came_to_its_stop_out_of_hearing_has_lost_its_way_all_the_same():
    blocking = ship(1, [(140, 8, 90), (600, 0, 90)], start=700, **CANAL).filter(~during(730, 840))
    assert stops(*convoy(), blocking, columns=POSITIONS_ONLY)["mmsi"].to_list() == [mmsi(1)]


def test_a_quay_beside_the_channel_is_not_in_it():
    def lying(north_nm):
        return ship(1, [(90, 8, 90), (600, 0, 90)], north=north_nm, start=700, **CANAL)

    assert len(stops(*convoy(), lying(0))) == 1
    assert stops(*convoy(), lying(0.12)).is_empty()


def test_a_place_where_ships_wait_in_turn_is_routine():
    waiting = [ship(n, [(90, 8, 90), (120, 0, 90), (60, 8, 90)], start=300 * n, **CANAL) for n in range(1, 8)]
    assert stops(*convoy(), *waiting).is_empty()


def returning(times, north_nm=0.0):
    """The cases of a ship that lies at one spot for five hours, on each of several days."""
    legs = [(90, 8, 90), (300, 0, 90), (60, 8, 90)]
    calls = [ship(1, legs, north=north_nm, start=1500 * (day + 1), **CANAL) for day in range(times)]
    return cases_in(*convoy(), *calls).filter(pl.col("kinds").list.contains("stopped"))


@pytest.mark.parametrize("times", [2, 4])
def test_a_ship_does_not_excuse_itself_by_stopping_in_the_channel_again(times):
    cases = returning(times)
    assert cases["set_aside"].to_list() == [None] * times
    findings = cases["findings"].explode().struct.unnest()
    assert not findings["sheltered"].any() and findings["routine"].is_null().all()


def test_a_spot_at_the_edge_of_the_traffic_that_one_ship_comes_back_to_is_its_own_berth():
    cases = returning(2, north_nm=0.057)
    stopped = cases["findings"].explode().struct.unnest().filter(kind="stopped")
    assert listed(cases).is_empty() and stopped["routine"].to_list() == ["the ship's own berth"] * 2


def test_a_ship_that_is_tugged_to_and_fro_where_it_grounded_is_not_at_its_berth():
    tugged = [(6, 2, 90), (6, 2, 270), (300, 0, 90)]
    aground = ship(1, [(90, 8, 90), (300, 0, 90), *tugged * 3], start=700, origin=DESERT, every_s=120)
    assert [round(minutes(start), -1) for start in stops(*convoy(), aground)["start"]] == [790]


def test_a_frozen_position_at_a_reported_speed_is_no_stop():
    frozen = ship(1, [(90, 8, 90), (120, 0, 90)], start=700, **CANAL).with_columns(sog=8.0)
    assert stops(*convoy(), frozen).is_empty()


def test_a_stop_that_was_not_heard_is_none():
    stopping = ship(1, [(90, 8, 90), (120, 0, 90), (60, 8, 90)], start=700, **CANAL)
    assert stops(*convoy(), stopping.filter(~during(790, 910))).is_empty()


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
def test_a_stop_in_a_lane_is_listed_within_a_quarter_of_an_hour_and_keeps_its_id(columns):
    history = record_of(traffic_of(*through_traffic(30, every_s=60), columns=columns))
    stopping = ship(1, [(56, 12, 90), (2, 7, 90), (2, 3, 90), (200, 0.8, 20)], start=1500, every_s=60)

    def heard_until(minute):
        return listed(cases_in(stopping.filter(during(0, 1560 + minute)), columns=columns, record=history))

    assert heard_until(0).is_empty()
    soon, late = heard_until(14), heard_until(200)
    assert soon["kinds"].list.first().to_list() == ["stopped"] and minutes(soon["start"][0]) == pytest.approx(
        1560, abs=2
    )
    assert late["case_id"].to_list() == soon["case_id"].to_list()


def test_trawlers_that_haul_in_a_lane_do_not_excuse_a_ship_that_stops_there():
    trawlers = [
        ship(
            10 + n,
            [(60, 2.5, 0), (20, 0.5, 0), (30, 2.5, 0)],
            east=12,
            north=-2.5,
            start=1000 + 90 * n,
            every_s=120,
        )
        for n in range(7)
    ]
    stopping = ship(1, [(56, 12, 90), (4, 7, 90), (4, 3, 90), (30, 0, 90)], start=900, every_s=120)
    cases = stops(*through_traffic(20, 2, every_s=120), *trawlers, stopping, columns=POSITIONS_ONLY)
    assert cases["mmsi"].to_list() == [mmsi(1)] and "and 7 stopped nearby." in cases["sentence"][0]
