"""What counts as normal, and what must not."""

import numpy as np
import pytest
from lanes import at_sea, fitted, judged, lane, voyage

from trajad_core.ais.loading import load
from trajad_core.calibration.random_tracks import random_trajectories
from trajad_core.detectors.habits import witnesses
from trajad_core.features.views import Features
from trajad_core.model.training import train
from trajad_core.samples import SAMPLES

CROSSING = [(-9, 12), (9, 13)]
DETOUR = [(1, 0), (1, 7), (4, 12), (1, 17), (1, 24)]


def crossings(days, a_day=1):
    return [voyage(7, CROSSING, day=day, hour=1 + 2 * trip) for day in range(days) for trip in range(a_day)]


@pytest.mark.parametrize(("days", "a_day"), [(5, 1), (12, 1), (6, 10)])
def test_a_ferrys_daily_route_is_normal(days, a_day):
    score = judged(lane() + crossings(days, a_day)).score
    assert score[60:].max() < np.quantile(score[:60], 0.95)


@pytest.mark.parametrize(("days", "a_day"), [(1, 1), (2, 1), (3, 1), (4, 1), (1, 4)])
def test_the_same_odd_trip_on_a_few_days_stays_odd(days, a_day):
    score = judged(lane(100) + crossings(days, a_day)).score
    assert score[100:].min() > score[:100].max()


def test_a_ferry_is_odd_when_it_leaves_its_own_route_even_three_times():
    astray = [voyage(7, [(-9, 12), (-5, 15), (-2, 12.4), (9, 13)], day=day) for day in (20, 21, 22)]
    score = judged(lane() + crossings(12) + astray).score
    assert score[-3:].min() > score[:-3].max()


def test_tomorrows_file_follows_the_same_rule_of_five_days():
    tomorrow = Features(at_sea([voyage(7, CROSSING, day=30), voyage(8, CROSSING, day=30)]))
    usual = Features(at_sea(lane(seed=1, first_ship=3000)))
    for days, is_normal in ((3, False), (4, True)):
        habits = fitted(at_sea(lane(100) + crossings(days)))
        assert (habits.score(tomorrow)[0] < habits.score(usual).max()) == is_normal


def test_the_default_threshold_flags_every_odd_manoeuvre_of_the_simulated_sample():
    table = train(load([SAMPLES["gdansk"].path]).trajectories).table()
    assert set(map(str, range(200534024, 200534031))) <= set(table.filter("flagged")["mmsi"])


def test_a_trajectory_never_vouches_for_itself():
    odd = voyage(7, DETOUR)
    with_it, without_it = (fitted(at_sea(lane(100) + extra)) for extra in ([odd], []))
    scored = Features(at_sea([odd]))
    assert with_it.score(scored) == pytest.approx(without_it.score(scored), rel=0.1)


def odd_voyages(count, first_ship, seed):
    """Detours, slowdowns and wrong ways in turn, each a little different."""
    rng, voyages = np.random.default_rng(seed), []
    for i in range(count):
        north, aside = rng.uniform(8, 16), rng.uniform(2.5, 5)
        shapes = [
            ([(1, 0), (1, north - 5), (aside, north), (1, north + 5), (1, 24)], 12),
            ([(1, 0), (1, north - 2), (1, north + 2), (1, 24)], [12, 5, 12]),
            ([(rng.normal(-1, 0.15), 0), (rng.normal(-1, 0.15), 24)], 12),
        ]
        voyages.append(voyage(first_ship + i, *shapes[i % 3], day=i))
    return voyages


def test_five_percent_of_anomalies_in_training_do_not_blind_it():
    habits = fitted(at_sea(lane(114) + odd_voyages(6, 1, seed=0)))
    usual = habits.score(Features(at_sea(lane(seed=1, first_ship=3000))))
    odd = habits.score(Features(at_sea(odd_voyages(30, 100, seed=1))))
    assert odd.min() > np.quantile(usual, 0.95)


def trawl(ship, ship_type, seed):
    rng = np.random.default_rng(seed)
    east = 1 + np.resize([-0.5, 0.5], 21) + rng.normal(0, 0.15, 21)
    north = np.linspace(0, 24, 21) + rng.normal(0, 0.3, 21)
    return voyage(ship, np.column_stack([east, north]), 12, day=seed % 20, ship_type=ship_type)


def test_a_trawlers_zigzag_is_no_tankers():
    habits = fitted(at_sea(lane(ship_type="Tanker") + [trawl(i, "Fishing", i) for i in range(60)]))
    tankers = habits.score(Features(at_sea(lane(seed=1, first_ship=3000, ship_type="Tanker"))))
    types = ["Fishing", "Tanker", "Tug", None]
    trawler, tanker, tug, unknown = habits.score(Features(at_sea([trawl(500, each, 99) for each in types])))
    assert trawler < tankers.max() < tanker
    assert tug == unknown < tanker  # both are judged against all traffic


def test_ships_of_unknown_type_witness_for_every_class():
    side_lane = [voyage(i, [(8 + i / 50, 0), (8 + i / 50, 24)]) for i in range(20)]
    tanker = Features(at_sea([voyage(99, [(8.2, 0), (8.2, 24)], ship_type="Tanker")]))
    for ship_type, is_odd in ((None, False), ("Fishing", True)):
        others = [(ship, ship_type, *track) for ship, _, *track in side_lane]
        traffic = at_sea(lane(ship_type="Tanker") + others)
        habits = fitted(traffic)
        assert (habits.score(tanker)[0] > np.quantile(habits.score(Features(traffic)), 0.95)) == is_odd


def test_random_scribbles_outrank_most_quirks_of_a_real_harbour():
    harbour = load([SAMPLES["new_york"].path]).trajectories
    habits = fitted(harbour)
    scribbles = habits.score(Features(random_trajectories(harbour, 60, 0)))
    assert np.median(scribbles) > np.quantile(habits.score(Features(harbour)), 0.9)


def test_new_ships_score_like_the_training_ones():
    traffic = at_sea(lane(200))
    habits = fitted(traffic)
    limit = np.quantile(habits.score(Features(traffic)), 0.9)
    new = habits.score(Features(at_sea(lane(300, seed=1, first_ship=3000))))
    assert 0.04 < (new > limit).mean() < 0.18


def test_thinning_a_busy_sea_keeps_its_quiet_routes_and_its_ferry(monkeypatch):
    monkeypatch.setattr(witnesses, "MOST_PROBES", 4000)
    quiet = [voyage(i, [(8 + i / 20, 0), (8 + i / 20, 10)]) for i in range(4)]
    traffic = at_sea(lane(300) + quiet + crossings(8) + [voyage(9, DETOUR)])
    habits = fitted(traffic)
    score = habits.score(Features(traffic))
    assert len(habits.learnt["all/atlas/lat"]) == 4001
    assert score[300:-1].max() < score[:300].max() < score[-1]
