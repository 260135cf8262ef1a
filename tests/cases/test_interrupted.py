"""A passage interrupted, judged against the ship's own passage and against other ships."""

import numpy as np
import polars as pl
import pytest
from cases.waters import DESERT, MID_OCEAN, cases_in, listed, minutes, mmsi, ocean_voyage, through_traffic
from events.scenes import POSITIONS_ONLY
from simulated import during, ship

from trajad_core.cases.listing import ranked

LOOP = [(5, 12, 90 + 30 * n) for n in range(1, 12)]


def interruptions(*tracks, **options):
    return listed(cases_in(*tracks, **options)).filter(pl.col("kinds").list.first() == "interrupted")


@pytest.mark.parametrize("columns", [None, POSITIONS_ONLY])
@pytest.mark.parametrize(
    ("legs", "opening"),
    [
        ([(90, 0.8, 200)], "Stopped or drifted on passage at 10:0"),
        ([(3 * 1440, 1.2, 10)], "Stopped or drifted on passage at 10:0"),
        (LOOP, "Sailed a loop at "),
        ([(45, 12, 20), (45, 12, 160)], "Left its course at "),
        ([(60, 12, 270)], "Left its course at "),
        ([(170, 3.5, 90)], "Slowed on passage at "),
    ],
)
def test_each_manoeuvre_is_one_case_with_its_name_and_span(legs, opening, columns):
    cases = listed(cases_in(ocean_voyage(*legs), columns=columns))
    assert len(cases) == 1 and cases["sentence"][0].startswith(opening)
    assert (", and doubled back." in cases["sentence"][0]) == (legs == [(60, 12, 270)])
    assert minutes(cases["start"][0]) == pytest.approx(360, abs=11)
    assert minutes(cases["end"][0]) == pytest.approx(360 + sum(leg[0] for leg in legs), abs=11)


def test_a_ship_that_is_first_heard_at_rest_is_not_said_to_have_been_on_passage():
    cases = cases_in(ship(1, [(240, 0.6, 200), (360, 12, 90)], origin=MID_OCEAN, every_s=300))
    findings = cases["findings"].explode().struct.unnest().filter(kind="interrupted")
    assert findings["sentence"].item().startswith("Was stopped or adrift ")


def test_a_ship_that_loops_daily_keeps_every_case_but_not_all_the_first_places():
    daily = ocean_voyage(*LOOP, (1380, 12, 90), *LOOP, (1380, 12, 90), *LOOP)
    cases = interruptions(daily).with_columns(priority=3.0)
    other = cases.head(1).with_columns(mmsi=pl.lit("other"), case_id=pl.lit("other"), priority=2.95)
    assert ranked(pl.concat([cases, other]))["mmsi"].to_list() == [mmsi(1), "other", mmsi(1), mmsi(1)]


def test_a_turn_for_a_pilots_lee_is_no_turn_round():
    cases = cases_in(ocean_voyage((6, 12, 320), (60, 12, 40), (60, 12, 140)))
    findings = cases["findings"].explode().struct.unnest().filter(kind="interrupted")
    assert findings["measure"].to_list() == ["deviation"]


def test_a_turn_back_counts_only_if_it_was_heard():
    voyage = ocean_voyage((400, 12, 270), hours_after=0)
    assert listed(cases_in(voyage))["sentence"][0].startswith("Turned back, with no call")
    assert listed(cases_in(voyage.filter(~during(300, 420)))).is_empty()


@pytest.mark.parametrize(
    "legs", [[(400, 12, 150)], [(400, 8, 90)], [(15, 12, 120), (15, 12, 60), (300, 12, 90)]]
)
def test_a_waypoint_a_new_speed_and_giving_way_are_no_interruption(legs):
    assert interruptions(ocean_voyage(*legs, hours_after=0)).is_empty()


def test_reports_two_hours_apart_show_one_drift_as_one_case():
    voyage = ocean_voyage((900, 12, 90), (1200, 0.8, 0), hours_after=20, every_s=7200)
    assert [round(minutes(start) / 60) for start in interruptions(voyage)["start"]] == [22]


def test_a_silence_is_no_evidence():
    assert interruptions(ocean_voyage((120, 0, 90)).filter(~during(355, 485))).is_empty()


def test_reported_speed_and_course_refute_positions_that_hang_back():
    voyage = ocean_voyage((80, 0, 90), (80, 24, 90))
    assert "interrupted" in listed(cases_in(voyage))["kinds"].item()
    assert listed(cases_in(voyage.with_columns(sog=12.0))).is_empty()


def test_positions_refute_a_faulty_speed():
    voyage = ocean_voyage().with_columns(sog=pl.when(during(360, 480)).then(0.0).otherwise("sog"))
    assert interruptions(voyage).is_empty()


@pytest.mark.parametrize("scatter_deg", [0.03, 0.3])
def test_corrupt_positions_are_no_manoeuvre(scatter_deg):
    voyage = ocean_voyage()
    error_deg = np.random.default_rng(0).normal(0, scatter_deg, len(voyage))
    corrupt = voyage.with_columns(pl.col("lat") + during(300, 400) * pl.Series(error_deg))
    cases = cases_in(corrupt, columns=POSITIONS_ONLY).filter(pl.col("kinds").list.first() == "interrupted")
    assert listed(cases).is_empty()
    told = cases_in(corrupt, columns=POSITIONS_ONLY)["findings"].explode().struct.unnest()
    assert told["sentence"].str.contains("^Moved erratically for |^Its position scattered").any()


def test_only_anchoring_explains_a_stop_on_passage():
    def case(status):
        return cases_in(
            ocean_voyage((90, 0.3, 90)).with_columns(
                status=pl.when(during(360, 450)).then(pl.lit(status)).otherwise(pl.lit("Under way"))
            )
        ).row(0, named=True)

    assert case("Not under command")["set_aside"] is None
    assert case("At anchor")["set_aside"] == "waiting at anchor"


def test_a_dog_leg_that_every_ship_makes_is_the_route():
    def voyage(number):
        return ocean_voyage((45, 12, 20), (45, 12, 160), number=number, start=125 * number)

    assert interruptions(voyage(1), *through_traffic(8, 13, origin=MID_OCEAN, every_s=300))[
        "mmsi"
    ].to_list() == [mmsi(1)]
    assert interruptions(*map(voyage, range(1, 9))).is_empty()


def test_a_loop_near_land_counts_for_more_where_others_pass_straight():
    skagerrak = {"origin": (57.75, 9.4), "every_s": 120}
    looping = ship(1, [(100, 12, 90), *LOOP, (80, 12, 90)], start=1000, **skagerrak)
    alone, in_a_lane = interruptions(looping), interruptions(looping, *through_traffic(40, **skagerrak))
    assert in_a_lane["mmsi"].to_list() == [mmsi(1)] and in_a_lane["priority"][0] > alone["priority"][0]


def test_a_voyage_may_have_several_cases_also_across_the_date_line():
    voyage = ocean_voyage((90, 0.5, 0), (600, 12, 90), *LOOP, origin=(10.0, 178.79))
    assert sorted(round(minutes(start), -2) for start in interruptions(voyage)["start"]) == [400, 1000]


def test_an_hour_60_degrees_off_course_is_half_the_size_of_an_hour_stopped():
    def size(*leg):
        findings = cases_in(ocean_voyage(leg))["findings"].explode().struct.unnest()
        return findings.filter(kind="interrupted")["size"].item()

    assert size(60, 12, 30) / size(60, 0.2, 90) == pytest.approx(0.5, abs=0.07)


def test_a_ship_that_is_last_heard_stopping_by_the_shore_gets_the_benefit_of_the_doubt():
    def size(origin):
        voyage = ship(1, [(300, 12, 90), (10, 5, 90), (60, 0.3, 90)], origin=origin, every_s=300)
        return (
            cases_in(voyage)["findings"].explode().struct.unnest().filter(kind="interrupted")["size"].item()
        )

    assert size(DESERT) == pytest.approx(size(MID_OCEAN) / 2, rel=0.1)


def test_a_stop_soon_after_setting_out_does_not_reach_back_to_the_berth():
    voyage = ship(1, [(180, 0, 90), (45, 12, 90), (90, 0.4, 90)], origin=MID_OCEAN, every_s=300)
    stop = cases_in(voyage)["findings"].explode().struct.unnest().filter(kind="interrupted").sort("end")[-1]
    assert minutes(stop["start"][0]) == pytest.approx(225, abs=11)
