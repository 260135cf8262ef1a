import polars as pl
import pytest
from scenes import POSITIONS_ONLY, found, is_one, lane, log_of
from simulated import during, ship

from trajad_core.events.settings import PRESETS

EASTBOUND = [(240, 12, 90)]


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
@pytest.mark.parametrize("minutes", [20, 60, 150])
def test_silence_among_other_ships(columns, minutes):
    dark = ship(1, EASTBOUND).filter(~during(50, 50 + minutes))
    is_one(found(dark, *lane(), columns=columns), "gap", 1, 50, 50 + minutes)


def test_one_other_ship_some_miles_off_is_witness_enough():
    dark = ship(1, EASTBOUND).filter(~during(60, 120))
    log = log_of(dark, ship(2, EASTBOUND, north=6))
    assert log.table["sentence"].to_list() == [
        "Not heard for 1 h, though it reports every 30 s and other ships were heard as near as 6.0 nm. "
        "It reappeared 12.0 nm away, where its speed before and after accounts for 12.0 nm."
    ]


def test_ship_that_waits_in_the_dark():
    dark = ship(1, [(90, 12, 90), (120, 0, 90), (120, 12, 90)]).filter(~during(85, 215))
    is_one(found(dark, *lane()), "gap", 1, 85, 215)


def test_ship_that_always_reports_seldom():
    assert found(ship(1, [(600, 5, 90)], every_s=2400), *lane()) == []


def test_receiver_outage():
    assert found(*(track.filter(~during(130, 190)) for track in lane())) == []


def test_outage_of_one_receiver_while_the_next_still_hears():
    beyond = [ship(n, [(340, 5, 90)], east=5, north=18 + n) for n in range(3)]
    assert found(*(track.filter(~during(130, 190)) for track in lane()), *beyond) == []


@pytest.mark.parametrize("others", [1, 6])
def test_leaving_the_area_and_coming_back(others):
    returning = ship(1, [(180, 12, 90), (180, 12, 270)])
    witness = ship(2, [(360, 3, 90)], north=3)
    heard = pl.col("lon") < 4 + 24 / 33.55
    assert found(*(track.filter(heard) for track in (returning, witness, *lane(others)))) == []


def test_hole_in_the_coverage_that_swallows_every_ship():
    assert found(*(track.filter(~pl.col("lon").is_between(4.5, 4.8)) for track in lane())) == []


def test_switching_off_at_a_berth():
    call = ship(1, [(60, 10, 90), (5, 3, 90), (200, 0, 90), (60, 10, 270)], north=2)
    assert found(call.filter(~during(75, 255)), *lane(), kind="gap") == []


def test_open_sea_preset_waits_for_hours():
    others = [ship(n, [(1440, 12, 90)], north=30 * n, every_s=1800) for n in (2, 3)]
    dark = ship(1, [(1440, 12, 90)], every_s=600).filter(~during(200, 320), ~during(600, 1080))
    is_one(found(dark, *others, settings=PRESETS["open_sea"]), "gap", 1, 600, 1080)


def test_one_ship_alone_cannot_be_judged():
    assert "one ship" in log_of(ship(1, EASTBOUND).filter(~during(60, 120))).off["gap"]


def test_a_stray_report_does_not_split_a_gap():
    dark = ship(1, EASTBOUND).filter(~during(50, 90), ~during(90, 140))
    is_one(found(dark, *lane()), "gap", 1, 50, 140)


@pytest.mark.parametrize("start", range(0, 10, 2))
def test_witness_that_reports_every_ten_minutes(start):
    dark = ship(1, EASTBOUND, every_s=10).filter(~during(50, 170))
    is_one(found(dark, ship(2, EASTBOUND, north=4, start=start, every_s=600)), "gap", 1, 50, 170)


def test_a_distant_witness_does_not_show_coverage_where_no_ship_has_passed():
    dark = ship(1, EASTBOUND).filter(~during(60, 120))
    assert found(dark, ship(2, EASTBOUND, north=20), ship(3, EASTBOUND, north=-20)) == []


def test_patchy_reception():
    patchy = ship(1, EASTBOUND, every_s=60).filter(*(~during(at, at + 8) for at in range(10, 230, 12)))
    assert found(patchy.filter(~during(106, 126)), *lane()) == []


def test_ship_that_reappears_where_it_vanished_on_a_river():
    river = {"origin": (37.0, -89.2)}
    call = ship(1, [(60, 8, 90), (120, 0, 90), (60, 8, 90)], **river).filter(~during(60, 180))
    assert found(call, *lane(**river), columns=POSITIONS_ONLY) == []


@pytest.mark.parametrize(("course", "east"), [(90, 0), (270, 36)])
def test_two_ships_that_go_dark_together_do_not_excuse_each_other(course, east):
    pair = ship(1, EASTBOUND, north=2), ship(2, [(240, 12, course)], north=2.1, east=east)
    events = found(*(track.filter(~during(50, 130)) for track in pair), *lane())
    assert [event[:2] for event in events] == [("gap", 1), ("gap", 2)]


@pytest.mark.parametrize("out", [70, 10])
def test_a_slow_ship_that_strays_over_the_edge_of_the_file(out):
    """North of the lane nothing was recorded."""
    trawler = ship(1, [(120, 3, out), (120, 3, 180 - out)], east=10, north=0.5)
    edge = ship(2, EASTBOUND, north=1.99)
    heard = pl.col("lat") < 56 + 2 / 60
    assert found(*(track.filter(heard) for track in (trawler, edge, *lane()))) == []


@pytest.mark.parametrize(("others_lost", "is_rare"), [(0, True), (6, False)])
def test_a_wait_in_the_dark_is_common_where_other_ships_go_unheard(others_lost, is_rare):
    ships = [ship(n, EASTBOUND, start=20 * n) for n in range(24)]
    ships[0] = ship(0, [(60, 12, 90), (60, 0, 90), (120, 12, 90)]).filter(~during(50, 130))
    for n in range(3, 3 * others_lost + 1, 3):
        ships[n] = ships[n].filter(~during(20 * n + 50, 20 * n + 130))
    event = log_of(*ships).rated.filter(kind="gap").row(0, named=True)
    assert event["size"] == pytest.approx(12, abs=0.2)  # an hour at 12 kn
    assert (event["rarity"] >= 2) == is_rare
