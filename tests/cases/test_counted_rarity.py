"""Rarity is counted: the same deed is a case in one water and routine in another. All is simulated."""

import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from cases.waters import MID_OCEAN, cases_in, listed, mmsi, ocean_voyage, through_traffic, traffic_of
from events.scenes import POSITIONS_ONLY
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import DAWN, during, ship

from trajad_core.engine import Waters, parts_of, record_of, search
from trajad_core.events.settings import EventSettings
from trajad_core.waters import rarity
from trajad_core.waters.record import TrafficRecord

OCEAN = {"origin": MID_OCEAN, "every_s": 300}


def stopping(number=1, hours=3, **where):
    return ocean_voyage((60 * hours, 0.8, 200), number=number, **where)


def drifters(count):
    """They lie a few miles apart round the place where `stopping` stops, and were there from the start."""
    places = np.random.default_rng(0).uniform(-8, 8, (count, 2))
    return [
        ship(200 + n, [(900, 1.2, 200, 110)], east=72 + east, north=north + 6, **OCEAN)
        for n, (east, north) in enumerate(places)
    ]


def rarity_of_the_stop(*tracks, waters=None, **options):
    found = search(parts_of(traffic_of(*tracks)), waters or Waters(EventSettings()), None, **options)
    return found.findings.filter(kind="interrupted", mmsi=mmsi(1))["rarity"].max()


def test_where_fifty_ships_drift_the_longest_drift_is_no_news():
    assert listed(cases_in(stopping(hours=20)))["mmsi"].to_list() == [mmsi(1)]
    cases = cases_in(stopping(hours=20), *drifters(50))
    assert listed(cases).is_empty()
    (case,) = cases.filter(mmsi=mmsi(1)).to_dicts()
    assert case["set_aside"] == "common here"
    assert 1 <= int(re.search(r"Round here (\d+) others? did much the same", case["sentence"])[1]) <= 50


def test_ships_that_pass_make_a_stop_rarer_and_the_sentence_counts_them():
    passing = through_traffic(23, hours=8, **OCEAN)
    assert rarity_of_the_stop(stopping(), *passing) > rarity_of_the_stop(stopping())
    found = search(parts_of(traffic_of(stopping(), *passing)), Waters(EventSettings()), None)
    why = found.findings.filter(kind="interrupted")["why_rare"].item()
    assert why.endswith("Round here no other did much the same, in 20 ship-days or more.")


@pytest.mark.parametrize(("others_kn", "set_aside"), [(12, None), (5, "common here")])
def test_a_loop_is_no_news_where_others_slow_down_to_time_their_arrival(others_kn, set_aside):
    looping = ocean_voyage(*[(15, 12, course % 360) for course in range(135, 451, 45)])
    others = [ocean_voyage((180, others_kn, 90), number=n, north=n / 4, start=45 * n) for n in range(2, 10)]
    (case,) = cases_in(looping, *others).filter(mmsi=mmsi(1)).to_dicts()
    assert case["set_aside"] == set_aside
    assert ("8 others did much the same or slowed instead" in case["sentence"]) == bool(set_aside)


def test_small_craft_are_no_precedent_for_a_ship():
    boats = [each.with_columns(ship_type=pl.lit("Fishing")) for each in drifters(20)]
    assert rarity_of_the_stop(stopping(), *boats) == rarity_of_the_stop(stopping())


def test_a_ship_does_not_excuse_itself():
    again = [stopping(start=1440 * 2 * day) for day in range(5)]
    assert rarity_of_the_stop(*again) >= rarity_of_the_stop(again[0])
    assert len(listed(cases_in(*again))) == 5


def test_earlier_days_are_precedents_unless_the_analyst_confirmed_them():
    days = [record_of(traffic_of(stopping(n, start=-1440 * n))) for n in range(2, 8)]
    waters = Waters(EventSettings(), (), TrafficRecord.merged(days))
    begins_s = [(DAWN + timedelta(days=-n, hours=6)).timestamp() for n in range(2, 8)]
    confirmed = [(mmsi(n), start_s, start_s + 3600) for n, start_s in enumerate(begins_s, 2)]
    for learn in (True, False):
        assert rarity_of_the_stop(stopping(), waters=waters, learn=learn) < 2
        assert rarity_of_the_stop(stopping(), waters=replace(waters, confirmed=confirmed), learn=learn) > 2


def test_a_grounding_is_listed_however_many_ships_ran_aground_there():
    aground = [
        ship(n, [(60, 12, 90), (1, 8, 90), (1, 4, 90), (60, 0, 90)], north=n / 2).with_columns(length=300)
        for n in range(1, 13)
    ]
    cases = listed(cases_in(*aground))
    assert cases["kinds"].list.first().to_list() == ["sudden_stop"] * 12 and (cases["priority"] >= 5).all()


def test_one_casualty_is_one_case_across_an_outage():
    casualty = ocean_voyage((1200, 1.4, 200, 110), hours_after=0)
    cases = cases_in(casualty.filter(~during(500, 900)))
    assert len(listed(cases)) == len(cases) == 1
    assert sum(each["kind"] == "drift" for each in cases["findings"][0]) == 2


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
def test_a_pilot_station_and_its_launch_give_an_empty_list(columns):
    arrivals = [
        ship(n, [(90, 13, 90), (15, 3, 90), (60, 11, 90)], north=0.05 * (n % 5), start=40 * n, every_s=60)
        for n in range(30)
    ]
    launch = ship(
        99, [(10, 18, 0), (10, 3, 90), (10.14, 18, 189.46), (10, 0, 0)] * 28, east=19.6, north=-3.4, start=80
    )
    assert listed(cases_in(*arrivals, launch, columns=columns)).is_empty()


def test_among_small_craft_a_ship_that_says_nothing_of_itself_is_likely_one_of_them():
    def stakes(others_type, **own):
        stopping = ship(1, [(90, 12, 90), (60, 0.3, 90), (90, 12, 90)], every_s=120)
        others = [each.with_columns(ship_type=others_type) for each in through_traffic(9, every_s=120)]
        return cases_in(stopping.with_columns(**own), *others)["findings"][0][0]["stakes"]

    fishing, cargo = 30, 70
    assert stakes(fishing) == pytest.approx(stakes(cargo) / 25)  # itself, and thrice eight boats
    assert stakes(fishing, ship_type=cargo) == stakes(cargo)


def test_the_default_figures_know_the_measures_of_today():
    from trajad_core.events.rules import MEASURES

    assert {"stop on passage", "gap"} < set(rarity.default_figures()["measure"]) <= set(MEASURES)


DEEDS = st.lists(st.tuples(st.integers(1, 6), st.sampled_from([0.25, 0.5, 1.0, 2.0, 4.0])), max_size=12)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(DEEDS, st.sampled_from([0, 40, 700]))
def test_the_count_is_what_the_formula_gives_by_hand(deeds, others_heard):
    """For ship 1 and a size of 1, all at one spot, of a measure that has no default figures."""
    rows = pl.DataFrame(
        [(1, 1.0), *deeds], {"ship": pl.Int64, "size": pl.Float64}, orient="row"
    ).with_columns(
        **{"start": DAWN, "end": DAWN, "lat": 30.0, "lon": -40.0, "full_size": 1.0, "times_full": 1.0},
        **dict.fromkeys(("is_small", "is_grave", "is_local"), False),
        **dict.fromkeys(("other_mmsi", "is_like"), pl.lit(None, pl.String)),
        mmsi=pl.col("ship").cast(pl.String),
        measure=pl.lit("new"),
    )
    cells = [int(grid.cells(30.0, -40.0)) for grid in rarity.GRIDS]
    heard = pl.DataFrame({"grid": [0, 1], "cell": cells, "is_small": False, "ship_days": others_heard + 1})

    largest = {ship: max(size for its, size in deeds if its == ship) for ship, _ in deeds if ship != 1}
    weight, one_in = sum(min(size, 1) ** 2 for size in largest.values()), [1000.0]
    for _ in range(2):
        known = min(one_in[-1], 300)
        one_in.append((max(others_heard, weight) + known) / (weight + known / one_in[-1]))
    expected = -np.log10(1 / min(one_in[1:]) + 1 / 30_000)
    counted = rarity.counted(rows.head(1), heard, rarity.precedents_in(rows))
    assert counted["rarity"].item() == pytest.approx(expected, abs=0.006)
