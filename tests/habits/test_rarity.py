"""What a finding says about how rare it is, and where."""

import numpy as np
import pytest
from lanes import at_sea, lane, voyage

from trajad_core.ais.loading import load
from trajad_core.model.training import train
from trajad_core.samples import SAMPLES

DETOUR = [(1, 0), (1, 7), (4, 12), (1, 17), (1, 24)]
RARE = 2  # 1 in 100


def scores_of(tracks, traffic):
    return train(traffic, scores_only=True).model.assess(tracks).scores["habits"]


@pytest.mark.parametrize(
    ("waypoints", "kn"),
    [
        ([(1, 0), (1, 13), (1.05, 11), (1, 24)], 12),  # doubles back
        ([(1, 0), (1, 9), (1, 15), (1, 24)], [12, 20, 12]),  # sprints
        ([(1, 0), (1, 13), (2, 13), (2, 12), (1, 12), (1, 24)], 12),  # searches a box
    ],
)
def test_a_manoeuvre_in_a_lane_is_rare(waypoints, kn):
    assert scores_of(at_sea([voyage(7, waypoints, kn)]), at_sea(lane(100)))["rarity"][0] > RARE


def test_a_quiet_lane_has_nothing_rare_though_some_ship_scores_highest():
    traffic = at_sea(lane(300))
    assert scores_of(traffic, traffic)["rarity"].max() < RARE


def test_a_bend_that_every_ship_takes_is_not_rare():
    bent = [voyage(i, np.array(DETOUR) + i / 300, 11 + i % 4, day=i % 20) for i in range(80)]
    assert scores_of(at_sea([voyage(99, np.array(DETOUR) + 0.1)]), at_sea(bent))["rarity"][0] < 1


def test_manoeuvres_stay_rare_when_one_ship_in_twenty_makes_one():
    stops = [[(1, 0), (1, north), (1, north + 0.05), (1, 24)] for north in range(6, 18, 2)]
    traffic = at_sea(lane(114) + [voyage(i, each, [12, 0.1, 12]) for i, each in enumerate(stops)])
    assert scores_of(traffic, traffic)["rarity"][114:].min() > RARE


def test_a_model_that_has_seen_little_calls_nothing_rare():
    odd = at_sea([voyage(7, DETOUR)])
    little, much = (scores_of(odd, at_sea(lane(count)))["rarity"][0] for count in (8, 200))
    assert little < RARE < much


def test_outside_the_models_area_is_not_rare():
    assert scores_of(at_sea([voyage(7, DETOUR)], lat=40), at_sea(lane(100)))["rarity"][0] == 0


def test_rarity_is_the_share_of_later_days_passages_that_score_as_high():
    harbour = load(SAMPLES["new_york"].path).trajectories
    later = (harbour.table["start"] > harbour.table["start"].median()).to_numpy()
    scores = scores_of(*(harbour.take(np.flatnonzero(days)) for days in (later, ~later)))
    assert 0.05 < (scores["rarity"] >= 1).mean() < 0.17
    assert (scores["rarity"] >= RARE).mean() < 0.025
    assert 0.02 < (scores["p_value"] <= 0.05).mean() < 0.08


def test_a_finding_is_placed_where_its_stretch_starts():
    found = scores_of(at_sea([voyage(7, [(1, 0), (1, 10), (1, 14), (1, 24)], [12, 4, 12])]), at_sea(lane()))
    minutes = (found["odd_start"][0].hour - 1) * 60 + found["odd_start"][0].minute
    north_nm = np.interp(minutes, [0, 50, 110], [0, 10, 14])
    assert (found["odd_lat"][0] - 55) * 60 == pytest.approx(north_nm, abs=0.05)
