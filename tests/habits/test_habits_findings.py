"""Where and why, on any sea."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lanes import START_S, at_sea, fitted, judged, lane, voyage
from safetensors.numpy import load, save

from trajad_core.detectors.habits import Habits, detector, motion
from trajad_core.detectors.habits.runs import Runs
from trajad_core.features.views import Features

DETOUR = [(1, 0), (1, 7), (4, 12), (1, 17), (1, 24)]
CIRCLE = [(2 - np.cos(angle), 12 + np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 40)]
THIRDS = [(1, 0), (1, 10), (1, 14), (1, 24)]


@pytest.fixture(scope="module")
def habits():
    return fitted(at_sea(lane(80)))


@pytest.mark.parametrize(
    ("waypoints", "kn", "minutes", "reason"),
    [
        (
            THIRDS,
            [12, 4, 12],
            (50, 110),
            r"^Averages [45] kn for (5\d min|1 h).* its own 12 kn .* ships do 1[12] to 1[34] kn",
        ),
        (
            [(1, 0), (1, 12), (1, 12.05), (1, 24)],
            [12, 0.1, 12],
            (60, 90),
            r"^Stopped \(under 1 kn\) for [23]\d min",
        ),
        ([(1, 0), (1, 9), (1, 16), (1, 24)], [12, 24, 12], (45, 62), r"^Reaches 24 kn within [12]\d min"),
        (
            DETOUR,
            12,
            (35, 93),
            r"(?i)off the usual routes for most of (\d\d min|1 h.*), at one point by 2\.\d nm",
        ),
        ([(1, 0), *CIRCLE, (1, 24)], 12, (60, 91), r"(?i)circles, turning 3\d\d°"),
        (
            [(-1, 0), (-1, 24)],
            12,
            (0, 120),
            r"^Against the traffic .* (000|359|001)° where ships make 1[78]\d°",
        ),
        ([(1, 0), (1, 24)], 25, (0, 57), r"^Averages 25 kn for 5\d min"),
        ([(1, 0), (1, 24)], 5, (0, 288), r"^Averages 5 kn for 4 h"),
    ],
)
def test_the_stretch_and_the_reason_tell_what_happened(habits, waypoints, kn, minutes, reason):
    found = habits.explain(Features(at_sea([*lane(seed=1, first_ship=3000), voyage(7, waypoints, kn)])))
    assert found.score.argmax() == 60
    assert re.search(reason, found.reason[60])
    stretch_min = (np.array([found.odd_start_s[60], found.odd_end_s[60]]) - START_S) / 60 - 60
    assert stretch_min == pytest.approx(minutes, abs=15)


def test_a_ship_that_stops_and_turns_back_in_the_lane_leads(habits):
    back = voyage(7, [(1, 0), (1, 12), (1, 12.1), (1, 12), (1, 0)], [12, 1, 1, 12])
    assert habits.score(Features(at_sea([*lane(seed=1, first_ship=3000), back]))).argmax() == 60


def test_a_spurt_leads_even_at_speeds_that_other_ships_keep():
    mixed = [voyage(100 + i, [(1 + i / 400, 0), (1 + i / 400, 24)], 7 + i / 8) for i in range(80)]
    found = judged([*mixed, voyage(7, [(1.1, 0), (1.1, 8), (1.1, 16), (1.1, 24)], [9, 15, 9])])
    assert found.score.argmax() == 80
    assert re.search(
        r"^(Reaches 15 kn within|Averages 1[45] kn for) \d\d min, against its own 9 kn", found.reason[80]
    )


def test_an_ordinary_voyage_is_not_accused(habits):
    assert habits.explain(Features(at_sea([voyage(7, THIRDS, 12.5)]))).reason[0].startswith("Nothing stands")


def test_scatter_at_anchor_is_no_manoeuvre(habits):
    scatter = np.random.default_rng(0).normal((1, 12), 0.025, (60, 2))
    assert habits.explain(Features(at_sea([voyage(7, scatter, 2.5)]))).reason[0].startswith("Nothing stands")


def test_usual_speed_and_course_along_a_trajectory(habits):
    usual = habits.usual(at_sea([voyage(7, [(-1, 24), (-1, 12), (-13, 12)], 6)]), 0)
    in_lane, far_off = usual.time_s < START_S + 2.9 * 3600, usual.time_s > START_S + 4 * 3600
    assert (usual.speed_low_kn[in_lane] > 10.5).all() and (usual.speed_high_kn[in_lane] < 14.5).all()
    assert usual.course_deg[in_lane] == pytest.approx(180, abs=3)
    assert np.isnan(usual.speed_low_kn[far_off]).all() and np.isnan(usual.course_deg[far_off]).all()


@pytest.mark.parametrize(
    "where",
    [
        {"lat": -17.0, "lon": 179.98},
        {"lat": 84.0},
        {"lat": -0.2, "lon": 0.0},
        {"lat": -20.0, "lon": 179.0, "stretch": 100.0, "every_s": 3600.0},
        {"stretch": 0.2, "every_s": 10.0},
        {"timed": False},
    ],
)
def test_a_detour_leads_on_any_sea(where):
    found = judged([*lane(), voyage(7, DETOUR)], **where)
    assert np.isfinite(found.score).all()
    assert found.score.argmax() == 60
    assert not any("nan" in reason for reason in found.reason)


@pytest.mark.parametrize(
    ("hours", "every_min", "step_min"),
    [(2, 1, 1), (50, 1, 1), (2, 10, 1), (100, 5, 5), (8, 60, 6), (200, 60, 24)],
)
def test_steps_lengthen_only_for_sparse_reports_and_most_on_long_voyages(hours, every_min, step_min):
    track = at_sea([voyage(7, [(0, 0), (0, hours)], 1)], every_s=60 * every_min)
    assert motion.Resolution.of(track).step_s == 60 * step_min


def test_without_times_no_reason_speaks_of_speed_or_minutes(habits):
    voyages = [*lane(), voyage(7, THIRDS, [12, 4, 12]), voyage(8, DETOUR)]
    by_a_timed_model = habits.explain(Features(at_sea(voyages, timed=False)))
    for found in (judged(voyages, timed=False), by_a_timed_model):
        assert not re.search(r"\d (kn|min|h)\b", " ".join(found.reason))


def test_ten_trajectories_are_enough():
    assert judged([*lane(9), voyage(7, DETOUR)]).score.argmax() == 9


def test_one_ship_alone_gets_finite_scores():
    assert np.isfinite(judged([voyage(7, DETOUR, day=day) for day in range(3)]).score).all()


@pytest.mark.parametrize("waypoints", [THIRDS, [(0, 0), (0, 2)], [(0, 0), (900, 0)]])
def test_far_outside_the_trained_area_is_odd(habits, waypoints):
    found = habits.explain(Features(at_sea([voyage(7, waypoints)], lat=-40, lon=-160)))
    assert np.quantile(habits.score(Features(at_sea(lane(80)))), 0.95) < found.score[0] < np.inf
    assert found.reason[0].startswith("Far from the usual routes")


@pytest.mark.parametrize("every_s", [5.0, 120.0])
def test_what_is_rare_does_not_depend_on_the_reporting_rate(habits, every_s):
    voyages = [voyage(7, DETOUR), voyage(8, THIRDS, [12, 4, 12]), *lane(20, seed=1, first_ship=3000)]
    score = habits.score(Features(at_sea(voyages, every_s=every_s)))
    assert score[:2].min() > 3 and score[2:].max() < 2


def test_findings_depend_only_on_what_is_stored_and_on_that_trajectory(monkeypatch):
    ferry = [voyage(7, [(-9, 12), (9, 13)], day=day) for day in range(6)]
    traffic = at_sea(lane(ship_type="Tanker") + ferry)
    habits = fitted(traffic)
    found = habits.explain(Features(traffic))
    monkeypatch.setattr(motion, "BATCH_STEPS", 300)
    monkeypatch.setattr(detector, "BATCH_PROBES", 100)
    rows = [63, 5, 41, 2]
    again = Habits(learnt=load(save(habits.learnt))).explain(Features(traffic.take(rows)))
    assert again.score == pytest.approx(found.score[rows], rel=1e-6)
    assert again.reason == [found.reason[row] for row in rows]
    assert habits.score(Features(traffic)) == pytest.approx(found.score)
    assert len(habits.explain(Features(traffic.take([]))).reason) == 0


points = st.tuples(st.floats(-40, 40), st.floats(-40, 40))


@given(st.lists(points, min_size=2, max_size=6, unique=True), st.floats(0.5, 60), st.booleans())
def test_any_track_gets_a_finite_score_and_a_stretch_inside_it(habits, waypoints, kn, lies_still):
    track = at_sea([voyage(7, [*waypoints, (41, 41)], kn)], every_s=600)
    if lies_still:
        track = replace(track, lat=np.full_like(track.lat, 55.1), lon=np.full_like(track.lon, 15.0))
    found = habits.explain(Features(track))
    assert np.isfinite(found.score[0]) and "nan" not in found.reason[0]
    assert track.time_s[0] <= found.odd_start_s[0] < found.odd_end_s[0] <= track.time_s[-1]


@given(st.lists(st.lists(st.integers(-9, 9), min_size=1, max_size=8), min_size=1, max_size=5))
def test_runs_agree_with_plain_loops(lists):
    runs = Runs(np.cumsum([0, *map(len, lists)]))
    values = np.concatenate(lists).astype(np.float32)
    held = [min(max(run[: i + 1]), max(run[i:])) for run in lists for i in range(len(run))]
    means = [np.mean(run[max(i - 2, 0) : i + 3]) for run in lists for i in range(len(run))]
    lengths, behind, ahead = np.abs(values), [], []
    for run in map(range, runs.offsets[:-1], runs.offsets[1:]):
        behind += [max([run[0]] + [j for j in run if lengths[j + 1 : i + 1].sum() >= 5]) for i in run]
        ahead += [min([run[-1]] + [j for j in run if lengths[i + 1 : j + 1].sum() >= 5]) for i in run]
    assert np.array_equal(runs.reach(lengths, runs.index, np.full(len(values), 5.0)), [behind, ahead])
    assert runs.held_before_and_after(values, np.zeros(len(lists), bool)).tolist() == held
    assert runs.mean_around(values, 2) == pytest.approx(means)
