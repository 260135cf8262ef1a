"""Tables, advice and conclusions, from outcomes written by hand."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from seas import lane_traffic, tracks
from simulated import voyage

from trajad_core.calibration.thresholds import Calibration
from trajad_core.errors import TrajadError
from trajad_core.features.choices import Encoding
from trajad_core.model import ensemble
from trajad_core.model.settings import Settings
from trajad_core.study import running
from trajad_core.study.advice import conclusions, recommend
from trajad_core.study.cell import HELD_OUT, MANOEUVRES, PAPER_WAY, SIZES, Outcome, Tried, selection
from trajad_core.study.running import Study

ORDINARY = Outcome(9, 1.0, 9, 0.1)
TRAFFIC = tracks(
    lane_traffic(38), *(voyage([(0, 0), (0.1, 0), (0, 0.1)], ship, speed_kn=1.0) for ship in (1, 2))
)


@pytest.fixture
def study_with(monkeypatch):
    """Runs a study whose outcomes come from `outcome_of`, and in which rows `flagged` are false positives."""

    def run(outcome_of, full=False, flagged=(), traffic=TRAFFIC):
        scores = Calibration(np.isin(np.arange(len(traffic)), flagged) * 2.0, np.ones(60), {})
        both = {PAPER_WAY.column: scores, HELD_OUT.column: scores}

        def work_through(trajectories, waiting):
            while waiting:
                group = [cell for _ in range(len(waiting)) for cell in waiting.popleft()]
                run.tried += group
                yield [Tried(cell, outcome_of(cell) or ORDINARY, both) for cell in group]

        monkeypatch.setattr(running, "work_through", work_through)
        return Study(traffic).run(full)

    run.tried = []
    return run


def test_the_full_grid_is_the_papers():
    for dims, k in SIZES:
        sets = selection(dims, k, full=True)
        assert len(sets) == {2: 26, 4: 25}[dims]
        assert len({cell for cells in sets for cell in cells}) == 8 * len(sets)
        for cell in sets[0] + sets[-1]:
            cell.check()


def test_the_full_grid_after_quick_mode_computes_nothing_twice(study_with):
    quick = study_with(lambda cell: None)
    assert Study(TRAFFIC).finished(full=True) is None
    assert not Study(TRAFFIC).is_begun(full=True)
    full = study_with(lambda cell: None, full=True)
    assert len(study_with.tried) == len(set(study_with.tried)) == len(quick.outcomes | full.outcomes)
    assert {cell for cell in quick.outcomes if cell.detectors == ("dbscan",)} < set(full.outcomes)
    assert Study(TRAFFIC).finished(full=True).outcomes == full.outcomes


def test_results_belong_to_their_data(study_with):
    study_with(lambda cell: None)
    assert Study(TRAFFIC).finished() is not None
    assert Study(replace(TRAFFIC, lat=TRAFFIC.lat + 1e-5)).finished() is None


def test_selection_follows_the_papers_rule_and_breaks_ties_by_manoeuvres(study_with):
    tied, best, worse = (
        Settings(("dbscan",), Encoding("rand", "gauss", 100, sigma), seed)
        for sigma, seed in ((0.01, 0), (0.5, 3), (0.1, 4))
    )
    given = {tied: Outcome(0, 1, 0, 0.2), best: Outcome(0, 1, 4, 0.3), worse: Outcome(1, 1, 0, 0.9)}
    results = study_with(given.get, full=True)
    assert results.winners[2, 100] == best
    assert replace(best, detectors=("ae",)) in results.outcomes
    entry = (
        results.tables[1]
        .frame()
        .row(by_predicate=pl.col("row") + pl.col("column") == "GAUSSRAND", named=True)
    )
    assert (entry["sigma"], entry["seed"], entry["false_positives_held_out"]) == (0.5, 3, 4)
    assert entry["false_positives_in_paper"] == 54
    assert [table.number for table in results.tables] == [1, 2, 3, 4, 5, 6, 7]


def test_advice_passes_over_a_detector_whose_threshold_floods_the_analyst(study_with):
    given = {"habits": Outcome(9, 1, 30, 0.8), "lstm": Outcome(9, 1, 30, 0.7), "gmm": Outcome(0, 1, 1, 0.4)}
    results = study_with(lambda cell: given.get(cell.detectors[0]))
    assert recommend(results).settings.detectors == ("habits",)
    of_paper = recommend(results, paper_only=True)
    assert of_paper.settings.detectors == ("gmm",)
    assert "LSTM (2D) catches 70%, but its own threshold flags 30" in of_paper.why
    assert "chance" not in of_paper.why


def test_advice_admits_when_nothing_beats_chance(study_with):
    assert "little better than chance" in recommend(study_with(lambda cell: None)).why


def test_each_conclusion_is_judged_on_each_measure(study_with):
    def outcome_of(cell):
        if cell.detectors == ("ae",):
            return Outcome(0, 1, 20, 0.11)
        if cell.detectors == ("dbscan",) and cell.encoding == Encoding("regular", "simp", 400):
            return Outcome(0, 1, 9, 0.05)
        if cell.detectors == ("dbscan",) and cell.encoding == Encoding("rand", "dist", 100, dims=4):
            return Outcome(9, 1, 2, 0.2)

    found = conclusions(study_with(outcome_of, flagged=(0, 38, 39)))
    assert [each.measure for each in found[:3]] == [PAPER_WAY, HELD_OUT, MANOEUVRES]
    assert [each.verdict for each in found] == [
        *("Holds", "Ties", "Ties"),
        *("Ties", "Does not hold", "Does not hold"),
        *("Holds", "Does not hold", "Ties"),
        *("Holds", "Holds"),
    ]
    assert "2 of 2 at anchor and 1 of 38 others" in found[-1].evidence


@pytest.mark.parametrize(("flagged", "verdict"), [((0, 1, 39), "Partly"), ((0, 1), "Does not hold")])
def test_networks_are_misled_only_if_they_single_out_anchored_ships(study_with, flagged, verdict):
    assert conclusions(study_with(lambda cell: None, flagged=flagged))[-1].verdict == verdict


def test_data_without_times_is_studied_in_2d(study_with):
    results = study_with(lambda cell: None, traffic=replace(TRAFFIC, timed=False))
    assert [table.number for table in results.tables] == [1, 2, 3, 6]
    assert conclusions(results)[3].verdict == "Cannot be tested"


@pytest.mark.parametrize(("limit", "most"), [("MOST_TRAJECTORIES", 25), ("MOST_POINTS", 9000)])
def test_large_data_is_sampled_and_says_so(study_with, monkeypatch, limit, most):
    monkeypatch.setattr(running, limit, most)
    results = study_with(lambda cell: None)
    assert 20 <= len(results.trajectories) < 40
    assert f"a random {len(results.trajectories)} of the 40" in results.scope


def test_too_little_data_is_explained():
    with pytest.raises(TrajadError, match="at least 20 trajectories"):
        Study(tracks(lane_traffic(19)))


def test_results_that_are_damaged_or_cannot_be_kept_are_worked_out_again(study_with):
    first, path = study_with(lambda cell: None), Study(TRAFFIC).cache.path
    path.write_bytes(b"half a file" * 99)
    assert not Study(TRAFFIC).is_begun()
    path.unlink()
    path.mkdir()
    study = Study(TRAFFIC)
    assert study.run().outcomes == study.finished().outcomes == first.outcomes


def test_agreement_between_detectors():
    def opinion(scores, flagged):
        table = pl.DataFrame(
            {"trajectory_id": list("abcd"), "score": scores, "flagged": np.array(flagged, bool)}
        )
        return table.with_columns(mmsi=1, name=1, start=1, reason=1, p_value=1 / pl.col("score"))

    opinions = {
        "first": opinion([1, 2, 3, 4], [0, 0, 1, 1]),
        "steeper": opinion([1, 10, 100, 1000], [0, 0, 0, 1]),
        "reversed": opinion([8, 3, 2, 1], [1, 0, 0, 0]),
    }
    np.testing.assert_allclose(ensemble.rank_agreement(opinions)[0], [1, 1, -1])
    assert ensemble.flagged_by_both(opinions).tolist() == [[2, 1, 0], [1, 1, 0], [0, 0, 1]]
    alone = ensemble.flagged_by_one(opinions).select("detector", "trajectory_id")
    assert alone.rows() == [("reversed", "a"), ("first", "c")]


def test_data_that_no_setting_can_use_is_explained(study_with):
    with pytest.raises(TrajadError, match="too few ships"):
        study_with(lambda cell: Outcome(problem="too few ships"))
